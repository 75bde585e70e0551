#!/usr/bin/env bats
# What a scan makes of known heaps and of real programs, on each allocator.

load scan

ALLOCATORS=(glibc jemalloc tcmalloc)
# Debian 13 has only mimalloc 3, which no walker knows.
[[ ! -e $SYSTEM_LIBRARIES/libmimalloc.so.2 ]] || ALLOCATORS+=(mimalloc)

# Usage: holder_of PATTERN. Prints count|bytes of the holder whose name is LIKE it.
holder_of() {
    query "SELECT count, bytes FROM scan_holders WHERE name LIKE '$1'"
}

# Usage: assert_share_held PATTERN PERCENT, of the bytes in use.
assert_share_held() {
    assert_query "SELECT max(bytes) * 100 >= $2 * (SELECT sum(bytes) FROM scan_groups)
                  FROM scan_holders WHERE name LIKE '$1'" 1
}

@test "the census equals the program's count and the allocator's own" {
    for allocator in "${ALLOCATORS[@]}"; do
        start_heaps "$allocator" census
        assert_census "$allocator"
        finish_target
    done
}

@test "leaks, cycles and holders are found on each allocator" {
    for allocator in "${ALLOCATORS[@]}"; do
        start_heaps "$allocator" leaks
        scan
        assert_known_leaks "$allocator"
        assert_query "SELECT root.name, child.name, child.count
                      FROM scan_holders root JOIN scan_holders child ON child.parent_id = root.id
                      WHERE root.name LIKE '%kept_%' OR root.name = 'anonymous memory'
                      ORDER BY child.count DESC" \
            'kept_list|blocks (list)|1000
kept_tree|blocks (tree)|511
kept_names|[] text|50
thread heaps: kept_by_thread|blocks (list)|20
anonymous memory|blocks (list)|7
kept_by_its_middle|blocks|1'
        assert_matches "$(holder_of 'thread heaps: hold_in_frame')" '^300\|'
        finish_target
    done
}

@test "jemalloc's thread caches are found when it fills blocks with junk or zeros" {
    for option in junk zero; do
        MALLOC_CONF=$option:true start_heaps jemalloc leaks
        scan
        assert_known_small_leaks jemalloc
        assert_matches "$(blocks_in lost 'bytes / count < 1 << 20')" '^115\|'
        finish_target
    done
}

# So large a block is not always lost: a chance number elsewhere points into it in one run of ten.
@test "jemalloc's thread-local cache of its own tree does not hold a huge block" {
    start_heaps jemalloc huge_leak
    scan
    assert_query "SELECT sum(count) FROM scan_groups WHERE bytes >= $((5 << 28))" 1
    assert_query "SELECT name FROM scan_holders
                  WHERE name LIKE '%thread-local%' AND retained_bytes >= $((5 << 28))" ''
}

@test "a list of tcmalloc's that leads into live blocks does not make them free" {
    start_heaps tcmalloc half_freed
    scan
    assert_equal "$(blocks_in lost)" '0|0'
    assert_query "SELECT count >= 100 FROM scan_holders WHERE name = 'blocks (list)'" 1
    assert_matches "$(query 'SELECT text FROM scan_doubts')" 'disagrees with its own count'
}

@test "a heap is whole across several leaves of its allocator's page map" {
    for allocator in jemalloc tcmalloc; do
        start_heaps "$allocator" wide
        scan
        assert_nothing_lost
        assert_query "SELECT count FROM scan_holders WHERE name = 'wide_blocks'" 24000
        finish_target
    done
}

@test "lost and indirect blocks are those of memcheck" {
    # At its usual low addresses, some number now and then hides a large block from memcheck.
    valgrind --leak-check=summary --aspace-minaddr=0x200000000 "$TARGETS/heaps" leaks </dev/null \
        >/dev/null 2>memcheck.log
    # Prints count|bytes.
    memcheck() {
        tr -d , <memcheck.log | sed -En "s/.* $1 lost: ([0-9]+) bytes in ([0-9]+) blocks/\2|\1/p"
    }
    "$ALLOCTRACE" --scan -o "$TRACE" -- "$TARGETS/heaps" leaks </dev/null
    assert_equal "$(blocks_in lost)" "$(memcheck definitely)"
    assert_equal "$(blocks_in indirect)" "$(memcheck indirectly)"
}

