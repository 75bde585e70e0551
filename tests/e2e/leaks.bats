#!/usr/bin/env bats
# alloctrace leaks.

load server

SITES='.sites[] | [.function, .bytes, .blocks] | join(" ")'

# Usage: tell_story [SED-SCRIPT]. Replaces the trace with that of story.sql.
tell_story() {
    rm "$TRACE"
    sed "${1-}" "$ROOT/tests/e2e/story.sql" | cat "$ROOT/db/schema.sql" - |
        sqlite3 -init /dev/null -bail -cmd 'PRAGMA synchronous = OFF' "$TRACE"
}

# Usage: tell_plan ROWS. The story, with these rows as its plan. No block is freed after its end.
tell_plan() {
    tell_story "/^INSERT INTO plan/,/;/c INSERT INTO plan VALUES ${1//$'\n'/};
        /^CREATE TEMP TABLE levels/i UPDATE block_rows SET lifetime_ns = -1, free_call_id = -1 \\
            WHERE alloc_ns + lifetime_ns > 1e10;"
}

# Usage: rotate_at MILLISECONDS. Leaves what a file of `watch` that began then would have.
rotate_at() {
    edit "REPLACE INTO meta VALUES ('from_ns', $1 * 1000000);
          DELETE FROM block_rows WHERE lifetime_ns >= 0 AND alloc_ns + lifetime_ns < $1 * 1000000"
}

@test "a leak, a cache and start-up each get their verdict, the leak first" {
    run -0 alloctrace leaks "$TRACE" --json
    assert_json "$SITES" 'copy_token 9600 600' 'cache_page 5000 100' 'load_config 50000 1'
    assert_json '.sites[].verdict' 'still growing' 'levelled off' 'allocated once'
    assert_json .bytes "$(heap_total live_bytes)"
    assert_json '[.sites[0].stack[:4][].function]' \
        '["copy_token","open_session","handle_request","main"]'
}

@test "the text names the line of the leak and its callers, in the newest trace" {
    run -0 alloctrace leaks
    assert_matches "$output" \
        "9.4 KiB +600 +\+.*/s +still growing +copy_token .*server.c:$(line_of server.c '/* the leak')$"
    assert_matches "$output" 'from open_session .* < handle_request .* < main '
    assert_matches "$output" '48.8 KiB +1 +- +allocated once +load_config'
}

@test "growth is what the second half added, a second" {
    run -0 alloctrace leaks "$TRACE" --json
    assert_near "$(jq '.sites[0].growth_bytes_per_second' <<<"$output")" "$(query "
        SELECT sum(size) * 1e9 / (last - half) FROM blocks,
            (SELECT max(alloc_ns) AS last, (max(alloc_ns) + (SELECT start_ns FROM processes)) / 2 AS half
             FROM blocks)
        WHERE kind = 'heap' AND size = 16 AND alloc_ns > half")" 2
}

@test "a process that came and went, as a wrapper does, was only starting up" {
    tell_story
    edit 'UPDATE processes SET start_ns = 6999e6, end_ns = 7003e6 WHERE pid = 200'
    run -0 alloctrace leaks "$TRACE"
    assert_matches "$output" ' 300 B +3 +- +allocated once +\[200 mailer\] greet'
    assert_matches "$output" 'still growing +\[100 shop\] remember'
}

@test "just after a rotation a leak still grows and a full cache does not, or it is too soon to tell" {
    local verdicts='[.sites[] | [.function, .verdict] | join(" ")] | sort[]' from
    # A slow leak, a leak at a site that frees too, a cache that evicts, one that does not, start-up.
    tell_plan "(31, 1, 'heap', 1000, 25, 10, 400, NULL, NULL),
               (41, 1, 'heap', 64, 50, 20, 200, NULL, NULL),
               (50, 1, 'heap', 100, 1000, 5, 10, 2000000000, 55),
               (80, 1, 'heap', 100, 600, 0, 10, NULL, NULL),
               (12, 1, 'heap', 4096, 4, 100, 1, NULL, NULL)"
    edit 'UPDATE block_rows SET lifetime_ns = 500 WHERE size = 64 AND alloc_ns / 200000000 % 2;
          UPDATE site_rows SET live_count = 25, live_bytes = 1600 WHERE id = 41'
    for from in 5000 9500; do
        rotate_at $from
        run -0 alloctrace leaks "$TRACE" --json
        assert_json "$verdicts" 'build_report levelled off' 'greet levelled off' \
            'load_config allocated once' 'parse still growing' 'remember still growing'
    done
    run -0 alloctrace leaks "$TRACE" --json --thread shop
    assert_json '[.sites[] | select(.verdict == "still growing").function]' '["remember","parse"]'

    rotate_at 9999
    run -0 alloctrace leaks "$TRACE" --json
    assert_json "$verdicts" 'build_report too soon to tell' 'greet levelled off' \
        'load_config allocated once' 'parse still growing' 'remember still growing'
    assert_near "$(jq '.sites[0].growth_bytes_per_second' <<<"$output")" 2500 10
    assert_contains "$output" 'the frees of only the last 1.0 ms'
}

