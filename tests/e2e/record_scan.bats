#!/usr/bin/env bats
# Scans in a recording: --scan, and `alloctrace scan FILE`.
# Engines: breakpoint fast sample

load scan

# Usage: origins CONDITION. Prints function|inferred|count for the latest scan.
origins() {
    query "SELECT function, inferred, sum(count) FROM scan_groups g
           JOIN frames f ON f.stack_id = g.stack_id AND f.depth = 0
           WHERE scan_id = (SELECT max(id) FROM scans) AND $1 GROUP BY 1, 2"
}

@test "a launch is scanned as it exits, with the stacks of its other threads" {
    run -7 record --scan -- "$TARGETS/scanned" exit_with_threads
    assert_query 'SELECT count(*) FROM scans' 1
    assert_server_scanned 1
    assert_equal "$(blocks_in reachable 'bytes = count * 4008')" '3|12024'
    assert_query "SELECT sum(count) FROM scan_holders WHERE name = 'thread scanned: hold_on_stack'" 3
    assert_contains "$output" 'What is lost: 5.0 KiB in 20 blocks'
    assert_sound
    is_sampled && return
    assert_contains "$output" "from open_session  scanned.c:$(line_of scanned.c 'sizeof *session')"
    assert_query "SELECT function, sum(lost_bytes) FROM sites WHERE lost_bytes GROUP BY 1" 'lose_request|5120'
    assert_query "SELECT lost_bytes, module FROM sites WHERE function = 'open_session'" \
        "0|$(realpath "$TARGETS/scanned")"
}

@test "a launch that a signal ends is scanned, unless that is SIGKILL" {
    only_on breakpoint fast
    launch_target --scan -- "$TARGETS/scanned" server
    kill -TERM "$TARGET"
    await "$RECORDER" 143
    assert_server_scanned 1
    launch_target --scan --force -- "$TARGETS/scanned" server
    kill -KILL "$TARGET"
    await "$RECORDER" 137
    assert_query 'SELECT count(*) FROM scans' 0
    assert_query 'SELECT count(lost_bytes) FROM sites' 0
}

@test "a target that calls exec during a fork keeps no zombie, and is still recorded" {
    BALLAST_MIB=256 start_target "$TARGETS/scanned" exec_when_forked
    attach "$TARGET"
    assert_exec_keeps_no_child "$ALLOCTRACE" scan --method fork "$TRACE"
    detach
    assert_site open_session '2000|2000000|2000|2000000'
    finish_target
}

@test "an attach is scanned at both ends, and older blocks take the stack of their like" {
    start_target "$TARGETS/scanned" server
    remember_target
    attach "$TARGET" --scan
    step
    detach
    assert_query "SELECT h.count FROM scans s JOIN scan_holders h ON h.scan_id = s.id
                  WHERE name = 'sessions' ORDER BY time_ns" 1000 2000
    assert_server_scanned 2
    if is_sampled; then
        assert_equal "$(origins "state = 'reachable'" | awk -F'|' '{ n[$1] += $3 } END { print n["open_session"] }')" 2000
    else
        assert_equal "$(origins "state = 'reachable'" | xargs)" 'open_session|0|1000 open_session|1|1000'
        assert_equal "$(origins "state = 'lost'" | xargs)" 'lose_request|0|10 lose_request|1|10'
    fi
    assert_contains "$(<recorder.log)" 'probably from open_session'
    assert_sound
    assert_restored
}

@test "scan FILE has a recording scan now, by each method, and go on" {
    local method before rounds=1
    start_target "$TARGETS/scanned" server
    before=$(leftovers)
    attach "$TARGET"
    for method in $(methods); do
        step
        run -0 "$ALLOCTRACE" scan "$TRACE" --method "$method" --json
        assert_equal "$(jq -r '"\(.method) \(.lost.count)"' <<<"$output")" "$method $((10 * ++rounds))"
        assert_server_scanned "$rounds"
    done
    run -1 "$ALLOCTRACE" scan "$TRACE" --max-pause 0.001ms
    assert_contains "$output" 'allow more with --max-pause'
    step
    detach
    assert_site open_session "$((1000 * rounds))|$((1000000 * rounds))|$((1000 * rounds))|$((1000000 * rounds))"
    assert_query 'SELECT count(*) FROM notes' 0
    assert_equal "$(leftovers)" "$before"
    assert_sound
    step
}

@test "a scan that is refused is a note, and the recording is whole" {
    only_on breakpoint fast
    start_target "$TARGETS/scanned" server
    attach "$TARGET" --scan --max-pause 0.001ms
    step
    detach
    assert_contains "$(<recorder.log)" "warning: cannot scan $TARGET"
    assert_query "SELECT count(*) FROM notes WHERE text LIKE 'Cannot scan%'" 2
    assert_site open_session '1000|1000000|1000|1000000'
    assert_sound
}

@test "with --follow each process is scanned as it exits" {
    only_on breakpoint fast
    run -0 record --scan --follow -q -- sh -c \
        "for i in 1 2 3 4; do '$TARGETS/scanned' server & done; wait"
    assert_query "SELECT count(DISTINCT s.id), sum(g.bytes) FROM scans s JOIN processes p ON p.id = process_id
                  JOIN scan_groups g ON scan_id = s.id
                  WHERE command LIKE '%/scanned server' AND state = 'lost'
                  GROUP BY state" '4|8000'
}

@test "an exact launch is scanned with an allocator that no walker knows" {
    only_on breakpoint fast
    compile musl-gcc static scanned.c -static
    run -7 record --scan -- ./static exit_with_threads
    assert_query 'SELECT allocator FROM scans' recorded
    assert_server_scanned 1
}

@test "a launch that never allocates has a complete scan" {
    only_on breakpoint fast
    run -0 record --scan -- true
    run -0 "$ALLOCTRACE" leaks --lost --fail-over 0 "$TRACE"
    assert_query 'SELECT complete FROM scans' 1
    assert_query 'SELECT count(*) FROM scan_groups' 0
}

@test "mremap keeps working while pre-copy watches the mapping" {
    only_on fast
    has_precopy || skip 'needs Linux 6.7'
    start_target "$TARGETS/particular" remaps
    for _ in 1 2 3; do
        run -0 scan --method precopy --max-pause 2s
        step
    done
    finish_target
}

@test "no child of ours uses up a PID namespace that the target has made" {
    only_on fast
    need_root 'to make a PID namespace'
    start_target "$TARGETS/particular" unshares
    run -1 scan --method fork
    assert_contains "$output" namespace
    run -0 scan
    finish_target
}

@test "a target whose userfaultfd hears of forks is not forked" {
    only_on fast
    need_root 'for a userfaultfd that hears of forks'
    start_target "$TARGETS/particular" hears_of_forks
    run -1 scan --method fork
    assert_contains "$output" userfaultfd
    run -0 scan
    finish_target
}

@test "a target with Syscall User Dispatch is scanned by a stop, and not recorded" {
    printf '6.4\n%s\n' "$(uname -r)" | sort -VC || skip 'needs Linux 6.4'
    start_target "$TARGETS/particular" dispatches
    run -1 record -p "$TARGET"
    assert_contains "$output" 'Syscall User Dispatch'
    run -1 scan --method fork
    assert_contains "$output" 'Syscall User Dispatch'
    run -0 scan --method stop
    step
    finish_target
}
