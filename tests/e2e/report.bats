# The report's figures against SQL, its filters, and what it says about a trace that is not whole.

load helpers
load story

report() {
    "$ALLOCTRACE" report "$@"
}

# Usage: picked JQ-FILTER OPTION...
picked() {
    report --json "${@:2}" | jq -r "$1"
}

# Usage: assert_selection BLOCKS-CONDITION LIVE-CONDITION OPTION...
assert_selection() {
    assert_query "SELECT count(*), sum(size), ifnull(sum(size * ($2)), 0) FROM blocks WHERE $1" \
        "$(picked '.selection | "\(.count)|\(.bytes)|\(.live_bytes)"' "${@:3}")"
}

@test "it lists the totals and the top sites with their callers" {
    run -0 report "$TRACE"
    assert_matches "$output" '^Command +./shop --open$'
    assert_matches "$output" '^heap +2.4 MiB +5.0 s +944.9 KiB +1,004 +3.0 MiB +3,036 +2,000 +100 '
    assert_matches "$(grep -A 2 ^SHARE <<<"$output" | tr -d '\n')" \
        '82% +2.0 MiB +0 B +2.0 MiB +32 +0  build_report  shop.c:50 +from serve shop.c:21 < main'
    assert_contains "$output" 'First with --by live, at 878.9 KiB: remember  shop.c:31'
    assert_contains "$(report --top 2)" '(4 more; see --top)'
}

