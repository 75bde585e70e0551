#!/usr/bin/env bats
# --python on every version that it knows, from conda-forge, and on real servers. The interpreters
# are kept in PYTHON_ENVIRONMENTS, one folder each.

load ../e2e/python

ENVIRONMENTS=${PYTHON_ENVIRONMENTS:-$ROOT/build/python}

# Usage: use_python FOLDER PACKAGE...
use_python() {
    PYTHON=$ENVIRONMENTS/$1/bin/python
    [[ ! -x $PYTHON ]] || return 0
    command -v micromamba >/dev/null || skip 'needs micromamba'
    micromamba create -q -y -p "$ENVIRONMENTS/$1" -c conda-forge "${@:2}"
}

# Usage: assert_version_works VERSION. As a stripped copy, with both engines.
assert_version_works() {
    local engine stripped
    use_python "py$1" "python=$1" numpy
    stripped=$PYTHON-stripped
    strip -o "$stripped" "$PYTHON"
    for engine in fast breakpoint; do
        PYTHON=$stripped ENGINE=$engine STRESS='' bats "$ROOT/tests/e2e/record_python.bats" 3>&-
    done
    PYTHON=$stripped bats "$ROOT/tests/e2e/scan_python.bats" 3>&-
}

@test "CPython 3.9" {
    assert_version_works 3.9
}

@test "CPython 3.10" {
    assert_version_works 3.10
}

@test "CPython 3.11" {
    assert_version_works 3.11
}

@test "CPython 3.12" {
    assert_version_works 3.12
}

@test "CPython 3.13" {
    assert_version_works 3.13
}

@test "CPython 3.14" {
    assert_version_works 3.14
}

@test "a free-threaded build is refused, and runs on" {
    use_python py3.14t python-freethreading=3.14
    start_service objects
    run -1 "$ALLOCTRACE" --python --fast -p "$TARGET"
    assert_contains "$output" 'a free-threaded build of CPython 3.14'
    step
    finish_target
}

@test "attaching again and again leaves busy threads unharmed" {
    local round modes=(--fast --sample=4K --depth=64)
    start_service busy_threads
    step
    remember_target
    for ((round = 0; round < ${ROUNDS:-90}; round++)); do
        timeout "$PATIENCE" "$ALLOCTRACE" -q --force --python "${modes[round % 3]}" -d 100ms \
            -o "$TRACE" -p "$TARGET"
        assert_query "SELECT count(*) FROM stacks WHERE cut = 'unwind'" 0
    done
    assert_restored
    finish_target
}

@test "an interpreter shuts down while its daemon threads allocate" {
    local round
    for ((round = 0; round < ${ROUNDS:-90} / 3; round++)); do
        record -q --force --python --fast -- "$PYTHON" -c "
import ctypes, threading, time
def work():
    ctypes.CDLL('$TARGETS/libpython_calls.so').allocate_for_ever()
for _ in range(3):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.01)"
    done
}

# Usage: request COUNT
request() {
    "$PYTHON" -c "
import socket
for _ in range($1):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect('app.sock')
        client.sendall(b'GET / HTTP/1.0\r\n\r\n')
        assert client.makefile('rb').read().endswith(b'done')"
}

# Usage: assert_workers_recorded SERVER... It has two workers, each replaced after ten requests.
assert_workers_recorded() {
    command -v "$1" >/dev/null || skip "needs $1"
    need_to_attach_to_any_process
    cp "$SERVICE" .
    spawn "$@" >server.log 2>&1
    TARGET=$PID
    wait_until request 1 2>/dev/null
    attach "$TARGET" --python --fast --follow
    request 30
    detach
    request 1
    assert_query "SELECT count(*), count(DISTINCT process_id) > 2,
                         $(innermost_python "function || ' ' || file") AS place
                  FROM blocks t WHERE size = 5009 GROUP BY place" "30|1|application $PWD/${SERVICE##*/}"
}

@test "gunicorn's workers are followed" {
    assert_workers_recorded gunicorn --workers 2 --max-requests 10 --bind unix:app.sock python_service
}

@test "uwsgi's workers are followed" {
    assert_workers_recorded uwsgi --plugin python3 --master --processes 2 --threads 2 \
        --max-requests 10 --min-worker-lifetime 0 --http-socket app.sock --wsgi-file python_service.py
}
