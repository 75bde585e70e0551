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

CUTS="SELECT DISTINCT cut FROM blocks JOIN stacks s ON s.id = stack_id WHERE size = 345"

@test "generated code with no frame pointer, such as Python's trampolines, does not cut the stack" {
    start_target "$TARGETS/jit" frameless
    assert_generated_code_traced
    assert_query "$CUTS" ''
    finish_target
}

@test "a stack that follows a frame pointer on trust is not called whole" {
    compile gcc program jit.c -fno-omit-frame-pointer
    start_target ./program opaque
    trace_one_step
    assert_stacks 'size = 345' '^generated main .*_start$'
    assert_query "$CUTS" unwind
    finish_target
}

@test "a stack goes on from C into the Go code that called it" {
    cat >main.go <<'GO'
package main

// #include <stdlib.h>
// void *volatile kept;
// static __attribute__((noinline)) void in_c(void) { kept = malloc(345); kept = 0; }
import "C"

//go:noinline
func inGo() { C.in_c() }

func main() { inGo() }
GO
    GOPROXY=off GOCACHE=${GOCACHE:-$TARGETS/go-cache} go build -o program main.go
    record -- ./program
    assert_stacks 'size = 345' '^in_c .* main\.inGo main\.main runtime\.main runtime\.goexit[.a-z0-9]*$'
    assert_query "$CUTS" ''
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
