#!/usr/bin/env bats
# The target survives SIGKILL to all of alloctrace, and a later attach clears what is left.
# Engines: breakpoint fast sample

load recording

# The holder goes first, so that it has no chance to clean up.
kill_alloctrace() {
    local holder
    holder=$(pgrep -P "$RECORDER" -x alloctrace-hold) || true
    kill -KILL ${holder:+"$holder"} "$RECORDER" 2>/dev/null || true
    wait "$RECORDER" || true
    forget "$RECORDER"
    [[ -z $holder ]] || wait_until has_ended "$holder"
}

# Prints the target's signal actions, its mappings that could be ours, and its descriptors.
leftovers() {
    grep -E '^Sig(Ign|Cgt)' "/proc/$TARGET/status"
    awk '$2 ~ /x|s/ { print $1 }' "/proc/$TARGET/maps"
    ls "/proc/$TARGET/fd"
}

remember_all() {
    remember_target
    LEFTOVERS=$(leftovers)
}

assert_next_attach_clears() {
    record --force -q -d 10ms -p "$TARGET"
    assert_restored
    assert_equal "$(leftovers)" "$LEFTOVERS"
}

# Usage: assert_survives_kills ROUNDS COMMAND...
assert_survives_kills() {
    local round
    start_target "${@:2}"
    remember_all
    for ((round = 0; round < $1; round++)); do
        attach "$TARGET" --force
        step
        kill_alloctrace
        step
    done
    assert_next_attach_clears
    finish_target
}

@test "a process that allocates, forks, spawns and starts threads" {
    assert_survives_kills "$(rounds 3 200)" "$TARGETS/busy" 3 children turnover
}

@test "threads that block SIGTRAP, in a process that has a handler for it" {
    only_on breakpoint
    local scenario
    for scenario in blocked blocks spawns detaches_threads in_handler; do
        assert_survives_kills "$(rounds 2 100)" "$TARGETS/survivor" $scenario || fail "in: $scenario"
    done
}

@test "at any moment of an attach or a detach" {
    local round
    start_target "$TARGETS/survivor" blocks
    remember_all
    RANDOM=11
    for ((round = $(rounds 10 500); round; round--)); do
        spawn "$ALLOCTRACE" "${ENGINE_OPTIONS[@]}" -q --force -d 1ms -o "$TRACE" -p "$TARGET"
        RECORDER=$PID
        until [[ $(status_field "$TARGET" TracerPid) != 0 ]] || has_ended "$RECORDER"; do :; done
        ((round % 2)) || sleep "0.0$((RANDOM % 3))$((RANDOM % 10))"
        kill_alloctrace
        step
    done
    assert_next_attach_clears
    finish_target
}

# strace kills the holder at the given one of its calls to ptrace, so every gap between two is met.
@test "between any two steps of an attach" {
    local call stride kills=0
    is_sanitized && skip 'a sanitizer does not run under strace'
    start_target "$TARGETS/stepper"
    remember_all
    stride=$(rounds 11 1)
    for ((call = 1; call < 120; call += stride)); do
        strace -f -o /dev/null -e trace=ptrace -e "inject=ptrace:signal=KILL:when=$call" \
            "$ALLOCTRACE" "${ENGINE_OPTIONS[@]}" -q --force -d 1ms -o "$TRACE" -p "$TARGET" ||
            kills=$((kills + 1))
        step
    done
    ((kills >= 5))
    assert_next_attach_clears
    finish_target
}

# Usage: assert_survives_kills_at_writes COMMAND...
assert_survives_kills_at_writes() {
    only_on breakpoint
    is_sanitized && skip 'a sanitizer does not run under strace'
    local write writes command
    start_target "$@"
    remember_all
    command=("$ALLOCTRACE" -q --force -d 1ms -o "$TRACE" -p "$TARGET")
    strace -f -o writes -P "/proc/$TARGET/mem" -e trace=pwrite64 "${command[@]}"
    writes=$(grep -c 'pwrite64(' writes)
    ((writes >= 100))
    for ((write = 1; write < writes; write += $(rounds $((writes / 12)) 1))); do
        strace -f -o /dev/null -P "/proc/$TARGET/mem" -e trace=pwrite64 \
            -e "inject=pwrite64:signal=KILL:when=$write" "${command[@]}" 2>recorder.log || true
        step
    done
    assert_next_attach_clears
    finish_target
}

# These kills leave only some of the breakpoints in place.
@test "between any two writes of an attach or a detach" {
    assert_survives_kills_at_writes "$TARGETS/busy" 0 turnover
}

# No spawn is under way at the kill, since the manual's SAFETY makes an exception for its child.
@test "also with a spawn afterwards" {
    [[ $(getconf GNU_LIBC_VERSION) == 'glibc 2.36' ]] ||
        skip 'this depends on the layout of glibc; see holder/signal_traps.h'
    assert_survives_kills_at_writes "$TARGETS/lifecycle" spawns /bin/true
}

