#!/usr/bin/env bats
# A launched command finds everything as it would without us, and what a recording prints.
# shellcheck disable=SC2016 # commands for other shells

load recording

# Usage: assert_same_when_launched SETUP COMMAND..., where SETUP is shell code that runs first.
assert_same_when_launched() {
    bash -c "$1"'; exec "$@"' - "${@:2}" >expected.txt 3>&-
    bash -c "$1"'; exec "$@"' - "$ALLOCTRACE" "${ENGINE_OPTIONS[@]}" -q --force -o "$TRACE" -- \
        "${@:2}" >actual.txt 3>&-
    diff expected.txt actual.txt
}

@test "the exit status is the command's own" {
    run -0 record -- true
    run -42 record --force -- sh -c 'exit 42'
    assert_query 'SELECT exit_status FROM processes' 42
    run -143 record --force -- sh -c 'kill -TERM $$'
    run -137 record --force -- sh -c 'kill -KILL $$'
}

@test "a command that is missing gives 127, and one that cannot be run 126" {
    run -127 record -- no-such-command
    assert_contains "$output" no-such-command
    touch not-executable
    run -126 record -- ./not-executable
    assert_matches "$output" 'permission denied'
    [[ ! -e $TRACE ]]
}

@test "arguments reach the command as they are" {
    run -0 record -q -- printf '<%s>' '' 'a b' -q --help $'\n'
    assert_equal "$output" $'<><a b><-q><--help><\n>'
}

@test "a script with an interpreter line is recorded" {
    printf '#!/bin/sh\nexec %s\n' "$TARGETS/stepper" >script
    chmod +x script
    record -- ./script
    assert_stepper_counted 1
}

@test "input and output are the command's, and all of ours goes to standard error" {
    run -0 --separate-stderr record -- tr a-z A-Z <<<hello
    assert_equal "$output" HELLO
    assert_matches "$stderr" '^alloctrace: recording'
}

@test "the environment is unchanged" {
    assert_same_when_launched 'export ODD="a b"' env -u _
}

@test "descriptors are unchanged, open and closed ones alike" {
    assert_same_when_launched 'exec 7</dev/null 9>/dev/null' ls /proc/self/fd
    assert_same_when_launched 'exec <&- 2>&-' sh -c 'ls /proc/$$/fd'
}

@test "ignored and blocked signals are unchanged" {
    assert_same_when_launched : grep -E '^Sig(Blk|Ign)' /proc/self/status
    assert_same_when_launched 'set -- env --ignore-signal=INT,PIPE,CHLD --block-signal=TERM,USR1 "$@"' \
        grep -E '^Sig(Blk|Ign)' /proc/self/status
    # With breakpoints /proc shows the guard, but the program is told its own handling of SIGTRAP.
    assert_same_when_launched 'set -- env --ignore-signal=TRAP --block-signal=TRAP "$@"' \
        sh -c 'exec env --list-signal-handling true 2>&1'
    assert_contains "$(<actual.txt)" TRAP
}

@test "limits, umask, priority, processors, process group and session are unchanged" {
    assert_same_when_launched 'umask 027; ulimit -Sn 200' sh -c 'umask; cat /proc/$$/limits
        ps -o pgid=,sid=,nice= $$; grep Cpus_allowed /proc/$$/status; cat /proc/$$/personality'
}

@test "a reader sees the end of the command's output as soon as the command closes it" {
    open_orders
    mkfifo pipe
    spawn sh -c 'exec "$@" >pipe' - "$ALLOCTRACE" "${ENGINE_OPTIONS[@]}" -o "$TRACE" -- \
        sh -c 'echo last; exec >&-; read -r line' <orders
    assert_equal "$(timeout "$PATIENCE" cat pipe || echo hung)" last
    echo >&"$ORDERS"
    await "$PID"
}

@test "the summary names the top site and the command to browse it, and -q prints nothing" {
    run -0 --separate-stderr record -- "$TARGETS/stepper"
    assert_contains "$stderr" leak_block
    assert_contains "$stderr" "alloctrace view $TRACE"
    assert_lacks "$stderr" $'\r'
    assert_lacks "$stderr" $'\e'

    run -0 --separate-stderr record -q --force -- "$TARGETS/stepper"
    assert_equal "$stderr" ''
}

@test "the summary suggests --fast when breakpoints held the target for much of the time" {
    run -0 record -- "$TARGETS/churn" 20000
    if [[ $ENGINE == breakpoint ]]; then
        assert_contains "$output" --fast
    else
        assert_lacks "$output" --fast
    fi
}

@test "--version and --help" {
    run -0 "$ALLOCTRACE" --version
    assert_matches "$output" '^alloctrace [0-9]+\.[0-9]+'
    run -0 "$ALLOCTRACE" --help
    assert_contains "$output" '-p PID'
}

# ---- On a terminal

# Usage: type_in_shell OPTIONS-AND-COMMAND. Runs a recording from an interactive shell.
type_in_shell() {
    open_terminal 'PS1="prompt> " HISTFILE= exec bash --norc'
    wait_until on_screen '^prompt>'
    terminal send-keys "clear; $ALLOCTRACE ${ENGINE_OPTIONS[*]} -o $TRACE $1" Enter
}

assert_shell_saw_status() {
    wait_until on_screen '^prompt> ?$'
    terminal send-keys 'echo "status $?"' Enter
    wait_until on_screen '^status [0-9]'
    on_screen "^status $1\$" || fail "$(terminal capture-pane -p)"
}

@test "the command reads from the terminal, and Ctrl-C is the command's" {
    type_in_shell "-- sh -c 'trap \"exit 5\" INT; read a; echo got-\$a; read b'"
    wait_until on_screen 'alloctrace: recording'
    terminal send-keys word Enter
    wait_until on_screen got-word
    terminal send-keys C-c
    assert_shell_saw_status 5
    assert_sound
}

@test "Ctrl-Z suspends the command, and fg resumes its recording" {
    type_in_shell "-- $TARGETS/stepper"
    wait_until on_screen waiting
    terminal send-keys C-z
    wait_until on_screen Stopped
    terminal send-keys fg Enter
    terminal send-keys C-l
    wait_until eval "! is_stopped $(meta recorder_pid)"
    terminal send-keys Enter
    wait_until on_screen 'alloctrace view'
    assert_stepper_counted 1
    assert_sound
}

@test "on a terminal a status line follows, and Ctrl-C detaches" {
    start_target "$TARGETS/busy" 1
    remember_target
    type_in_shell "-p $TARGET"
    wait_until on_screen '/s.*live'
    terminal send-keys C-c
    assert_shell_saw_status 0
    on_screen busy_block
    assert_restored
    assert_sound
}

@test "closing the terminal ends an attach cleanly" {
    start_target "$TARGETS/busy" 1
    remember_target
    type_in_shell "-p $TARGET"
    wait_until on_screen 'alloctrace: recording'
    terminal kill-server
    assert_restored
    wait_until query_is "SELECT count(*) FROM meta WHERE key = 'ended'" 1
}

@test "--live opens the browser on the recording, and leaving it detaches" {
    start_target "$TARGETS/stepper"
    remember_target
    type_in_shell "--live -p $TARGET"
    wait_until query_is 'SELECT count(*) > 0 FROM hooks' 1
    step
    wait_until on_screen leak_block
    terminal send-keys q
    assert_shell_saw_status 0
    assert_restored
    assert_stepper_counted 1
}
