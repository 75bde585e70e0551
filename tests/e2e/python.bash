# What the tests of --python share. PYTHON names the interpreter that they run.

load ../e2e/recording

PYTHON=${PYTHON:-/usr/bin/python3}
SERVICE=$ROOT/tests/targets/python_service.py

# Usage: start_service SCENARIO [INTERPRETER-OPTION...]
start_service() {
    start_target "$PYTHON" "${@:2}" "$SERVICE" "$1" "$TARGETS/libpython_calls.so"
}

# Usage: trace_scenario SCENARIO [OPTION...]. Records its second step: the first has the imports.
trace_scenario() {
    start_service "$1"
    step
    # Some builds need a jump in their padding, which stays for good; see alloctrace-python(7).
    [[ -z ${NEEDS_JUMPS-} ]] || record -q --force --python -d 1ms -p "$TARGET" 2>/dev/null
    trace_one_step --python "${@:2}"
    finish_target
}

# Usage: innermost_python COLUMN. An SQL expression for it, in the stack `stack_id` of table `t`.
innermost_python() {
    echo "(SELECT $1 FROM frames f WHERE f.stack_id = t.stack_id AND language = 'python'
           ORDER BY depth LIMIT 1)"
}

# Usage: assert_blocks SIZE 'COUNT|LIVE-COUNT' FUNCTION COMMENT
# Blocks of this size come from the line of python_service.py that has this comment.
assert_blocks() {
    assert_query "SELECT count(*), sum(free_ns IS NULL),
                         $(innermost_python "function || ' ' || file || ':' || line") AS place
                  FROM blocks t WHERE kind = 'heap' AND size = $1 AND place LIKE '% $SERVICE:%'
                  GROUP BY place" \
        "$2|$3 $SERVICE:$(line_of python_service.py "# $4" | head -n 1)"
}

# Usage: assert_callers SIZE REGEX. It is for the Python frames and those of libpython_calls.so.
assert_callers() {
    local stack
    stack=$(query "SELECT group_concat(function, ' ') FROM (
                       SELECT function FROM frames
                       WHERE stack_id = (SELECT stack_id FROM blocks WHERE size = $1)
                       AND (language = 'python' OR module LIKE '%/libpython_calls.so')
                       ORDER BY depth)")
    [[ $stack =~ $2 ]] || fail "expected for size $1 a stack like: $2" "not: $stack"
}

assert_objects_counted_once() {
    assert_blocks 211 '100|100' Cache.put 'small objects'
    assert_blocks 213 '100|0' Cache.put 'small and temporary'
    assert_blocks 7001 '10|10' Cache.put 'large objects'
    assert_blocks 7003 '10|0' Cache.put 'large and temporary'
}

assert_frames_in_order() {
    local inner='frames.<locals>' outer='frames serve <module>$'
    assert_blocks 5001 '1|1' "$inner.generate" 'in a generator'
    assert_callers 5001 "^$inner.generate $inner.delegate $outer"
    assert_callers 5002 "^$inner.fetch $inner.handle Handle._run .* $outer"
    assert_callers 5003 "^$inner.work Thread.run Thread._bootstrap_inner Thread._bootstrap$"
    assert_callers 5004 "^$inner.called_back call_back $outer"
    assert_callers 5005 "^keep_block $outer"
    assert_blocks 5005 '1|1' frames 'without the GIL'
    assert_callers 5006 "^$inner.größe_λ $outer"
    assert_query "SELECT count(*) FROM blocks JOIN stacks s ON s.id = stack_id
                  WHERE size BETWEEN 5001 AND 5006 AND cut IS NOT NULL" 0
    assert_query "SELECT count(*) FROM blocks JOIN frames USING (stack_id)
                  WHERE size BETWEEN 5001 AND 5006 AND function LIKE '_PyEval_EvalFrameDefault%'" 0
}

assert_replaced_code_has_its_own_names() {
    assert_query "SELECT count(*), sum(printf('f%d <made %d> %d', size - 20000, size - 20000,
                                              size - 19999)
                                       = $(innermost_python "function || ' ' || file || ' ' || line"))
                  FROM blocks t WHERE size BETWEEN 20000 AND 20009 AND free_ns IS NULL" '10|10'
}

# Usage: assert_lines_match_tracemalloc [OPTION...]. Each line that keeps 2% of the bytes or more.
assert_lines_match_tracemalloc() {
    local script=$ROOT/tests/targets/python_lines.py line bytes total compared=0
    "$PYTHON" -S "$script" tracemalloc >expected
    record --force --python "$@" -- "$PYTHON" -S "$script"
    query "SELECT $(innermost_python 'line') AS place, sum(live_bytes) FROM sites t
           WHERE kind = 'heap' AND live_bytes AND $(innermost_python file) = '$script'
           GROUP BY place" >actual
    total=$(awk '{ total += $2 } END { print total }' expected)
    while read -r line bytes; do
        ((bytes * 50 >= total)) || continue
        assert_near "$(sed -n "s/^$line|//p" actual)" "$bytes" 5 || fail "at line $line" || return
        compared=$((compared + 1))
    done <expected
    ((compared >= 8)) || fail "only $compared lines were compared"
}
