#!/usr/bin/env bats
# The target cannot tell that it was traced. Each target checks itself, and exits with 99 if it can.
# Engines: breakpoint fast sample

load recording

# Usage: assert_unnoticed COMMAND...
assert_unnoticed() {
    start_target "$@"
    trace_one_step
    trace_one_step
    assert_sound
    finish_target
}

assert_signals_unnoticed() {
    assert_unnoticed "$TARGETS/signals" "$1"
    assert_site allocate "${2:-20|1280|0|0}"
}

# Prints how many mappings the target has that could be ours: those not on the heap or a stack.
foreign_mappings() {
    awk '$2 ~ /x|s/' "/proc/$TARGET/maps" | wc -l
}

@test "rounds of attach and detach leave a busy, forking process as it was" {
    local round total mappings size descriptors
    total=$(rounds 12 500)
    start_target env MALLOC_ARENA_MAX=2 "$TARGETS/busy" 8 children
    remember_target
    descriptors=$(ls "/proc/$TARGET/fd")
    for ((round = 1; round <= total; round++)); do
        attach "$TARGET" --force
        ((round % 3)) || step
        detach
        is_untraced "$TARGET"
        if ((round == 3)); then
            mappings=$(foreign_mappings) size=$(status_field "$TARGET" VmSize)
        fi
    done
    assert_restored
    assert_equal "$(ls "/proc/$TARGET/fd")" "$descriptors"
    (($(foreign_mappings) <= mappings))
    (($(status_field "$TARGET" VmSize) <= size + 1024))
    finish_target
}

@test "threads that start and exit during attach and detach" {
    local round
    start_target "$TARGETS/busy" 1 turnover turnover turnover
    for ((round = $(rounds 8 200); round; round--)); do
        trace_one_step
        assert_query 'SELECT count(*) > 6 FROM threads' 1
    done
    finish_target
}

@test "a thousand threads, none of which starves" {
    only_on breakpoint fast
    start_target "$TARGETS/busy" 1000
    trace_one_step
    assert_query "SELECT count(DISTINCT thread_id) FROM blocks WHERE kind = 'heap'" 1000
    assert_sound
    finish_target
}

@test "registers, the red zone and the rounding mode" {
    assert_unnoticed "$TARGETS/registers"
    assert_site allocate_with_registers_in_use '200|501000|0|0'
}

@test "threads in epoll_wait, poll, recv, sigtimedwait and nanosleep, with no retry" {
    assert_unnoticed "$TARGETS/sleepers"
    assert_site sleep_repeatedly '5|440|0|0'
}

has_untraced_thread() {
    grep -q '^TracerPid:.0' /proc/"$1"/task/*/status
}

# The signal comes between two threads' detaches.
@test "an ignored signal in the midst of a detach" {
    only_on fast
    start_target "$TARGETS/sleepers"
    attach_slowly "$TARGET"
    kill -INT "$RECORDER"
    until has_untraced_thread "$TARGET" || has_ended "$RECORDER"; do :; done
    while ! has_ended "$RECORDER"; do kill -WINCH "$TARGET"; done
    await "$RECORDER"
    step
    finish_target
}

@test "its own SIGTRAP handler and traps" {
    assert_signals_unnoticed own_traps
}

@test "an ignored SIGTRAP" {
    assert_signals_unnoticed ignored_trap
}

@test "a thread with all signals blocked" {
    assert_signals_unnoticed all_blocked
}

@test "a handler that is set, and signals that are blocked, after the attach" {
    assert_signals_unnoticed blocked_later '40|2560|0|0'
}

@test "a SIGTRAP that is blocked and pending" {
    assert_signals_unnoticed pending_trap
}

@test "the same signal state under a launch" {
    local scenario
    for scenario in own_traps ignored_trap all_blocked; do
        record --force -- "$TARGETS/signals" $scenario
        assert_site allocate '20|1280|0|0'
    done
}

@test "a storm of signals: each arrives, and no block is lost" {
    start_target "$TARGETS/signals" storm
    attach "$TARGET"
    step
    finish_target
    await "$RECORDER"
    assert_site storm_block "$(tail -n 1 target.log)"
    assert_stacks "kind = 'heap' AND size = 48" '^storm_block allocate_until_ending '
    assert_sound
}

@test "a storm of signals during attach and detach" {
    local round
    start_target "$TARGETS/signals" storm
    step
    for ((round = $(rounds 5 100); round; round--)); do
        printf s >&"$ORDERS"
        attach "$TARGET" --force
        printf s >&"$ORDERS"
        detach
    done
    finish_target
}

@test "SIGSTOP stops a traced process, and SIGCONT lets it go on" {
    start_target "$TARGETS/busy" 4
    remember_target
    attach "$TARGET"
    kill -STOP "$TARGET"
    wait_until is_stopped "$TARGET"
    assert_stays_idle
    kill -CONT "$TARGET"
    step
    detach
    assert_restored
    finish_target
}

# The target does not take a step, in the time that two commits of the recorder take.
assert_stays_idle() {
    local waited duration
    waited=$(times_waited) duration=$(meta duration_ns)
    printf s >&"$ORDERS"
    wait_until query_is "SELECT value > ${duration:-0} + 6e8 FROM meta WHERE key = 'duration_ns'" 1
    assert_equal "$(times_waited)" "$waited"
}

@test "a process that was stopped stays stopped through attach and detach" {
    start_target "$TARGETS/busy" 4
    remember_target
    kill -STOP "$TARGET"
    wait_until is_stopped "$TARGET"
    attach "$TARGET"
    assert_stays_idle
    detach
    wait_until is_untraced "$TARGET"
    wait_until is_stopped "$TARGET"
    kill -CONT "$TARGET"
    wait_for_target 2
    assert_restored
    finish_target
}

@test "a process that was stopped is recorded once it goes on" {
    start_target "$TARGETS/stepper"
    kill -STOP "$TARGET"
    wait_until is_stopped "$TARGET"
    attach "$TARGET"
    kill -CONT "$TARGET"
    step
    detach
    assert_stepper_counted 1
    finish_target
}

@test "a process that is stopped while traced is still stopped after the detach" {
    start_target "$TARGETS/busy" 4
    remember_target
    attach "$TARGET"
    kill -STOP "$TARGET"
    wait_until is_stopped "$TARGET"
    detach
    wait_until is_untraced "$TARGET"
    wait_until is_stopped "$TARGET"
    kill -CONT "$TARGET"
    assert_restored
    finish_target
}

@test "dlopen and dlclose" {
    assert_unnoticed "$TARGETS/loader" plugins "$TARGETS/libplugin.so" "$TARGETS/libplugin.so"
    assert_site first_plugin_site '60|120090|60|120090'
}

@test "no thread, library or descriptor is added to the target" {
    local before
    belongings() {
        ls "/proc/$TARGET/task" "/proc/$TARGET/fd"
        grep -o ' /.*' "/proc/$TARGET/maps" | grep -v /memfd: | sort -u
        grep -E '^Sig(Blk|Ign)' "/proc/$TARGET/status"
        # Breakpoints come with a handler for SIGTRAP, which is bit 0x10.
        echo $((16#$(status_field "$TARGET" SigCgt) | $([[ $ENGINE == breakpoint ]] && echo 16 || echo 0)))
    }
    start_target "$TARGETS/stepper"
    before=$(belongings)
    attach "$TARGET"
    step
    assert_equal "$(belongings)" "$before"
}
