#!/usr/bin/env bats
# However a recording ends, the target goes on and the trace can be read.
# Engines: breakpoint fast sample

load recording

# Attaches to a busy process, and returns once the trace has some of its blocks.
record_busy_target() {
    start_target "$TARGETS/busy" 4 children
    remember_target
    attach "$TARGET"
    HOLDER=$(status_field "$TARGET" TracerPid)
    wait_until query_is 'SELECT sum(count) > 0 FROM totals' 1
}

assert_target_let_go() {
    assert_restored
    wait_until has_ended "$HOLDER"
    finish_target
}

assert_cut_off() {
    assert_query 'PRAGMA integrity_check' ok
    assert_query "SELECT count(*) FROM meta WHERE key = 'ended'" 0
    assert_query 'SELECT count(*) > 0 FROM (SELECT 1 FROM blocks LIMIT 1)' 1
    run -0 "$ALLOCTRACE" report "$TRACE"
    assert_matches "$output" 'cut off'
}

# Usage: assert_ends_cleanly_on SIGNAL
assert_ends_cleanly_on() {
    record_busy_target
    kill "-$1" "$RECORDER"
    await "$RECORDER"
    assert_target_let_go
    assert_sound
    assert_equal "$(echo "$TRACE"*)" "$TRACE"
}

@test "SIGINT" {
    assert_ends_cleanly_on INT
}

@test "SIGTERM" {
    assert_ends_cleanly_on TERM
}

@test "SIGHUP" {
    assert_ends_cleanly_on HUP
}

@test "the holder is a process of its own, outside the recorder's group" {
    record_busy_target
    assert_equal "$(<"/proc/$HOLDER/comm")" alloctrace-hold
    assert_equal "$(meta recorder_pid)" "$RECORDER"
    [[ $(ps -o pgid= "$HOLDER") != "$(ps -o pgid= "$RECORDER")" ]]
}

@test "SIGTERM to the holder" {
    record_busy_target
    kill -TERM "$HOLDER" "$RECORDER"
    assert_target_let_go
}

@test "SIGKILL to the recorder" {
    record_busy_target
    kill -KILL "$RECORDER"
    assert_target_let_go
    assert_cut_off
}

@test "SIGKILL to the recorder's process group" {
    record_busy_target
    kill -KILL -- "-$RECORDER"
    assert_target_let_go
    assert_cut_off
}

@test "SIGKILL to the recorder at any moment of an attach" {
    local round
    start_target "$TARGETS/busy" 4 children
    remember_target
    for ((round = 0; round < $(rounds 12 200); round++)); do
        spawn setsid "$ALLOCTRACE" "${ENGINE_OPTIONS[@]}" -q --force -o "$TRACE" -p "$TARGET"
        sleep "$(printf 0.%03d $((round * 7 % 90)))"
        kill -KILL "$PID"
        await "$PID" 137
        wait_until eval "! pgrep -f -- '-o $TRACE -p $TARGET\$' >/dev/null"
        assert_restored
    done
    finish_target
}

@test "a crash of the recorder" {
    ulimit -c 0
    record_busy_target
    kill -ABRT "$RECORDER"
    assert_target_let_go
    assert_cut_off
}

@test "a trace that is cut off holds all but the last moment, with its names" {
    cut_off_after_one_step
    assert_cut_off
    assert_stepper_counted 1
}

@test "a suspended recorder does not freeze the target" {
    record_busy_target
    kill -STOP "$RECORDER"
    # A step may fit in what is buffered, so go on until the target has had to wait.
    wait_until eval "step && is_untraced $TARGET"
    kill -CONT "$RECORDER"
    wait_until has_ended "$RECORDER"
    assert_target_let_go
    assert_query 'PRAGMA integrity_check' ok
    assert_matches "$(meta ended) $(<recorder.log)" 'stuck|stall|suspend|wait|respond'
}

@test "a short suspension loses nothing" {
    start_target "$TARGETS/handoff" "$(if [[ $ENGINE == breakpoint ]]; then echo 500; else echo 50000; fi)"
    attach "$TARGET"
    kill -STOP "$RECORDER"
    release_target
    sleep 0.3
    kill -CONT "$RECORDER"
    await "$TARGET"
    await "$RECORDER"
    assert_site handed_block "$(tail -n 1 target.log)"
    assert_sound
}

