#!/usr/bin/env bash
# What `watch` costs: a busy redis-server's throughput, and its own CPU beside 100 idle processes.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

# Usage: start_watcher COUNT OPTION... Sets `watcher`, and returns once it records that many.
start_watcher() {
    rm -rf traces
    : >watch.log
    "$ALLOCTRACE" watch --dir traces "${@:2}" 2>>watch.log &
    watcher=$!
    until (($(grep -c '^alloctrace: recording' watch.log) >= $1)); do
        kill -0 $watcher
        sleep 0.1
    done
}

stop_watcher() {
    kill $watcher
    wait $watcher
}

# Usage: serve SOCKET
serve() {
    redis-server --port 0 --unixsocket "$1" --save '' >/dev/null &
    until redis-cli -s "$1" ping &>/dev/null; do sleep 0.05; done
}

# Usage: throughput SOCKET REQUESTS
throughput() {
    redis-benchmark -s "$1" --csv -t set -r 100000 -d 100 -n "$2" | awk -F'"' 'END { print $4 }'
}

# As in redis.sh, many short turns are taken, and a second untraced server shows the drift.
measure_redis() {
    local turn server order=(untraced control watched)
    local -A speed
    for server in "${order[@]}"; do serve "$server"; done
    start_watcher 1 -p $!
    for server in "${order[@]}"; do throughput "$server" $((400000 / SHRINK)) >/dev/null; done
    for ((turn = 0; turn < 60 * RUNS; turn++)); do
        for server in "${order[@]}"; do
            speed[$server]=$(throughput "$server" $((10000 / SHRINK)))
        done
        for server in watched control; do
            note "$server" "$(calculate "100 * (1 - ${speed[$server]} / ${speed[untraced]})")"
        done
        order=("${order[@]:1}" "${order[0]}")
    done
    stop_watcher
    for server in "${order[@]}"; do redis-cli -s "$server" shutdown nosave; done
}

# Usage: nanoseconds_run PID. Those of the process's threads, and of its descendants.
nanoseconds_run() {
    local child
    {
        cut -d' ' -f1 /proc/"$1"/task/*/schedstat
        for child in $(pgrep -P "$1"); do nanoseconds_run "$child"; done
    } | awk '{ sum += $1 } END { printf "%.0f\n", sum }'
}

measure_idle() {
    local before began
    cp "$(command -v sleep)" "idle$$"
    for _ in {1..100}; do "./idle$$" 1000 & done
    start_watcher 100 --name "idle$$"
    sleep 20
    # An idle process's file is committed once a minute, which must be counted in.
    began=$EPOCHREALTIME
    before=$(nanoseconds_run $watcher)
    sleep $((60 / SHRINK))
    note idle "$(calculate "($(nanoseconds_run $watcher) - $before) / 1e7 / ($EPOCHREALTIME - $began)")"
    stop_watcher
}

measure_redis
measure_idle

heading 'watch, with --sample auto'
show "redis-server's throughput, lost" "$(median watched)" % '<=' 2
show '  the same for a second untraced server' "$(median control)" %
show 'CPU for 100 idle processes' "$(median idle)" '% of one' '<=' 1
