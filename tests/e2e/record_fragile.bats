#!/usr/bin/env bats
# Targets that are hurt if we borrow their stack, misjudge a wait, or guess at their seccomp filter.
# Engines: breakpoint fast sample

load recording

@test "nothing is written below the stack pointer" {
    start_target "$TARGETS/fragile" painted_stack
    trace_one_step
    finish_target
}

@test "a wait does not time out early, among handled signals or ignored ones" {
    local scenario
    for scenario in handled_signals signals_with_events; do
        start_target "$TARGETS/fragile" $scenario
        attach "$TARGET" --force
        step
        detach
        finish_target
    done
}

# Usage: confine_alloctrace MODE. It then runs as nobody, under a filter of targets/sandbox.
confine_alloctrace() {
    printf '#!/bin/sh\nexec ./sandbox %s ./alloctrace-as-nobody "$@"\n' "$1" >confined
    chmod +x confined
    ALLOCTRACE=./confined
}

@test "as many seccomp filters as we have are not taken for ours" {
    enter_public_folder
    start_target "${AS_NOBODY[@]}" ./sandbox kill ./stepper
    remember_target
    confine_alloctrace allow
    run -1 record -p "$TARGET"
    assert_matches "$output" 'seccomp.*--ignore-seccomp'
    assert_restored
    finish_target
}

@test "a call that our own seccomp filter kills for is not made in a command that shares it" {
    only_on fast
    enter_public_folder
    confine_alloctrace no-memfd
    run -125 record -- ./stepper
    assert_matches "$output" 'seccomp filter forbids'
}
