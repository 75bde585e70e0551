#!/usr/bin/env bats
# alloctrace scan -p: its methods, its screen, its refusals, and what it leaves in the target.

load scan

resident_bytes() {
    awk '$1 == "Rss:" { print $2 * 1024 }' "/proc/$TARGET/smaps_rollup"
}

@test "each method finds the same heap, and leaves the target as it was" {
    local method before
    start_target "$TARGETS/scanned" server
    remember_target
    before=$(leftovers)
    local rounds=1
    for method in $(methods); do
        run -0 scan --method "$method"
        assert_query 'SELECT method, allocator, pause_ns > 0 FROM scans' "$method|glibc|1"
        assert_server_scanned $((rounds++))
        assert_near "$(query 'SELECT rss_bytes FROM scans')" "$(resident_bytes)" 1
        assert_equal "$(leftovers)" "$before"
        assert_restored
    done
    finish_target
}

@test "one screen says where RSS is, who holds the heap and what is lost" {
    BALLAST_MIB=8 start_target "$TARGETS/scanned" server
    run -0 --separate-stderr scan
    assert_matches "${lines[0]}" "^scanned \(pid $TARGET\): .* resident, glibc; paused .* \(stop\)"
    assert_matches "$output" '9\.0 MiB +[0-9]+%  blocks in use'
    assert_matches "$output" '8\.0 MiB +89%  ballast.*, 1 block$'
    assert_matches "$output" '976\.6 KiB +11%  sessions.*, 1,000 blocks$'
    assert_contains "$output" 'What is lost: 5.0 KiB in 20 blocks'
    assert_contains "$output" '10 blocks, 200 B each, holding 3.0 KiB in 10 blocks'
    (($(wc -l <<<"$output") <= 23 && $(wc -L <<<"$output") <= 80))
    assert_equal "$(stat -c %a "$TRACE")" 600
    assert_query 'SELECT count(*) FROM events' 0
}

@test "JSON has what the trace has, and each scan gets a file of its own" {
    start_target "$TARGETS/scanned" server
    "$ALLOCTRACE" scan -p "$TARGET" --json >first.json
    "$ALLOCTRACE" scan -p "$TARGET" --json >second.json
    TRACE=alloctrace.scanned.$TARGET.scan2.db
    assert_equal "$(jq -r .file second.json)" "$TRACE"
    assert_equal "$(jq -c '[.complete, .lost, .indirect.bytes, .rss_bytes == (.memory | add)]' first.json)" \
        '[true,{"count":10,"bytes":2000},3120,true]'
    assert_query 'SELECT (SELECT count(*) FROM scan_holders), count(*), sum(bytes) FROM scan_groups' \
        "$(jq -r '"\(.holders | length)|\(.groups | length)|\(.in_use.bytes)"' second.json)"
}

@test "the contents of blocks are stored only with --contents" {
    start_target "$TARGETS/scanned" server
    run -0 scan
    run -1 grep -c 'a secret' "$TRACE"
    assert_query 'SELECT count(*) > 0, count(content) FROM scan_samples' '1|0'
    run -0 scan --contents
    assert_query "SELECT count(*) > 0 FROM scan_samples WHERE instr(content, CAST('a secret' AS BLOB))" 1
}

@test "each method finds pointers in registers and in memory that a child or a copy could miss" {
    local method
    start_target "$TARGETS/scanned" hideouts
    for method in $(methods); do
        run -0 scan --method "$method"
        assert_equal "$method $(blocks_in lost) $(blocks_in reachable 'bytes = count * 4008')" \
            "$method 1|4008 8|32064"
    done
    # The untouched 64 GiB have been given no page tables.
    (($(status_field "$TARGET" VmPTE) < 1024))
    step
}

@test "an image is of one moment, while pointers move and their mapping does" {
    local method round
    BALLAST_MIB=16 start_target "$TARGETS/scanned" restless
    for method in $(methods); do
        for ((round = $(rounds 2 100); round > 0; round--)); do
            run -0 scan --method "$method"
            assert_equal "$method $(blocks_in lost) $(blocks_in reachable 'bytes = count * 4008')" \
                "$method 0|0 64|256512"
        done
    done
    step
    finish_target
}

@test "pages that the target shares with its parent stay shared" {
    local method
    need_to_attach_to_any_process
    BALLAST_MIB=32 start_target "$TARGETS/scanned" forked
    TARGET=$(sed -n 's/^child //p' target.log)
    for method in $(methods); do
        run -0 scan --method "$method"
        (($(awk '$1 == "Private_Dirty:" { print $2 }' "/proc/$TARGET/smaps_rollup") < 4096))
    done
    assert_server_scanned 1
}

