#!/usr/bin/env bats
# Other allocators than glibc's, and every way to link a program.

load recording

JEMALLOC=$SYSTEM_LIBRARIES/libjemalloc.so.2
TCMALLOC=$SYSTEM_LIBRARIES/libtcmalloc_minimal.so.4
MIMALLOC=$SYSTEM_LIBRARIES/libmimalloc.so

# Usage: assert_stepper_traced COMMAND..., both launched and attached to.
assert_stepper_traced() {
    record -- "$@"
    assert_stepper_counted 1
    assert_sound

    start_target "$@"
    trace_one_step
    assert_stepper_counted 1
    assert_sound
    finish_target
}

# Usage: assert_operators_counted COMMAND...
assert_operators_counted() {
    record --force -- "$@" each
    assert_query "SELECT function, sum(count), sum(bytes), sum(live_count) FROM sites
                  WHERE kind = 'heap' AND function GLOB 'new_*' AND file GLOB '*/operators.cc'
                  GROUP BY 1 ORDER BY min(first_ns)" \
        'new_plain|3|93|1' 'new_array|3|96|1' 'new_sized|3|99|1' 'new_array_sized|3|102|1' \
        'new_nothrow|3|105|1' 'new_array_nothrow|3|108|1' 'new_aligned|3|111|1' \
        'new_array_aligned|3|114|1' 'new_aligned_nothrow|3|117|1' 'new_of_no_size|3|0|1'
    assert_query "SELECT sum(unmatched_frees) FROM totals WHERE kind = 'heap'" 0
    assert_sound
}

# Usage: assert_survives_failing_new SCENARIO COMMAND...
assert_survives_failing_new() {
    start_target "${@:2}" "$1"
    trace_one_step
    assert_site after_failure '30|1230|30|1230'
    assert_stacks "kind = 'heap' AND size = 41" '^(after_failure )+.*main '
    assert_sound
    finish_target
}

# Usage: assert_preloaded_allocator NAME LIBRARY
assert_preloaded_allocator() {
    assert_stepper_traced env LD_PRELOAD="$2" "$TARGETS/stepper"
    assert_query "SELECT sum(calls) >= 100 FROM hooks WHERE module LIKE '%$1%'" 1

    assert_operators_counted env LD_PRELOAD="$2" "$TARGETS/operators"

    record --force -- env LD_PRELOAD="$2" "$TARGETS/native_api" "$1"
    assert_site "use_$1" '5|1500|1|500'

    record --force -- env LD_PRELOAD="$2" "$TARGETS/handoff" 500 >handoff.txt
    assert_site handed_block "$(tail -n 1 handoff.txt)"
    assert_sound
}

@test "libstdc++: each operator new and delete is counted once" {
    assert_operators_counted "$TARGETS/operators"
    assert_query "SELECT DISTINCT api LIKE '%new%' FROM blocks WHERE size BETWEEN 31 AND 39" 1
}

@test "libstdc++, linked statically" {
    compile g++ program operators.cc -static
    assert_operators_counted ./program
    assert_survives_failing_new bad_alloc ./program
}

@test "bad_alloc passes through operator new" {
    assert_survives_failing_new bad_alloc "$TARGETS/operators"
}

@test "an exception from a new-handler passes through operator new" {
    assert_survives_failing_new handler_throws "$TARGETS/operators"
}

@test "a longjmp from a new-handler passes through operator new" {
    assert_survives_failing_new handler_jumps "$TARGETS/operators"
}

@test "jemalloc, preloaded" {
    assert_preloaded_allocator jemalloc "$JEMALLOC"
}

@test "tcmalloc, preloaded" {
    assert_preloaded_allocator tcmalloc "$TCMALLOC"
}

@test "mimalloc, preloaded" {
    assert_preloaded_allocator mimalloc "$MIMALLOC"
}

@test "mimalloc's string functions, which have its malloc inlined" {
    record -- env LD_PRELOAD="$MIMALLOC" "$TARGETS/native_api" strings
    assert_site copy_strings '2|18|1|5'
}

@test "exceptions pass through jemalloc's own operator new" {
    assert_survives_failing_new bad_alloc env LD_PRELOAD="$JEMALLOC" "$TARGETS/operators"
    assert_survives_failing_new handler_throws env LD_PRELOAD="$JEMALLOC" "$TARGETS/operators"
}

@test "exceptions pass through tcmalloc's own operator new" {
    assert_survives_failing_new bad_alloc env LD_PRELOAD="$TCMALLOC" "$TARGETS/operators"
    assert_survives_failing_new handler_throws env LD_PRELOAD="$TCMALLOC" "$TARGETS/operators"
}

@test "jemalloc, linked statically" {
    compile gcc program stepper.c "$SYSTEM_LIBRARIES/libjemalloc_pic.a" -lm
    assert_stepper_traced ./program
}

@test "jemalloc, under a prefix" {
    local prefix
    for prefix in je_ _rjem_; do
        nm -g --defined-only "$SYSTEM_LIBRARIES/libjemalloc_pic.a" 2>/dev/null |
            awk -v p="$prefix" '$2 == "T" && $3 !~ /^(je_|_)/ { print $3, p $3 }' |
            grep -v ^pthread_create >names.txt
        objcopy --redefine-syms names.txt "$SYSTEM_LIBRARIES/libjemalloc_pic.a" prefixed.a
        compile gcc program native_api.c -DPREFIX="$prefix" -u "${prefix}mallocx" prefixed.a -lm
        record --force -- ./program jemalloc
        assert_site use_jemalloc '5|1500|1|500'
    done
}

@test "an allocator that is loaded after the attach" {
    start_target "$TARGETS/loader" allocator "$MIMALLOC" mi_malloc mi_free
    attach "$TARGET"
    step
    detach
    step
    assert_site use_late_allocator '10|30000|5|15000'
    finish_target
}

@test "musl" {
    compile musl-gcc program stepper.c
    assert_stepper_traced ./program
}

@test "musl, linked statically" {
    compile musl-gcc program stepper.c -static
    assert_stepper_traced ./program
}

@test "a static program" {
    compile gcc program stepper.c -static
    assert_stepper_traced ./program
}

@test "a static position-independent program" {
    compile gcc program stepper.c -static-pie
    assert_stepper_traced ./program
}

@test "a program at a fixed address" {
    compile gcc program stepper.c -no-pie -fno-pie
    assert_stepper_traced ./program
}

@test "a program with its allocator in it, linked by lld" {
    compile clang program stepper.c -fuse-ld=lld "$SYSTEM_LIBRARIES/libjemalloc_pic.a" -lm
    assert_stepper_traced ./program
}

@test "a program that calls with no PLT, built for control-flow protection" {
    compile gcc program stepper.c -fno-plt -fcf-protection=full -Wl,-z,now
    assert_stepper_traced ./program
}

@test "a program that is run by naming the dynamic loader" {
    assert_stepper_traced /lib64/ld-linux-x86-64.so.2 "$TARGETS/stepper"
}

@test "a stripped program" {
    strip -o program "$TARGETS/stepper"
    record -- ./program
    assert_query "SELECT count, bytes, live_bytes FROM totals WHERE kind = 'heap'" \
        '201|115777|100000'
}

@test "operators that are only a short jump to one another are counted once" {
    start_target "$TARGETS/forwarders"
    trace_one_step
    assert_site use_operators '3|321|1|1'
    assert_sound
    finish_target
}
