#!/usr/bin/env bats
# --hook: any function as an allocator.

load recording

@test "a pool's blocks have kind custom, and the hook's name" {
    record --hook pool_get:size=arg2 --hook pool_put:free=arg2 -- "$TARGETS/pool"
    assert_site use_get '10|400|3|120' custom
    assert_stacks "kind = 'custom' AND size = 40" '^use_get main '
    assert_query "SELECT DISTINCT api FROM blocks WHERE kind = 'custom'" pool_get
    assert_query "SELECT calls FROM hooks WHERE function = 'pool_put'" 8
    assert_sound
}

@test "a size can be a product, and only the outermost call counts" {
    record --hook 'pool_array:size=arg1*arg2' --hook pool_get:size=arg2 -- "$TARGETS/pool"
    assert_site use_array '1|42|1|42' custom
    assert_site pool_array '|||' custom
}

@test "size and free together are a realloc" {
    record --hook pool_resize:free=arg2,size=arg3 -- "$TARGETS/pool"
    assert_site use_resize '2|30|1|20' custom
    assert_sound
}

@test "a malloc inside a hook is still counted, as heap" {
    record --hook pool_from_heap:size=arg1 -- "$TARGETS/pool"
    assert_site use_heap '1|50|1|50' custom
    assert_site pool_from_heap '1|66|1|66' heap
    assert_stacks "kind = 'heap' AND size = 66" '^pool_from_heap use_heap main '
}

@test "arguments on the stack and in vector registers, and wide results, pass through a hook" {
    record --hook pool_wide:size=arg6 --hook pool_variadic:size=arg1 --hook pool_span:size=arg1 \
        -- "$TARGETS/pool"
    assert_site use_wide '30|2100|30|2100' custom
}

@test "an exception passes through a hook" {
    start_target "$TARGETS/pool"
    trace_one_step --hook pool_get_or_throw:size=arg1
    assert_site use_throwing '10|900|10|900' custom
    finish_target
}

@test "a longjmp passes through a hook" {
    start_target "$TARGETS/pool"
    trace_one_step --hook pool_get_or_jump:size=arg1
    assert_site use_jumping '10|950|10|950' custom
    finish_target
}

@test "a thread that is inside a hook at the detach returns safely" {
    start_target "$TARGETS/pool" slow
    step
    trace_one_step --hook pool_get_slowly:size=arg1
    trace_one_step --hook pool_get_slowly:size=arg1
    finish_target
}

@test "MODULE+OFFSET names a function in a stripped program" {
    local get put
    get=$(nm "$TARGETS/pool" | awk '$3 == "pool_get" { print $1 }')
    put=$(nm "$TARGETS/pool" | awk '$3 == "pool_put" { print $1 }')
    strip -o program "$TARGETS/pool"
    record --hook "program+0x$get:size=arg2" --hook "program+0x$put:free=arg2" -- ./program
    assert_query "SELECT count(*), count(free_ns) FROM blocks WHERE kind = 'custom' AND size = 40" \
        '10|7'
}

@test "hooks make a stripped static program recordable" {
    local address
    compile gcc full stepper.c -static
    address=$(nm full | awk '$3 == "malloc" { print $1 }')
    strip -o program full
    record --hook "program+0x$address:size=arg1" -- ./program
    assert_query "SELECT count(*) FROM blocks WHERE kind = 'custom' AND size = 1000" 100
}

# Usage: assert_entry_hooked FUNCTION
assert_entry_hooked() {
    trace_one_step --hook "$1:size=arg1"
    assert_site call_each '1|16|1|16' custom || fail "hooked: $1"
}

@test "entries that begin with relative operands and branches are moved" {
    local name
    start_target "$TARGETS/odd_entries"
    for name in starts_with_{lea,load,compare,branch,jump,endbr} spans_two_pages; do
        assert_entry_hooked "$name"
    done
    finish_target
}

@test "an entry that cannot be patched safely is refused by name, never skipped" {
    local name
    start_target "$TARGETS/odd_entries"
    remember_target
    for name in starts_with_call loops_to_its_start has_a_cold_part too_short; do
        run record --force -d 1ms --hook "$name:size=arg1" -p "$TARGET"
        if ((status == 0)); then
            assert_entry_hooked "$name"
        else
            assert_equal "$status" 1
            assert_contains "$output" "$name"
            assert_restored
        fi
    done
    finish_target
}

@test "an unknown name is an error that offers near matches" {
    start_target "$TARGETS/pool"
    remember_target
    run -1 record --hook pool_gte:size=arg2 -p "$TARGET"
    assert_matches "$output" 'pool_gte.*pool_get\b'
    assert_restored

    run -125 record --hook pool_gte:size=arg2 -- "$TARGETS/pool"
    assert_matches "$output" 'pool_gte.*pool_get\b'
}

@test "an offset outside the code is refused" {
    start_target "$TARGETS/pool"
    remember_target
    run -1 record --hook pool+0x7fffffff:size=arg1 -p "$TARGET"
    assert_restored
}

@test "a malformed hook is wrong usage" {
    local spec
    for spec in pool_get pool_get: :size=arg1 pool_get:size=arg0 pool_get:size=arg7 \
        pool_get:size=2 'pool_get:size=arg1*' 'pool_get:free=arg1*arg2' pool_get:weight=arg1; do
        echo "$spec"
        run -2 record --hook "$spec" -p 4194304
        assert_contains "$output" --hook
    done
}

@test "SQLite's own allocator" {
    record --hook sqlite3Malloc:size=arg1 --hook sqlite3_free:free=arg1 -- sqlite3 :memory: \
        'SELECT sum(length(randomblob(54000 + value))) FROM generate_series(1, 200)'
    assert_query "SELECT count(*), count(free_ns) FROM blocks
                  WHERE kind = 'custom' AND size BETWEEN 54001 AND 54200" '200|200'
    assert_sound
}

@test "Python's PyObject_Malloc" {
    start_target /usr/bin/python3 -uc '
import ctypes, os
get = ctypes.pythonapi.PyObject_Malloc
get.argtypes = [ctypes.c_size_t]
while print("waiting") or os.read(0, 1) == b"s":
    for _ in range(100):
        get(499)'
    trace_one_step --hook PyObject_Malloc:size=arg1 --hook PyObject_Free:free=arg1
    assert_query "SELECT count(*), count(free_ns) FROM blocks WHERE kind = 'custom' AND size = 499" \
        '100|0'
    finish_target
}