@test "allocators are found in static programs without symbols" {
    local -A flags=([glibc]='' [jemalloc]='-ljemalloc -lm' [tcmalloc]='-ltcmalloc_minimal -lstdc++ -lm')
    compile gcc heaps.o heaps.c -c
    for allocator in "${!flags[@]}"; do
        # shellcheck disable=SC2086 # several flags
        gcc -static-pie -s -pthread -o program heaps.o ${flags[$allocator]} 2>link.log
        start_target ./program leaks
        scan
        assert_known_leaks "$allocator"
        assert_query "SELECT name GLOB 'program+0x*' FROM scan_holders WHERE id = 1" 1
        finish_target

        # Without PIE the heap lies below 1 GiB. In one run of 25, some constant of libc is then an
        # address within one of the two lost blocks of a MiB or more, and hides it.
        # shellcheck disable=SC2086
        gcc -static -s -pthread -o program heaps.o ${flags[$allocator]} 2>link.log
        start_target ./program leaks
        scan
        assert_known_small_leaks "$allocator"
        assert_matches "$(blocks_in lost 'bytes / count < 1 << 20')" '^115\|'
        finish_target
    done
}

@test "in a launch, the recording stands in for a walker" {
    compile musl-gcc program heaps.c
    "$ALLOCTRACE" --scan -o "$TRACE" -- ./program leaks </dev/null
    assert_known_leaks recorded
}

@test "a heap that no walker knows has no leaks, and says so" {
    compile musl-gcc program heaps.c
    start_target ./program leaks
    scan
    assert_query 'SELECT complete, text FROM scans, scan_doubts' '0|no allocator was recognised'
    assert_equal "$(blocks_in lost)" '0|0'
}

@test "a heap that could not grow in one piece is still whole" {
    start_heaps glibc scattered
    scan
    assert_known_leaks glibc
    assert_matches "$(holder_of kept_tree)" '^65535\|'
}

@test "glibc's thread cache is found when it is a mapped chunk" {
    GLIBC_TUNABLES=glibc.malloc.mmap_threshold=512 start_heaps glibc cached
    scan
    assert_nothing_lost
    assert_query 'SELECT count, cached_count FROM scan_allocators' '0|5'
}

@test "an overrun makes a part of the heap unknown, and nothing lost" {
    start_heaps glibc overrun
    scan
    assert_query 'SELECT complete FROM scans' 0
    assert_matches "$(query 'SELECT text FROM scan_doubts')" 'glibc: the chunk at .* no valid size'
    assert_equal "$(blocks_in lost)" '0|0'
    assert_matches "$(holder_of kept_list)" '^500\|'
}

@test "frames below a coroutine's or a signal's stack in a local array hold their blocks" {
    for scenario in coroutine thread handler; do
        start_target "$TARGETS/hideouts" "$scenario"
        scan
        assert_nothing_lost
        assert_query "SELECT count >= 90 FROM scan_holders WHERE name = 'thread hideouts: stack'" 1
        finish_target
    done
}

@test "threads that only allocate give no false leak" {
    for allocator in "${ALLOCATORS[@]}"; do
        start_heaps "$allocator" churn
        scan_churn 5 0
        finish_target
    done
}

@test "the extents that jemalloc is purging are not blocks" {
    start_target env LD_PRELOAD=libjemalloc.so.2 "$TARGETS/purging"
    scan
    assert_nothing_lost
    assert_query 'SELECT sum(count) FROM scan_groups WHERE bytes / count >= 100000' 20
    finish_target
}

@test "sparse pages are blamed on the blocks that pin them" {
    start_heaps glibc sparse
    run -0 scan
    assert_matches "$output" 'would not help'
    assert_query "SELECT bytes > 35e6 FROM scan_memory WHERE part = 'fragments'" 1
    assert_query "SELECT count, pinned_bytes > 35e6 FROM scan_groups" '13334|1'
    local rss
    rss=$(awk '$1 == "Rss:" { print $2 * 1024 }' "/proc/$TARGET/smaps_rollup")
    assert_query "SELECT abs(sum(bytes) - $rss) < $rss / 100 FROM scan_memory" 1
}

