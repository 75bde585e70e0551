#!/usr/bin/env bats
# alloctrace watch: finding processes, rotating their files, and outlasting what goes wrong.

load watch

@test "a service is found by name, and again after a restart" {
    local first
    copy_service
    start_watcher --name "$SERVICE" --fast
    for _ in 1 2; do
        start_target "./$SERVICE"
        wait_for_recording "$TARGET"
        step
        finish_target
        wait_until has_logged "\(pid $TARGET\): .*its last file is $(files_of "$TARGET")"
        in_newest "$TARGET" assert_stepper_counted 2
        in_newest "$TARGET" assert_sound
        first=${first:-$TARGET}
    done
    stop_watcher
    run -0 --separate-stderr "$ALLOCTRACE" report --json traces
    assert_equal "$(jq '.totals[0].pid' <<<"$output")" "$TARGET"
    run -0 --separate-stderr "$ALLOCTRACE" report --json traces --process "$first"
    assert_equal "$(jq '.totals[0].pid' <<<"$output")" "$first"
}

@test "a name matches whole, as a regular expression" {
    local pids=() name
    for name in "a$BASHPID" "b$BASHPID" "a${BASHPID}x"; do
        cp "$TARGETS/server" "$name"
        spawn "$TARGETS/traceable" "./$name" 0 >/dev/null
        pids+=("$PID")
    done
    start_watcher --name "[ab]$BASHPID"
    wait_for_recording "${pids[0]}"
    wait_for_recording "${pids[1]}"
    is_untraced "${pids[2]}"
}

@test "the members of a cgroup and of those below it, also one that comes later" {
    start_watcher --cgroup "$PWD/unit" --fast
    has_logged 'there is no cgroup .*/unit yet'
    start_target "$TARGETS/stepper"
    mkdir -p unit/child
    printf '0\n%s\n' "$WATCHER" >unit/cgroup.procs
    echo "$TARGET" >unit/child/cgroup.procs
    wait_for_recording "$TARGET"
    step
    stop_watcher
    in_newest "$TARGET" assert_stepper_counted 1
    assert_equal "$(grep -c 'pid ' watch.log)" 2
}

@test "a process that is refused is logged once, and the rest go on" {
    local refused
    spawn "$TARGETS/traceable" "$TARGETS/server" 0 >/dev/null
    refused=$PID
    spawn strace -o /dev/null -p "$refused" 2>/dev/null
    wait_until eval "! is_untraced $refused"
    start_target "$TARGETS/stepper"
    start_watcher -p "$refused" -p "$TARGET" --fast --rotate 500ms
    wait_for_recording "$TARGET"
    wait_until has_files "$TARGET" 4
    assert_equal "$(grep -c "pid $refused) is not being recorded: .*strace" watch.log)" 1
    assert_equal "$(grep -c "$refused" watch.log)" 1
}

@test "live blocks carry over, and each file is whole" {
    local file previous_end=0
    start_target "$TARGETS/stepper"
    start_watcher -p "$TARGET" --fast --rotate 200ms
    wait_for_recording "$TARGET"
    for _ in 1 2 3; do
        step
        wait_for_rotation "$TARGET"
    done
    stop_watcher

    in_newest "$TARGET" assert_stepper_counted 3
    in_newest "$TARGET" assert_query "SELECT count(*), sum(size), count(free_ns), min(t.tid)
        FROM blocks JOIN threads t ON t.id = thread_id WHERE kind = 'heap'" "300|300000|0|$TARGET"
    for file in $(files_of "$TARGET"); do
        TRACE=$file
        assert_query 'PRAGMA integrity_check' ok
        assert_equal "$(meta from_ns)" "$previous_end"
        assert_query "SELECT count(*) FROM blocks WHERE free_ns < $previous_end" 0
        assert_matches "$(meta ended)" 'next file|interrupted'
        previous_end=$(meta duration_ns)
        query "SELECT id FROM blocks WHERE kind = 'heap' AND free_ns IS NOT NULL" >>freed
    done
    assert_equal "$(sort -u freed | wc -l) $(wc -l <freed)" '300 300'
    run -0 "$ALLOCTRACE" leaks traces
    assert_matches "$output" '293.0 KiB +300 .* leak_block'
}

