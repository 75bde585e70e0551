# The trace of story.sql, for the suites that only read. Load it after helpers.

setup() {
    common_setup
    cat "$ROOT/db/schema.sql" "$ROOT/tests/e2e/story.sql" | change
}

# Usage: change [SQL]. Writes to the trace; without SQL, as standard input says.
change() {
    sqlite3 -init /dev/null -bail -cmd 'PRAGMA synchronous = OFF' "$TRACE" "$@"
}

# Usage: set_meta KEY SQL-VALUE
set_meta() {
    change "REPLACE INTO meta VALUES ('$1', $2)"
}

# Usage: rename_function NAME SQL-VALUE
rename_function() {
    change "UPDATE names SET text = $2 WHERE text = '$1'"
}

# Usage: through FUNCTION-PATTERN. A condition on `sites` or `blocks`.
through() {
    echo "stack_id IN (SELECT stack_id FROM frames WHERE function LIKE '$1')"
}

# Usage: live_at NANOSECONDS. A condition on `blocks`.
live_at() {
    echo "alloc_ns <= $1 AND ifnull(free_ns, 1e18) > $1"
}

# Usage: refuses STATUS MESSAGE-PART ARGUMENT... There must be that one line, and no other output.
refuses() {
    local actual=0
    "$ALLOCTRACE" "${@:3}" >refusal.out 2>refusal.err || actual=$?
    assert_contains "$(<refusal.err)" "$2"
    assert_equal "$actual $(wc -l <refusal.err) $(<refusal.out)" "$1 1 "
}
