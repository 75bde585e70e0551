#!/usr/bin/env bats
# Stacks, and the names, files and lines in them.

load recording

# Usage: assert_case SIZE REGEX, for the five blocks of a case in awkward_stacks.c.
assert_case() {
    assert_query "SELECT count(*) FROM blocks WHERE kind = 'heap' AND size = $1" 5
    assert_stacks "kind = 'heap' AND size = $1" "$2"
}

cut_of() {
    query "SELECT DISTINCT ifnull(cut, 'whole') FROM blocks JOIN stacks s ON s.id = stack_id
           WHERE kind = 'heap' AND size IN ($1)"
}

assert_awkward_stacks() {
    assert_case 101 '^leaf with_alloca each_case main .*_start$'
    assert_case 102 '^leaf with_megabyte_frame each_case main '
    assert_case 103 '^leaf (recurse ){200}each_case main '
    assert_case 105 '^leaf with_realigned_frame each_case main '
    assert_case 106 '^leaf on_signal .* interrupted each_case main '
    assert_case 107 '^leaf on_signal .* interrupted each_case main '
    assert_case 108 '^leaf compare .* sorting each_case main '
    assert_case 109 '^leaf coroutine( |$)'
    assert_case 110 '^leaf in_thread '
    assert_stacks 'size = 112' '^leaf never_returns ends_with_call main '
    assert_case 113 '^leaf with_plain_return each_case main '
    assert_case 114 '^leaf with_frame_in_rbx each_case main '
    assert_case 125 '^leaf with_frame_as_sum each_case main '
    assert_equal "$(cut_of 101,102,103,105,106,107,108,110,112,113,114)" whole
}

# Usage: assert_inlined_frames COMPILER [FLAG...]
assert_inlined_frames() {
    compile "$1" program entry_points.c "${@:2}"
    record -- ./program
    assert_query "SELECT function, line, inlined, file LIKE '%/tests/targets/entry_points.c', module
                  FROM frames WHERE stack_id = (SELECT stack_id FROM blocks WHERE size = 23)
                  AND depth < 3 ORDER BY depth" \
        "inlined_inner|$(line_of entry_points.c 'the inlined call')|1|1|$PWD/program" \
        "inlined_outer|$(line_of entry_points.c 'inner is inlined here')|1|1|$PWD/program" \
        "around_inlined|$(line_of entry_points.c 'outer is inlined here')|0|1|$PWD/program"
}

assert_leak_has_its_line() {
    assert_stepper_counted 1
    assert_query "SELECT DISTINCT line FROM sites WHERE function = 'leak_block'" \
        "$(line_of stepper.c 'the leak')"
}

# Moves the symbols and DWARF of ./program to the file $1.
split_debug_file() {
    mkdir -p "$(dirname "$1")"
    objcopy --only-keep-debug --compress-debug-sections "program" "$1"
    strip program
}

@test "stacks pass alloca, huge frames, recursion, signals, libc, coroutines and threads" {
    record -- "$TARGETS/awkward_stacks"
    assert_awkward_stacks
    assert_case 126 '^leaf with_frame_as_formula each_case main .*_start$'
}

@test "so do those of a program from clang and lld" {
    compile clang program awkward_stacks.c -fuse-ld=lld
    record -- ./program
    assert_awkward_stacks
}

@test "so do those of a static program" {
    compile gcc program awkward_stacks.c -static
    record -- ./program
    assert_awkward_stacks
}

@test "so do those of a program with frame pointers and no optimization" {
    compile gcc program awkward_stacks.c -O0
    record -- ./program
    assert_awkward_stacks
}

@test "a stack that is too deep, or cannot be unwound, is marked as cut" {
    record -- "$TARGETS/awkward_stacks"
    assert_case 104 '^leaf( recurse){255}$'
    assert_equal "$(cut_of 104)" depth
    assert_case 111 '^leaf without_unwind_data$'
    assert_equal "$(cut_of 111)" unwind
}

@test "--depth sets where stacks are cut" {
    record --depth 2 -- "$TARGETS/awkward_stacks"
    assert_case 101 '^leaf with_alloca$'
    assert_equal "$(cut_of 101)" depth

    record --force --depth 1000 -- "$TARGETS/awkward_stacks"
    assert_case 104 '^leaf (recurse ){400}each_case main '
    assert_equal "$(cut_of 104)" whole
}

# Prints every heap site of the trace with its whole stack, in a form that ASLR does not change.
all_stacks() {
    query "SELECT count, bytes, cut, (SELECT group_concat(place, ' ') FROM (
               SELECT printf('%s+%x', module, offset) AS place FROM frames
               WHERE stack_id = s.id ORDER BY depth))
           FROM sites JOIN stacks s ON s.id = stack_id WHERE kind = 'heap' ORDER BY 4, 1, 2"
}

