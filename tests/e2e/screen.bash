# Drives a program in a tmux of the test's own. Load it after helpers.

export LC_ALL=C.UTF-8
unset NO_COLOR VISUAL
COLUMNS_AND_ROWS=(-x 80 -y 24)

# Usage: on_terminal COMMAND...
# Its PID goes to the file `pid`, and the terminal's modes before and after it to `modes.*`.
on_terminal() {
    [[ ! ${SERVER-} ]] || close_terminal
    rm -f pid modes.*
    # shellcheck disable=SC2016 # for the inner shells
    terminal -u -f /dev/null new-session -d "${COLUMNS_AND_ROWS[@]}" bash -c '
        stty -g >modes.before
        sh -c "echo \$\$ >pid; exec \"\$@\"" sh "$@"
        status=$?
        stty -g >modes.after
        echo "ended with $status"
        exec cat' bash "$@"
    SERVER=$(terminal display-message -p '#{pid}')
    STARTED+=("$SERVER")
}

close_terminal() {
    terminal kill-server
    wait_until has_ended "$SERVER"
    forget "$SERVER"
}

# Usage: browse [ARGUMENT...]. Waits for the first screen.
browse() {
    on_terminal "$ALLOCTRACE" view "$@"
    shows 'q quit'
}

screen() {
    terminal capture-pane -p
}

# Usage: press KEY..., as tmux names them.
press() {
    local key
    for key; do
        terminal send-keys "$key"
    done
}

type_text() {
    terminal send-keys -l -- "$1"
}

# Usage: answer KEY TEXT
answer() {
    press "$1"
    type_text "$2"
    press Enter
}

# Usage: mouse BUTTON COLUMN ROW, counted from 1. Button 0 clicks, and 64 and 65 are the wheel.
mouse() {
    type_text $'\e'"[<$1;$2;$3M"
    (($1)) || type_text $'\e'"[<$1;$2;$3m"
}

screen_lacks() {
    ! on_screen "$1"
}

# Usage: shows REGEX... Waits until each matches a row of the screen.
shows() {
    local regex
    for regex; do
        wait_until on_screen "$regex" || fail "$(screen)" || return
    done
}

# Usage: hides REGEX
hides() {
    wait_until screen_lacks "$1" || fail "$(screen)"
}

# Usage: selects NAME. Only the status line starts with a name and ends with a module.
selects() {
    shows "^$1  .*  [^ ]+\$"
}

# Usage: ends_with STATUS. The terminal must be as it was before.
ends_with() {
    shows "ended with $1"
    assert_equal "$(<modes.after)" "$(<modes.before)"
    assert_equal "$(terminal display-message -p \
        '#{alternate_on} #{mouse_any_flag} #{keypad_cursor_flag} #{cursor_flag}')" '0 0 0 1'
}

# Usage: brief BYTES. A size as a column shows it, as a regular expression.
brief() {
    awk -v n="$1" 'BEGIN {
        for (unit = 1; n >= 1024; unit++) n /= 1024
        format = unit > 1 && n < 99.95 ? "%.1f%s" : "%.0f%s"
        printf format, n, substr("BKMG", unit, 1) }' |
        sed 's/\./\\./'
}

# Usage: shows_figures LABEL CONDITION. The row has the five sums of the `sites` that match.
shows_figures() {
    local peak live bytes count temporary
    IFS='|' read -r peak live bytes count temporary < <(query "
        SELECT sum(peak_bytes), sum(live_bytes), sum(bytes), sum(count), sum(temporary)
        FROM sites WHERE $2")
    shows "% +$(brief "$peak") +$(brief "$live") +$(brief "$bytes") +$count +$temporary .* $1( |\$)"
}

# Usage: shows_live LABEL CONDITION. The row's second column is the size of the `blocks` that match.
shows_live() {
    shows "% +[^ ]+ +$(brief "$(query "SELECT total(size) FROM blocks WHERE $2")") .* $1( |\$)"
}
