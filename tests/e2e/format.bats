#!/usr/bin/env bats
# A trace of each released format must stay readable. Never record these files again.
#
# format-1.db is of `server 20` from targets/server.c, by version 1.0.0 with breakpoints.
# format-2.db is of the same, with --scan.

load helpers

setup() {
    common_setup
    cp "$BATS_TEST_DIRNAME/format-1.db" "$TRACE"
}

@test "format 1 has its totals, in the stock shell and in the report" {
    assert_query 'PRAGMA user_version' 1
    assert_query "SELECT count, bytes, live_count, live_bytes, peak_bytes, temporary
                  FROM totals WHERE kind = 'heap'" '101|69320|41|51320|51620|60'
    run -0 "$ALLOCTRACE" report --json "$TRACE"
    assert_equal "$(jq -c '.totals[] | select(.kind == "heap") |
        [.count, .bytes, .live_count, .live_bytes, .peak_bytes, .temporary]' <<<"$output")" \
        '[101,69320,41,51320,51620,60]'
}

@test "format 1 has its blocks, stacks and names" {
    run -0 "$ALLOCTRACE" leaks "$TRACE"
    assert_matches "$output" '320 B +20 .* copy_token +server.c:24'
    run -0 "$ALLOCTRACE" export --format folded --by bytes --since 1ns "$TRACE"
    assert_matches "$output" ';main;handle_request;parse_level;parse_level;parse_level 6000$'
}

@test "a new recording keeps each column of format 1 in its place" {
    local columns='SELECT m.name, c.cid, c.name FROM sqlite_schema m, pragma_table_info(m.name) c'
    TRACE=new.db record -q -- "$TARGETS/server" 1
    assert_equal "$(query 'PRAGMA user_version' new.db)" 2
    query "$columns" | sort >old.columns
    query "$columns" new.db | sort >new.columns
    [[ -s old.columns ]]
    assert_equal "$(comm -23 old.columns new.columns)" ''
}

@test "format 1 has the views of format 2, and its file does not change" {
    chmod 444 "$TRACE"
    run -0 "$ALLOCTRACE" sql --csv "$TRACE" "SELECT (SELECT count(*) FROM scans),
        (SELECT count(language) FROM frames), count(lost_bytes), count(module) = count(*),
        sum(live_bytes) FROM sites WHERE kind = 'heap'"
    assert_matches "$output" '^0,0,0,1,51320\s*$'
    cmp "$TRACE" "$BATS_TEST_DIRNAME/format-1.db"
    assert_equal "$(echo "$TRACE"*)" "$TRACE"
}

@test "format 2 has its totals, its scan and their stacks" {
    cp "$BATS_TEST_DIRNAME/format-2.db" "$TRACE"
    assert_query 'PRAGMA user_version' 2
    assert_query "SELECT count, bytes, live_count, live_bytes, peak_bytes, temporary
                  FROM totals WHERE kind = 'heap'" '101|69320|41|51320|51620|60'
    assert_query 'SELECT function, lost_bytes FROM sites WHERE lost_bytes ORDER BY 2' \
        'copy_token|320' 'load_config|50000'
    run -0 "$ALLOCTRACE" leaks --lost "$TRACE"
    assert_matches "$output" 'copy_token +server.c:24'
    run -0 "$ALLOCTRACE" export --holders --format folded "$TRACE"
    assert_matches "$output" '^cache;.* 1000$'
}