@test "a rotation does not make a leak of a cache that replaces blocks from before the attach" {
    tell_plan "(31, 1, 'heap', 1000, 1000, 5, 10, NULL, NULL)"
    rotate_at 9999
    edit 'UPDATE total_rows SET unmatched_frees = 1000'
    run -0 alloctrace leaks "$TRACE" --json
    assert_json '.sites[].verdict' 'still growing'
    edit 'UPDATE timeline SET rss_bytes = 5000000'
    run -0 alloctrace leaks "$TRACE" --json
    assert_json '.sites[].verdict' 'replacing older blocks'
    edit 'UPDATE timeline SET rss_bytes = 5000000 + time_ns / 20000'
    run -0 alloctrace leaks "$TRACE" --json
    assert_json '.sites[].verdict' 'too soon to tell'
}

@test "--older-than leaves out the younger blocks" {
    local born
    born=$(leaked_at 250)
    run -0 alloctrace leaks "$TRACE" --json \
        --older-than "$(query "SELECT end_ns - ${born%ns} - 1 FROM processes")ns"
    assert_json "$SITES" 'copy_token 4000 250' 'load_config 50000 1'
    run -0 alloctrace leaks "$TRACE" --older-than 5h
    assert_contains "$output" 'No block can be that old'
}

@test "--since and --until ask what a window allocated and never freed" {
    run -0 alloctrace leaks "$TRACE" --json --since "$(leaked_at 101)" --until "$(leaked_at 300)"
    assert_json "$SITES" 'copy_token 3200 200'
    assert_json '.sites[0].verdict' 'still growing'
    run -2 alloctrace leaks "$TRACE" --since 2s --until 1s
}

@test "it reads a recording that is still running" {
    start_recorder --force -- "$TARGETS/server" 0 >/dev/null
    wait_until query_is "SELECT sum(count) > 600 FROM sites WHERE function = 'copy_token'" 1
    run -0 alloctrace leaks "$TRACE" --json
    assert_json .state recording
    assert_json '.sites[0] | [.function, .verdict, .blocks > 600]' '["copy_token","still growing",true]'
}

@test "it says when rows that lag behind the totals make it list too much" {
    edit "DELETE FROM meta WHERE key = 'ended';
          UPDATE block_rows SET lifetime_ns = -1 WHERE size = 50"
    run -0 alloctrace leaks "$TRACE"
    assert_contains "$output" 'Listed though freed, since their rows lag behind: 24.4 KiB'
}

@test "a sampled trace gives weighted estimates, marked as such" {
    record -q --force --sample 64 -- "$TARGETS/server"
    run -0 alloctrace leaks "$TRACE" --json
    assert_json .estimated true
    assert_near "$(jq .bytes <<<"$output")" "$(heap_total live_bytes)" 1
    run -0 alloctrace leaks "$TRACE"
    assert_matches "$output" '~48.8 KiB .*load_config'
    assert_contains "$output" 'under 512 B has too few samples'
}

@test "suppressions match any frame's function, file or module, and are reported" {
    printf '%s\n' 'leak:^open_*ion$' leak:load_con leak:absent >known
    run -0 alloctrace leaks "$TRACE" --suppressions known --json
    assert_json "$SITES" 'cache_page 5000 100'
    assert_json '.suppressions[] | [.pattern, .bytes] | join(" ")' \
        '^open_*ion$ 9600' 'load_con 50000' 'absent 0'
    run -0 alloctrace leaks "$TRACE" --suppressions known
    assert_contains "$output" 'Suppressed: 58.2 KiB in 601 blocks at 2 sites'
    assert_contains "$output" 'suppressed nothing: 1 of 3'

    for pattern in targets/server.c libc.so; do
        run -0 alloctrace leaks "$TRACE" --suppressions <(echo "leak:$pattern") --json
        assert_json '[.bytes, .suppressed_bytes]' '[0,64600]'
    done
}

