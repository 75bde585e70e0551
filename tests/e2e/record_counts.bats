#!/usr/bin/env bats
# Exact figures, on programs whose totals are known.

load recording

@test "each heap function of glibc is counted once, at the size asked for" {
    record -- "$TARGETS/entry_points"
    assert_site by_malloc '3|33|1|11'
    assert_site by_calloc '3|36|1|12'
    assert_site by_realloc '3|39|1|13'
    assert_site by_reallocarray '3|42|1|14'
    assert_site by_posix_memalign '3|45|1|15'
    assert_site by_aligned_alloc '3|384|1|128'
    assert_site by_memalign '3|48|1|16'
    assert_site by_valloc '3|51|1|17'
    assert_site by_pvalloc '3|54|1|18'
    assert_site of_no_size '3|0|1|0'
    assert_site of_large_size '3|15000000|1|5000000'
    assert_query "SELECT count, bytes, live_count, live_bytes, unmatched_frees FROM totals
                  WHERE kind = 'heap'" '48|15901154|17|5000373|0'
    assert_query "SELECT DISTINCT api FROM blocks WHERE size IN (11, 12, 13, 14, 15, 17, 18)
                  ORDER BY size" malloc calloc realloc reallocarray posix_memalign valloc pvalloc
    assert_sound
}

@test "calls through a pointer, by tail call, inlined, and before and after main are counted" {
    record -- "$TARGETS/entry_points"
    assert_site by_pointer '3|57|1|19'
    assert_site by_tail_call '3|60|1|20'
    assert_site in_constructor '1|21|1|21'
    assert_site in_destructor '1|22|1|22'
    assert_site inlined_inner '1|23|1|23'
}

@test "a launch is hooked before the constructor of a library runs" {
    record -- env LD_PRELOAD="$TARGETS/libplugin.so" "$TARGETS/summit"
    assert_site plugin_constructor '1|55|1|55'
    assert_query 'SELECT count(*) FROM stacks WHERE cut IS NOT NULL' 0
}

@test "failed calls are no blocks, and a failed realloc keeps the old block" {
    record -- "$TARGETS/entry_points"
    assert_site failing '|||'
    assert_site survives_failed_realloc '1|24|1|24'
}

@test "realloc frees the old block and makes a new one" {
    record -- "$TARGETS/entry_points"
    assert_site resizing '4|900190|0|0'
    assert_query "SELECT op, size FROM events WHERE kind = 'heap' AND size IN (100, 90, 300000, 600000)
                  ORDER BY time_ns, op DESC" \
        'alloc|100' 'free|100' 'alloc|90' 'free|90' 'alloc|300000' 'free|300000' 'alloc|600000' \
        'free|600000'
}

@test "a block has its address, its thread and who freed it" {
    local address
    address=$(record -- "$TARGETS/entry_points")
    assert_query "SELECT address, weight, free_ns >= alloc_ns, free_thread_id = thread_id, tid = pid
                  FROM blocks b JOIN threads t ON t.id = thread_id
                  JOIN processes p ON p.id = b.process_id WHERE size = 25" "$address|1|1|1|1"
    if [[ $ENGINE == breakpoint ]]; then
        assert_query 'SELECT function FROM frames WHERE depth < 3
                      AND stack_id = (SELECT free_stack_id FROM blocks WHERE size = 25)
                      ORDER BY depth' release freed_elsewhere main
    fi
}

@test "hooks lists what was hooked, and how often it was called" {
    record -- "$TARGETS/entry_points"
    assert_query "SELECT function, calls FROM hooks WHERE module LIKE '/%/libc.so.6'
                  AND function IN ('calloc', 'posix_memalign', 'valloc', 'mremap') AND calls >= 3
                  ORDER BY 1" 'calloc|3' 'posix_memalign|3' 'valloc|3'
}

@test "peak is a site's share of the process's peak, and max its own high-water mark" {
    record -- "$TARGETS/summit"
    assert_query "SELECT function, peak_bytes, max_bytes, live_bytes, temporary FROM sites
                  WHERE kind = 'heap' ORDER BY first_ns" \
        'before_peak|25000|100000|25000|0' 'at_peak|200000|200000|20000|0' \
        'after_peak|0|150000|150000|0' 'short_lived|0|10|0|40'
    assert_query "SELECT peak_bytes, live_bytes, temporary,
                         peak_ns = (SELECT max(alloc_ns) FROM blocks WHERE size = 2000)
                  FROM totals WHERE kind = 'heap'" '225000|195000|40|1'
    assert_query 'SELECT max(heap_bytes) FROM timeline' 225000
    assert_query 'SELECT heap_bytes FROM timeline ORDER BY time_ns DESC LIMIT 1' 195000
}

