# What every end-to-end suite shares: begin it with `load helpers`. To run one by hand:
#
#   make targets all && ENGINE=fast bats tests/e2e/NAME.bats -f 'part of a name'
#
# Each test starts in an empty folder of its own. A suite with its own setup or teardown calls
# common_setup or common_teardown from it.

bats_require_minimum_version 1.5.0

ROOT=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
ALLOCTRACE=${ALLOCTRACE:-$ROOT/build/alloctrace}
TARGETS=${TARGETS:-$ROOT/build/targets}
ENGINE=${ENGINE:-breakpoint}
ENGINE_OPTIONS=()
# Small enough that every target has both calls that are sampled and calls that are passed over.
SAMPLE_BYTES=1024
[[ $ENGINE == fast ]] && ENGINE_OPTIONS=(--fast)
[[ $ENGINE == sample ]] && ENGINE_OPTIONS=(--sample "$SAMPLE_BYTES")

# The file that record, attach and query use.
TRACE=trace.db
# Seconds after which anything counts as hung.
PATIENCE=${PATIENCE:-60}
[[ ${STRESS-} ]] && PATIENCE=600
STARTED=()

# Reports go to files, so that they fail the test whichever process made them.
log_sanitizers_to() {
    SANITIZER_LOG=$1
    export ASAN_OPTIONS=log_path=$1 UBSAN_OPTIONS=log_path=$1
}

common_setup() {
    cd "$BATS_TEST_TMPDIR" || return
    exec </dev/null
    log_sanitizers_to "$BATS_TEST_TMPDIR.sanitizer"
    unset DEBUGINFOD_URLS SUDO_UID SUDO_GID
}

common_teardown() {
    local pid
    for pid in "${STARTED[@]}"; do
        kill_tree "$pid"
    done
    if compgen -G "$SANITIZER_LOG.*" >/dev/null; then
        cat "$SANITIZER_LOG".*
        return 1
    fi
}

setup() {
    common_setup
}

teardown() {
    common_teardown
}

# ---- Assertions

fail() {
    printf '%s\n' "$@" >&2
    return 1
}

# Usage: assert_equal ACTUAL EXPECTED
assert_equal() {
    [[ $1 == "$2" ]] || fail "expected: $2" "  actual: $1"
}

# Usage: assert_contains TEXT PART
assert_contains() {
    [[ $1 == *"$2"* ]] || fail "expected to find: $2" "in: $1"
}

# Usage: assert_lacks TEXT PART
assert_lacks() {
    [[ $1 != *"$2"* ]] || fail "expected not to find: $2" "in: $1"
}

# Usage: assert_matches TEXT REGEX; case does not matter.
assert_matches() {
    grep -qiE -- "$2" <<<"$1" || fail "expected to match: $2" "in: $1"
}

# Usage: assert_near ACTUAL EXPECTED PERCENT
assert_near() {
    awk -v a="$1" -v e="$2" -v p="$3" 'BEGIN { exit !(e > 0 && (a - e) ^ 2 <= (e * p / 100) ^ 2) }' ||
        fail "expected $2 within $3%, not $1"
}

# Usage: wait_until COMMAND...
wait_until() {
    local deadline=$((SECONDS + PATIENCE))
    until "$@"; do
        ((SECONDS < deadline)) || fail "gave up waiting until: $*" || return
        sleep 0.02
    done
}

need_root() {
    ((EUID == 0)) || skip "needs root${1:+ $1}"
}

# ---- Processes

# Usage: spawn COMMAND...
# Runs it in the background and sets PID. It and its descendants are killed when the test ends.
spawn() {
    # A shell makes background commands ignore these two, and gives them no input unless told to.
    env --default-signal=INT,QUIT "$@" <&0 3>&- &
    PID=$!
    STARTED+=("$PID")
}

# Usage: status_field PID NAME, such as State or TracerPid.
status_field() {
    awk -v name="$2:" '$1 == name { print $2 }' "/proc/$1/status" 2>/dev/null
}

has_ended() {
    local states
    states=$(cat /proc/"$1"/task/*/status 2>/dev/null | grep '^State:') || true
    [[ ! $states =~ State:.[^ZX] ]]
}

# Usage: await PID [STATUS]. Waits for a process from spawn, which must exit with STATUS or 0.
await() {
    local actual=0
    wait_until has_ended "$1" || return
    wait "$1" 2>/dev/null || actual=$?
    forget "$1"
    [[ $actual == "${2:-0}" ]] ||
        fail "process $1 ended with status $actual, not ${2:-0}" "$(tail -n 20 ./*.log 2>/dev/null)"
}

# Its number may now be given to a process that is not ours to kill.
forget() {
    local i
    for i in "${!STARTED[@]}"; do
        [[ ${STARTED[i]} != "$1" ]] || unset 'STARTED[i]'
    done
}

kill_tree() {
    local child children
    kill -STOP "$1" 2>/dev/null || return 0
    children=$(pgrep -P "$1") || true
    for child in $children; do
        kill_tree "$child"
    done
    disown "$1" 2>/dev/null || true
    kill -KILL "$1" 2>/dev/null || true
}

# ---- A terminal

# Usage: terminal TMUX-COMMAND...
terminal() {
    tmux -S "$BATS_TEST_TMPDIR/tmux" "$@" 3>&-
}

# Usage: open_terminal SHELL-COMMAND. It is killed when the test ends.
open_terminal() {
    SHELL=/bin/sh terminal -f /dev/null new-session -d -x 150 -y 40 "$1"
    STARTED+=("$(terminal display-message -p '#{pid}')")
}

# Usage: on_screen REGEX, for wait_until.
on_screen() {
    terminal capture-pane -p | grep -qE -- "$1"
}

# ---- Recording, with the engine that ENGINE names

# Usage: record OPTION... -- COMMAND...
record() {
    timeout --foreground -k 5 "$PATIENCE" "$ALLOCTRACE" "${ENGINE_OPTIONS[@]}" -o "$TRACE" "$@" 3>&-
}

# Usage: start_recorder ARGUMENT...
# Records in the background, in a process group of its own and with its messages in recorder.log.
# Sets RECORDER, and returns once every hook is in place.
start_recorder() {
    local PID
    : >recorder.log
    spawn setsid "$ALLOCTRACE" "${ENGINE_OPTIONS[@]}" -o "$TRACE" "$@" 2>>recorder.log
    RECORDER=$PID
    wait_until recorder_began_or_ended
    grep -q '^alloctrace: recording' recorder.log || fail "$(<recorder.log)"
}

recorder_began_or_ended() {
    grep -q '^alloctrace: recording' recorder.log || has_ended "$RECORDER"
}

# Usage: attach PID [OPTION...]
attach() {
    start_recorder -p "$@"
}

# Presses Ctrl-C.
detach() {
    kill -INT "$RECORDER"
    await "$RECORDER"
}

# ---- Reading a trace with the stock shell

# Usage: query SQL [FILE]. Columns are separated by '|'.
query() {
    timeout "$PATIENCE" sqlite3 -init /dev/null -batch -readonly -cmd '.timeout 10000' \
        "${2:-$TRACE}" "$1"
}

# Usage: assert_query SQL EXPECTED-ROW...
assert_query() {
    local IFS=$'\n' rows
    rows=$(query "$1") || fail "this query failed: $1" || return
    assert_equal "$rows" "${*:2}" || fail "   query: $1"
}

# Usage: query_is SQL EXPECTED, for wait_until.
query_is() {
    local rows
    rows=$(query "$1" 2>/dev/null) && [[ $rows == "$2" ]]
}
