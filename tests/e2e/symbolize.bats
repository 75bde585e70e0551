#!/usr/bin/env bats
# alloctrace symbolize, and debuginfod.

load server

LEAK="SELECT function, line, inlined FROM frames WHERE depth < 2 AND
          stack_id = (SELECT stack_id FROM blocks WHERE kind = 'heap' AND size = 16) ORDER BY depth"

# The trace is of a stripped program that is gone, as it would be on another machine.
setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    strip -o bare "$TARGETS/server"
    record -q -- ./bare 10 >/dev/null
    rm bare
}

assert_named() {
    assert_query "$LEAK" "copy_token|$(line_of server.c '/* the leak')|1" \
        "open_session|$(line_of server.c '    copy_token();')|0"
}

assert_unnamed() {
    assert_query "$LEAK" '||0' '||0'
}

# Serves the debug file on loopback. Debian's own server listens on every address.
start_debuginfod() {
    local build_id
    build_id=$(query "SELECT build_id FROM modules WHERE path GLOB '*/bare'")
    mkdir -p "served/buildid/$build_id"
    objcopy --only-keep-debug "$TARGETS/server" "served/buildid/$build_id/debuginfo"
    spawn /usr/bin/python3 -u -m http.server --bind 127.0.0.1 --directory served 0 >port 2>requests
    wait_until grep -q 'port [0-9]' port
    DEBUGINFOD_URLS=http://127.0.0.1:$(grep -oP 'port \K[0-9]+' port)
    export DEBUGINFOD_URLS DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
}

@test "an unstripped copy, under any name, adds functions, lines and inlined frames" {
    assert_unnamed
    mkdir -p builds/old
    cp "$TARGETS/server" builds/old/anything
    run -0 alloctrace symbolize "$TRACE" --debug-dir builds
    assert_matches "$output" 'bare: added names or lines'
    assert_named
    assert_site copy_token '10|160|10|160'
    assert_sound
    assert_equal "$(echo "$TRACE"*)" "$TRACE"

    run -0 alloctrace symbolize "$TRACE" --debug-dir builds
    assert_contains "$output" 'gained names or lines: 0.'
    assert_named
}

@test "a compressed debug file is found among junk, and wins over a stripped copy" {
    mkdir debug
    strip -o debug/a "$TARGETS/server"
    objcopy --only-keep-debug --compress-debug-sections "$TARGETS/server" debug/b
    strip -g -o debug/c "$TARGETS/server"
    head -c 1000 "$TARGETS/server" >debug/truncated
    mkfifo debug/fifo
    ln -s . debug/loop
    alloctrace symbolize "$TRACE" --debug-dir debug
    assert_named
}

@test "another build lends no names, even at the same path" {
    compile gcc "$BATS_FILE_TMPDIR/bare" server.c -DLEAKED=17
    run -0 alloctrace symbolize "$TRACE" --debug-dir "$BATS_FILE_TMPDIR"
    rm "$BATS_FILE_TMPDIR/bare"
    assert_matches "$output" 'bare: no debug file found for build-id [0-9a-f]{40}'
    assert_unnamed
}

@test "--debuginfod fetches names, and without it no server is asked" {
    start_debuginfod
    alloctrace symbolize "$TRACE"
    strip -o bare "$TARGETS/server"
    TRACE=other.db record -q -- ./bare 1
    assert_equal "$(<requests)" ''
    assert_unnamed
    alloctrace symbolize "$TRACE" --debuginfod
    assert_named
}

@test "a recording takes --debuginfod too" {
    start_debuginfod
    strip -o bare "$TARGETS/server"
    record -q --force --debuginfod -- ./bare 1
    assert_named
}

@test "a server's file is not used if it is of another build" {
    start_debuginfod
    cp "$TARGETS/stepper" served/buildid/*/debuginfo
    run -0 alloctrace symbolize "$TRACE" --debuginfod
    assert_contains "$(<requests)" '" 200 '
    assert_unnamed
}

@test "a server that does not answer is named as the cause" {
    start_debuginfod
    kill "$PID"
    await "$PID" 143
    run -0 alloctrace symbolize "$TRACE" --debuginfod
    assert_matches "$output" 'bare: no debug file .*debuginfod: Connection refused'
}

@test "what it cannot do is explained, and leaves the trace unchanged" {
    run -1 alloctrace symbolize "$TRACE" --debug-dir missing
    assert_contains "$output" missing
    run -1 alloctrace symbolize "$TRACE" --debuginfod
    assert_contains "$output" DEBUGINFOD_URLS
    run -2 alloctrace symbolize
    cmp "$TRACE" "$BATS_FILE_TMPDIR/$TRACE"

    start_recorder --force -- "$TARGETS/server" 0 >/dev/null
    run -1 alloctrace symbolize "$TRACE"
    assert_contains "$output" 'alloctrace stop'
}
