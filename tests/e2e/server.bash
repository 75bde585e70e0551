# For suites that read a trace of targets/server.c. It is recorded once, and each test gets a copy.

load recording

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    record -q -- "$TARGETS/server" >/dev/null
}

setup() {
    common_setup
    cp "$BATS_FILE_TMPDIR/$TRACE" .
}

alloctrace() {
    timeout "$PATIENCE" "$ALLOCTRACE" "$@" 3>&-
}

# Usage: edit SQL
edit() {
    sqlite3 -init /dev/null -batch "$TRACE" "$1"
}

# Usage: deepen_site N FRAMES. Gives the Nth heap site a stack of this many frames.
deepen_site() {
    local top=$(($1 * 1000000))
    edit "INSERT INTO stack_nodes SELECT $top + value, iif(value = 1, 0, $top + value - 1),
              (SELECT id FROM locations LIMIT 1 OFFSET $1) FROM generate_series(1, $2);
          UPDATE site_rows SET stack_id = $top + $2 WHERE id = (
              SELECT s.id FROM site_rows s JOIN total_rows t ON t.id = total_id
              WHERE kind = 'heap' ORDER BY first_ns LIMIT 1 OFFSET $1 - 1)"
}

# Usage: heap_total COLUMN [FILE]
heap_total() {
    query "SELECT sum($1) FROM totals WHERE kind = 'heap'" "${@:2}"
}

# Usage: leaked_at N. Prints when the Nth leaked block was allocated, as a TIME.
leaked_at() {
    query "SELECT alloc_ns || 'ns' FROM blocks WHERE kind = 'heap' AND size = 16
           ORDER BY alloc_ns LIMIT 1 OFFSET $1 - 1"
}

# Usage: assert_json FILTER EXPECTED-LINE... Checks the JSON in $output.
assert_json() {
    local IFS=$'\n'
    assert_equal "$(jq -rc "$1" <<<"$output")" "${*:2}" || fail "  filter: $1"
}

# Gives three functions, a file and the command names that mean something to a reader or a terminal.
make_names_hostile() {
    edit "UPDATE names SET text = '<script>alert(1)</script>]]>&\"' WHERE text = 'load_config';
          UPDATE names SET text = 'a;b #c' WHERE text = 'cache_page';
          UPDATE names SET text = 'x' || char(27, 91, 50, 74, 10) || 'fn=y' || char(13, 155, 65535) ||
                                  CAST(x'ff' AS TEXT) WHERE text = 'copy_token';
          UPDATE names SET text = '<b>' || char(7, 10) || '.c' WHERE text GLOB '*server.c';
          UPDATE meta SET value = '</text><script>' || char(27, 10) || '#' WHERE key = 'command'"
}

# Usage: assert_harmless FILE. It is UTF-8, with no control character but line ends.
assert_harmless() {
    iconv -f UTF-8 -t UTF-8 "$1" >/dev/null
    ! LC_ALL=C grep -naP '[\x00-\x09\x0b-\x1f\x7f]|\xc2[\x80-\x9f]' "$1" ||
        fail "$1 has control characters"
}