@test "a closed pipe on standard error" {
    start_target "$TARGETS/stepper"
    remember_target
    mkfifo messages
    spawn sh -c 'exec "$@" 2>messages' - "$ALLOCTRACE" "${ENGINE_OPTIONS[@]}" -o "$TRACE" -p "$TARGET"
    grep -q '^alloctrace: recording' messages
    step
    kill -INT "$PID"
    wait_until has_ended "$PID"
    assert_restored
    assert_stepper_counted 1
    assert_sound
}

@test "a full disk" {
    mount_small_disk disk 2m
    TRACE=disk/trace.db
    start_target "$TARGETS/busy" 4
    remember_target
    attach "$TARGET"
    await "$RECORDER" 1
    assert_matches "$(<recorder.log)" 'full|no space'
    assert_restored
    finish_target
    mount -o remount,size=64m disk
    assert_query 'PRAGMA integrity_check' ok
    run -0 "$ALLOCTRACE" report "$TRACE"
    assert_matches "$output" 'cut off|full'
}

@test "a limit on file size" {
    start_target "$TARGETS/busy" 4
    remember_target
    run -1 prlimit --fsize=1000000 timeout "$PATIENCE" \
        "$ALLOCTRACE" "${ENGINE_OPTIONS[@]}" -o "$TRACE" -p "$TARGET"
    assert_restored
    assert_query 'PRAGMA integrity_check' ok
}

@test "a launched command goes on after its recorder is killed" {
    launch_target -- "$TARGETS/busy" 4 children
    kill -KILL "$RECORDER"
    wait_until is_untraced "$TARGET"
    step
    release_target
    wait_until has_ended "$TARGET"
    assert_matches "$(tail -n 1 target.log)" '^[0-9]+\|[0-9]+$'
}

# Usage: assert_complete_after SCENARIO STATUS
assert_complete_after() {
    ulimit -c 0
    start_target "$TARGETS/lifecycle" "$1"
    attach "$TARGET"
    release_target
    await "$TARGET" "$2"
    await "$RECORDER"
    assert_site parent_block '10|5000|10|5000'
    assert_query 'SELECT exit_status FROM processes' "$2"
    assert_sound
}

@test "a target that crashes leaves a complete trace" {
    assert_complete_after crashes 139
}

@test "a target that aborts inside free leaves a complete trace" {
    assert_complete_after crashes_in_free 134
}

@test "a target that is killed leaves a complete trace" {
    start_target "$TARGETS/stepper"
    attach "$TARGET"
    step
    kill -KILL "$TARGET"
    await "$RECORDER"
    assert_stepper_counted 1
    assert_sound
}

@test "a busy target that is killed ends the recording" {
    record_busy_target
    kill -KILL "$TARGET"
    await "$RECORDER"
    assert_query 'SELECT exit_status FROM processes' 137
    assert_query 'PRAGMA integrity_check' ok
}

@test "the trace names the signal that killed the target" {
    start_target "$TARGETS/stepper"
    attach "$TARGET"
    kill -TERM "$TARGET"
    await "$RECORDER"
    assert_equal "$(meta ended)" 'the target ended, killed by SIGTERM'
    assert_query 'SELECT exit_status FROM processes' 143

    run -137 record --force -- sh -c 'kill -KILL $$'
    assert_equal "$(meta ended)" 'the target ended, killed by SIGKILL'
    run -168 record --force -- sh -c 'kill -40 $$'
    assert_equal "$(meta ended)" 'the target ended, killed by signal 40'
    run -137 record --force -- sh -c 'exit 137'
    assert_equal "$(meta ended)" 'the target ended'
}

@test "a target that is let go after an exec is not said to have ended" {
    # shellcheck disable=SC2016 # $29 is the system call pause
    as --32 -o program.o <<<'.globl _start; _start: mov $29, %eax; int $0x80; jmp _start'
    ld -m elf_i386 -o program program.o
    start_target sh -c 'echo waiting; read -r _; exec ./program'
    attach "$TARGET"
    echo >&"$ORDERS"
    await "$RECORDER"
    has_ended "$TARGET" && skip 'this kernel runs no 32-bit programs'
    assert_equal "$(meta ended)" 'the target could no longer be traced, and runs on'
}