@test "a large heap is not copied in the pause, and a pause that is too long is refused" {
    BALLAST_MIB=128 start_target "$TARGETS/scanned" server
    run -0 scan
    assert_query "SELECT method <> 'stop' FROM scans" 1
    rm "$TRACE"
    run -1 scan --method stop --max-pause 10ms
    assert_matches "$output" "cannot scan $TARGET: by stop, it would stand still for about .*--max-pause"
    [[ ! -e $TRACE ]]
    run -0 scan --method stop "$(grep -o -- '--max-pause [0-9]*ms' <<<"$output" | tr ' ' =)"
    run -1 scan --max-pause 0.001ms
    assert_matches "$output" 'by precopy, .*; by fork, .*; by stop, '
    step
}

@test "a stopped process is scanned, and stays stopped" {
    local method before
    start_target "$TARGETS/scanned" server
    before=$(leftovers)
    kill -STOP "$TARGET"
    wait_until is_stopped "$TARGET"
    for method in $(methods); do
        run -0 scan --method "$method"
        assert_server_scanned 1
        wait_until is_untraced "$TARGET"
        is_stopped "$TARGET"
    done
    assert_equal "$(leftovers)" "$before"
    kill -CONT "$TARGET"
    step
}

@test "a target that is PID 1 of its namespace gets no signal and keeps no zombie" {
    local method before
    need_root 'to make a PID namespace'
    start_target unshare --pid --fork "$TARGETS/scanned" server
    TARGET=$(pgrep -P "$TARGET")
    before=$(leftovers)
    for method in $(methods); do
        run -0 scan --method "$method"
        assert_server_scanned 1
    done
    assert_equal "$(leftovers)" "$before"
    step
}

@test "a target that calls exec during a fork keeps no zombie" {
    BALLAST_MIB=256 start_target "$TARGETS/scanned" exec_when_forked
    assert_exec_keeps_no_child scan --method fork
    finish_target
}

# Usage: assert_remapper_undisturbed METHOD
assert_remapper_undisturbed() {
    for _ in $(seq "$(rounds 3 100)"); do
        run -0 scan --method "$1" --max-pause 60s
        step
    done
    finish_target
}

@test "the child of a fork keeps no lock on a file that the target has unmapped" {
    start_target "$TARGETS/remapper" locks
    [[ $(status_field "$TARGET" Seccomp) == 0 ]] || skip 'the child makes no calls under seccomp'
    assert_remapper_undisturbed fork
}

@test "memory that is committed during precopy can still be moved as one mapping" {
    has_precopy || skip 'needs Linux 6.7'
    start_target "$TARGETS/remapper" commits
    assert_remapper_undisturbed precopy
}

@test "the target outlives a scanner that is killed at any moment" {
    BALLAST_MIB=32 start_target "$TARGETS/scanned" restless
    kill_scans "$(rounds 6 100)" scanner
    finish_target
}

@test "an unprivileged user scans a process of their own" {
    local method
    [[ $(cat /proc/sys/kernel/yama/ptrace_scope 2>/dev/null) != [23] ]] || skip 'Yama forbids it'
    enter_public_folder
    cp "$TARGETS"/{scanned,traceable} .
    start_target "${AS_NOBODY[@]}" ./traceable ./scanned server
    for method in $(methods); do
        ALLOCTRACE=./alloctrace-as-nobody run -0 scan --method "$method"
        assert_server_scanned 1
    done
}

@test "refusals name the cause and the remedy" {
    local no_process
    no_process=$(</proc/sys/kernel/pid_max)
    TARGET=$no_process run -1 scan
    assert_contains "$output" 'there is no such process'
    start_target "$TARGETS/scanned" server
    echo precious >kept
    run -1 "$ALLOCTRACE" scan -p "$TARGET" -o kept
    assert_contains "$output" 'kept exists; replace it with --force'
    assert_equal "$(<kept)" precious
    run -0 scan
    run -1 "$ALLOCTRACE" scan "$TRACE"
    assert_contains "$output" 'is not being recorded'
    run -1 "$ALLOCTRACE" scan --core kept
    attach "$TARGET" --force
    TRACE=other.db run -1 scan
    assert_contains "$output" 'alloctrace scan FILE'
}

@test "wrong usage" {
    run -2 "$ALLOCTRACE" scan
    run -2 "$ALLOCTRACE" scan -p 1 --core core
    run -2 "$ALLOCTRACE" scan -p 1 --root .
    run -2 "$ALLOCTRACE" scan -p 1 --method copy
    run -2 "$ALLOCTRACE" scan -p 1 --max-pause 0
    run -2 "$ALLOCTRACE" scan --core core --method stop
    run -2 "$ALLOCTRACE" scan trace.db -o other.db
}
