#!/usr/bin/env bats
# Allocations that are easy to miss or to pair wrongly: they are counted, or the trace says so.

load recording

assert_no_gap() {
    assert_query "SELECT sum(unmatched_frees) FROM totals WHERE kind = 'heap'" 0
    assert_query 'SELECT text FROM notes WHERE gap' ''
    assert_sound
}

# Usage: copy_plugin COUNT
copy_plugin() {
    # shellcheck disable=SC2046 # one word for each copy
    tee $(seq -f %g.so 0 $(($1 - 1))) <"$TARGETS/libplugin.so" >/dev/null
}

@test "an operator new with a header pairs with its delete, whichever is inlined" {
    record -- "$TARGETS/layers"
    assert_query "SELECT count(*), sum(size), count(free_ns) FROM blocks WHERE size IN (100, 116)" '80|8320|60'
    assert_no_gap

    start_target "$TARGETS/layers"
    trace_one_step
    assert_query "SELECT count(*), sum(size), count(free_ns) FROM blocks WHERE size IN (100, 116)" '80|8320|60'
    assert_no_gap
    finish_target
}

@test "a free that jumps back to its own entry is one free" {
    record -- "$TARGETS/disguises" twice
    assert_site enter_free_twice '1|100|0|0'
    assert_query "SELECT unmatched_frees FROM totals WHERE kind = 'heap'" 0
}

@test "an allocator that has been inlined is a gap, with or without debug data" {
    record -- "$TARGETS/own_malloc"
    assert_site main '1|100|0|0'
    assert_no_gap

    compile gcc program own_malloc.c -DMAY_INLINE
    record --force -- ./program
    assert_matches "$(query 'SELECT text FROM notes WHERE gap')" 'has inlined (malloc|free) into main'
    strip --strip-debug program
    record --force -- ./program
    assert_matches "$(query 'SELECT text FROM notes WHERE gap')" 'may have been inlined'
}

@test "an allocator that the compiler has renamed is hooked, and one that it has cloned is a gap" {
    objcopy --redefine-sym free=free.lto_priv.0 "$TARGETS/own_malloc" program
    record -- ./program
    assert_site main '1|100|0|0'
    objcopy --redefine-sym free=free.constprop.0 "$TARGETS/own_malloc" program
    record --force -- ./program
    assert_matches "$(query 'SELECT text FROM notes WHERE gap')" 'copied free as free.constprop.0'
}

@test "every allocator in a file is found, and one name alone makes none" {
    record -- env LD_PRELOAD="$TARGETS/libstand_ins.so" true
    assert_site use_stand_ins '9|4500|1|900'
    assert_no_gap
}

@test "mappings that are made through syscall()" {
    record -- "$TARGETS/disguises" syscall
    assert_site map_by_syscall "2|$((11 * 4096))|1|$((6 * 4096))" mmap
    assert_sound
}

@test "a program that has replaced its code by a copy before the attach" {
    compile gcc program disguises.c "$SYSTEM_LIBRARIES/libjemalloc_pic.a" -lm -u mallocx
    start_target ./program copied_code
    trace_one_step
    assert_stacks 'size = 4242' '^allocate copy_own_code '
    finish_target
}

@test "a packed program is recorded, while one that only looks so is refused before it acts" {
    compile gcc packer packer.c -static -s
    record -- ./packer "$TARGETS/stepper"
    assert_query "SELECT count, bytes, live_bytes FROM totals WHERE kind = 'heap'" '201|115777|100000'

    compile gcc program stepper.c -static -s
    run -125 record --force -- ./program
    assert_matches "$output" '^alloctrace: cannot record ./program: no allocator found'
    [[ $output != *waiting* ]]
}

@test "a library takes one descriptor, and a note says when they have run out" {
    copy_plugin 200
    prlimit --nofile=300:300 "$ALLOCTRACE" -q -o "$TRACE" "${ENGINE_OPTIONS[@]}" -- "$TARGETS/many_libraries" 150
    assert_query "SELECT count(*), (SELECT count(*) FROM notes) FROM sites WHERE function = 'first_plugin_site' AND line" '150|0'

    prlimit --nofile=150:150 "$ALLOCTRACE" -q --force -o "$TRACE" "${ENGINE_OPTIONS[@]}" -- "$TARGETS/many_libraries" 200
    assert_query "SELECT count(*) FROM sites s JOIN frames f USING (stack_id) WHERE f.function = 'plugin_work'" 200
    assert_matches "$(query 'SELECT text FROM notes')" 'ran out of descriptors'
}

@test "RSS is read as a process starts and as it exits, however short its life" {
    record -- dd if=/dev/zero of=/dev/null bs=20M count=1 status=none
    assert_query 'SELECT anon_bytes < 1e6 FROM timeline WHERE time_ns = 0' 1
    assert_query 'SELECT anon_bytes > 20e6 AND rss_bytes > anon_bytes FROM timeline ORDER BY time_ns DESC LIMIT 1' 1
    assert_query 'SELECT static_bytes BETWEEN 1e4 AND 1e6 FROM processes' 1
}
