#!/usr/bin/env bats
# Blocks that are freed all at once, with their heap, arena or pool.

load recording

# Usage: blocks_through FUNCTION KIND. Prints count|live_count.
blocks_through() {
    query "SELECT sum(count), sum(live_count) FROM sites WHERE kind = '$2'
           AND stack_id IN (SELECT stack_id FROM frames WHERE function = '$1')"
}

# Usage: assert_freed_in_bulk KIND
assert_freed_in_bulk() {
    assert_equal "$(blocks_through doomed "$1")" '20|0'
    assert_equal "$(blocks_through spared "$1")" '20|20'
    assert_query 'SELECT sum(unmatched_frees) FROM totals' 0
    assert_query 'SELECT text FROM notes WHERE gap' ''
    assert_sound
}

@test "mimalloc: a heap is destroyed, deleted, or made the default" {
    record -- env LD_PRELOAD="$(echo "$SYSTEM_LIBRARIES"/libmimalloc.so.?)" "$TARGETS/bulk" mimalloc
    assert_freed_in_bulk heap
}

@test "jemalloc: an arena is reset by name, and a thread's is destroyed by number" {
    record -- env LD_PRELOAD="$SYSTEM_LIBRARIES/libjemalloc.so.2" "$TARGETS/bulk" jemalloc
    assert_freed_in_bulk heap
}

@test "oneTBB: a pool is reset or destroyed" {
    record -- env LD_PRELOAD="$SYSTEM_LIBRARIES/libtbbmalloc.so.2" "$TARGETS/bulk" tbb
    assert_freed_in_bulk heap
}

@test "a sampled block ends with its heap" {
    only_on fast
    record --sample 1 -- env LD_PRELOAD="$SYSTEM_LIBRARIES/libjemalloc.so.2" "$TARGETS/bulk" jemalloc
    assert_equal "$(blocks_through doomed heap)" '20|0'
    assert_equal "$(blocks_through spared heap)" '20|20'
}

@test "a --hook block ends with the heap block that holds it, or with the part that is cut off" {
    record --hook arena_get:size=arg2 -- "$TARGETS/bulk" free
    assert_freed_in_bulk custom
}

@test "a --hook block ends with its part of a mapping, or of the break" {
    record --hook arena_get:size=arg2 -- "$TARGETS/bulk" unmap
    assert_freed_in_bulk custom
}

@test "a --hook block ends when its pool is reset" {
    record --hook arena_get:size=arg2,pool=arg1 --hook arena_reset:reset=arg1 -- "$TARGETS/bulk" reset
    assert_freed_in_bulk custom
}

@test "nested --hook pools are counted exactly, or are a gap" {
    local hooks=(--hook 'arena_get:size=arg2,pool=arg1' --hook arena_reset:reset=arg1
        --hook slab_get:size=arg2)
    record "${hooks[@]}" -- "$TARGETS/bulk" slab_after_header
    assert_query "SELECT count, live_count FROM totals WHERE kind = 'custom'" '11|0'
    assert_query 'SELECT text FROM notes WHERE gap' ''
    for scenario in slab arena arena_after_header; do
        record --force "${hooks[@]}" -- "$TARGETS/bulk" "$scenario"
        assert_contains "$(query 'SELECT text FROM notes WHERE gap')" 'inside 1 live ones'
    done
}