@test "rotating under busy threads loses no block and frees none twice" {
    local file options
    for options in --fast '--fast --min-lifetime 20ms' '--sample 1K'; do
        rm -rf traces
        start_target "$TARGETS/busy" 2 turnover
        # shellcheck disable=SC2086 # several words
        start_watcher -p "$TARGET" $options --rotate 100ms
        wait_until has_files "$TARGET" 4
        stop_watcher
        finish_target
        for file in $(files_of "$TARGET"); do
            TRACE=$file
            assert_query "SELECT count(*) FROM block_rows b LEFT JOIN calls c ON c.id = call_id
                          LEFT JOIN threads t ON t.id = c.thread_id
                          WHERE t.id IS NULL OR size IS NULL OR
                                (lifetime_ns >= 0 AND free_call_id NOT IN (SELECT id FROM calls))" 0
            assert_query "SELECT kind FROM totals WHERE live_bytes != (
                              SELECT total(round(size * weight)) FROM blocks
                              WHERE free_ns IS NULL AND kind = totals.kind)" ''
        done
    done
}

@test "threads and processes that have ended are left behind" {
    start_target "$TARGETS/busy" 1 turnover children
    need_to_attach_to_any_process
    start_watcher -p "$TARGET" --sample 256 --follow --rotate 300ms
    wait_until has_files "$TARGET" 2
    step
    wait_for_rotation "$TARGET"
    stop_watcher
    TRACE=$(files_of "$TARGET" | tail -n 1)
    assert_query "SELECT count(*) FROM processes WHERE end_ns < $(meta from_ns)
                  AND id NOT IN (SELECT parent_id FROM processes WHERE parent_id IS NOT NULL)" 0
    assert_query 'SELECT count(*) < max(id) FROM threads' 1
    run -0 "$ALLOCTRACE" report "$TRACE"
}

@test "stacks that nothing needs are let go, and their figures stay" {
    local file
    start_target "$TARGETS/wanderer"
    start_watcher -p "$TARGET" --fast --rotate 300ms --keep 16M
    wait_for_recording "$TARGET"
    for _ in 1 2 3; do
        step
        wait_for_rotation "$TARGET"
        wait_until in_newest "$TARGET" query_is 'SELECT count(*) < 2000 FROM stacks' 1
    done
    stop_watcher
    TRACE=$(files_of "$TARGET" | tail -n 1)
    assert_query "SELECT function, sum(count), sum(bytes), sum(live_count) FROM sites
                  WHERE kind = 'heap' GROUP BY 1" $'arrive|6000|600000|0\nleak_block|3|3000|3'
    assert_query "SELECT count(*), cut FROM sites JOIN stacks ON id = stack_id
                  WHERE function = 'leak_block'" '1|'
    assert_contains "$(query 'SELECT text FROM notes')" 'innermost frames'
    for file in $(files_of "$TARGET"); do
        TRACE=$file
        assert_query "SELECT count(*) FROM blocks
                      WHERE stack_id IS NULL OR stack_id NOT IN (SELECT id FROM stacks)" 0
        assert_query "SELECT count(*) FROM stack_nodes
                      WHERE parent_id > 0 AND parent_id NOT IN (SELECT id FROM stack_nodes)" 0
        assert_query "SELECT (SELECT total(count) FROM sites) - total(count) FROM totals" 0.0
    done
}

