#!/usr/bin/env bats
# Things that few programs do. Each target checks itself.
# Engines: breakpoint fast sample

load recording

@test "ignored signals do not keep a timeout from running out" {
    assert_one_step_counted oddities ignored_signals '1|64|0|0'
}

@test "nor under a seccomp filter, whether that allows restart_syscall or not" {
    local mode
    need_root
    for mode in allow no-restart; do
        start_target "$TARGETS/sandbox" "$mode" "$TARGETS/oddities" ignored_signals
        trace_one_step
        finish_target
    done
}

@test "a program whose file is touched goes on to load a library" {
    cp "$TARGETS/oddities" .
    start_target ./oddities loads
    attach "$TARGET"
    step
    touch oddities
    step
    step
    detach
    assert_site allocate '6|384|0|0'
    finish_target
}

@test "eight thousand threads are all held at once" {
    (($(cat /proc/sys/kernel/threads-max) > 12000)) || skip 'too few threads are allowed'
    assert_one_step_counted oddities crowd '1|64|0|0'
}

@test "a restartable sequence that an attach interrupts is aborted" {
    local round
    start_target "$TARGETS/per_cpu"
    for ((round = $(rounds 10 100); round; round--)); do
        record -q --force -d 10ms -p "$TARGET"
    done
    finish_target
}

@test "a child of a thread that was signalled as it allocated is recorded from its start" {
    start_target "$TARGETS/spawners" signalled
    attach "$TARGET" --follow
    step
    detach
    assert_site work_in_child '10000|100000|0|0'
    finish_target
}

@test "children that are made while the holder is kept waiting come to no harm" {
    local scenario round
    for scenario in spawns forks; do
        start_target "$TARGETS/spawners" "$scenario"
        attach "$TARGET" --follow --force --min-lifetime 1s
        for ((round = $(rounds 3 30); round; round--)); do
            kill -STOP "$RECORDER"
            sleep 0.7 # longer than the holder waits for a thread or for a child's parent
            kill -CONT "$RECORDER"
            sleep 0.2
        done
        step
        detach
        assert_site allocate '1|64|0|0' heap 'process_id = 1'
        finish_target
    done
}

@test "a child whose parent is killed as it forks survives" {
    assert_one_step_counted oddities killed_forking '1|64|0|0' --follow
    assert_equal "$(meta lost_events)" 0
}

@test "code that is moved to anonymous memory keeps its hooks and names" {
    assert_one_step_counted oddities moves_code '2|128|0|0'
}

@test "the child of a process that has made itself undumpable survives, and stays so" {
    enter_public_folder
    cp "$TARGETS/oddities" .
    start_target "${AS_NOBODY[@]}" ./oddities undumpable
    ALLOCTRACE=$PWD/alloctrace-as-nobody trace_one_step
    finish_target
}

@test "a program that is being loaded waits longer for the recorder than a running one" {
    start_target "$TARGETS/oddities" execs
    attach "$TARGET"
    kill -STOP "$RECORDER"
    printf s >&"$ORDERS"
    wait_until grep -q ignored_signals "/proc/$TARGET/cmdline"
    sleep 4 # as long as reading a huge library can take
    kill -CONT "$RECORDER"
    wait_for_target 2
    step
    detach
    assert_site allocate '1|64|0|0'
    finish_target
}

@test "a process that is stopped in the midst of allocating gets all of its code back" {
    local round
    start_target "$TARGETS/oddities" no_pause
    remember_target
    for ((round = $(rounds 6 100); round; round--)); do
        attach "$TARGET" --force --min-lifetime 1s
        kill -STOP "$TARGET"
        wait_until is_stopped "$TARGET"
        detach
        assert_equal "$(code_of "$TARGET")" "$CODE_BEFORE"
        ((round % 3 == 0)) || kill -CONT "$TARGET"
    done
    record -q --force -d 10ms -p "$TARGET"
    assert_equal "$(grep -c memfd:alloctrace "/proc/$TARGET/maps")" 0
    assert_restored
    finish_target
}

@test "a child of vfork is free to be debugged" {
    only_on fast sample
    start_target "$TARGETS/oddities" debugs_child
    trace_one_step
    finish_target
}

@test "a free in a destructor is counted, though delete was last given the same address" {
    record -- env GLIBC_TUNABLES=glibc.malloc.tcache_count=0 "$TARGETS/consumer"
    assert_site make_job '1000|16000|0|0'
    assert_query 'SELECT count(*) FROM notes' 0
}

@test "sampling has no bias after tail calls" {
    only_on fast
    record --sample 16K -- "$TARGETS/oddities" tail_calls
    assert_near "$(query "SELECT sum(weight) FROM blocks WHERE size = 4000")" 60000 8
    assert_near "$(query "SELECT sum(weight) FROM blocks WHERE size = 3000")" 40000 8
}

@test "a seccomp filter that would kill a probe is a refusal" {
    only_on fast sample
    need_root
    start_target "$TARGETS/sandbox" no-futex "$TARGETS/stepper"
    run -1 record -p "$TARGET"
    assert_matches "$output" 'seccomp.*without --fast'
    finish_target
}
