# The browser and its terminal: the mouse, sizes, colours, hostile names, and giving it back.

load helpers
load story
load screen

# Visits every view and page, and moves about in each.
tour() {
    press j l / e Enter n 2 l j 3 l Space l 4 j l Enter d l l l l j q 6 j '?' G q p j q t q \
        1 b L z 5
    type_text 'SELECT * FROM frames'
    press Enter PageDown Tab 1
}

# The bytes that the program sends to the terminal go to the file `sent`.
browse_recording_output() {
    on_terminal sh -c 'read -r _; exec "$@"' sh "$@"
    terminal pipe-pane "cat >'$PWD/sent'"
    press Enter
    shows 'q quit'
}

has_size() {
    [[ $(stty -F "$(terminal display-message -p '#{pane_tty}')" size) == "$2 $1" ]]
}

# Usage: resize COLUMNS ROWS
resize() {
    terminal resize-window -x "$1" -y "$2"
    wait_until has_size "$@"
}

has_sent() {
    grep -qaF -- "$1" sent
}

quit_and_flush() {
    press Q
    ends_with 0
    wait_until has_sent 'ended with'
}

@test "the mouse selects, opens, sorts, scrolls and presses tabs and keys" {
    on_terminal env TERM=xterm-256color "$ALLOCTRACE" view
    selects build_report
    mouse 0 50 7
    selects handle
    mouse 0 50 7
    shows remember
    mouse 64 50 7
    selects main
    mouse 65 50 7
    selects handle
    mouse 0 30 3
    shows '66% .* parse'
    mouse 0 22 1
    mouse 0 11 8
    shows '^ {10}\^$'
    mouse 0 33 1
    mouse 0 79 5
    selects work
    mouse 0 79 5
    shows 'zoomed to work'
    mouse 0 1 1
    mouse 0 3 24
    mouse 0 10 3
    shows '^up to 512 B'
}

@test "the mouse works in the older encoding of screen too" {
    on_terminal env TERM=screen "$ALLOCTRACE" view
    selects build_report
    type_text $'\e[M R\'\e[M#R\''
    selects handle
    type_text $'\e[M`R\''
    selects main
    type_text $'\e[MaR\''
    selects handle
}

@test "it works on one row, and survives every size" {
    COLUMNS_AND_ROWS=(-x 80 -y 1)
    on_terminal "$ALLOCTRACE" view
    shows '82% .* build_report'
    answer / rememb
    shows '16% .* remember'
    for size in '1 1' '80 1' '2 30' '10 3' '30 5' '45 7' '79 9' '300 100'; do
        resize "${size% *}" "${size#* }"
        tour
    done
    resize 80 24
    answer / build_rep
    shows '^build_report' 'q quit'
    press q
    ends_with 0
}

@test "a narrow screen keeps the names and the column that it is sorted by" {
    COLUMNS_AND_ROWS=(-x 44 -y 12)
    browse --by count
    shows '^SHARE COUNT ' '66% +2000 +· parse' '\? help'
}

@test "NO_COLOR takes away colours, and the selection still shows" {
    local colour=$'\e\\[([0-9]+;)*[349][0-8][;m]'
    browse
    assert_matches "$(terminal capture-pane -p -e)" "$colour"
    browse_recording_output env NO_COLOR=1 "$ALLOCTRACE" view
    assert_matches "$(terminal capture-pane -p -e | grep 82%)" $'\e\\[(0;)?7m'
    tour
    quit_and_flush
    run ! grep -aE "$colour" sent
}

@test "it draws in ASCII where the locale is not UTF-8, or when asked to" {
    rename_function greet "'grüße'"
    for how in 'LC_ALL=C view' 'LC_ALL=C.UTF-8 view --ascii'; do
        read -ra words <<<"$how"
        browse_recording_output env "${words[0]}" "$ALLOCTRACE" "${words[@]:1}"
        shows '^###. +82% .*build_report' 'work > Cache' 'gr\?\?e'
        tour
        quit_and_flush
        LC_ALL=C run ! grep -aP '[\x80-\xff]' sent
    done
}

