#!/usr/bin/env bats
# Code that the target moves or drops is restored all the same, and hooks that it loses are told of.
# Engines: breakpoint fast sample

load recording

# Prints a checksum of all of libc's code, however that is mapped by now.
libc_code() {
    dd if="/proc/$TARGET/mem" bs=1M iflag=skip_bytes,count_bytes skip=$((16#${LIBC%-*})) \
        count=$((16#${LIBC#*-} - 16#${LIBC%-*})) status=none | cksum
}

# Usage: record_first_step SCENARIO
record_first_step() {
    start_target "$TARGETS/moving_code" "$1"
    LIBC=$(awk '$2 == "r-xp" && /libc\.so/ { print $1 }' "/proc/$TARGET/maps")
    LIBC_BEFORE=$(libc_code)
    attach "$TARGET" --force
    step
}

assert_libc_restored() {
    assert_equal "$(libc_code)" "$LIBC_BEFORE"
    step
    finish_target
}

@test "code that has moved to a shared mapping, even one that can never be written" {
    local scenario
    for scenario in shared sealed; do
        record_first_step $scenario
        # The child of this step loses its hooks, and its parent must keep them.
        step
        step
        detach
        assert_site allocate '30|3000|30|3000'
        assert_sound
        assert_libc_restored
    done
}

@test "hooks that the target has dropped are put back, and the trace says what is missing" {
    record_first_step dropped
    wait_until grep -q 'replaced code.*put back' recorder.log
    step
    detach
    assert_site allocate '20|2000|20|2000'
    assert_query "SELECT count(*) FROM notes WHERE text LIKE '%number of calls is missing%'" 1
    run -4 "$ALLOCTRACE" leaks --fail-over 1G "$TRACE"
    assert_libc_restored
}

@test "hooks that are dropped just before the end are told of too" {
    record_first_step dropped
    finish_target
    await "$RECORDER"
    assert_query "SELECT count(*) FROM notes WHERE text LIKE '%number of calls is missing%'" 1
}

@test "the child of an undumpable process with a seccomp filter lives, with the hooks that it has" {
    enter_public_folder
    cp "$TARGETS/oddities" .
    start_target "${AS_NOBODY[@]}" ./oddities forks_sandboxed
    ALLOCTRACE=./alloctrace-as-nobody attach "$TARGET"
    step
    detach
    assert_matches "$(<recorder.log)" 'cannot be opened, so our hooks stay'
    step
    finish_target
}
