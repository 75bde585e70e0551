#!/usr/bin/env bats
# Signal handlers that are running at an attach or a detach. Each target checks itself.
# Engines: breakpoint fast sample

load recording

# Usage: assert_prologue_resumed SCENARIO. Its handler returns while traced, and then after a detach.
assert_prologue_resumed() {
    start_target "$TARGETS/handlers" "$1"
    attach "$TARGET"
    printf e >&"$ORDERS"
    wait_for_target 2
    step
    detach
    assert_site allocate '1|64|0|0'
    finish_target

    start_target "$TARGETS/handlers" "$1"
    remember_target
    attach "$TARGET" --force
    detach
    printf e >&"$ORDERS"
    wait_for_target 2
    # The probes had to stay for the handler's sake, and go with the next recording.
    record -q --force -d 10ms -p "$TARGET"
    assert_restored
    finish_target
}

@test "an attach finds a thread inside its own SIGTRAP handler" {
    assert_one_step_counted handlers trap_handler '1|64|0|0'
}

@test "handlers with deep stacks return safely after an attach or a detach" {
    local round
    start_target "$TARGETS/handlers" deep_handlers
    for ((round = $(rounds 8 100); round; round--)); do
        record -q --force --min-lifetime 1s -d 80ms -p "$TARGET"
    done
    finish_target
}

@test "probes that a handler needs do not keep those of later recordings mapped" {
    only_on fast sample
    start_target "$TARGETS/handlers" deep_prologue
    for _ in 1 2 3; do
        record -q --force -d 10ms -p "$TARGET"
    done
    assert_equal "$(grep -c memfd:alloctrace "/proc/$TARGET/maps")" 1
    finish_target
}

@test "a deep handler that interrupted malloc's first bytes before the attach returns safely" {
    assert_prologue_resumed deep_prologue
}

@test "so does one that has itself been interrupted by a handler on the signal stack" {
    assert_prologue_resumed stacked_prologue
}

@test "threads that take signals without pause each get their turn" {
    taskset -pc "$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)" "$BASHPID"
    start_target "$TARGETS/handlers" signal_storm
    attach "$TARGET"
    step
    detach
    assert_site allocate '1|64|0|0'
    finish_target
}