@test "--keep deletes the oldest of its own files, and a last file last" {
    local dead first
    copy_service
    mkdir traces
    record -q -- "$TARGETS/stepper" >/dev/null
    cp "$TRACE" traces/alloctrace.old.1.db
    echo notes >traces/watch.20200101T000000.000Z.mine.1.db
    ln -s "$PWD/$TRACE" traces/watch.20200101T000000.000Z.link.2.db
    start_watcher --name "$SERVICE" --fast --rotate 100ms --keep 2M
    start_target "./$SERVICE"
    dead=$TARGET
    wait_for_recording "$dead"
    kill -KILL "$dead"
    await "$dead" 137
    start_target "./$SERVICE"
    wait_for_recording "$TARGET"
    first=$(files_of "$TARGET" | head -n 1)
    step
    wait_until eval "(( \$(folder_bytes) <= 2 << 20 )) || touch too-large; [[ ! -e $first ]]"
    wait_for_rotation "$TARGET"
    stop_watcher
    [[ ! -e too-large ]]
    assert_equal "$(files_of "$dead" | wc -l)" 1
    assert_matches "$(in_newest "$dead" meta ended)" SIGKILL
    in_newest "$TARGET" assert_stepper_counted 1
    cmp "$TRACE" traces/alloctrace.old.1.db
    assert_equal "$(<traces/watch.20200101T000000.000Z.mine.1.db)" notes
    [[ -L traces/watch.20200101T000000.000Z.link.2.db ]]
}

@test "a file that grows fast is rotated for its size" {
    start_target "$TARGETS/busy" 1
    start_watcher -p "$TARGET" --sample 4K --keep 4M
    wait_until has_files "$TARGET" 2
}

@test "SIGTERM detaches from everything" {
    local other code
    spawn "$TARGETS/traceable" "$TARGETS/server" 0 >server.log
    other=$PID
    wait_until grep -q serving server.log
    code=$(code_of "$other")
    start_target "$TARGETS/busy" 2
    remember_target
    start_watcher -p "$TARGET" -p "$other"
    wait_for_recording "$TARGET"
    wait_for_recording "$other"
    stop_watcher
    is_untraced "$other"
    assert_equal "$(code_of "$other")" "$code"
    assert_restored
    assert_equal "$(find traces -type f | wc -l)" 2
}

@test "--duration ends the watcher, and the last file says so" {
    local duration
    start_target "$TARGETS/stepper"
    # On a busy machine a short one may be over before the attach.
    for duration in 500ms 3s 20s; do
        "$ALLOCTRACE" watch --dir traces -p "$TARGET" --duration $duration 3>&- || true
        has_files "$TARGET" 1 && break
    done
    assert_equal "$(in_newest "$TARGET" meta ended)" '--duration was reached'
}

@test "after SIGKILL to the watcher, or to all of it, a new one takes over" {
    local victims
    start_target "$TARGETS/stepper"
    remember_target
    for victims in watcher all; do
        start_watcher -p "$TARGET" --fast
        wait_for_recording "$TARGET"
        if [[ $victims == all ]]; then kill_tree "$WATCHER"; else kill -KILL "$WATCHER"; fi
        step
    done
    start_watcher -p "$TARGET" --fast
    wait_for_recording "$TARGET"
    step
    stop_watcher
    assert_lacks "$(<watch.log)" 'not being recorded'
    in_newest "$TARGET" assert_stepper_counted 1
    assert_restored
}

@test "a worker that is killed is replaced" {
    start_target "$TARGETS/stepper"
    start_watcher -p "$TARGET" --name "none$BASHPID" --fast
    wait_for_recording "$TARGET"
    kill -KILL "$(helpers_named alloctrace-work)"
    wait_until eval "((\$(grep -c '^alloctrace: recording' watch.log) == 2))"
    step
    stop_watcher
    in_newest "$TARGET" assert_stepper_counted 1
}

@test "a stall costs events that the trace counts, and never the target's time or the recording" {
    local worker
    start_target "$TARGETS/handoff" 400000
    start_watcher -p "$TARGET" --fast
    wait_for_recording "$TARGET"
    worker=$(helpers_named alloctrace-work)
    kill -STOP "$worker"
    release_target
    wait_until eval "(($(wc -l <target.log) < \$(wc -l <target.log)))"
    kill -CONT "$worker"
    await "$TARGET"
    await "$WATCHER"
    (($(in_newest "$TARGET" meta lost_events) > 0))
}

