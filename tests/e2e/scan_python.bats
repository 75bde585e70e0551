#!/usr/bin/env bats
# A scan of a Python process: pymalloc's pools, and the types of the objects.

load python

# Usage: count_of TYPE [CONDITION]
count_of() {
    query "SELECT ifnull(sum(count), 0) FROM scan_groups WHERE type = '$1' AND ${2:-1}"
}

scan_orders() {
    start_service orders
    step
    "$ALLOCTRACE" scan --force -p "$TARGET" -o "$TRACE"
}

@test "objects have their types, and the dict that holds them is their one holder" {
    scan_orders
    assert_query 'SELECT complete FROM scans' 1
    assert_equal "$(count_of Order)" 20000
    assert_equal "$(count_of Slotted)" 3000
    # A stale pointer gives a few of them another holder.
    assert_near "$(query "SELECT max(count) FROM scan_groups WHERE type = 'Order'")" 20000 3
    assert_query "SELECT max(bytes) > 400000 FROM scan_groups WHERE type = 'dict (contents)'" 1
    assert_equal "$(count_of Garbage "state = 'reachable'")" 100
    assert_query "SELECT sum(count) >= 90 FROM scan_holders WHERE name LIKE '%garbage collector%'" 1
    step
    finish_target
}

@test "the pools add up to Python's own count, and an object that C code leaks is lost" {
    scan_orders
    assert_near "$(query 'SELECT sum(count) FROM scan_groups')" "$(sed -n 's/^blocks //p' target.log)" 5
    # Stale pointers, in blocks that have been used before, hide some of the 500.
    assert_query "SELECT sum(count) BETWEEN 400 AND 500 FROM scan_groups
                  WHERE type = 'bytes' AND state = 'lost'" 1
    assert_query "SELECT count(*) FROM scan_groups WHERE state = 'lost' AND type IN ('Order', 'dict')" 0
    finish_target
}

@test "objects from malloc have their types too" {
    PYTHONMALLOC=malloc scan_orders
    assert_equal "$(count_of Order)" 20000
    finish_target
}
