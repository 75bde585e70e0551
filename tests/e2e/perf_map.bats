#!/usr/bin/env bats
# A target's perf map: when it is read, when it is not, and what is said then. That does not depend
# on the engine, so this runs once.

load recording

ENGINE_OPTIONS=(--fast)
NAMES="SELECT DISTINCT function FROM blocks JOIN frames USING (stack_id)
       WHERE size = 345 AND depth = 0 ORDER BY alloc_ns"

# Sets MAP to where its map belongs, and moves that to saved.map.
start_jit() {
    start_target "$TARGETS/jit"
    MAP=/tmp/perf-$TARGET.map
    mv "$MAP" saved.map
}

report() {
    "$ALLOCTRACE" report "$TRACE" | tr -s '\n ' ' '
}

# Usage: assert_map_refused REASON
assert_map_refused() {
    trace_one_step
    rm "$MAP"
    assert_query "$NAMES" ''
    assert_contains "$(<recorder.log)" "$MAP was not read, since $1"
    assert_contains "$(report)" "$MAP was not read, since $1"
}

@test "a map that appears during the recording is read, and so is one that is rewritten" {
    start_jit
    attach "$TARGET"
    step
    wait_until query_is 'SELECT count(*) FROM blocks WHERE size = 345' 10
    head -n 1 saved.map >"$MAP"
    wait_until query_is "$NAMES" generated

    sed -n '2s/generated/rewritten in place/p' saved.map >"$MAP"
    step
    wait_until query_is "SELECT count(*) FROM sites WHERE function = 'rewritten in place'" 1

    sed -n '3s/generated/renamed/p' saved.map >"$MAP.new"
    mv "$MAP.new" "$MAP"
    step
    detach
    finish_target
    assert_query "$NAMES" generated 'rewritten in place' renamed
    assert_lacks "$(report)" 'no name'
}

step_until_renamed() {
    step
    query_is "SELECT count(*) > 0 FROM sites WHERE function = 'successor'" 1
}

@test "code that takes the place of other code gets its own name, and a note" {
    start_target "$TARGETS/jit" framed 1
    attach "$TARGET"
    step
    wait_until query_is "$NAMES" generated
    sed -i s/generated/successor/ "/tmp/perf-$TARGET.map"
    wait_until step_until_renamed
    detach
    finish_target
    assert_query "$NAMES" generated successor
    assert_contains "$(report)" 'replaced JIT code at 1 of the addresses'
}

@test "a link, a FIFO or an old file in place of the map is not read" {
    start_jit
    ln -s "$PWD/saved.map" "$MAP"
    assert_map_refused 'it is a link'

    cp saved.map "$MAP.original"
    ln "$MAP.original" "$MAP"
    assert_map_refused 'it is a link'
    rm "$MAP.original"

    mkfifo "$MAP"
    assert_map_refused 'it is not a regular file'

    cp saved.map "$MAP"
    touch -d '1 hour ago' "$MAP"
    assert_map_refused 'it is older than the process'
    finish_target

    "$ALLOCTRACE" symbolize --perf-map saved.map "$TRACE"
    assert_query "$NAMES" generated
    assert_query 'SELECT text FROM notes' ''
}

@test "another user's map is not read" {
    need_root 'to give a file away'
    start_jit
    install -o "$NOBODY" saved.map "$MAP"
    assert_map_refused 'it belongs to another user'
    finish_target
}

@test "a map that the target's user may not read is not read for it" {
    enter_public_folder
    install "$TARGETS/jit" .
    start_target "${AS_NOBODY[@]}" ./jit
    MAP=/tmp/perf-$TARGET.map
    chown root "$MAP"
    chmod 600 "$MAP"
    assert_map_refused "the process's own user may not read it"
    finish_target
}

