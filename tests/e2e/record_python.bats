#!/usr/bin/env bats
# --python on Debian's python3, which is stripped and built with a profile. tests/stress/python.bats
# has the other versions.

load python

# Usage: build_embedder OUTPUT [FLAG...]
build_embedder() {
    compile gcc "$1" python/embedder.c "${@:2}"
}

libpython() {
    "$PYTHON" -c 'import sysconfig
print("{LIBDIR}/libpython{VERSION}.so.1.0".format_map(sysconfig.get_config_vars()))'
}

@test "small and large objects count once, at their line, and the target is left as it was" {
    trace_scenario objects
    assert_objects_counted_once
    assert_query "SELECT DISTINCT api FROM blocks WHERE size = 7001" PyObject_Malloc
    assert_query 'SELECT count(*) FROM notes' 0
    assert_sound
}

@test "a resized object stays one block" {
    trace_scenario growing
    # Before 3.11, a function that is hot also gets a small cache. Whether malloc maps more memory
    # at this line depends on the size of the environment, which Python copies to its heap.
    assert_query "SELECT sum(free_ns IS NULL AND size > 500), max(size) > 20000 FROM blocks t
                  WHERE kind = 'heap'
                  AND $(innermost_python line) = $(line_of python_service.py '# resized')" '1|1'
    assert_sound
}

@test "frames are in order through generators, coroutines, threads and C, with or without the GIL" {
    trace_scenario frames
    assert_frames_in_order
}

@test "a code object that is freed does not lend its name to the next" {
    trace_scenario replaced_code
    assert_replaced_code_has_its_own_names
    [[ $ENGINE == fast ]] || return 0
    trace_scenario replaced_code --sample 1
    assert_replaced_code_has_its_own_names
}

@test "a launch misses no allocation, and its live bytes by line are those of tracemalloc" {
    only_on fast
    assert_lines_match_tracemalloc
    assert_query "SELECT unmatched_frees FROM totals WHERE kind = 'heap'" 0
    assert_query 'SELECT count(*) FROM notes' 0
}

@test "sampling estimates a line's bytes" {
    only_on fast
    trace_scenario leak --sample 8K
    assert_near "$(query "SELECT sum(live_bytes) FROM sites t WHERE kind = 'heap'
                          AND $(innermost_python line) = $(line_of python_service.py '# sampled')")" \
        41600000 10
}

@test "a numpy array is charged to the line that made it" {
    only_on fast
    "$PYTHON" -c 'import importlib.util; exit(not importlib.util.find_spec("numpy"))' ||
        skip 'needs numpy'
    trace_scenario arrays
    assert_blocks 8000000 '1|1' arrays 'an array'
}

@test "--depth counts the frames of both kinds" {
    trace_scenario recursion --depth 20
    assert_query "SELECT cut, count(*), sum(function = 'recursion')
                  FROM blocks JOIN frames USING (stack_id) JOIN stacks s ON s.id = stack_id
                  WHERE size = 5007" 'depth|20|20'
}

@test "no state of the interpreter makes a walk fault" {
    only_on fast
    trace_scenario damage
    assert_callers 5008 '^damage serve <module>$'
}

@test "tracemalloc may start during a recording and go on after it, or be on before it" {
    only_on fast
    start_service start_tracemalloc
    trace_one_step --python
    assert_objects_counted_once
    finish_target

    start_service objects -X tracemalloc
    trace_one_step --python
    assert_objects_counted_once
    assert_query 'SELECT count(*) FROM notes' 0
    finish_target
}

@test "each PYTHONMALLOC counts an object once" {
    only_on fast
    for allocator in malloc pymalloc; do
        PYTHONMALLOC=$allocator record --force --python -- "$PYTHON" "$SERVICE" objects <<<s
        assert_objects_counted_once
    done
    record --force --python -- "$PYTHON" -X dev "$SERVICE" objects <<<s
    assert_blocks $((211 + 24)) '100|100' Cache.put 'small objects'
    assert_query 'SELECT count(*) FROM notes' 0
}

@test "libpython is read when a program links it, and when it loads it later" {
    only_on fast
    PYTHONHOME=$("$PYTHON" -c 'import sys; print(sys.base_prefix)')
    export PYTHONHOME
    build_embedder linked -DLINKED "$(libpython)" -Wl,-rpath,"$(dirname "$(libpython)")"
    NEEDS_JUMPS=1 PYTHON=./linked trace_scenario frames
    assert_frames_in_order

    build_embedder loading
    open_orders
    launch_target --force --python -- ./loading "$(libpython)" -S "$SERVICE" objects
    step
    release_target
    await "$RECORDER"
    assert_objects_counted_once
    assert_query "SELECT unmatched_frees FROM totals WHERE kind = 'heap'" 0
}

@test "readers fold the interpreter's frames, unless told not to" {
    only_on fast
    trace_scenario frames
    run -0 --separate-stderr "$ALLOCTRACE" export --format folded --by live -o - "$TRACE"
    assert_matches "$output" ';<module>;serve;frames;[^ ]*call_back;[^ ]*frames.<locals>.called_back 5004$'
    run -0 --separate-stderr "$ALLOCTRACE" export --format folded --by live --no-fold -o - "$TRACE"
    assert_matches "$output" 'Py_RunMain;.*<module>;(.*;)?serve;(.*;)?frames;.*call_back;.*called_back;.* 5004$'
    "$ALLOCTRACE" symbolize "$TRACE"
    assert_frames_in_order
}

@test "without --python there is a hint, and with it a program that is no Python is refused" {
    start_service objects
    trace_one_step
    assert_matches "$(<recorder.log)" "process $TARGET runs CPython 3\.[0-9]+; add --python"
    finish_target

    start_target "$TARGETS/stepper"
    run -1 "$ALLOCTRACE" "${ENGINE_OPTIONS[@]}" --python -o other.db -p "$TARGET"
    assert_contains "$output" 'it does not run CPython'
    step
    run -0 record --force --python -- true
    assert_contains "$output" '--python found no process that runs CPython'
}

@test "a build that is not known is refused, with the reason" {
    local flags reason
    while IFS='|' read -r flags reason; do
        # shellcheck disable=SC2086 # several flags
        compile gcc impostor python/impostor.c -rdynamic $flags
        run -125 record --python -- ./impostor
        assert_contains "$output" "$reason"
        [[ ! -e $TRACE ]]
    done <<'END'
-DVERSION=0x031e00f0|it runs CPython 3.30, and --python knows 3.9 to 3.14
-DVERSION=0x030e00a1|an alpha or beta release of CPython 3.14
-DVERSION=0x030d00f0 -DFREE_THREADED|a free-threaded build of CPython 3.13
-DVERSION=0x030c00f0|its CPython 3.12 is not laid out as the released one is
-UVERSION|a CPython older than 3.9
END
    run -0 record --python -- env ./impostor
    assert_contains "$output" 'has no Python frames or objects: it runs a CPython older than 3.9'
}