@test "suppression files read as people save them, and add up" {
    printf '\xef\xbb\xbf# known\r\n\r\n  leak: load_config \t\r\n' >notepad
    printf 'leak:cache_page  # bounded' | iconv -t UTF-16 >powershell
    run -0 alloctrace leaks "$TRACE" --suppressions notepad --suppressions powershell --json
    assert_json "$SITES" 'copy_token 9600 600'
}

@test "a suppression file that cannot be used is a failure, and never a pass" {
    printf 'leak:a\nload_config\n' >typo
    run -1 alloctrace leaks "$TRACE" --suppressions typo --fail-over 1G
    assert_contains "$output" "typo, line 2: 'load_config' is not a suppression"
    for file in missing . "$TRACE" /dev/zero; do
        run -1 alloctrace leaks "$TRACE" --suppressions "$file"
        assert_contains "$output" "cannot read suppressions from $file"
    done
}

@test "--fail-over exits with 3 for one byte too many, after suppressions" {
    run -0 alloctrace leaks "$TRACE" --fail-over 64600
    run -3 --separate-stderr alloctrace leaks "$TRACE" --fail-over 64599 --json --top 1
    assert_json .bytes 64600
    assert_contains "$stderr" '1 B over the limit'
    run -0 alloctrace leaks "$TRACE" --fail-over 0 --suppressions <(echo leak:main)
    run -2 alloctrace leaks "$TRACE" --fail-over lots
}

@test "--fail-over counts live blocks that are too young for --min-lifetime" {
    record -q --force --min-lifetime 1h -- "$TARGETS/server" 10
    run -3 --separate-stderr alloctrace leaks "$TRACE" --fail-over 0 --json
    assert_json .bytes "$(heap_total live_bytes)"
}

@test "hostile names stay text" {
    make_names_hostile
    alloctrace leaks "$TRACE" >text
    assert_harmless text
    alloctrace leaks "$TRACE" --json >json
    assert_harmless json
    run -0 cat json
    assert_json '.sites[1].function' 'a;b #c'
}

@test "after an attach, a full cache replaces older blocks, and leaks at the same pace still grow" {
    start_target "$TARGETS/service"
    attach "$TARGET" --force --fast
    step
    detach
    run -0 alloctrace leaks "$TRACE" --json
    assert_json '.sites[] | [.function, .blocks, .verdict] | join(" ")' 'open_session 1000 still growing' \
        'journal_add 1000 still growing' 'cache_put 1000 replacing older blocks'
}

@test "a later file of watch tells the two apart by the unmatched frees that it has" {
    start_target "$TARGETS/service"
    attach "$TARGET" --force --fast
    step
    detach
    edit "REPLACE INTO meta SELECT 'from_ns', alloc_ns FROM block_rows WHERE size = 1000
              ORDER BY alloc_ns LIMIT 1 OFFSET 700;
          UPDATE meta SET value = (SELECT max(alloc_ns) FROM block_rows) WHERE key = 'duration_ns';
          UPDATE processes SET end_ns = NULL;
          DELETE FROM unmatched_rows WHERE time_ns < (SELECT value FROM meta WHERE key = 'from_ns')"
    run -0 alloctrace leaks "$TRACE" --json
    assert_json '.sites[] | [.function, .verdict] | join(" ")' 'open_session still growing' \
        'journal_add still growing' 'cache_put replacing older blocks'
}

@test "the small parts of a full cache's entries replace older blocks too" {
    start_target "$TARGETS/service" keys
    attach "$TARGET" --force --fast
    step
    detach
    run -0 alloctrace leaks "$TRACE" --json
    assert_json '.sites[] | [.function, .bytes, .verdict] | join(" ")' \
        'open_session 200000 still growing' 'journal_add 72000 still growing' \
        'cache_put 1000000 replacing older blocks' 'cache_put 24000 replacing older blocks'
}

@test "a sampled attach knows a full cache by RSS, and says where it has too few samples" {
    start_target "$TARGETS/service"
    attach "$TARGET" --force --sample 16K
    step
    step
    detach
    run -0 alloctrace leaks "$TRACE" --json
    assert_json '.sites[] | select(.function == "cache_put") | .verdict' 'replacing older blocks'
    edit "DELETE FROM block_rows WHERE rowid NOT IN (SELECT rowid FROM block_rows WHERE size = 1000 LIMIT 7)"
    run -0 alloctrace leaks "$TRACE" --json
    assert_json '.sites[].verdict' 'too few samples'
    run -0 alloctrace report "$TRACE"
    assert_contains "$output" 'Unmatched frees: not counted'
}
