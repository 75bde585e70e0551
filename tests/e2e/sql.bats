# The sql command: its three formats, and that it can only read.

load helpers
load story

sql() {
    "$ALLOCTRACE" sql "$TRACE" "$@"
}

@test "a table lines up its columns, with numbers to the right" {
    assert_equal "$(sql 'SELECT name, tid * id AS n, NULL AS z FROM threads WHERE id < 3')" \
        "$(printf '%s\n' 'name      n  z' 'shop    100  NULL' 'worker  202  NULL')"
    assert_equal "$(sql "SELECT char(27) || x'0a' AS a, x'00ff' AS b" | tail -n 1)" '\x1b\x0a  00ff'
}

@test "CSV and JSON hold the same rows as the sqlite3 shell gives" {
    local view
    for view in sites totals frames blocks events timeline processes threads hooks meta; do
        assert_equal "$(sql --json "SELECT * FROM $view" | jq -c . | cksum)" \
            "$(sqlite3 -init /dev/null -json "$TRACE" "SELECT * FROM $view" | jq -c . | cksum)"
    done
    sql --csv 'SELECT stack_id, depth, function FROM frames' >frames.csv
    assert_equal "$(sqlite3 -init /dev/null :memory: '.import --csv frames.csv f' 'SELECT * FROM f')" \
        "$(query 'SELECT stack_id, depth, function FROM frames')"
}

@test "CSV tells NULL from empty text, quotes what it must, and holds no formula" {
    assert_equal "$(sql --csv "SELECT NULL, '', 'a,\"b\"', -1, '=1+1'" | tail -n 1)" \
        ",\"\",\"a,\"\"b\"\"\",-1,'=1+1"
}

@test "JSON is valid with no rows, odd text and infinity" {
    assert_equal "$(sql --json 'SELECT 1 WHERE 0')" '[]'
    assert_equal "$(sql --json "SELECT char(1, 34) AS a, 1e999 AS b, 0.5 AS c" | jq -c .)" \
        '[{"a":"\u0001\"","b":"Inf","c":0.5}]'
}

@test "the query may come from standard input, and hold several statements" {
    assert_equal "$(sql --csv <<<'SELECT 1 AS a; -- one
        SELECT 2 AS b;' | tr '\n' ' ')" 'a 1 b 2 '
    refuses 1 'the query is empty' sql "$TRACE"
    printf 'SELECT\0' | refuses 1 'NUL byte' sql "$TRACE"
}

@test "it cannot write, to the trace or anywhere else" {
    local statement
    cp "$TRACE" before
    for statement in 'DELETE FROM meta' 'DROP VIEW sites' 'CREATE TEMP TABLE t (x)' VACUUM \
        "VACUUM INTO 'new.db'" "ATTACH 'new.db' AS new" 'PRAGMA user_version = 9' COMMIT \
        'PRAGMA journal_mode = WAL' "INSERT INTO notes VALUES (1, '') RETURNING *" \
        "UPDATE sqlite_master SET sql = ''"; do
        refuses 1 'read-only' sql "$TRACE" "$statement"
    done
    refuses 1 'not authorized' sql "$TRACE" "SELECT load_extension('./none')"
    refuses 1 'private' sql "$TRACE" 'SELECT batch(1, 2)'
    cmp "$TRACE" before
    assert_equal "$(echo ./*.db*)" "./$TRACE"
}

@test "a mistake gets a message, and an unknown table the list of views" {
    refuses 1 'syntax error' sql "$TRACE" 'SELEKT 1'
    refuses 1 'no such table: site; there are sites, totals' sql "$TRACE" 'SELECT * FROM site'
    refuses 2 'name the trace' sql
    refuses 2 'either --csv or --json' sql --csv --json "$TRACE" 'SELECT 1'
}

@test "an endless query ends quietly when its reader has had enough" {
    local format
    for format in -- --csv --json; do
        timeout "$PATIENCE" env --ignore-signal=PIPE "$ALLOCTRACE" sql "$format" "$TRACE" \
            'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n' 2>errors |
            head -n 1 >first
        assert_equal "${PIPESTATUS[0]}|$(<errors)" '0|'
    done
}
