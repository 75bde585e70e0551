#!/usr/bin/env bats
# Children, exec and --follow.

load recording

# Usage: assert_child_untouched SCENARIO [COMMAND...]
assert_child_untouched() {
    start_target "$TARGETS/lifecycle" "$@"
    trace_one_step
    assert_site parent_block '10|5000|10|5000'
    assert_query 'SELECT pid FROM processes' "$TARGET"
    assert_sound
    finish_target
}

# Usage: follow_one_step SCENARIO [COMMAND...]
follow_one_step() {
    start_target "$TARGETS/lifecycle" "$@"
    trace_one_step --follow
    assert_site parent_block '10|5000|10|5000' heap 'process_id = (SELECT min(id) FROM processes)'
    assert_sound
    finish_target
}

OF_A_CHILD='process_id IN (SELECT id FROM processes WHERE parent_id IS NOT NULL)'

@test "a forked child runs untouched" {
    assert_child_untouched forks
    assert_site child_block '|||'
}

@test "a child of the bare fork system call runs untouched" {
    assert_child_untouched raw_forks
    assert_site child_block '|||'
}

@test "a child of vfork runs untouched, and its parent is still recorded" {
    assert_child_untouched vforks "$TARGETS/summit"
}

@test "a child of posix_spawn runs untouched, and its parent is still recorded" {
    assert_child_untouched spawns "$TARGETS/summit"
}

@test "a child that shares its parent's memory survives" {
    start_target "$TARGETS/lifecycle" shares_memory
    trace_one_step
    assert_site parent_block '10|5000|10|5000'
    finish_target
}

@test "a child that was forked while recording outlives the recording" {
    start_target "$TARGETS/lifecycle" gets_a_child
    attach "$TARGET"
    step
    is_untraced "$(pgrep -P "$TARGET")"
    step
    detach
    step
    assert_site child_block '|||'
    finish_target
}

@test "slow vforks that overlap do not keep an attach waiting for ever" {
    start_target "$TARGETS/lifecycle" overlapping_vforks
    attach "$TARGET"
    step
    detach
    assert_site parent_block '10|5000|10|5000'
    finish_target
}

@test "an attach waits for a parent that is held in vfork" {
    start_target "$TARGETS/lifecycle" slow_vfork
    spawn "$ALLOCTRACE" "${ENGINE_OPTIONS[@]}" -o "$TRACE" -p "$TARGET" 2>recorder.log
    RECORDER=$PID
    wait_until eval "! is_untraced $TARGET"
    step
    wait_until recorder_began_or_ended
    step
    detach
    assert_site parent_block '10|5000|10|5000'
    finish_target
}

@test "--follow records a forked child as a process of its own" {
    follow_one_step forks
    assert_site child_block '10|6000|10|6000' heap "$OF_A_CHILD"
    assert_stacks 'size = 600' '^child_block fork_child '
    assert_query "SELECT p.pid, c.pid != p.pid, c.exit_status, c.end_ns > c.start_ns
                  FROM processes c JOIN processes p ON p.id = c.parent_id" "$TARGET|1|0|1"
    # The child's free of its copy is not the parent's.
    assert_query "SELECT t.process_id = b.process_id FROM blocks b
                  JOIN threads t ON t.id = free_thread_id WHERE size = 700" 1
}

@test "--follow records a child of the bare fork system call" {
    follow_one_step raw_forks
    assert_site child_block '10|6000|10|6000' heap "$OF_A_CHILD"
}

@test "--follow records what vfork starts" {
    follow_one_step vforks "$TARGETS/summit"
    assert_site at_peak '100|200000|10|20000' heap "$OF_A_CHILD"
}

@test "--follow records what posix_spawn starts" {
    follow_one_step spawns "$TARGETS/summit"
    assert_site at_peak '100|200000|10|20000' heap "$OF_A_CHILD"
}

