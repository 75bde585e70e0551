#!/usr/bin/env bats
# Ten minutes of `watch` on a busy redis-server that is restarted. WATCH_SECONDS is one server's life.

load ../e2e/watch

LIFE=${WATCH_SECONDS:-100}
KEEP=$((64 << 20))
LEAK_BLOCKS=10000
LEAK_BYTES=100000

ask() {
    redis-cli -s redis.sock "$@" 2>/dev/null
}

# Sets REDIS and LOAD.
start_redis() {
    rm -f redis.sock
    spawn "./$SERVICE" --port 0 --unixsocket redis.sock --save '' >redis.log
    REDIS=$PID
    wait_until ask ping >/dev/null
    wait_for_recording "$REDIS"
    spawn redis-benchmark -s redis.sock -q -l -c 10 -r 20000 -d 100 -t set,get,lpush,lpop &>/dev/null
    LOAD=$PID
}

stop_redis() {
    kill_tree "$LOAD"
    forget "$LOAD"
    ask shutdown nosave
    await "$REDIS"
}

# Usage: leak SECOND. Plants that second's part of the leak, as keys that nothing reads.
leak() {
    seq -f "SETRANGE leak:$1:%.0f $LEAK_BYTES x" $((LEAK_BLOCKS / LIFE)) | ask >/dev/null
}

family_of() {
    local child
    echo "$1"
    for child in $(pgrep -P "$1"); do
        family_of "$child"
    done
}

# Prints the KiB of private memory, and the number of descriptors, of the watcher and its helpers.
watcher_use() {
    local pid kib=0 descriptors=0
    for pid in $(family_of "$WATCHER"); do
        kib=$((kib + $(status_field "$pid" RssAnon)))
        descriptors=$((descriptors + $(find "/proc/$pid/fd" -mindepth 1 | wc -l)))
    done
    echo "$kib $descriptors"
}

# Usage: live_one_life NAME. Leaves a line of watcher_use for each second of its last half in NAME.
live_one_life() {
    local second began=$SECONDS
    for ((second = 1; second <= LIFE; second++)); do
        leak "$second"
        while ((SECONDS < began + second)); do sleep 0.2; done
        (($(folder_bytes) <= KEEP)) || fail "the folder has $(folder_bytes) bytes"
        ((second < LIFE / 2)) || watcher_use >>"$1"
    done
}

# Usage: median COLUMN FILE
median() {
    cut -d' ' -f"$1" "$2" | sort -n | awk '{ value[NR] = $1 } END { print value[int((NR + 1) / 2)] }'
}

leak_in_newest_file() {
    "$ALLOCTRACE" report --json --top 0 --function setrangeCommand traces 2>/dev/null |
        jq '[.sites[].live_bytes] | add'
}

@test "the folder and the watcher stay flat over five restarts, and a leak is found in the last file" {
    local life found
    SERVICE=r$BASHPID
    cp "$(command -v redis-server)" "$SERVICE"
    start_watcher --name "$SERVICE" --rotate 2s --keep "$KEEP"
    for life in 1 2 3 4 5 6; do
        start_redis
        live_one_life "use.$life"
        ((life == 6)) || stop_redis
    done
    wait_for_rotation "$REDIS"
    found=$(leak_in_newest_file)
    echo "# leak: $found of $((LEAK_BLOCKS * LEAK_BYTES)) bytes;" \
        "KiB: $(median 1 use.1), then $(median 1 use.6);" \
        "descriptors: $(median 2 use.1), then $(median 2 use.6)" >&3
    assert_near "$found" $((LEAK_BLOCKS * LEAK_BYTES)) 10
    (($(median 1 use.6) <= $(median 1 use.1) * 11 / 10))
    (($(median 2 use.6) <= $(median 2 use.1)))

    kill -KILL "$WATCHER"
    await "$WATCHER" 137
    assert_equal "$(ask ping)" PONG
    start_watcher --name "$SERVICE" --rotate 2s --keep "$KEEP"
    wait_for_recording "$REDIS"
    stop_watcher
    assert_equal "$(ask ping)" PONG
    stop_redis
}
