#!/usr/bin/env bats
# A damaged trace gets an answer or a message from leaks, diff, export and symbolize.

load server

READERS=("leaks" "leaks --json" "diff trace.db@1ms" "diff --json trace.db@peak"
    "export -o out --format "{folded,svg,pprof,massif,callgrind})

# Usage: assert_refused SQL REGEX
assert_refused() {
    edit "$1"
    for reader in "${READERS[@]}"; do
        # shellcheck disable=SC2086 # several words
        run -1 alloctrace $reader "$TRACE"
        assert_matches "$output" "^alloctrace: .*trace.db.*$2"
        assert_equal "${#lines[@]}" 1
    done
    [[ ! -e out ]]
}

# Usage: assert_survived DAMAGE
assert_survived() {
    for reader in "${READERS[@]}" symbolize; do
        # shellcheck disable=SC2086 # several words
        run alloctrace $reader "$TRACE"
        [[ $status == 0 || ($status == 1 && $output == 'alloctrace: '*) ]] ||
            fail "$reader ended with status $status after: $1" "${output:0:2000}" || return
    done
    cp "$BATS_FILE_TMPDIR/$TRACE" .
}

@test "a cycle among stack nodes" {
    assert_refused 'UPDATE stack_nodes SET parent_id = (SELECT max(id) FROM stack_nodes) WHERE id = 2' cycle
}

@test "a stack node that is its own caller" {
    assert_refused 'UPDATE stack_nodes SET parent_id = id' cycle
}

@test "a missing stack node" {
    assert_refused 'DELETE FROM stack_nodes WHERE id = 1' missing
}

@test "a missing location" {
    assert_refused 'DELETE FROM locations WHERE id = 1' missing
}

@test "a missing name" {
    assert_refused "DELETE FROM names WHERE text = 'main'" missing
}

@test "a missing process" {
    assert_refused 'DELETE FROM processes' 'no process'
}

@test "a missing table" {
    assert_refused 'DROP TABLE site_rows' site_rows
}

@test "a stack of 100,000 frames overflows nothing" {
    deepen_site 2 100000
    assert_survived 'a deep stack'
}

@test "extreme values in each column" {
    local column turn=0 values=(NULL 0 -1 9223372036854775807 -9223372036854775808 1e308 "'x'" 3)
    for column in $(query "SELECT t.name || '.' || c.name FROM sqlite_schema t, pragma_table_info(t.name) c
                           WHERE t.type = 'table' AND NOT c.pk"); do
        for ((round = $(rounds 1 ${#values[@]}); round > 0; round--)); do
            damage="UPDATE ${column%.*} SET \"${column#*.}\" = ${values[turn++ % ${#values[@]}]}"
            edit "$damage"
            assert_survived "$damage"
        done
    done
}

@test "bytes overwritten anywhere" {
    local size offset
    size=$(stat -c %s "$TRACE")
    RANDOM=2
    for ((round = $(rounds 20 1000); round > 0; round--)); do
        for _ in {1..20}; do
            # Rows are at the end of their page, and most tables fill only a little of one.
            offset=$(((RANDOM % (size / 4096) + 1) * 4096 - 1 - RANDOM % 200))
            printf -v byte '\\x%02x' $((RANDOM % 256))
            printf %b "$byte" | dd of="$TRACE" bs=1 seek=$offset conv=notrunc status=none
        done
        assert_survived "round $round"
    done
}
