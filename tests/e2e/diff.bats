#!/usr/bin/env bats
# alloctrace diff.

load server

CHANGES='.sites[] | [.function, .change.live_bytes, .change.live_count] | join(" ")'

@test "two runs of one program do not differ, wherever it was loaded" {
    TRACE=again.db record -q -- "$TARGETS/server"
    run -0 alloctrace diff "$TRACE" again.db --json
    assert_json '[.sites, .change.bytes]' '[[],0]'
    run -0 alloctrace diff "$TRACE" again.db
    assert_contains "$output" 'No site changed'
}

@test "a rebuild with another compiler, path and lines shows only what it changed" {
    { printf '\n\n\n' && cat "$ROOT/tests/targets/server.c"; } >moved.c
    clang -O1 -g -D_GNU_SOURCE -DLEAKED=20 -I"$ROOT" -o rebuilt moved.c
    TRACE=new.db record -q -- ./rebuilt
    run -0 alloctrace diff "$TRACE" new.db --json
    assert_json '.sites[] | select(.change.live_bytes != 0) |
        [.function, .old.live_bytes, .new.live_bytes, .change.live_count]' '["copy_token",9600,12000,0]'
    assert_json '[.sites[] | select(.change.count != 0)]' '[]'
    run -0 alloctrace diff new.db "$TRACE"
    assert_matches "$output" '-2.3 KiB +11.7 KiB +9.4 KiB .* copy_token'
}

@test "two runs of a stripped program are matched by offsets" {
    strip -o bare "$TARGETS/server"
    TRACE=old.db record -q -- ./bare 110
    TRACE=new.db record -q -- ./bare 120
    run -0 alloctrace diff old.db new.db --json
    assert_json '[.sites[].change.live_bytes | select(. != 0)]' '[160]'
    assert_json '.sites[0].name | test("^bare\\+0x")' true
}

@test "FILE@TIME compares two moments" {
    run -0 alloctrace diff "$TRACE@$(leaked_at 51)" "$TRACE@$(leaked_at 351)" --json
    assert_json "[$CHANGES][:2][]" 'copy_token 4800 300' 'cache_page 2500 50'
    run -0 alloctrace diff "$TRACE@$(leaked_at 500)" "$TRACE" --json
    assert_json '.change | [.live_bytes, .peak_bytes, .temporary]' '[1600,null,null]'
    run -1 alloctrace diff "$TRACE@0" "$TRACE" --by peak
    run -0 alloctrace diff "$TRACE@0" "$TRACE@peak" --json
    assert_json .change.live_bytes "$(heap_total peak_bytes)"
    assert_json '.sites[0].function' build_index
}

@test "--by and --top choose the sites" {
    TRACE=short.db record -q -- "$TARGETS/server" 100
    run -0 alloctrace diff short.db "$TRACE" --by bytes --top 1 --json
    assert_json '.sites[] | [.function, .change.bytes]' '["build_index",1048576]'
    assert_json .change.count $(($(heap_total count) - $(heap_total count short.db)))
}

@test "a file may have an @ in its name, and wrong operands are explained" {
    cp "$TRACE" run@5s
    run -0 alloctrace diff run@5s "$TRACE" --json
    assert_json .sites '[]'
    run -2 alloctrace diff "$TRACE@soon" "$TRACE"
    assert_contains "$output" soon
    run -2 alloctrace diff "$TRACE"
    run -1 alloctrace diff "$TRACE" missing.db@1s
    assert_contains "$output" missing.db
}

@test "hostile names stay text" {
    make_names_hostile
    alloctrace diff "$TRACE@0" "$TRACE" >text
    assert_harmless text
    run -0 alloctrace diff "$TRACE@0" "$TRACE" --json
    assert_json '.sites[0].function' '<script>alert(1)</script>]]>&"'
}

@test "a filter that only one trace can meet names the other" {
    cp "$TRACE" other.db
    edit "UPDATE processes SET command = 'renamed'"
    run -1 alloctrace diff other.db "$TRACE" --process renamed
    assert_contains "$output" "other.db has no process 'renamed'"
}
