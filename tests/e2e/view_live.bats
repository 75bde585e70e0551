# The browser and the report on a trace that is being recorded.

load recording
load screen

shows_leaked() {
    wait_until query_is "SELECT sum(count) FROM sites WHERE function = 'leak_block'" "$1"
    shows_figures leak_block "function = 'leak_block'"
}

@test "it refreshes while the recording goes on, and keeps the selection and what is open" {
    start_target "$TARGETS/stepper"
    attach "$TARGET"
    browse
    shows 'recording, ' 'No allocations yet'
    step
    shows_leaked 100
    selects leak_block
    press j
    selects use_scratch
    step
    shows_leaked 200
    selects use_scratch
    assert_contains "$("$ALLOCTRACE" report)" 'still recording'

    press k Enter Right
    shows '^up to 1.0 KiB +200 '
    step
    shows '^up to 1.0 KiB +300 '
    detach
    hides 'recording, '
    # An open browser does not keep the recorder from making its trace one file.
    assert_equal "$(echo "$TRACE"*)" "$TRACE"
}

@test "after a mark, the tree shows growth since then" {
    start_target "$TARGETS/stepper"
    attach "$TARGET"
    step
    browse
    shows_leaked 100
    press m
    shows 'growth since' 'No change yet'
    step
    step
    shows " \\+$(brief 200000) +\\+$(brief 200000) +\\+200 .* leak_block"
    press m
    shows_leaked 300
}

@test "a recorder that is killed shows as cut off" {
    start_target "$TARGETS/stepper"
    attach "$TARGET"
    step
    browse
    shows_leaked 100
    kill -KILL "$RECORDER"
    shows 'cut off, '
    shows_leaked 100
}