@test "symbolize takes a map that is made later, as people save it" {
    start_jit
    trace_one_step
    finish_target
    assert_contains "$(report)" 'generated code that have no name: 1.'
    run -1 "$ALLOCTRACE" symbolize --perf-map missing.map "$TRACE"
    assert_contains "$output" 'missing.map: No such file'
    iconv -t UTF-16 saved.map >wide.map
    run -0 "$ALLOCTRACE" symbolize --perf-map wide.map "$TRACE"
    assert_matches "$output" 'wide.map: skipped .* UTF-8'

    sed '1s/^/\xef\xbb\xbf/; s/$/\r/' saved.map >edited.map
    run -0 "$ALLOCTRACE" symbolize --perf-map edited.map "$TRACE"
    assert_contains "$output" 'edited.map: added names to 1 of 1 '
    assert_site generated '10|3450|10|3450'
    assert_lacks "$(report)" 'no name'
    assert_sound
}

@test "a map names the code of one process only" {
    open_orders
    # Without randomization, both have their code at the same address.
    start_recorder --follow -- setarch -R sh -c "$TARGETS/jit; $TARGETS/jit" <orders >>target.log
    TARGET=$RECORDER
    local round pid
    for round in 1 3; do
        wait_for_target "$round"
        wait_until query_is "SELECT count(*) FROM processes WHERE command GLOB '/*/jit' AND end_ns IS NULL
                             AND pid IS NOT ${pid:-NULL}" 1
        pid=$(query "SELECT pid FROM processes WHERE command GLOB '/*/jit' ORDER BY id DESC LIMIT 1")
        mv "/tmp/perf-$pid.map" saved.map
        step
        printf e >&"$ORDERS"
    done
    await "$RECORDER"

    run -1 "$ALLOCTRACE" symbolize --perf-map saved.map "$TRACE"
    assert_matches "$output" 'several processes.*perf-[0-9]+\.map'
    mv saved.map "perf-$pid.map"
    "$ALLOCTRACE" symbolize --perf-map "perf-$pid.map" "$TRACE"
    assert_query "SELECT pid FROM sites JOIN processes p ON p.id = process_id WHERE function = 'generated'" "$pid"
}

@test "node without its flags gets a hint that names them" {
    record -q -- node -e 'const kept = []; for (let i = 0; i < 30000; i++) kept[i % 9] = new ArrayBuffer(100)'
    assert_contains "$(report)" 'Start node with --perf-basic-prof --interpreted-frames-native-stack'
    assert_query "SELECT DISTINCT cut FROM blocks JOIN stacks s ON s.id = stack_id WHERE size = 100" ''
}

# Usage: trace_java FLAG... Compiling in the foreground makes keepOrder compiled code by the step.
trace_java() {
    start_target java -Xbatch -XX:TieredStopAtLevel=1 -XX:+UseSerialGC "$@" -cp . Orders
    attach "$TARGET" --force
    step
    detach
    JAVA_BLOCKS="kind = 'heap' AND size = 1232 AND stack_id IN (
                     SELECT stack_id FROM frames WHERE function GLOB 'Unsafe_AllocateMemory*')"
}

@test "the JVM: a hint names the flags, jcmd gives the names, and only kept frame pointers make stacks whole" {
    javac -d . "$ROOT/tests/targets/Orders.java"
    trace_java
    finish_target
    assert_query "SELECT cut, count(*) FROM blocks JOIN stacks s ON s.id = stack_id WHERE $JAVA_BLOCKS GROUP BY 1" 'unwind|1000'
    assert_matches "$(report)" 'jcmd PID Compiler.perfmap.*may lack callers; start java with -XX:\+PreserveFramePointer'

    trace_java -XX:+PreserveFramePointer
    jcmd "$TARGET" Compiler.perfmap
    finish_target
    "$ALLOCTRACE" symbolize --perf-map "/tmp/perf-$TARGET.map" "$TRACE"
    rm "/tmp/perf-$TARGET.map"
    assert_query "SELECT cut, count(*) FROM blocks JOIN stacks s ON s.id = stack_id WHERE $JAVA_BLOCKS GROUP BY 1" '|1000'
    assert_stacks "$JAVA_BLOCKS" 'Orders\.(<init>|keepOrder).* JavaMain '
    assert_lacks "$(report)" 'start java'
}
