#!/usr/bin/env bats
# --fail-over, its gaps and its suppressions, and RSS beside the trace.

load server

# Usage: record_gated SCENARIO [OPTION...]
record_gated() {
    record -q --force --fast "${@:2}" -- "$TARGETS/gated" "$1" >/dev/null
}

@test "what libc and libstdc++ keep for themselves passes the gate, and is accounted for" {
    record_gated clean
    run -0 alloctrace leaks "$TRACE" --fail-over 0 --json
    assert_json '[.bytes, .suppressed_bytes, .runtime_bytes] | unique | join(" ")' "0 $(heap_total live_bytes)"
    run -3 --separate-stderr alloctrace leaks "$TRACE" --fail-over 100K --no-default-suppressions --json
    assert_json .bytes "$(heap_total live_bytes)"
}

@test "the libraries' own memory is known with no more than their exported names" {
    local path
    record_gated clean
    query "SELECT path FROM modules WHERE path GLOB '*/libc.so*' OR path GLOB '*/ld-*'" |
        while read -r path; do nm -D --defined-only --without-symbol-versions "$path"; done |
        awk '{ print $3 }' | sort -u >exported
    sqlite3 -init /dev/null "$TRACE" 'CREATE TEMP TABLE exported (name)' '.import exported exported' "
        UPDATE location_frames SET function_id = NULL, file_id = NULL
        WHERE (inlined OR function_id NOT IN (SELECT id FROM names WHERE text IN exported))
          AND location_id IN (SELECT l.id FROM locations l JOIN modules m ON m.id = module_id
                              WHERE path GLOB '*/libc.so*' OR path GLOB '*/ld-*')"
    # A tail call leaves no frame with a name, as in setenv and localtime.
    run -0 alloctrace leaks "$TRACE" --fail-over 1K
}

@test "files that are never closed are the program's leak, with their buffers" {
    record_gated open_files
    run -0 alloctrace leaks "$TRACE" --json
    assert_json .blocks 100
}

@test "a name from a LeakSanitizer report suppresses the same block, the allocator's included" {
    local pattern
    record_gated leaks
    for pattern in 'char* leak_in_template<char>(char)' '^operator new[](unsigned long)$'; do
        run -0 alloctrace leaks "$TRACE" --suppressions <(echo "leak:$pattern") --json
        assert_json '[.bytes, .suppressions[0].bytes]' '[77,1000]'
    done
    for pattern in '^calloc$' __interceptor_calloc; do
        run -0 alloctrace leaks "$TRACE" --suppressions <(echo "leak:$pattern") --json
        assert_json '[.bytes, .suppressions[0].bytes]' '[1000,77]'
    done
}

@test "a program's own __lsan_default_suppressions apply, however it is compiled" {
    local program
    compile g++ literal gated.cc -O0 -DLITERAL -fno-pie -no-pie
    for program in "$TARGETS/gated" ./literal; do
        record -q --force -- "$program" leaks
        run -0 alloctrace leaks "$TRACE" --json
        assert_json '[.bytes, (.suppressions[] | .pattern, .bytes, .from_program)]' '[1077,"known_table",4242,true]'
    done
    run -0 alloctrace leaks "$TRACE" --no-default-suppressions
    assert_contains "$output" known_table
}

@test "each kind of gap makes a gate that found too little exit with 4" {
    local damage
    cp "$TRACE" whole.db
    for damage in "UPDATE meta SET value = 3 WHERE key = 'lost_events'" \
        "DELETE FROM meta WHERE key = 'ended'" "DELETE FROM hook_rows WHERE function <> 'mmap'" \
        "INSERT INTO notes (process_id, text, gap) VALUES (1, 'malloc was inlined', 1)" \
        "INSERT INTO notes (text) VALUES ('the recording ended early: the disk is full')" \
        "UPDATE meta SET value = 1 << 30 WHERE key = 'sample_bytes'"; do
        cp whole.db "$TRACE"
        edit "$damage"
        run -4 --separate-stderr alloctrace leaks "$TRACE" --fail-over 1M --json
        assert_json '.gaps | length' 1
        assert_contains "$stderr" "gap: $(jq -r '.gaps[0]' <<<"$output")"
        run -3 alloctrace leaks "$TRACE" --fail-over 1K
        run -0 alloctrace leaks "$TRACE" --fail-over 1M --allow-incomplete
        run -0 alloctrace leaks "$TRACE"
        run -4 alloctrace diff whole.db "$TRACE" --fail-over 1M
        run -4 alloctrace diff "$TRACE" whole.db --fail-over 1M
    done
}

@test "a note that is no gap, or a gap in another process, lets the gate pass" {
    edit "INSERT INTO processes (id, pid, command, start_ns) VALUES (9, 9, 'other', 0);
          INSERT INTO notes (process_id, text, gap) VALUES (9, 'no allocator', 1), (1, 'no names', 0)"
    run -4 alloctrace leaks "$TRACE" --fail-over 1M
    run -0 alloctrace leaks "$TRACE" --fail-over 1M --process server
}