@test "free pages are counted as releasable, with the call that releases them" {
    start_heaps glibc emptied
    run -0 scan
    assert_matches "$output" 'malloc_trim'
    assert_query "SELECT bytes / 1000000 FROM scan_memory WHERE part = 'releasable'" 40
}

@test "a cache of C++ objects is named, and its classes without symbols too" {
    start_target "$TARGETS/lru_cache"
    run -0 scan
    assert_matches "$output" page_cache
    assert_nothing_lost
    assert_share_held page_cache 90
    assert_matches "$(holder_of '%blocks (tree)')" '^4000\|'
    finish_target

    strip -o program "$TARGETS/lru_cache"
    start_target ./program
    scan
    assert_share_held 'program+0x%' 90
    assert_query "SELECT type, sum(count) FROM scan_groups WHERE type LIKE '%web::%' GROUP BY type" \
        'std::make_shared<web::Visitor>|2000
web::Page|20000'
}

@test "a core gives what the live process gave" {
    for allocator in glibc jemalloc; do
        start_heaps "$allocator" leaks
        scan
        local roots='SELECT count, bytes, name FROM scan_holders WHERE count >= 20 ORDER BY 1, 3' live
        live=$(query "$roots")
        gcore "$TARGET" >gcore.log 2>&1
        "$ALLOCTRACE" scan --core "core.$TARGET" --force -o "$TRACE"
        assert_known_leaks "$allocator"
        assert_query "$roots" "$live"
        finish_target
    done
}

@test "a mapping that gcore leaves out is read from its file, or is a doubt" {
    for case in file:1 undumped:0; do
        start_target "$TARGETS/hideouts" "${case%:*}"
        gcore "$TARGET" >gcore.log 2>&1
        "$ALLOCTRACE" scan --core "core.$TARGET" --force -o "$TRACE"
        assert_query 'SELECT complete FROM scans' "${case#*:}"
        assert_equal "$(blocks_in lost)" '0|0'
        finish_target
    done
}

@test "a writable file that the kernel leaves out of a core is a doubt, and a library is none" {
    [[ $(</proc/sys/kernel/core_pattern) == core ]] || skip 'needs cores in the working directory'
    ulimit -Sc unlimited || skip 'needs cores'
    for case in coroutine:1 file:0; do
        start_target "$TARGETS/hideouts" "${case%:*}"
        kill -ABRT "$TARGET"
        await "$TARGET" 134
        "$ALLOCTRACE" scan --core core* --force -o "$TRACE"
        assert_query 'SELECT complete FROM scans' "${case#*:}"
        assert_equal "$(blocks_in lost)" '0|0'
        rm core*
    done
    assert_matches "$(query 'SELECT text FROM scan_doubts')" '/pointers is missing'
}

@test "what is no whole core is refused, with the cause" {
    start_heaps glibc overrun
    gcore "$TARGET" >gcore.log 2>&1
    head -c 100000 "core.$TARGET" >part
    gzip -k part
    : >empty
    for case in 'part:cut off' 'part.gz:gzip -d' 'empty:not a core' "$TARGETS/heaps:a program" \
        '.:not a regular file' 'absent:No such file'; do
        run ! "$ALLOCTRACE" scan --core "${case%%:*}"
        assert_matches "$output" "${case#*:}"
    done
}

@test "redis has no leak, and its server holds its keys" {
    spawn "$TARGETS/traceable" redis-server --port 0 --unixsocket redis.socket --save '' \
        --enable-debug-command yes >redis.log
    TARGET=$PID
    wait_until redis-cli -s redis.socket ping
    redis-cli -s redis.socket debug populate 200000 key 100
    run -0 scan
    assert_matches "$output" server
    assert_nothing_lost
    assert_share_held server 90
}

@test "python3 has no leak" {
    start_target /usr/bin/python3 -c '
import json, re, sys, threading
kept = [json.loads(json.dumps({"number": n, "text": "x" * n})) for n in range(2000)]
threading.Thread(target=threading.Event().wait, daemon=True).start()
print("waiting", flush=True)
sys.stdin.read(1)'
    scan
    assert_nothing_lost
}