assert_same_stacks_on_both_engines() {
    record --force -- "$@" >/dev/null
    all_stacks >fast.txt
    timeout "$PATIENCE" "$ALLOCTRACE" --force -o "$TRACE" -- "$@" >/dev/null
    all_stacks >breakpoint.txt
    [[ -s fast.txt ]]
    diff breakpoint.txt fast.txt
}

@test "the fast engine's stacks equal the breakpoint engine's" {
    only_on fast
    assert_same_stacks_on_both_engines "$TARGETS/awkward_stacks"
    assert_same_stacks_on_both_engines "$TARGETS/entry_points"
    assert_same_stacks_on_both_engines "$TARGETS/operators" each
    assert_same_stacks_on_both_engines "$TARGETS/churn" 5000
    assert_same_stacks_on_both_engines ls -lR /usr/include/linux
    assert_same_stacks_on_both_engines sqlite3 :memory: 'CREATE TABLE t AS SELECT 1; SELECT * FROM t'
}

@test "gcc's inlined frames have their functions and lines" {
    assert_inlined_frames gcc
}

@test "clang's inlined frames have their functions and lines" {
    assert_inlined_frames clang
}

@test "compressed DWARF 4 gives the same" {
    assert_inlined_frames gcc -gdwarf-4 -gz
}

@test "a debug file is found by its debuglink" {
    compile gcc program stepper.c
    split_debug_file program.debug
    objcopy --add-gnu-debuglink=program.debug program
    record -- ./program
    assert_leak_has_its_line
}

@test "a debug file is found by its build-id" {
    compile gcc program stepper.c -Wl,--build-id=0xab0123456789abcdef0123456789abcdef012345
    split_debug_file debug/.build-id/ab/0123456789abcdef0123456789abcdef012345.debug
    record --debug-dir debug -- ./program
    assert_leak_has_its_line
}

@test "the system's debug files name the frames in libc" {
    record -- "$TARGETS/stepper"
    assert_query "SELECT DISTINCT line > 0 FROM frames WHERE function = '__libc_start_call_main'" 1
}

@test "a stripped program has whole stacks, with offsets and no borrowed names" {
    compile gcc full stepper.c -rdynamic
    strip -o program full
    record -- ./program
    local offset
    offset=$(query "SELECT DISTINCT printf('%x', offset - 1) FROM blocks JOIN frames USING (stack_id)
                    WHERE size = 1000 AND depth = 0 AND module = '$PWD/program'")
    assert_equal "$(addr2line -fe full "$offset" | head -n 1)" leak_block
    assert_stacks 'size = 1000' '^\? \? main .*_start$'
}

@test "C++ names are demangled, and a stack begins at the code that says new" {
    record -- "$TARGETS/operators" each
    assert_site 'shop::Basket<long*>::add*' '1|400|1|400'
}

@test "Rust names are demangled" {
    record -- "$TARGETS/inventory"
    assert_query "SELECT sum(count), sum(live_bytes) FROM sites WHERE kind = 'heap' AND stack_id IN
                  (SELECT stack_id FROM frames WHERE function = 'inventory::store::leak_item')" \
        '100|123400'
    assert_query "SELECT count(*) FROM frames WHERE function GLOB '_ZN*'" 0
    assert_sound
}

@test "a library that takes the place of a closed one gets its own names and unwind rules" {
    compile gcc second.so libplugin.c -shared -fPIC -DPLUGIN_SITE=second_plugin_site -DPLUGIN_FRAME=80
    record -- "$TARGETS/loader" plugins "$TARGETS/libplugin.so" ./second.so
    assert_site first_plugin_site '30|60030|30|60030'
    assert_site second_plugin_site '30|60060|30|60060'
    assert_stacks 'size = 2001' '^first_plugin_site plugin_work use_plugin .*main '
    assert_stacks 'size = 2002' '^second_plugin_site plugin_work use_plugin .*main '
    assert_sound
}

@test "a library that is overwritten between loads has the names of each build" {
    local id
    for id in sha1 none; do
        compile gcc first.so libplugin.c -shared -fPIC -Wl,--build-id=$id
        compile gcc other.so libplugin.c -shared -fPIC -Wl,--build-id=$id \
            -DPLUGIN_SITE=other_plugin_site -DPLUGIN_FRAME=16
        record --force -- "$TARGETS/loader" overwritten first.so other.so
        assert_site first_plugin_site '30|60030|30|60030'
        assert_site other_plugin_site '30|60060|30|60060'
        assert_query 'SELECT text FROM notes' ''
    done
}