@test "the other processes of a folder are a gap, but for those that a restart replaced" {
    mkdir traces
    edit "UPDATE processes SET pid = 30; UPDATE meta SET value = 10000000000 WHERE key = 'duration_ns'"
    cp "$TRACE" traces/watch.20260101T000100.000Z.server.30.db
    edit 'UPDATE processes SET pid = 20'
    cp "$TRACE" traces/watch.20260101T000049.999Z.server.20.db
    run -0 alloctrace leaks traces --fail-over 1M

    mv traces/*.20.db traces/watch.20260101T000050.001Z.server.20.db
    run -4 --separate-stderr alloctrace leaks traces --fail-over 1M --json
    assert_json '.gaps | length' 1
    assert_contains "$stderr" 'not judged: 1, such as server (pid 20)'
    run -4 alloctrace leaks traces --fail-over 1M --process server
    run -4 alloctrace diff traces@0 traces --fail-over 1M
    run -3 alloctrace leaks traces --fail-over 1K
    run -0 alloctrace leaks traces --fail-over 1M --process 20
    run -0 alloctrace leaks traces --fail-over 1M --allow-incomplete
    run -0 alloctrace leaks traces/*.30.db --fail-over 1M

    mv traces/*.20.db traces/watch.20260101T000000.000Z.other.20.db
    run -4 alloctrace leaks traces --fail-over 1M
}

@test "a recording that --max-size ended does not pass the gate" {
    record -q --force --fast --max-size 1M -- "$TARGETS/churn" 2000000 >/dev/null
    run -4 alloctrace leaks "$TRACE" --fail-over 1G
    assert_matches "$output" 'gap: .*--max-size'
}

@test "growth that no hook explains is a gap with its cause, and freed memory is none" {
    run -0 record --force --fast -- "$TARGETS/gated" own_allocator
    assert_matches "$output" 'warning: RSS of process [0-9]+ grew by (4[89]|5[01])\.. MiB more .* --kind mmap'
    run -4 --separate-stderr alloctrace leaks "$TRACE" --fail-over 1M --json
    assert_near "$(jq '.rss[0].gap_bytes' <<<"$output")" $((48 << 20)) 8
    run -0 alloctrace leaks "$TRACE" --fail-over 60M
    run -3 alloctrace leaks "$TRACE" --fail-over 40M --kind mmap
    record_gated passing_peak
    run -0 alloctrace leaks "$TRACE" --fail-over 1K --json
    assert_json '.rss[0] | [.growth_bytes > 40e6, .gap_bytes]' '[true,0]'
}

@test "the summary, the report and leaks set RSS beside the trace" {
    local command
    run -0 record --force -- "$TARGETS/server" 10
    assert_matches "$output" 'RSS .*B at the start, .*B at the end .* live blocks explain'
    edit "UPDATE timeline SET rss_bytes = 646000, anon_bytes = 129200;
          UPDATE timeline SET rss_bytes = 516800, anon_bytes = 0
          WHERE time_ns = (SELECT min(time_ns) FROM timeline);
          UPDATE total_rows SET live_bytes = 64600 WHERE kind = 'heap'"
    for command in report leaks; do
        run -0 alloctrace $command "$TRACE"
        assert_contains "$output" 'RSS       504.7 KiB at the start, 630.9 KiB at the end (+126.2 KiB)'
        assert_contains "$output" 'live blocks explain 10% of it and 50% of the growth'
        run -0 alloctrace $command "$TRACE" --json
        assert_json '.rss[] | [.start_bytes, .end_bytes, .explained_bytes, .explained_growth_bytes]' \
            '[516800,646000,64600,64600]'
    done
}

@test "diff --fail-over judges the growth of its figure, and a count for count" {
    local early
    early=$TRACE@$(leaked_at 500)
    run -0 alloctrace diff "$early" "$TRACE" --fail-over 1600
    run -3 alloctrace diff "$early" "$TRACE" --fail-over 1599
    assert_contains "$output" '1.6 KiB more live, which is 1 B over the limit'
    run -0 alloctrace diff "$TRACE" "$early" --fail-over 0
    run -0 alloctrace diff "$TRACE@0" "$TRACE" --by count --fail-over "$(heap_total count)"
    run -3 alloctrace diff "$TRACE@0" "$TRACE" --by count --fail-over $(($(heap_total count) - 1))
    run -2 alloctrace diff "$early" "$TRACE" --by count --fail-over 1MiB
}

@test "a cut-off trace that is copied without its -wal file says so" {
    start_recorder --force -- "$TARGETS/server" 0 >/dev/null
    wait_until query_is 'SELECT count(*) > 0 FROM blocks' 1
    kill_tree "$RECORDER"
    wait_until has_ended "$RECORDER"
    mkdir copy
    cp "$TRACE" copy
    run -4 alloctrace leaks "$TRACE" --fail-over 1G
    assert_lacks "$output" -wal
    run ! alloctrace leaks "copy/$TRACE" --fail-over 1G
    assert_contains "$output" 'copied without'
}