@test "the recording goes on after a stall of several seconds" {
    local worker
    start_target "$TARGETS/busy" 2
    start_watcher -p "$TARGET" --sample 1K
    wait_for_recording "$TARGET"
    worker=$(helpers_named alloctrace-work)
    kill -STOP "$worker"
    sleep 3.5 # longer than any other recording survives
    step
    kill -CONT "$worker"
    TRACE=$(files_of "$TARGET")
    wait_until query_is "SELECT count(*) > 0 FROM blocks WHERE alloc_ns > 4e9" 1
    assert_equal "$(helpers_named alloctrace-work)" "$worker"
    stop_watcher
    assert_matches "$(query 'SELECT text FROM notes')" 'dropped|lost'
}

fill_disk() {
    cat /dev/zero >disk/filler 2>/dev/null || true
}

@test "what waits for a full disk is written when there is room" {
    mount_small_disk disk 8m
    FOLDER=disk/traces
    start_target "$TARGETS/stepper"
    start_watcher -p "$TARGET" --fast --keep 4M --rotate 300ms
    wait_for_recording "$TARGET"
    step
    wait_until eval "fill_disk; step; has_logged 'the disk is full; the recording goes on'"
    step
    rm disk/filler
    wait_for_rotation "$TARGET"
    stop_watcher
    in_newest "$TARGET" assert_stepper_counted $(($(times_waited) - 1))
    assert_equal "$(in_newest "$TARGET" meta lost_events)" 0
    assert_matches "$(in_newest "$TARGET" query 'SELECT text FROM notes')" 'disk was full.*none was dropped'
}

@test "past that, new blocks are dropped and counted, and none becomes a false leak" {
    mount_small_disk disk 200m
    FOLDER=disk/traces
    start_target "$TARGETS/steady"
    start_watcher -p "$TARGET" --fast --keep 190M
    wait_for_recording "$TARGET"
    wait_until eval "fill_disk; step; has_logged 'the disk is full'"
    for _ in $(seq 30); do step; done
    rm disk/filler
    wait_until has_logged 'events were dropped'
    step
    stop_watcher
    (($(in_newest "$TARGET" meta lost_events) > 0))
    in_newest "$TARGET" assert_query "SELECT sum(live_count) FROM sites WHERE function = 'pass_through'" 0
    in_newest "$TARGET" assert_query 'PRAGMA integrity_check' ok
}

@test "--sample auto stays unbiased as it changes, and is finest on a quiet process" {
    start_target "$TARGETS/steady"
    start_watcher -p "$TARGET"
    wait_for_recording "$TARGET"
    TRACE=$(files_of "$TARGET")
    for _ in $(seq 60); do step; done
    stop_watcher
    assert_near "$(query "SELECT sum(bytes) FROM sites WHERE function = 'pass_through'")" \
        $((60 * 20000 * 200)) 15
    assert_query "SELECT count(DISTINCT weight) > 2, count(*) < 100000 FROM blocks WHERE size = 200" '1|1'
    assert_equal "$(meta lost_events)" 0

    start_target "$TARGETS/stepper"
    TRACE=quiet.db
    attach "$TARGET" --sample auto
    wait_until query_is "SELECT value FROM meta WHERE key = 'sample_bytes'" 512
}

@test "--scan-at scans once the size is passed, and the scan carries over" {
    start_target "$TARGETS/hoarder" 1 40 0
    start_watcher -p "$TARGET" --fast --rotate 300ms --max-pause 30s --scan-at 30M
    wait_for_recording "$TARGET"
    wait_for_rotation "$TARGET"
    assert_lacks "$(<watch.log)" scanning
    step
    wait_until has_logged 'scanning, since RSS'
    wait_until in_newest "$TARGET" query_is 'SELECT count(*) > 0 FROM scans' 1
    wait_for_rotation "$TARGET"
    stop_watcher
    in_newest "$TARGET" assert_query "SELECT max(g.count) > 10000 FROM scan_groups g JOIN sites USING (stack_id)
        WHERE state = 'reachable' AND function = 'add_to_hoard' AND kind = 'heap'" 1
}

