#!/usr/bin/env bats
# The trace file, and the options for a recording that nobody watches.

load recording

@test "a finished trace is one private file, marked with its format" {
    umask 000
    record -- "$TARGETS/stepper"
    assert_equal "$(stat -c '%n %a' "$TRACE"*)" "$TRACE 600"
    assert_query 'PRAGMA application_id; PRAGMA user_version' $((0x616c7472)) 2
    assert_equal "$(meta engine)" "$ENGINE"
    assert_equal "$(meta command)" "$TARGETS/stepper"
    assert_matches "$(meta started)" '^20[0-9]{2}-[0-9]{2}-[0-9]{2}T[0-9:.]+Z$'
    assert_equal "$(meta sample_bytes) $(meta min_lifetime_ns)" '0 0'
    assert_query "SELECT value >= (SELECT max(time_ns) FROM events) FROM meta
                  WHERE key = 'duration_ns'" 1
}

@test "the default name holds the program's name and pid" {
    start_target "$TARGETS/stepper"
    "$ALLOCTRACE" "${ENGINE_OPTIONS[@]}" -d 50ms -p "$TARGET"
    assert_equal "$(echo alloctrace.*)" "alloctrace.stepper.$TARGET.db"
    rm alloctrace.*

    "$ALLOCTRACE" "${ENGINE_OPTIONS[@]}" -- "$TARGETS/summit"
    TRACE=$(echo alloctrace.*)
    assert_equal "$TRACE" "alloctrace.summit.$(query 'SELECT pid FROM processes').db"
}

@test "an existing file is replaced only with --force" {
    echo precious >"$TRACE"
    run -125 record -- touch ran
    assert_contains "$output" --force
    assert_equal "$(<"$TRACE")" precious
    [[ ! -e ran ]]

    record --force -- "$TARGETS/stepper"
    assert_stepper_counted 1
}

@test "--force keeps the old file when the recording cannot begin" {
    echo precious >"$TRACE"
    run -1 record --force -p 4194304
    run -127 record --force -- ./missing
    assert_equal "$(<"$TRACE")" precious
}

@test "--force does not take a file that is being recorded" {
    start_target "$TARGETS/stepper"
    attach "$TARGET"
    run -125 record --force -- "$TARGETS/summit"
    step
    detach
    assert_stepper_counted 1
}

@test "--force does not mix in the log of a trace that was cut off" {
    cut_off_after_one_step
    record --force -- "$TARGETS/summit"
    assert_site leak_block '|||'
    assert_sound
}

# Usage: assert_records_or_refuses LINK [OPTION...]
# A recording either makes a whole trace in spite of the link, or refuses and names it.
assert_records_or_refuses() {
    run record "${@:2}" -- "$TARGETS/summit"
    if ((status == 0)); then
        [[ ! -L $TRACE ]]
        assert_sound
    else
        assert_equal "$status" 125
        assert_contains "$output" "$1"
    fi
}

@test "a planted symlink is never followed" {
    local name
    echo precious >victim
    for name in "$TRACE"{,-wal,-shm,-journal}; do
        ln -s victim "$name"
        assert_records_or_refuses "$name"
        ln -sf victim "$name"
        assert_records_or_refuses "$name" --force
        rm -f "$TRACE"*
        ln -s absent "$name"
        assert_records_or_refuses "$name"
        rm -f "$TRACE"*
    done
    assert_equal "$(<victim)" precious
    [[ ! -e absent ]]
}

@test "a folder that is missing is an error before anything runs" {
    TRACE=missing/trace.db
    run -125 record -- touch ran
    assert_contains "$output" missing/trace.db
    [[ ! -e ran ]]
}

@test "under sudo the trace belongs to the user who asked, also while recording" {
    need_root
    start_target "$TARGETS/stepper"
    SUDO_UID=1234 SUDO_GID=4321 attach "$TARGET"
    step
    wait_until site_is leak_block '100|100000|100|100000'
    assert_equal "$(stat -c %u:%g "$TRACE"* | sort -u)" 1234:4321
    detach
    assert_equal "$(stat -c %u:%g "$TRACE")" 1234:4321
}

@test "the stock shell reads every view while recording" {
    local view
    start_target "$TARGETS/stepper"
    attach "$TARGET"
    step
    wait_until site_is leak_block '100|100000|100|100000'
    for view in meta processes threads hooks frames blocks events sites totals timeline; do
        wait_until query_is "SELECT count(*) > 0 FROM $view" 1
    done
    assert_query "SELECT count(*) FROM meta WHERE key = 'ended'" 0
    step
    wait_until site_is leak_block '200|200000|200|200000'
}

@test "a reader that keeps a transaction open holds up neither recorder nor target" {
    start_target "$TARGETS/stepper"
    attach "$TARGET"
    spawn sqlite3 "$TRACE" BEGIN 'SELECT count(*) FROM blocks' '.shell touch reading; sleep 600'
    wait_until test -e reading
    step
    detach
    assert_stepper_counted 1
}

