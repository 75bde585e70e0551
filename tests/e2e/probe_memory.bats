#!/usr/bin/env bats
# What a probe takes of its target's memory, and of the room under the target's limits.

ENGINE=fast
load recording

BLOCKS=$((1 << 17))

# Usage: record_step [OPTION...]. Sets GROWTH_OF to what each Vm field gained meanwhile, in KiB.
record_step() {
    local field
    declare -gA GROWTH_OF=([VmRSS]=0 [VmSize]=0 [VmLck]=0)
    for field in "${!GROWTH_OF[@]}"; do
        GROWTH_OF[$field]=$(status_field "$TARGET" "$field")
    done
    attach "$TARGET" --force --min-lifetime 1h "$@"
    step
    for field in "${!GROWTH_OF[@]}"; do
        GROWTH_OF[$field]=$(($(status_field "$TARGET" "$field") - ${GROWTH_OF[$field]}))
    done
}

assert_step_counted() {
    assert_query "SELECT count(*), sum(count) FROM sites WHERE function = 'branch'" "$BLOCKS|$BLOCKS"
    assert_equal "$(meta lost_events)" 0
}

# Runs a command that may lock 8 MiB, as most users' can.
WITH_LOCK_LIMIT=(prlimit --memlock=$((8 << 20)))
((EUID != 0)) || WITH_LOCK_LIMIT+=(setpriv --bounding-set -ipc_lock)

@test "a probe adds less than 16 MiB to RSS, however many stacks there are" {
    start_target "$TARGETS/frugal" flat
    record_step
    ((GROWTH_OF[VmRSS] < 16384 && GROWTH_OF[VmSize] < 17408))
    detach
    assert_step_counted
    record_step --sample 1K
    ((GROWTH_OF[VmRSS] < 16384 && GROWTH_OF[VmSize] < 17408))
}

@test "under a limit on address space, a probe leaves most of the room and counts exactly" {
    start_target prlimit --as=$((36 << 20)) "$TARGETS/frugal" grow_last
    record_step
    finish_target
    await "$RECORDER"
    assert_step_counted
}

@test "a target with no room for a probe is refused untouched, with the remedy" {
    start_target "$TARGETS/stepper"
    remember_target
    prlimit --pid "$TARGET" --as=$((($(status_field "$TARGET" VmSize) + 2048) * 1024))
    run -1 record -p "$TARGET"
    assert_contains "$output" 'only 2.0 MiB are left under its limit on address space'
    assert_contains "$output" 'prlimit --as'
    assert_restored
}

@test "a target that has locked its memory does not lock the probe's tables" {
    start_target "${WITH_LOCK_LIMIT[@]}" "$TARGETS/frugal" lock_first
    record_step --sample 1K
    ((GROWTH_OF[VmLck] < 1024))
}

@test "a launched command can still lock its memory" {
    run -0 "${WITH_LOCK_LIMIT[@]}" "$ALLOCTRACE" --fast -o "$TRACE" -- "$TARGETS/frugal" lock_last
}
