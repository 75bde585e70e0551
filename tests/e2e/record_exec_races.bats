#!/usr/bin/env bats
# An exec that meets an attach, or the holder's work on another thread.

load recording

# Usage: assert_attach_meets_exec ATTACH-FUNCTION SCENARIO
assert_attach_meets_exec() {
    rm -f "$TRACE"*
    start_target "$TARGETS/exec_races" "$2" "$TARGETS/stepper"
    "$1" "$TARGET"
    wait_for_target 2
    step
    detach
    assert_site leak_block '100|100000|100|100000'
    finish_target
}

@test "the first thread calls exec in the midst of a slow attach" {
    only_on fast
    assert_attach_meets_exec attach_slowly first_thread
}

@test "a thread that is not seized yet calls exec in the midst of a slow attach" {
    only_on fast
    assert_attach_meets_exec attach_slowly last_thread
}

@test "a thread takes the leader's id while it is being seized" {
    for _ in $(seq "$(rounds 10 300)"); do
        assert_attach_meets_exec attach last_thread
    done
}

@test "a thread calls exec while the holder is at work on the leader" {
    start_target "$TARGETS/exec_races" busy_leader "$TARGETS/stepper"
    attach "$TARGET"
    step
    step
    detach
    assert_site leak_block '100|100000|100|100000'
    finish_target
}

@test "a child that shares its parent's memory calls exec while it is being seized" {
    need_to_attach_to_any_process
    start_target "$TARGETS/exec_races" sharers /bin/true
    for _ in $(seq "$(rounds 15 1000)"); do
        attach "$TARGET" --force
        detach
        step
    done
    finish_target
}

@test "--follow leaves out a child whose exec does not end, and says so" {
    need_to_attach_to_any_process
    cp /bin/true interpreter
    echo '#!./interpreter' >script
    chmod +x script
    start_target "$TARGETS/exec_races" slow_child ./script
    ! grep -q 'no leases' target.log || skip 'this file system has no leases'
    attach "$TARGET" --follow
    step
    detach
    assert_matches "$(<recorder.log)" 'cannot attach to [0-9]+: it is in the midst of an exec'
    finish_target
}