@test "--duration detaches by itself" {
    start_target "$TARGETS/busy" 2
    remember_target
    record --duration 300ms -p "$TARGET"
    assert_restored
    assert_query "SELECT value >= 3e8 FROM meta WHERE key = 'duration_ns'" 1
    assert_sound
    finish_target
}

@test "--duration lets a launched command run on to its own exit status" {
    launch_target --duration 200ms -- sh -c "$TARGETS/stepper; exit 9"
    wait_until is_untraced "$TARGET"
    step
    release_target
    await "$RECORDER" 9
    assert_sound
}

@test "--max-size detaches when the file reaches it" {
    start_target "$TARGETS/busy" 2
    remember_target
    record --max-size 500K -p "$TARGET"
    assert_restored
    assert_matches "$(meta ended)" size
    assert_near "$(stat -c %s "$TRACE")" 750000 70
    assert_sound
    finish_target
}

# Usage: start_daemon ARGUMENT... The pipe shows that it lets go of its output.
start_daemon() {
    record --daemon "$@" 2>&1 | timeout "$PATIENCE" cat >recorder.log
    RECORDER=$(meta recorder_pid)
    STARTED+=("$RECORDER")
    grep -q '^alloctrace: recording' recorder.log
}

@test "--daemon returns once recording has begun, and stop once it has ended" {
    start_target "$TARGETS/stepper"
    remember_target
    start_daemon -p "$TARGET"
    step
    "$ALLOCTRACE" stop "$TRACE"
    is_untraced "$TARGET"
    assert_stepper_counted 1
    assert_sound
    assert_restored
}

@test "--daemon reports a failure to begin" {
    run -1 record --daemon -p 4194304
    assert_contains "$output" 4194304
}

@test "stop ends a recording in the foreground too, and leaves a launched command running" {
    launch_target -- "$TARGETS/stepper"
    step
    "$ALLOCTRACE" stop "$TRACE"
    is_untraced "$TARGET"
    step
    assert_stepper_counted 1
    release_target
    await "$RECORDER"
}

@test "stop signals nobody when the recording is over" {
    record -- "$TARGETS/summit"
    start_target "$TARGETS/stepper"
    sqlite3 "$TRACE" "UPDATE meta SET value = $TARGET WHERE key = 'recorder_pid';
                      DELETE FROM meta WHERE key = 'ended'"
    run -1 "$ALLOCTRACE" stop "$TRACE"
    assert_matches "$output" 'not being recorded|no recording|already'
    finish_target

    run -1 "$ALLOCTRACE" stop missing.db
    assert_contains "$output" missing.db
}

@test "--min-lifetime stores no row for short-lived blocks, and keeps the totals exact" {
    record --min-lifetime 1m -- "$TARGETS/stepper"
    assert_stepper_counted 1
    assert_query "SELECT size, count(*) FROM blocks WHERE kind = 'heap' GROUP BY 1" '1000|100'
    assert_equal "$(meta min_lifetime_ns)" 60000000000
}

@test "--min-lifetime stores a block once it is old enough, and then its free" {
    launch_target --min-lifetime 300ms -- "$TARGETS/stepper"
    wait_until query_is 'SELECT count(*) FROM blocks WHERE size = 777' 1
    release_target
    await "$RECORDER"
    assert_query 'SELECT free_ns - alloc_ns >= 3e8 FROM blocks WHERE size = 777' 1
}

# Usage: churn_flatly PAIRS. Sets FILE_BYTES, and MEMORY_KIB to the most that the recorder used.
churn_flatly() {
    launch_target --force --follow --min-lifetime 1m -- sh -c "$TARGETS/churn $1 && exec $TARGETS/stepper"
    MEMORY_KIB=$(status_field "$RECORDER" VmHWM)
    release_target
    await "$RECORDER"
    FILE_BYTES=$(stat -c %s "$TRACE")
}

@test "with --min-lifetime, ten times the run length costs no more file or memory" {
    local pairs short_bytes short_kib
    pairs=$(if [[ $ENGINE == fast ]]; then rounds 500000 5000000; else rounds 10000 50000; fi)
    churn_flatly "$pairs"
    short_bytes=$FILE_BYTES short_kib=$MEMORY_KIB
    churn_flatly $((pairs * 10))
    assert_query "SELECT sum(count) FROM sites WHERE function = 'churn_block'" $((pairs * 10))
    assert_near "$FILE_BYTES" "$short_bytes" 25
    # ASan keeps freed memory in quarantine.
    is_sanitized || assert_near "$MEMORY_KIB" "$short_kib" 25
}

@test "a launch onto a disk with no room for a trace exits with 125, and does not run the command" {
    mount_small_disk small 16k
    TRACE=small/trace.db run -125 record -- touch ran
    assert_contains "$output" 'disk is full'
    [[ ! -e ran ]]
}
