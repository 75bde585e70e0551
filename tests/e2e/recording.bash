# What the recording suites share: targets that wait for the test, and checks of traces and targets.

load ../e2e/helpers

SYSTEM_LIBRARIES=/usr/lib/x86_64-linux-gnu

# Usage: rounds QUICK FULL. Prints the first, or under `make stress` the second.
rounds() {
    if [[ ${STRESS-} ]]; then echo "$2"; else echo "$1"; fi
}

# Usage: only_on ENGINE...
only_on() {
    [[ " $* " == *" $ENGINE "* ]] || skip "only for: $*"
}

is_sampled() {
    [[ $ENGINE == sample ]]
}

# Usage: assert_estimate ESTIMATED-BYTES TRUE-BYTES
# Samples fall at random, and seven standard deviations leave about one failure in a billion.
assert_estimate() {
    awk -v estimate="${1:-0}" -v truth="$2" -v gap="$SAMPLE_BYTES" \
        'BEGIN { exit !((estimate - truth) ^ 2 <= 49 * gap * (truth + (truth ? 2 * gap : 0))) }' ||
        fail "expected an estimate of $2 bytes, not $1"
}

# targets/traceable lifts Yama's restriction for one process, and not for its children.
need_to_attach_to_any_process() {
    [[ $(cat /proc/sys/kernel/yama/ptrace_scope 2>/dev/null) != [123] ]] || need_root 'under Yama'
}

is_sanitized() {
    grep -q __asan_init "$ALLOCTRACE"
}

# Usage: compile COMPILER OUTPUT SOURCE [FLAG...], with SOURCE in tests/targets.
compile() {
    "$1" -O2 -g -pthread -fno-builtin -D_GNU_SOURCE -I"$ROOT" -o "$2" "$ROOT/tests/targets/$3" "${@:4}"
}

# Usage: line_of SOURCE TEXT
line_of() {
    grep -nF -- "$2" "$ROOT/tests/targets/$1" | cut -d: -f1
}

# ---- Targets that call wait_for_test()

# Opens the pipe that a target reads its orders from.
open_orders() {
    rm -f orders
    mkfifo orders
    exec {ORDERS}<>orders
    : >target.log
}

# Usage: start_target COMMAND... Sets TARGET, and returns once it waits.
start_target() {
    open_orders
    spawn "$TARGETS/traceable" "$@" <orders >>target.log 2>&1
    TARGET=$PID
    wait_for_target 1
}

# Usage: launch_target [OPTION...] -- COMMAND... As start_target, but launched by alloctrace.
launch_target() {
    open_orders
    start_recorder "$@" <orders >>target.log
    wait_until query_is 'SELECT count(*) > 0 FROM processes' 1
    TARGET=$(query 'SELECT pid FROM processes ORDER BY id LIMIT 1')
    STARTED+=("$TARGET")
    wait_for_target 1
}

times_waited() {
    grep -c '^waiting' target.log || true
}

waited_or_ended() {
    (($(times_waited) >= $1)) || has_ended "$TARGET"
}

# Usage: wait_for_target TIMES
wait_for_target() {
    wait_until waited_or_ended "$1"
    (($(times_waited) >= $1)) || fail 'the target has ended' "$(tail -n 20 ./*.log)"
}

# Lets the target do one step of its work, and returns once it waits again.
step() {
    local waited
    waited=$(times_waited)
    printf s >&"$ORDERS"
    wait_for_target $((waited + 1))
}

# Lets the target run to its end.
release_target() {
    printf eeee >&"$ORDERS"
}

# As release_target, and the target's own checks must pass.
finish_target() {
    release_target
    await "$TARGET"
}

# Usage: attach_slowly PID. As attach, but strace makes each of our calls to ptrace take 10 ms.
attach_slowly() {
    is_sanitized && skip 'a sanitizer does not run under strace'
    spawn strace -D -f -o /dev/null -e trace=ptrace -e inject=ptrace:delay_exit=10ms \
        "$ALLOCTRACE" "${ENGINE_OPTIONS[@]}" -o "$TRACE" -p "$1" 2>recorder.log
    RECORDER=$PID
    wait_until recorder_began_or_ended
}