@test "control characters in names, commands and source never reach the terminal" {
    local evil="char(27) || ']0;evil' || char(7, 155, 10, 8238) || CAST(x'ff' AS TEXT)"
    rename_function build_report "'b' || $evil"
    change "UPDATE threads SET name = $evil; UPDATE processes SET command = $evil;
            UPDATE modules SET path = $evil; INSERT INTO notes (process_id, text) VALUES (1, $evil)"
    set_meta command "$evil"
    yes $'\e]0;evil\a' | head -n 100 >shop.c
    browse_recording_output "$ALLOCTRACE" view
    shows 'b\\x1b\]0;evil\\x07'
    press Enter
    shows '^> +50  \\x1b\]0;evil'
    press q 6
    shows '^Note +\\x1b'
    press t
    shows '101  \\x1b'
    press 1
    tour
    quit_and_flush
    LC_ALL=C run ! grep -aP '\x1b\]0|\x07|\xc2\x9b|\xe2\x80\xae|\xff' sent
}

@test "the terminal is restored after q, Ctrl-C, a signal and a crash" {
    for key in q C-c; do
        browse
        press "$key"
        ends_with 0
    done
    for signal in TERM HUP ABRT; do
        browse
        kill "-$signal" "$(<pid)"
        ends_with $((128 + $(kill -l "$signal")))
    done
}

@test "Ctrl-Z gives the terminal to the shell, and fg takes it back" {
    on_terminal env PS1='prompt ' HISTFILE= bash --norc -i
    shows '^prompt'
    type_text "'$ALLOCTRACE' view"
    press Enter
    selects build_report
    press C-z
    shows Stopped
    assert_equal "$(terminal display-message -p '#{alternate_on} #{mouse_any_flag}')" '0 0'
    type_text fg
    press Enter
    selects build_report
    press Up
    selects serve
}

# A hangup also sends SIGCONT, which can cancel the SIGSTOP that LeakSanitizer waits for at the exit.
@test "it ends when its terminal goes away, even if it ignores the signal" {
    on_terminal env --ignore-signal=HUP ASAN_OPTIONS="$ASAN_OPTIONS:detect_leaks=0" "$ALLOCTRACE" view
    shows 'q quit'
    STARTED+=("$(<pid)")
    close_terminal
    wait_until has_ended "$(<pid)"
}

@test "e opens EDITOR at the line, with the path as one word, and comes back" {
    local path='-a b;touch hacked'
    rename_function shop.c "'$path'"
    echo code >"./$path"
    # shellcheck disable=SC2016 # for the editor's shell
    printf '%s\n' 'printf "[%s]" "$@"' 'read -r _' >editor
    on_terminal env EDITOR='sh editor --wait' "$ALLOCTRACE" view
    selects build_report
    press e
    shows "^\\[--wait\\]\\[\\+50\\]\\[./$path\\]"
    press Enter
    selects build_report
    press Up
    selects serve
    answer / parse
    press e
    shows 'No source .*util.c'
    [[ ! -e hacked ]]

    on_terminal env EDITOR=./missing "$ALLOCTRACE" view
    selects build_report
    press e
    shows "The editor './missing' cannot be run"
}

@test "a source path that is a pipe is not opened" {
    mkfifo shop.c
    browse
    press Enter
    shows 'not a regular file'
}

@test "without a terminal, or with a dumb one, it points to report" {
    refuses 1 "'alloctrace report'" view
    on_terminal env TERM=dumb "$ALLOCTRACE" view
    shows "'dumb' cannot show the browser"
    ends_with 1
}

@test "it works where terminfo does not know the terminal" {
    on_terminal env TERM=unheard-of "$ALLOCTRACE" view
    selects build_report
    press Up
    selects serve
    mouse 0 50 7
    selects handle
    press q
    ends_with 0
}

@test "a damaged trace or a wrong filter is a message on a restored terminal" {
    on_terminal "$ALLOCTRACE" view --thread 7777
    shows "no thread '7777'"
    ends_with 1
    change 'UPDATE stack_nodes SET parent_id = 31 WHERE id = 21'
    on_terminal "$ALLOCTRACE" view
    shows 'is damaged'
    ends_with 1
}

@test "a stack of 100,000 frames can be browsed" {
    change 'INSERT INTO stack_nodes SELECT value, iif(value = 100, 21, value - 1), 50
            FROM generate_series(100, 100100);
            UPDATE site_rows SET stack_id = 100100 WHERE id = 50'
    browse
    selects build_report
    tour
    press Q
    ends_with 0
}

@test "a trace with no allocations can be browsed" {
    change 'DELETE FROM site_rows; DELETE FROM total_rows; DELETE FROM block_rows;
            DELETE FROM timeline'
    set_meta duration_ns 0
    browse
    shows 'No allocations'
    tour
    press Q
    ends_with 0
}
