#!/usr/bin/env bats
# What others do to a trace's file while it is recorded. That does not depend on the engine, so this
# runs once.

load recording

ENGINE_OPTIONS=(--fast)

size_on_disk() {
    cat "$TRACE" "$TRACE-wal" 2>/dev/null | wc -c
}

# Starts a reader that begins a transaction, and never ends it.
stall_a_reader() {
    mkfifo statements
    exec {STATEMENTS}<>statements
    spawn sqlite3 -init /dev/null -readonly -cmd '.timeout 10000' "$TRACE" <statements >reader.log
    echo 'BEGIN; SELECT count(*) FROM meta;' >&"$STATEMENTS"
    wait_until test -s reader.log
}

step_until_recorder_ends() {
    step
    has_ended "$RECORDER"
}

@test "--max-size counts the -wal file, which a stalled reader makes grow" {
    start_target "$TARGETS/stepper"
    attach "$TARGET" --sample 1M --max-size 400K
    stall_a_reader
    wait_until step_until_recorder_ends
    await "$RECORDER"
    assert_matches "$(meta ended)" 'max-size was reached, as a reader'
    assert_contains "$(<recorder.log)" 'a reader keeps a transaction open'
    assert_near "$(size_on_disk)" 450000 30
    finish_target
}

@test "--max-size counts the young blocks that --min-lifetime writes only at the end" {
    record --min-lifetime 1h --max-size 4M -- perl -e 'for (1 .. 200) {
        push @kept, "x" x 100 for 1 .. 2000; select undef, undef, undef, 0.01 }'
    assert_matches "$(meta ended)" 'max-size was reached'
    assert_near "$(size_on_disk)" $((4 << 20)) 30
}

@test "a trace that is deleted or truncated ends its recording, with an error" {
    start_target "$TARGETS/stepper"
    remember_target
    attach "$TARGET"
    rm "$TRACE"*
    await "$RECORDER" 1
    assert_contains "$(<recorder.log)" "$TRACE was deleted"
    assert_restored

    attach "$TARGET"
    : >"$TRACE"
    await "$RECORDER" 1
    assert_contains "$(<recorder.log)" "$TRACE was truncated"
    assert_restored
}

@test "a trace that is renamed is finished under its new name" {
    start_target "$TARGETS/stepper"
    attach "$TARGET"
    mv "$TRACE" renamed.db
    step
    detach
    TRACE=renamed.db assert_stepper_counted 1
}

@test "a daemon's errors reach syslog" {
    need_root 'to give the recorder a /dev of its own'
    mkdir dev
    touch dev/null
    spawn /usr/bin/python3 -uc '
import socket
log = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
log.bind("dev/log")
while True:
    print(log.recv(4096).decode())' >syslog
    wait_until test -S dev/log
    start_target "$TARGETS/stepper"
    unshare --mount sh -c 'mount --bind /dev/null dev/null && mount --rbind dev /dev && exec "$@"' \
        sh "$ALLOCTRACE" -q --fast --daemon -o "$TRACE" -p "$TARGET" 3>&-
    STARTED+=("$(meta recorder_pid)")
    rm "$TRACE"*
    wait_until grep -q "alloctrace\[[0-9]*\]: .*$TRACE was deleted" syslog
    wait_until is_untraced "$TARGET"
    finish_target
}