@test "mappings are counted, and so are the parts of them that stay" {
    record -- "$TARGETS/mappings"
    # Each is named by the function that the inlined map() is in: count|pages|live pages.
    assert_query "SELECT f.function, count, bytes / 4096, live_bytes / 4096
                  FROM sites s JOIN frames f USING (stack_id)
                  WHERE kind = 'mmap' AND s.function = 'map' AND depth = 1 ORDER BY first_ns" \
        'kept|1|3|3' 'unmapped|1|4|0' 'head_unmapped|1|10|7' 'tail_unmapped|1|10|6' \
        'middle_unmapped|1|10|5' 'unmapped_in_pieces|1|6|0' 'remapped_away|1|2|0' \
        'mapped_over|1|8|6' 'mapping_over|1|2|2' 'survives_failures|1|5|5'
    assert_site remapping '1|2048000|1|2048000' mmap
    assert_site of_a_file '|||' mmap
    assert_site failing '|||' mmap
    assert_sound
}

@test "growth of the break, and the allocator's own mappings, have kind mmap" {
    record -- "$TARGETS/mappings"
    assert_query "SELECT sum(count), sum(bytes) / 4096, sum(live_bytes) / 4096 FROM sites
                  JOIN frames f USING (stack_id) WHERE f.function = 'moving_the_break'" '2|8|6'
    assert_site through_malloc '1|8388608|1|8388608'
    assert_stacks "kind = 'mmap' AND size BETWEEN 8388608 AND 8400000" 'through_malloc main'
}

@test "eight threads realloc and free each other's blocks" {
    record -- "$TARGETS/handoff" "$(rounds 2000 50000)" >target.log
    assert_site handed_block "$(tail -n 1 target.log)"
    assert_query "SELECT unmatched_frees FROM totals WHERE kind = 'heap'" 0
    assert_query 'SELECT count(*) > 100 FROM blocks WHERE free_thread_id != thread_id' 1
    assert_query "SELECT count(DISTINCT name) FROM threads WHERE name GLOB 'worker-[0-7]'" 8
    # No address belongs to two blocks at once.
    assert_query "SELECT count(*) FROM (
                      SELECT free_ns, lead(alloc_ns) OVER (PARTITION BY address ORDER BY alloc_ns) next
                      FROM blocks WHERE kind = 'heap')
                  WHERE next < ifnull(free_ns, 1e18)" 0
    assert_sound
}

@test "threads that were there before the attach are counted as exactly" {
    start_target "$TARGETS/handoff" 1000
    attach "$TARGET"
    finish_target
    await "$RECORDER"
    assert_site handed_block "$(tail -n 1 target.log)"
    assert_sound
}

@test "a free of a block from before the attach is an unmatched free" {
    start_target "$TARGETS/stepper"
    attach "$TARGET"
    finish_target
    await "$RECORDER"
    assert_stepper_counted 1
    assert_query "SELECT count, unmatched_frees FROM totals WHERE kind = 'heap'" '200|1'
    assert_query "SELECT op, count(*) FROM events WHERE kind = 'heap' GROUP BY op" \
        'alloc|200' 'free|101'
}

@test "many stacks and a full ring lose nothing, in at most 40 bytes a block" {
    local pairs=60000 blocks bytes
    [[ $ENGINE == fast ]] && pairs=1000000
    record -- "$TARGETS/churn" $((pairs / 2)) 2 >target.log
    read -r _ blocks _ bytes _ <target.log
    assert_site churn_block "$blocks|$bytes|0|0"
    assert_query "SELECT count(*) FROM sites WHERE function = 'churn_block'" 1024
    assert_equal "$(meta lost_events)" 0
    (($(stat -c %s "$TRACE") <= 40 * pairs))
}

# Usage: assert_agrees_with_valgrind COMMAND...
assert_agrees_with_valgrind() {
    local blocks bytes
    valgrind --run-libc-freeres=no --log-file=valgrind.log "$@" >expected.txt
    read -r blocks bytes < <(tr -d , <valgrind.log | awk '/total heap usage/ { print $5, $9 }')
    record -- "$@" >actual.txt
    cmp expected.txt actual.txt
    assert_near "$(query "SELECT count FROM totals WHERE kind = 'heap'")" "$blocks" 0.2
    assert_near "$(query "SELECT bytes FROM totals WHERE kind = 'heap'")" "$bytes" 0.2
    assert_sound
}

@test "ls -lR agrees with valgrind" {
    assert_agrees_with_valgrind ls -lR /usr/include/linux
}

@test "sed agrees with valgrind" {
    assert_agrees_with_valgrind sed -E 's/([a-z]+) ([a-z]+)/\2 \1/g' /usr/include/stdio.h
}

@test "readelf agrees with valgrind" {
    local library=libc.so.6
    # Where ptrace stops are slow, the 90,000 blocks for libc take breakpoints a minute.
    [[ $ENGINE == fast ]] || library=$(rounds libm.so.6 libc.so.6)
    assert_agrees_with_valgrind readelf -aW "$SYSTEM_LIBRARIES/$library"
}