@test "every figure of every site is that of SQL, in each order" {
    local figures='count, bytes, live_count, live_bytes, peak_bytes, temporary, first_ns' order
    for order in 'peak peak_bytes' 'live live_bytes' 'bytes bytes' 'count count' \
        'temporary temporary' 'first -first_ns'; do
        assert_query "SELECT function, line, $figures FROM sites WHERE kind = 'heap'
                      ORDER BY ${order#* } DESC, bytes DESC" \
            "$(picked ".sites[] | [.function, .line, .${figures//, /, .}] | join(\"|\")" \
                --no-fold --by "${order% *}")"
    done
}

@test "each node of the tree is the sum of the stacks through it" {
    local name
    for name in main serve handle remember work; do
        assert_query "SELECT sum(bytes), sum(peak_bytes) FROM sites
                      WHERE kind = 'heap' AND $(through $name)" \
            "$(picked ".tree[] | select(.name == \"$name\") | \"\(.bytes)|\(.peak_bytes)\"" --tree)"
    done
    run -0 report --tree
    assert_matches "$output" '16% .*\|  \|  `- handle  shop.c:30\+$'
    assert_lacks "$output" _start
    assert_contains "$(report --tree --threshold 5)" '(2 more; see --threshold)'
}

@test "the bottom-up tree goes from each site to its callers" {
    assert_equal "$(picked '[.tree[:4][].name] | join(" ")' --bottom-up --by live)" \
        'remember handle serve main'
}

@test "sites are grouped by function, file or module" {
    assert_query "SELECT file, sum(bytes) FROM sites WHERE kind = 'heap' GROUP BY 1 ORDER BY 2 DESC" \
        "$(picked '.sites[] | "\(.file)|\(.bytes)"' --group file --by bytes --no-fold)"
    assert_equal "$(picked '.sites[] | "\(.name) \(.count)"' --group module)" '/srv/shop 3039'
    assert_equal "$(picked '.sites[0] | "\(.name) \(.line) \(.count)"' --group function \
        --by count --skip parse --skip remember)" 'handle null 2900'
}

@test "filters choose a process, a thread, a kind and a function" {
    local heap="kind = 'heap'" live='free_ns IS NULL'
    assert_selection 'process_id = 2' "$live" --process 200
    assert_selection "$heap AND process_id = 1" "$live" --process shop
    assert_selection 'thread_id = 2' "$live" --thread 101
    assert_selection 'thread_id = 2' "$live" --thread 'work*'
    assert_selection "kind = 'mmap'" "$live" --kind mmap
    assert_selection "$(through handle)" "$live" --function handle
    assert_selection "$(through '%Cache%')" "$live" --function Cache
    assert_contains "$(report --function zebra)" "No function in the trace matches 'zebra'"
    refuses 1 "no process '7'" report --process 7
    refuses 1 "no thread 'idle'" report --thread idle
}

@test "--at, --since and --until choose by time, ends included" {
    local heap="kind = 'heap'" live='free_ns IS NULL'
    assert_selection "$heap AND alloc_ns <= 5003e6" "$(live_at 5003e6)" --at 5003ms
    assert_selection "$heap AND alloc_ns >= 9001e6" "$live" --since 9.001
    assert_selection "$heap AND alloc_ns BETWEEN 1001e6 AND 4013e6" "$live" \
        --since 1001ms --until 4013ms
    assert_selection "$heap AND thread_id = 1 AND alloc_ns BETWEEN 3e9 AND 4.2e9" \
        "$(live_at 4.2e9)" --since 3s --at 4.2s --thread shop
    assert_query "SELECT max(peak_bytes) FROM totals WHERE $heap" \
        "$(picked .selection.live_bytes --at peak)"
    assert_contains "$(report --at 1h)" 'The trace ends at 10.0 s'
    refuses 2 'the range of time is empty' report --since 5s --until 4s
    refuses 1 'the range of time is empty' report --since 5s --at 4s
    refuses 1 'temporary blocks are counted only' report --at 5s --by temporary
}

@test "in a real recording, figures added up from block rows are the recorder's own" {
    local figures='.sites[] | [.name, .line, .count, .bytes, .live_count, .live_bytes, .peak_bytes]'
    local pair
    # Mappings that were unmapped in part have several rows each.
    for pair in 'summit heap' 'mappings mmap'; do
        record -q --force -- "$TARGETS/${pair% *}"
        assert_equal "$(picked "$figures | @csv" --kind "${pair#* }" --until 1h | sort)" \
            "$(picked "$figures | @csv" --kind "${pair#* }" | sort)"
        assert_query "SELECT peak_bytes FROM totals WHERE kind = '${pair#* }'" \
            "$(picked .selection.live_bytes --kind "${pair#* }" --at peak)"
    done
}

@test "wrappers fold into their callers, unless told otherwise" {
    local site='.sites[] | select(.bytes == 16384) | .name'
    assert_equal "$(picked "$site")" load_config
    assert_equal "$(picked "$site" --no-fold)" xmalloc
    assert_equal "$(picked "$site" --skip 'load_*')" main
    run -0 report
    assert_contains "$output" ' Cache<>::insert<>  cache.h:63'
    assert_lacks "$output" std::
}

@test "a sampled trace is weighted, and its heap figures are marked as estimates" {
    set_meta sample_bytes 524288
    change 'UPDATE calls SET weight = 2.5 WHERE id = 31'
    run -0 report
    assert_contains "$output" 'Sampled, one block in 512.0 KiB'
    assert_matches "$output" '~2.0 MiB +~0 B +~2.0 MiB +~32 +~0  build_report'
    assert_matches "$output" '^mmap +3.0 MiB'
    assert_equal "$(picked '.selection | "\(.estimated) \(.count)"' --since 1ms \
        --function remember)" 'true 2250'
}

@test "it says how complete the trace is" {
    run -0 report
    assert_contains "$output" 'Hooked in libc.so.6: free (2,032), malloc (3,039), mmap (3)'
    assert_lacks "$output" 'attach'
    set_meta mode "'attach'"
    set_meta lost_events 12
    set_meta min_lifetime_ns 1000000
    change "DELETE FROM meta WHERE key = 'ended';
            UPDATE total_rows SET unmatched_frees = 5 WHERE id = 1;
            UPDATE stack_nodes SET parent_id = -1 WHERE id = 62;
            UPDATE stacks SET cut = 'depth' WHERE id = 64;
            INSERT INTO notes (process_id, text) VALUES (1, 'A note from the recorder.')"
    run -0 report --tree --since 1s
    for part in 'cut off after 10.0 s' 'Lost events: 12' 'before the attach are not seen' \
        'allocation was not seen: 5' 'depth limit: 1 of 9' '[cut at --depth]' \
        'A note from the recorder.' 'leave out every block that lived under 1.0 ms'; do
        assert_contains "$output" "$part"
    done
    assert_equal "$(picked '"\(.state) \(.lost_events) \(.notes | length)"')" 'cut off 12 8'
}

@test "a name with control characters stays text" {
    rename_function remember "'a\"' || char(27, 10) || CAST(x'ff' AS TEXT)"
    assert_contains "$(report --tree)" 'a"\x1b\x0a\xff'
    assert_equal "$(picked '.sites[0].name[:4]' --by live)" $'a"\e'
}

@test "without a file it reads the newest trace here" {
    cp "$TRACE" old.db
    touch -d yesterday old.db
    sqlite3 newer.db 'CREATE TABLE other (x)'
    assert_equal "$(picked .trace)" "$TRACE"
    rm old.db "$TRACE"
    refuses 1 'no readable trace in this directory' report
}

@test "a file that is missing, foreign, truncated or newer gets one message, and is left alone" {
    sqlite3 foreign.db 'CREATE TABLE other (x)'
    head -c 20000 "$TRACE" >short.db
    head -c 50 "$TRACE" >stub.db
    echo text >text.db
    touch empty.db
    mkfifo pipe.db
    change 'PRAGMA user_version = 3'
    local before command
    before=$(cksum ./[!p]*.db)
    for command in report sql view; do
        refuses 1 'cannot open missing.db: No such file' $command missing.db
        refuses 1 "another program's SQLite database" $command foreign.db
        refuses 1 'is truncated' $command short.db
        refuses 1 'is truncated' $command stub.db
        refuses 1 'no SQLite database' $command text.db
        refuses 1 'it is empty' $command empty.db
        refuses 1 'not a regular file' $command pipe.db
        refuses 1 'a directory' $command .
        refuses 1 'format version 3, newer' $command "$TRACE"
    done
    assert_equal "$(cksum ./[!p]*.db*)" "$before"
}

@test "a damaged trace gets a message that says how" {
    local damage
    cp "$TRACE" whole.db
    for damage in 'a cycle|UPDATE stack_nodes SET parent_id = 31 WHERE id = 21' \
        'caller of stack node 30|DELETE FROM stack_nodes WHERE id = 21' \
        'location of stack node 21|DELETE FROM locations WHERE id = 21' \
        'stack of site 31|DELETE FROM stack_nodes WHERE id = 31' \
        'a site is missing|DELETE FROM site_rows WHERE id = 31' \
        "is missing|DELETE FROM names WHERE text = 'serve'" \
        'call of block|DELETE FROM calls WHERE id = 31' \
        'no such table|DROP TABLE site_rows'; do
        cp whole.db "$TRACE"
        change "${damage#*|}"
        refuses 1 "${damage%%|*}" report --at 5s
    done
}

@test "random damage gives a report or a message, never a crash" {
    local round byte size
    cp "$TRACE" whole.db
    size=$(stat -c %s whole.db)
    RANDOM=1
    for ((round = 0; round < 40; round++)); do
        cp whole.db "$TRACE"
        for ((byte = 0; byte < 12; byte++)); do
            printf '%b' "\\0$((RANDOM % 4))$((RANDOM % 8))$((RANDOM % 8))" >byte
            dd if=byte of="$TRACE" bs=1 conv=notrunc status=none \
                seek=$(((RANDOM % (size / 4096 - 3) + 4) * 4096 - 1 - RANDOM % 400))
        done
        run timeout "$PATIENCE" "$ALLOCTRACE" report --tree --at 9s "$TRACE"
        [[ $status == 0 || ($status == 1 && $output == alloctrace:*) ]] || fail "$round: $output"
    done
}

@test "a finished trace is read in a folder that cannot be written, and nothing is left there" {
    change 'PRAGMA journal_mode = WAL' >/dev/null
    chmod a-w "$TRACE" .
    run report
    chmod u+w .
    assert_equal "$status $(echo "$TRACE"*)" "0 $TRACE"
}

@test "wrong options are usage errors" {
    refuses 2 "'size' is not one of peak|live" report --by size
    refuses 2 '--at:' report --at noon
    refuses 2 'or as peak or end' report --at peek
    refuses 2 "'--thre=1' could be --threshold or --thread" report --thre=1
    refuses 2 "unknown option '--trees'" report --trees
    refuses 2 '--top:' report --top -1
    refuses 2 'not a percentage' report --threshold 101
    refuses 2 'heap|mmap|custom' report --kind stack
    refuses 2 "unexpected argument 'b'" report a b
}

@test "a closed pipe ends it quietly, and a full disk does not" {
    rename_function remember "printf('%.200000c', 'x')"
    for signals in --default-signal=PIPE --ignore-signal=PIPE; do
        env "$signals" "$ALLOCTRACE" report 2>errors | head -n 1 >first
        assert_equal "$(<first)|$(<errors)" 'Command   ./shop --open|'
    done
    # shellcheck disable=SC2016 # for the inner shell
    run -1 sh -c '"$0" report >/dev/full' "$ALLOCTRACE"
    assert_contains "$output" 'No space left'
}