# ---- The state of a target

# Usage: code_of PID. Prints a checksum of the code of each file that it has mapped, and of the vdso.
code_of() {
    local range permissions path start end
    while read -r range permissions _ _ _ path; do
        [[ $permissions == r?xp && $path != /memfd:* ]] || continue
        [[ $path == /* || $path == '[vdso]' ]] || continue
        start=$((16#${range%-*})) end=$((16#${range#*-}))
        dd if="/proc/$1/mem" bs=1M iflag=skip_bytes,count_bytes skip=$start count=$((end - start)) \
            2>/dev/null | cksum
    done < <(grep ' r.xp ' "/proc/$1/maps")
}

is_untraced() {
    ! cat /proc/"$1"/task/*/status 2>/dev/null | grep -qE '^(TracerPid:.[1-9]|State:.t)'
}

is_stopped() {
    ! cat /proc/"$1"/task/*/status | grep -qE '^State:.[^Tt]'
}

# Notes what assert_restored compares with.
remember_target() {
    CODE_BEFORE=$(code_of "$TARGET")
    assert_matches "$CODE_BEFORE" '^[0-9]+ [1-9]'
}

# The target is untraced, its code is as before, and it still works.
assert_restored() {
    wait_until is_untraced "$TARGET"
    assert_equal "$(code_of "$TARGET")" "$CODE_BEFORE"
    step
}

# ---- Traces

meta() {
    query "SELECT value FROM meta WHERE key = '$1'"
}

# Usage: site_totals FUNCTION [KIND [CONDITION]]. Prints count|bytes|live_count|live_bytes.
site_totals() {
    query "SELECT sum(count), sum(bytes), sum(live_count), sum(live_bytes) FROM sites
           WHERE function GLOB '$1' AND kind = '${2:-heap}' AND ${3:-1}"
}

# Usage: assert_site FUNCTION 'COUNT|BYTES|LIVE_COUNT|LIVE_BYTES' [KIND [CONDITION]]
# When sampling, its bytes and live bytes must be fair estimates of these.
assert_site() {
    local totals actual expected
    totals=$(site_totals "$1" "${@:3}") || return
    if is_sampled && [[ ${3:-heap} != mmap ]]; then
        IFS='|' read -ra actual <<<"$totals"
        IFS='|' read -ra expected <<<"$2"
        assert_estimate "${actual[1]}" "${expected[1]}" && assert_estimate "${actual[3]-}" "${expected[3]}"
    else
        assert_equal "$totals" "$2"
    fi || fail "    site: $1"
}

site_is() {
    assert_site "$@" 2>/dev/null
}

# Usage: stacks_of CONDITION-ON-BLOCKS. Prints each distinct stack as its functions, innermost first.
stacks_of() {
    query "SELECT DISTINCT (SELECT group_concat(name, ' ') FROM (
               SELECT ifnull(function, '?') AS name FROM frames WHERE stack_id = s.stack_id
               ORDER BY depth))
           FROM (SELECT DISTINCT stack_id FROM blocks WHERE $1) s ORDER BY 1"
}

# Usage: assert_stacks CONDITION-ON-BLOCKS REGEX. There is such a block, and all their stacks match.
assert_stacks() {
    local stack
    while read -r stack; do
        [[ $stack =~ $2 ]] || fail "expected a stack like: $2" "not: $stack" "where: $1" || return
    done <<<"$(stacks_of "$1")"
}

# Usage: assert_stepper_counted STEPS. The trace has exactly this many steps of targets/stepper.c.
assert_stepper_counted() {
    assert_site leak_block "$((100 * $1))|$((100000 * $1))|$((100 * $1))|$((100000 * $1))"
    assert_site use_scratch "$((100 * $1))|$((15000 * $1))|0|0"
    assert_stacks "stack_id IN (SELECT stack_id FROM sites WHERE function = 'leak_block')" \
        '^leak_block serve main( |$)'
}

# The trace ended properly, lost nothing, and its summaries agree with its blocks.
assert_sound() {
    assert_query 'PRAGMA integrity_check' ok
    assert_query "SELECT count(*) FROM meta WHERE key = 'ended'" 1
    assert_equal "$(meta lost_events)" 0
    assert_query "SELECT process_id, kind, bytes, live_bytes, peak_bytes FROM totals WHERE count
                  EXCEPT SELECT process_id, kind, sum(bytes), sum(live_bytes), sum(peak_bytes)
                  FROM sites GROUP BY 1, 2" ''
    if is_sampled; then
        # A weighted size is rounded to a whole byte, once for each block.
        assert_query "SELECT process_id, kind FROM totals JOIN (
                          SELECT process_id, kind, count(*) AS n, sum(size * weight) AS made,
                                 sum(iif(free_ns IS NULL, size * weight, 0)) AS kept
                          FROM blocks GROUP BY 1, 2) USING (process_id, kind)
                      WHERE abs(bytes - made) > n OR abs(live_bytes - kept) > n" ''
    else
        assert_query "SELECT process_id, kind, count, temporary FROM totals WHERE count
                      EXCEPT SELECT process_id, kind, sum(count), sum(temporary)
                      FROM sites GROUP BY 1, 2" ''
        assert_query "SELECT process_id, kind, bytes, live_bytes FROM totals WHERE count
                      EXCEPT SELECT process_id, kind, sum(size), sum(iif(free_ns IS NULL, size, 0))
                      FROM blocks GROUP BY 1, 2" ''
    fi
    assert_query 'SELECT count(*) FROM blocks WHERE free_ns < alloc_ns' 0
    assert_query 'SELECT address FROM blocks WHERE free_ns IS NULL
                  GROUP BY process_id, kind, address HAVING count(*) > 1' ''
}

# Usage: assert_one_step_counted PROGRAM SCENARIO 'COUNT|BYTES|LIVE_COUNT|LIVE_BYTES' [OPTION...]
assert_one_step_counted() {
    start_target "$TARGETS/$1" "$2"
    attach "$TARGET" "${@:4}"
    step
    detach
    step
    assert_site allocate "$3" heap 'process_id = 1'
    finish_target
}

# Usage: trace_one_step [OPTION...]. Records a step of TARGET, which must be none the worse for it.
trace_one_step() {
    remember_target
    attach "$TARGET" --force "$@"
    step
    detach
    assert_restored
}

# Leaves the trace of a recorder that was killed.
cut_off_after_one_step() {
    start_target "$TARGETS/stepper"
    attach "$TARGET"
    step
    wait_until site_is leak_block '100|100000|100|100000'
    kill -KILL "$RECORDER"
    await "$RECORDER" 137
}

# ---- Other users and disks

NOBODY=65534
AS_NOBODY=(setpriv --reuid="$NOBODY" --regid="$NOBODY" --clear-groups)

# Moves to a folder that any user can reach, with copies of the programs, since the checkout may be
# private.
enter_public_folder() {
    need_root 'to act as another user'
    PUBLIC_FOLDER=$(mktemp -d /tmp/alloctrace-test.XXXXXX)
    chmod 777 "$PUBLIC_FOLDER"
    cd "$PUBLIC_FOLDER" || return
    cp "$ALLOCTRACE" "$TARGETS"/{stepper,sandbox} .
    printf '#!/bin/sh\nexec %s ./alloctrace "$@"\n' "${AS_NOBODY[*]}" >alloctrace-as-nobody
    chmod a+rx ./*
    log_sanitizers_to "$PUBLIC_FOLDER/sanitizer"
}

# Usage: mount_small_disk FOLDER SIZE
mount_small_disk() {
    need_root 'to mount a small file system'
    mkdir "$1"
    mount -t tmpfs -o size="$2" tmpfs "$1" || skip 'cannot mount here'
    MOUNTED=$PWD/$1
}

teardown() {
    local status=0
    common_teardown || status=1
    [[ -z ${PUBLIC_FOLDER-} ]] || rm -rf "$PUBLIC_FOLDER"
    [[ -z ${MOUNTED-} ]] || umount --lazy "$MOUNTED"
    return $status
}