@test "times count back from the end, and a moment picks the file that covers it" {
    local between
    start_target "$TARGETS/stepper"
    start_watcher -p "$TARGET" --fast --rotate 200ms
    for _ in 1 2; do
        wait_for_rotation "$TARGET"
        between=$(in_newest "$TARGET" meta from_ns)
        step
    done
    wait_for_rotation "$TARGET"
    stop_watcher
    between=$((between - $(in_newest "$TARGET" meta duration_ns)))ns
    run -0 "$ALLOCTRACE" leaks traces --since "$between"
    assert_matches "$output" '97.7 KiB +100 .* leak_block'
    run -0 "$ALLOCTRACE" report "$(files_of "$TARGET" | tail -n 1)" --until "$between" --by live
    assert_matches "$output" '97.7 KiB .* leak_block'
    run -0 "$ALLOCTRACE" report traces --at "$between" --by live
    assert_matches "$output" '97.7 KiB .* leak_block'
    run -0 "$ALLOCTRACE" diff "traces@$between" traces
    assert_matches "$output" '\+97.7 KiB .* leak_block'
    run -0 "$ALLOCTRACE" leaks traces --since -10m
    assert_matches "$output" '195.3 KiB +200 .* leak_block'
    run -0 "$ALLOCTRACE" sql traces --csv "SELECT count(*) FROM blocks WHERE size = 1000"
    assert_contains "$output" 200
    rm "$(files_of "$TARGET" | head -n 1)"
    run -1 "$ALLOCTRACE" report traces --at 0
    assert_contains "$output" 'has been deleted'
}

@test "wrong usage names its remedy" {
    run -2 "$ALLOCTRACE" watch --dir traces
    assert_contains "$output" '-p PID, --name NAME or --cgroup PATH'
    run -2 "$ALLOCTRACE" watch --name x
    assert_contains "$output" --dir
    run -2 "$ALLOCTRACE" watch --dir traces --name a-very-long-service-name
    assert_contains "$output" "use 'a-very-long-ser'"
    run -2 "$ALLOCTRACE" watch --dir traces --name '('
    assert_contains "$output" 'no regular expression'
    run -2 "$ALLOCTRACE" watch --dir traces --name x --rotate 0
    run -2 "$ALLOCTRACE" watch --dir traces --name x --keep 1K
    run -1 "$ALLOCTRACE" watch --dir traces -p 2147483647
    assert_contains "$output" 'there is no process 2147483647'
    touch file
    run -1 "$ALLOCTRACE" watch --dir file --name x
    assert_contains "$output" 'Not a directory'
    start_watcher --name "none$BASHPID"
    run -1 "$ALLOCTRACE" watch --dir traces --name x
    assert_contains "$output" 'another alloctrace watch'
    run -1 "$ALLOCTRACE" leaks traces
    assert_contains "$output" 'has no trace'
}

# Usage: is_resting PID. A holder that does not rest wakes a dozen times a second.
is_resting() {
    local before
    before=$(awk '/^voluntary_ctxt/ { print $2 }' "/proc/$1/status")
    sleep 1
    (($(awk '/^voluntary_ctxt/ { print $2 }' "/proc/$1/status") - before <= 1))
}

@test "the holder of a quiet process rests, and still neither stays stopped nor misses an order" {
    local holder
    start_target "$TARGETS/stepper"
    remember_target
    start_watcher -p "$TARGET" --fast
    wait_for_recording "$TARGET"
    holder=$(awk '$1 == "TracerPid:" { print $2 }' "/proc/$TARGET/status")
    wait_until is_resting "$holder"
    kill -STOP "$holder"
    kill -WINCH "$TARGET"
    step
    wait_until is_resting "$holder"
    stop_watcher
    assert_restored
    in_newest "$TARGET" assert_stepper_counted 1
}
