#!/usr/bin/env bats
# The exports of each allocation and free, opened in heaptrack_print and babeltrace2.

load server

# Usage: heaptrack_says FILE [OPTION...]. Sets $output.
heaptrack_says() {
    run -0 heaptrack_print --disable-builtin-suppressions -f "$@"
}

# Usage: flame_total FILE COST. Prints the exact sum that heaptrack has for this cost.
flame_total() {
    heaptrack_print --disable-builtin-suppressions -f "$1" --flamegraph-cost-type "$2" -F stacks >/dev/null
    awk '{ sum += $NF } END { print sum }' stacks
}

@test "heaptrack has our counts, peak, leaks, lines and stacks" {
    alloctrace export "$TRACE" -o heaptrack.server.gz
    assert_equal "$(flame_total heaptrack.server.gz allocations)" "$(heap_total count)"
    assert_equal "$(flame_total heaptrack.server.gz peak)" "$(heap_total peak_bytes)"
    assert_equal "$(flame_total heaptrack.server.gz leaked)" "$(heap_total live_bytes)"
    assert_matches "$(<stacks)" 'main[^;]*;handle_request[^;]*;open_session[^;]*;copy_token'
    heaptrack_says heaptrack.server.gz
    assert_matches "$output" "at .*server.c:$(query "SELECT line FROM sites WHERE function = 'copy_token'")"
}

@test "a heaptrack file is compressed as its name says" {
    local name
    for name in plain.txt packed.gz packed.zst; do
        alloctrace export "$TRACE" --format heaptrack -o $name
        heaptrack_says $name
        assert_contains "$output" "calls to allocation functions: $(heap_total count) "
    done
    assert_equal "$(alloctrace export "$TRACE" --format heaptrack)" "$(gzip -dc packed.gz)"
}

@test "heaptrack gets the estimated bytes of a sampled trace" {
    record -q --force --sample 4K -- "$TARGETS/server" >/dev/null
    alloctrace export "$TRACE" -o sampled.heaptrack
    assert_equal "$(flame_total sampled.heaptrack leaked)" "$(heap_total live_bytes)"
}

@test "ctf has each event of the trace, in order" {
    alloctrace export "$TRACE" -o run.ctf
    babeltrace2 --clock-cycles --no-delta run.ctf |
        sed -E 's/^\[0*([0-9]+)\] (\w+):.* address = 0x(\w+), size = ([0-9]+).*/\1|\2|\3|\4/' >events
    assert_equal "$(<events)" "$(query "SELECT time_ns, op, printf('%X', address), size FROM events
                                        WHERE kind = 'heap' ORDER BY 1, op DESC")"
    assert_matches "$(babeltrace2 run.ctf)" 'size = 16, weight = 1, function = "copy_token", file = ".*server.c"'
}

@test "both say that a later file of watch lacks the blocks that were freed before it" {
    local name
    edit "REPLACE INTO meta VALUES ('from_ns', 1000000)"
    for name in run.heaptrack run.ctf; do
        run -0 alloctrace export "$TRACE" -o $name
        assert_contains "$output" 'freed before this file begins, at 1.0 ms'
    done
}

@test "filters choose the blocks of both" {
    local count
    count=$(query "SELECT sum(count) FROM sites WHERE function = 'copy_token'")
    alloctrace export "$TRACE" --function copy_token -o run.ctf
    assert_equal "$(babeltrace2 run.ctf | grep -c ' alloc: ')" "$count"
    alloctrace export "$TRACE" --function copy_token -o run.heaptrack
    assert_equal "$(flame_total run.heaptrack allocations)" "$count"
}

@test "names stay text in both" {
    make_names_hostile
    edit "UPDATE meta SET value = value || '\"; }; \\' WHERE key = 'command'"
    alloctrace export "$TRACE" -o run.heaptrack
    assert_harmless run.heaptrack
    assert_equal "$(flame_total run.heaptrack allocations)" "$(heap_total count)"
    alloctrace export "$TRACE" -o run.ctf
    assert_harmless run.ctf/metadata
    assert_equal "$(babeltrace2 run.ctf | grep -c ' alloc: ')" "$(heap_total count)"
}

@test "ctf needs a folder, and leaves none if it fails" {
    run -2 alloctrace export "$TRACE" --format ctf
    assert_contains "$output" 'name one with -o'
    run -1 alloctrace export absent.db -o run.ctf
    [[ ! -e run.ctf ]]
    run -1 alloctrace export "$TRACE" --format ctf -o "$TRACE"
    assert_query 'PRAGMA integrity_check' ok
}
