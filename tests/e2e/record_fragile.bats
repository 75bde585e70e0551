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

@test "nothing of ours depends on a library that dlclose takes away" {
    start_target "$TARGETS/fragile" second_libc
    attach "$TARGET"
    step
    step
    detach
    finish_target
}

@test "a process that may not read the time stamp counter gets no probes" {
    start_target "$TARGETS/fragile" no_time_stamp_counter
    if [[ $ENGINE == breakpoint ]]; then
        trace_one_step
    else
        remember_target
        run -1 record -p "$TARGET"
        assert_matches "$output" 'time stamp counter.*without --fast'
        assert_restored
    fi
    finish_target
}

@test "a command whose loader is told to turn on a shadow stack is refused" {
    GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2,SHSTK run -125 record -- true
    assert_contains "$output" 'shadow stack'
    GLIBC_TUNABLES=glibc.cpu.hwcaps=-SHSTK record -- true
}

@test "a holder that is sent SIGSTOP does not hold the target up" {
    start_target "$TARGETS/fragile" signals_itself
    attach "$TARGET"
    local holder
    holder=$(status_field "$TARGET" TracerPid)
    kill -STOP "$holder"
    step
    kill -STOP "$holder"
    step
    detach
    finish_target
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
