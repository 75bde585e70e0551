#!/usr/bin/env bats
# Code that is in no file: its frames, and their names from the target's perf map.

load recording

assert_generated_code_traced() {
    trace_one_step
    assert_site generated '10|3450|10|3450'
    assert_stacks "kind = 'heap' AND size = 345" '^generated run_generated main .*_start$'
    assert_sound
}

@test "generated code that calls malloc is counted and named, and never changed" {
    start_target "$TARGETS/jit"
    assert_generated_code_traced
    finish_target
}

@test "the perf map is read in the target's own namespaces" {
    need_root
    start_target unshare --pid --fork --mount \
        sh -c 'mount -t tmpfs tmpfs /tmp && exec /proc/self/fd/9' 9<"$TARGETS/jit"
    local outer=$TARGET
    TARGET=$(pgrep -P "$outer")
    assert_generated_code_traced
    release_target
    await "$outer"
}

@test "JavaScript functions have their names under node --perf-basic-prof" {
    start_target node --perf-basic-prof --interpreted-frames-native-stack -e '
        const kept = [];
        function keepBuffer() { kept.push(new ArrayBuffer(123456)); }
        function handleOrder(order) {
            if (order[0] != "s".charCodeAt())
                process.exit(0);
            for (let i = 0; i < 20; i++)
                keepBuffer();
            console.log("waiting");
        }
        process.stdin.on("data", handleOrder);
        console.log("waiting");'
    trace_one_step
    finish_target
    rm "/tmp/perf-$TARGET.map"
    assert_query "SELECT count(*) FROM blocks WHERE kind = 'heap' AND size = 123456" 20
    assert_stacks "kind = 'heap' AND size = 123456" 'keepBuffer.*handleOrder.* uv_run .*_start$'
}
