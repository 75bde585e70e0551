#!/usr/bin/env bats
# What report, leaks, diff, export and the browser make of scans. The heaps are of targets/scanned.c.

load scan
load screen

# Makes first.db and second.db, scans of one and two rounds, and both.db, a recording between them.
setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    start_target "$TARGETS/scanned" server
    TRACE=first.db scan >/dev/null
    TRACE=both.db attach "$TARGET" --fast --scan
    step
    detach
    TRACE=second.db scan >/dev/null
    finish_target
}

setup() {
    common_setup
    cp "$BATS_FILE_TMPDIR"/*.db .
}

# Usage: json FILTER ARGUMENT...
json() {
    "$ALLOCTRACE" "${@:2}" --json 2>/dev/null | jq -rc "$1"
}

@test "report shows a scan's screen, and its holders as a tree" {
    run -0 "$ALLOCTRACE" report second.db
    assert_contains "$output" 'What is lost: 10.0 KiB in 40 blocks'
    assert_matches "$output" '1\.9 MiB +9[0-9]% +sessions > .*\(list\), 2,000 blocks'
    assert_equal "$(json '[.scans[].lost.bytes]' report second.db)" '[4000]'
    run -0 "$ALLOCTRACE" report --holders both.db
    assert_matches "$output" '1\.9 MiB +2,000 .*sessions$'
    assert_matches "$output" '10\.0 KiB +40 .*\[lost\]$'
}

@test "leaks --lost lists what nothing reaches, with or without stacks" {
    local totals='[.bytes, .blocks, .indirect_bytes, .indirect_blocks]'
    assert_equal "$(json "$totals" leaks --lost first.db)" '[5120,20,3120,10]'
    assert_equal "$(json "$totals" leaks first.db)" '[5120,20,3120,10]'
    assert_equal "$(json "$totals" leaks --lost both.db)" '[10240,40,6240,20]'
    run -0 "$ALLOCTRACE" leaks --lost both.db
    assert_matches "$output" '5\.0 KiB +20 +3\.0 KiB +lose_request  scanned.c'
    assert_matches "$output" '5\.0 KiB +20 +3\.0 KiB +probably lose_request  scanned.c'
    assert_lacks "$output" open_session
    run -1 "$ALLOCTRACE" leaks --lost --kind custom both.db
    assert_contains "$output" 'none of --hook'
    sqlite3 both.db "UPDATE total_rows SET kind = 'custom' WHERE kind = 'heap'"
    assert_equal "$(json .kind leaks --lost both.db)" heap
}

@test "--fail-over judges lost bytes, and a suppression covers what hangs from a block" {
    run -3 "$ALLOCTRACE" leaks --lost --fail-over 5119 first.db
    run -0 "$ALLOCTRACE" leaks --lost --fail-over 5120 first.db
    run -3 "$ALLOCTRACE" leaks --lost --fail-over 0 both.db
    echo 'leak:lose_request' >known
    assert_equal "$(json '[.bytes, .suppressed_bytes]' leaks --lost --suppressions known both.db)" \
        '[0,10240]'
    sqlite3 first.db 'UPDATE scans SET complete = 0'
    run -4 "$ALLOCTRACE" leaks --lost --fail-over 1M first.db
    run -0 "$ALLOCTRACE" leaks --lost --fail-over 1M --allow-incomplete first.db
}

@test "what only an inferred stack suppresses is a gap, if it could pass the limit" {
    local gate=("$ALLOCTRACE" leaks --lost --suppressions known both.db --fail-over)
    echo 'leak:lose_request' >known
    run -4 "${gate[@]}" 5119
    assert_contains "$output" 'gap: 5.0 KiB is suppressed only by an inferred stack'
    run -0 "${gate[@]}" 5120
    assert_matches "$output" 'Note +5\.0 KiB is suppressed only by an inferred stack'
    run -0 "${gate[@]}" 0 --allow-incomplete
    sqlite3 both.db 'UPDATE scan_groups SET inferred = 0'
    run -0 "${gate[@]}" 0
}

@test "without a scan, each reader says how to take one" {
    local command
    record -q -- "$TARGETS/scanned" server >/dev/null
    for command in 'leaks --lost' 'report --holders' 'export --holders --format folded'; do
        # shellcheck disable=SC2086 # several words
        run -1 "$ALLOCTRACE" $command "$TRACE"
        assert_contains "$output" 'has no scan; record with --scan'
    done
    browse "$TRACE"
    hides '8 Holders'
    press 8
    shows 'has no scan; record with --scan'
}

@test "diff of two scans goes by holder" {
    assert_equal "$(json '.holders[] | select(.name == "sessions") | .change.live_bytes' \
        diff first.db second.db)" 1000000
    run -3 "$ALLOCTRACE" diff --fail-over 900K first.db second.db
    assert_matches "$output" '\+976\.6 KiB +976\.6 KiB +1\.9 MiB +\+1,000 +sessions'
    run -0 "$ALLOCTRACE" diff --fail-over 0 second.db first.db
}

@test "diff of a recording and a plain scan matches the blocks that both have lost" {
    local gone='[.holders[] | select(.change.live_count | fabs >= 10).name]'
    assert_equal "$(json "$gone" diff both.db second.db)" '[]'
    assert_equal "$(json "$gone" diff second.db both.db)" '[]'
    run -0 "$ALLOCTRACE" diff first.db both.db
    assert_lacks "$output" lose_request
}

@test "the holder tree is exported as folded stacks, a flame graph and a profile" {
    run -0 --separate-stderr "$ALLOCTRACE" export --format folded second.db
    assert_matches "$output" '^sessions;.*\(list\) 2000000$'
    assert_equal "$(awk '{ sum += $NF } END { print sum }' <<<"$output")" \
        "$(query 'SELECT sum(bytes) FROM scan_groups' second.db)"
    "$ALLOCTRACE" export -o holders.svg second.db
    assert_contains "$(xmllint --xpath 'string(/)' holders.svg)" sessions
    "$ALLOCTRACE" export --holders -o holders.pb.gz both.db
    assert_matches "$(HOME=$PWD go tool pprof -top -unit B holders.pb.gz 2>&1)" '2000000B .* sessions$'
    run -1 "$ALLOCTRACE" export --format massif second.db
    assert_contains "$output" 'folded, svg'
}

@test "the browser opens a scan on its holders, and shows the path to a group" {
    browse second.db
    shows '1\.9M +2000 +1\.9M ▾ sessions$' 'Nothing holds 10\.0 KiB in 40 blocks' \
        '· 2,000 blocks, 1000 B each'
    press Down Down Enter
    shows '^ +root sessions$' '^ +> .*\(list\)$' 'such as 1000 B at 0x'
    press Left Left Left Left Left
    shows '▸ sessions$'
    hides '\(list\)'
    answer / '(list)'
    shows '▾ sessions$' '\(list\)$'
    press 9
    shows '10\.0 KiB +40 +6\.1 KiB +\(no stack\) 20 blocks, 200 B each' 'holding 20 blocks, 312 B each'
    press 0
    shows 'Where RSS is' '1\.9 MiB +[0-9]+% +blocks in use' 'glibc has 1\.9 MiB in 2,04[0-9] blocks'
    press 7
    shows 'verdicts need a recording'
    press 1 Enter Right
    shows 'groups of blocks and no single ones'
    press Q
    ends_with 0
}

@test "in a recording, the browser's groups and losses have their stacks" {
    browse both.db
    press 8
    shows '1000 +· from open_session  scanned.c' '1000 +· probably from open_session'
    answer / probably
    press Enter
    shows '^ +root sessions$' '^ +0  open_session  scanned.c' '^ +1  serve  scanned.c'
    press 9 Enter
    shows '^ +0  lose_request  scanned.c' 'holding 10 blocks.* from lose_request'
    press Tab Tab
    shows 'top-down'
}