@test "--follow with -p takes the children that are already there, and restores them" {
    need_to_attach_to_any_process
    start_target "$TARGETS/lifecycle" has_a_child
    local parent=$TARGET
    TARGET=$(pgrep -P "$parent")
    remember_target
    attach "$parent" --follow
    step
    detach
    assert_restored
    assert_site child_block '10|6000|10|6000' heap "$OF_A_CHILD"
    release_target
    await "$parent"
}

@test "--follow restores a child that was forked while recording" {
    need_to_attach_to_any_process
    start_target "$TARGETS/lifecycle" gets_a_child
    local parent=$TARGET
    remember_target
    attach "$parent" --follow
    step
    step
    detach
    TARGET=$(pgrep -P "$parent")
    assert_restored
    assert_site child_block '10|6000|10|6000'
    release_target
    await "$parent"
}

@test "--follow records a shell script's commands, and their exit statuses" {
    printf '%s\n' "$TARGETS/stepper | cat" "($TARGETS/summit; /bin/false)" 'exit 7' >script.sh
    run -7 record --follow -- sh script.sh
    assert_stepper_counted 1
    assert_query "SELECT peak_bytes FROM totals JOIN processes p ON p.id = process_id
                  WHERE kind = 'heap' AND command LIKE '%/summit'" 225000
    assert_query "SELECT exit_status FROM processes WHERE command LIKE '%/false'" 1
    assert_sound
}

@test "--follow records a parallel make" {
    printf 'all: a b c d\na b c d:\n\t%s\n' "$TARGETS/stepper" >Makefile
    record --follow -- env -u MAKEFLAGS make -j4
    assert_stepper_counted 4
    assert_query "SELECT count(DISTINCT process_id) FROM sites WHERE function = 'leak_block'" 4
    assert_sound
}

@test "without --follow a shell's commands are left out" {
    record -- sh -c "$TARGETS/stepper; true" >target.log
    assert_site leak_block '|||'
    assert_equal "$(times_waited)" 1
    run -4 "$ALLOCTRACE" leaks --fail-over 1G "$TRACE"
    assert_contains "$output" 'started were not recorded; use --follow'
}

@test "the children of a shell that ends in an exec are no gap" {
    record -- sh -c "/bin/true; exec $TARGETS/stepper" >target.log
    run -0 "$ALLOCTRACE" leaks --fail-over 1G "$TRACE"
}

assert_exec_followed() {
    start_target "$TARGETS/lifecycle" "$1" "$TARGETS/stepper"
    attach "$TARGET"
    step
    step
    detach
    step
    assert_query "SELECT pid, command LIKE '%lifecycle%', end_ns IS NOT NULL OR id > 1
                  FROM processes ORDER BY id" "$TARGET|1|1" "$TARGET|0|1"
    assert_site parent_block '20|10000|20|10000' heap 'process_id = 1'
    assert_site leak_block '100|100000|100|100000' heap 'process_id = 2'
    assert_sound
    finish_target
}

@test "exec starts a new process row, and a failed exec does not" {
    assert_exec_followed execs
}

@test "exec from another thread than the first" {
    assert_exec_followed execs_from_thread
}

@test "exec of a program that cannot be recorded lets it run" {
    compile gcc program stepper.c -static -s
    start_target "$TARGETS/lifecycle" execs ./program
    attach "$TARGET"
    step
    step
    finish_target
    wait_until has_ended "$RECORDER"
    assert_site parent_block '20|10000|20|10000'
}

@test "a process whose first thread has exited" {
    start_target "$TARGETS/lifecycle" leader_exits
    attach "$TARGET"
    step
    detach
    step
    assert_site parent_block '10|5000|10|5000'
    assert_stacks 'size = 500' '^parent_block outlive_leader '
    finish_target
}

@test "a process whose first thread exits while recording" {
    start_target "$TARGETS/lifecycle" leader_exits_later
    attach "$TARGET"
    step
    step
    detach
    step
    assert_site parent_block '10|5000|10|5000'
    finish_target
}