# strace delays the holder after its first call to ptrace, which leaves the target time for that.
@test "a vfork that begins during the attach" {
    is_sanitized && skip 'a sanitizer does not run under strace'
    start_target "$TARGETS/signals" vforks_when_seized
    printf s >&"$ORDERS"
    spawn strace -D -f -o /dev/null -e trace=ptrace -e inject=ptrace:delay_exit=100ms:when=1 \
        "$ALLOCTRACE" "${ENGINE_OPTIONS[@]}" -o "$TRACE" -p "$TARGET" 2>recorder.log
    RECORDER=$PID
    wait_until recorder_began_or_ended
    grep -q '^alloctrace: recording' recorder.log
    kill_alloctrace
    wait_for_target 2
    step
    finish_target
}

@test "the first trap takes every breakpoint out" {
    only_on breakpoint
    start_target "$TARGETS/stepper"
    remember_target
    attach "$TARGET"
    step
    kill_alloctrace
    [[ $(code_of "$TARGET") != "$CODE_BEFORE" ]]
    step
    assert_restored
    finish_target
}

# Usage: assert_survives_healing ROUNDS SCENARIO
assert_survives_healing() {
    local round
    for ((round = $1; round; round--)); do
        start_target "$TARGETS/healing" "$2"
        attach "$TARGET" --force
        step
        kill_alloctrace
        step
        finish_target
    done
}

@test "a thread that blocks SIGTRAP as soon as it can meets no allocator's breakpoint" {
    only_on breakpoint
    assert_survives_healing "$(rounds 3 100)" blocks
}

@test "the healing needs no mprotect and little stack, and lets no handler run" {
    only_on breakpoint
    local scenario
    for scenario in patches_libc forbids_mprotect has_small_stack gets_signal; do
        assert_survives_healing 1 $scenario
    done
}

@test "also in a process that cannot open its own memory" {
    only_on breakpoint
    enter_public_folder
    cp "$TARGETS/survivor" .
    start_target "${AS_NOBODY[@]}" ./survivor blocked undumpable
    remember_all
    attach "$TARGET"
    step
    kill_alloctrace
    step
    assert_restored
    assert_next_attach_clears
    finish_target
}

@test "a process whose seccomp filter forbids that goes on through the breakpoints" {
    only_on breakpoint
    need_root
    local scenario
    for scenario in blocks spawns in_handler; do
        start_target "$TARGETS/sandbox" no-pwrite "$TARGETS/survivor" $scenario
        remember_all
        attach "$TARGET" --force
        step
        kill_alloctrace
        for _ in {1..10}; do step; done
        [[ $(code_of "$TARGET") != "$CODE_BEFORE" ]]
        assert_next_attach_clears
        finish_target
    done
}

@test "a later attach gives back the masks and the handler, whichever its engine" {
    start_target "$TARGETS/signals" all_blocked
    remember_all
    local later=("${ENGINE_OPTIONS[@]}")
    ENGINE_OPTIONS=()
    attach "$TARGET"
    step
    kill_alloctrace
    ENGINE_OPTIONS=("${later[@]}")
    assert_next_attach_clears
    finish_target
}

@test "a process of one thread gets its own handling of SIGTRAP back at the first trap" {
    only_on breakpoint
    start_target "$TARGETS/signals" ignored_trap
    attach "$TARGET"
    step
    kill_alloctrace
    step
    assert_equal $((16#$(status_field "$TARGET" SigIgn) >> 4 & 1)) 1
    finish_target
}

@test "a SIGTRAP of its own still ends a process that has no handler" {
    only_on breakpoint
    ulimit -c 0
    start_target "$TARGETS/stepper"
    attach "$TARGET"
    kill_alloctrace
    step
    kill -TRAP "$TARGET"
    await "$TARGET" 133
    start_target "$TARGETS/stepper"
    attach "$TARGET" --force
    kill -TRAP "$TARGET"
    await "$TARGET" 133
}

@test "a process that is stopped between the kill and the next attach" {
    local round
    start_target "$TARGETS/busy" 4
    remember_all
    for ((round = $(rounds 2 100); round; round--)); do
        attach "$TARGET" --force
        kill -STOP "$TARGET"
        kill_alloctrace
        wait_until is_stopped "$TARGET"
        attach "$TARGET" --force
        kill -CONT "$TARGET"
        step
        detach
    done
    assert_next_attach_clears
    finish_target
}

@test "a launched command, and the children that it has" {
    launch_target --follow -- "$TARGETS/busy" 2 children
    step
    kill_alloctrace
    step
    release_target
    wait_until has_ended "$TARGET"
    assert_matches "$(tail -n 1 target.log)" '^[0-9]+\|[0-9]+$'
}
