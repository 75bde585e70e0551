#!/usr/bin/env bats
# Recording and reading work with the SQLite of Ubuntu 20.04, which is 3.31. conda-forge has the
# version before it.

load ../e2e/recording

setup_file() {
    command -v micromamba >/dev/null || skip 'needs micromamba'
    cd "$BATS_FILE_TMPDIR" || return
    micromamba create -q -y -p "$PWD/conda" -c conda-forge sqlite=3.30.1 >/dev/null
    printf '#!/bin/sh\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "$PWD/lib" "$ALLOCTRACE" >alloctrace
    chmod +x alloctrace
    install -D conda/lib/libsqlite3.so.0 lib/libsqlite3.so.0
    export ALLOCTRACE=$PWD/alloctrace
}

@test "every mode records, and every reader opens the trace" {
    local options reader
    for options in '' --fast '--fast --min-lifetime 1us' '--sample 1'; do
        # shellcheck disable=SC2086 # several words
        record -q --force $options -- "$TARGETS/stepper"
        assert_stepper_counted 1
        for reader in report 'report --tree --since 1us' leaks 'export --format massif' symbolize; do
            # shellcheck disable=SC2086 # likewise
            "$ALLOCTRACE" $reader "$TRACE" >/dev/null
        done
    done
    run -0 "$ALLOCTRACE" sql --csv "$TRACE" 'SELECT sqlite_version() FROM frames, events LIMIT 1'
    assert_contains "$output" 3.30.1
}

@test "stop ends an attach" {
    start_target "$TARGETS/stepper"
    attach "$TARGET"
    step
    "$ALLOCTRACE" stop "$TRACE"
    await "$RECORDER"
    assert_stepper_counted 1
    assert_sound
}
