#!/usr/bin/env bats
# Targets whose files, namespaces or user are not ours.

load recording

# Usage: make_root FOLDER. A file system with /program, a stepper, and its libraries.
make_root() {
    mkdir -p "$1"
    compile gcc "$1/program" stepper.c
    ldd "$1/program" | grep -o '/[^ ]*' | xargs cp --parents -t "$1"
}

assert_traced_with_names() {
    trace_one_step
    assert_stepper_counted 1
    assert_stacks 'size = 1000' ' main .*_start$'
    assert_query "SELECT DISTINCT line FROM sites WHERE function = 'leak_block'" \
        "$(line_of stepper.c 'the leak')"
}

# Usage: assert_inner_process_traced COMMAND..., whose only child is the real target.
assert_inner_process_traced() {
    start_target "$@"
    local outer=$TARGET
    TARGET=$(pgrep -P "$outer")
    assert_traced_with_names
    assert_query 'SELECT pid FROM processes' "$TARGET"
    release_target
    await "$outer"
}

@test "a program that was deleted since it started" {
    cp "$TARGETS/stepper" program
    start_target ./program
    rm program
    assert_traced_with_names
    finish_target
}

@test "a program that was replaced since it started" {
    cp "$TARGETS/stepper" program
    start_target ./program
    rm program
    cp "$TARGETS/entry_points" program
    assert_traced_with_names
    finish_target
}

# Starts a stepper on a copy of libc, and puts another library in its place.
start_with_replaced_libc() {
    cp "$SYSTEM_LIBRARIES/libc.so.6" .
    start_target "$@" env LD_LIBRARY_PATH="$PWD" ./stepper
    grep -q "$PWD/libc.so.6" "/proc/$TARGET/maps"
    rm libc.so.6
    cp "$SYSTEM_LIBRARIES/libjemalloc.so.2" libc.so.6
}

@test "a libc that was upgraded since the program started" {
    cp "$TARGETS/stepper" .
    start_with_replaced_libc
    assert_traced_with_names
    finish_target
}

@test "a chroot, in which nothing is left behind" {
    need_root
    make_root root
    find root >before.txt
    start_target chroot root /program
    assert_traced_with_names
    finish_target
    find root | diff before.txt -
}

@test "a mount namespace, where our file system has another program at the same path" {
    need_root
    cp "$TARGETS/entry_points" program
    start_target unshare --mount sh -c "mount --bind $TARGETS/stepper program && exec $PWD/program"
    assert_traced_with_names
    finish_target
}

@test "a PID namespace, in which the target is process 1" {
    need_root
    assert_inner_process_traced unshare --pid --fork --mount-proc "$TARGETS/stepper"
}

@test "a container: every namespace, a root with no /proc, and another user" {
    need_root
    make_root root
    chmod -R a+rX root
    assert_inner_process_traced unshare --pid --fork --mount --net --ipc --uts \
        chroot --userspec="$NOBODY:$NOBODY" root /program
}

@test "threads and children in a PID namespace" {
    need_root
    start_target unshare --pid --fork --mount-proc "$TARGETS/busy" 2 children turnover
    local outer=$TARGET
    TARGET=$(pgrep -P "$outer")
    trace_one_step --follow
    assert_query "SELECT count(*) > 0 FROM blocks WHERE size = 4321 AND process_id > 1" 1
    assert_sound
    release_target
    await "$outer"
}

@test "a process of another user" {
    enter_public_folder
    start_target "${AS_NOBODY[@]}" ./stepper
    assert_traced_with_names
    finish_target
}

@test "an unprivileged user, on their own process" {
    enter_public_folder
    start_target "${AS_NOBODY[@]}" ./stepper
    ALLOCTRACE=$PWD/alloctrace-as-nobody assert_traced_with_names
    finish_target

    ALLOCTRACE=$PWD/alloctrace-as-nobody record --force -- ./stepper
    assert_stepper_counted 1
}

@test "an unprivileged user, on their own process whose program and libc are gone" {
    enter_public_folder
    start_with_replaced_libc "${AS_NOBODY[@]}"
    rm stepper
    ALLOCTRACE=$PWD/alloctrace-as-nobody assert_traced_with_names
    finish_target
}

@test "a seccomp filter that would kill for our system calls is suspended" {
    need_root
    start_target "$TARGETS/sandbox" kill "$TARGETS/stepper"
    assert_traced_with_names
    finish_target
}

@test "a seccomp filter that we have inherited together with the target is no obstacle" {
    enter_public_folder
    cp "$TARGETS/traceable" .
    open_orders
    chmod a+rw orders target.log
    # shellcheck disable=SC2016 # the inner shell expands these
    spawn "${AS_NOBODY[@]}" ./sandbox allow /bin/sh -c '
        "$0" ./stepper <orders >>target.log &
        echo $! >pid
        until grep -q waiting target.log; do sleep 0.02; done
        ./alloctrace "$@" -p $! 2>recorder.log' ./traceable "${ENGINE_OPTIONS[@]}" -o "$TRACE"
    wait_until grep -qs '^alloctrace: ' recorder.log
    assert_matches "$(<recorder.log)" '^alloctrace: recording'
    TARGET=$(<pid)
    step
    kill -KILL "$TARGET"
    await "$PID"
    assert_stepper_counted 1
}

@test "a target that has no descriptor to spare is recorded, or refused unharmed" {
    start_target "$TARGETS/stepper"
    prlimit --pid "$TARGET" --nofile=3:3
    remember_target
    if attach "$TARGET"; then
        step
        detach
        assert_stepper_counted 1
    else
        assert_matches "$(<recorder.log)" 'descriptor|open files'
    fi
    assert_restored
    finish_target
}
