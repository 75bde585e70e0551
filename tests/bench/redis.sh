#!/usr/bin/env bash
# redis-server's time per request and latency for SET, with a new server for each measurement.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

declare -A job_of

# Usage: serve SOCKET REQUESTS [TRACER...]. Starts a server, and warms it up with that many.
serve() {
    rm -f "$1" heaptrack.*
    "${@:3}" redis-server --port 0 --unixsocket "$1" --save '' >"$1.log" 2>&1 &
    job_of[$1]=$!
    until redis-cli -s "$1" ping &>/dev/null; do
        kill -0 "${job_of[$1]}"
        sleep 0.05
    done
    load "$1" "$2" >/dev/null
}

# Usage: load SOCKET REQUESTS. Prints the throughput and the 99th percentile.
load() {
    redis-benchmark -s "$1" --csv -t set -r 100000 -d 100 -n "$2" |
        awk -F'"' 'END { print $4, $14 }'
}

# Usage: shut_down SOCKET...
shut_down() {
    local socket
    for socket; do
        redis-cli -s "$socket" shutdown nosave
        wait "${job_of[$socket]}"
    done
}

# Usage: measure SERIES REQUESTS [TRACER...]
measure() {
    local throughput p99
    serve redis.sock $(($2 / 10)) "${@:3}"
    read -r throughput p99 < <(load redis.sock "$2")
    shut_down redis.sock
    note "$1" "$(calculate "1e6 / $throughput")"
    note "$1_p99" "$p99"
}

# Whole runs drift by a fifth on a shared machine, so a few percent show only in many short turns.
# The control, a second untraced server, shows how much of the drift is left.
take_turns() {
    local turn server order=(untraced sampled control)
    local -A speed
    serve untraced $((requests / 10))
    serve sampled $((requests / 10)) record --sample 512K --
    serve control $((requests / 10))
    for ((turn = 0; turn < 60; turn++)); do
        for server in "${order[@]}"; do
            read -r "speed[$server]" _ < <(load "$server" $((requests / 40)))
        done
        note slowdown "$(calculate "${speed[untraced]} / ${speed[sampled]}")"
        note control "$(calculate "${speed[untraced]} / ${speed[control]}")"
        order=("${order[@]:1}" "${order[0]}")
    done
    shut_down "${order[@]}"
}

requests=$((400000 / SHRINK))
for ((run = 0; run < RUNS; run++)); do
    measure untraced $requests
    measure rows $requests record --fast --
    measure totals $requests record --fast --min-lifetime 1s --
    measure heaptrack $requests heaptrack_record
    measure breakpoint $((requests / 40)) record --
    take_turns
done

heading "redis-server, $requests SETs from 50 clients on a Unix socket"
show_shares redis us/SET 1.02
show '  the same for a second untraced server' "$(median control)" times
show breakpoints "$(median breakpoint)" us/SET
for series in untraced:untraced heaptrack:heaptrack rows:--fast breakpoint:breakpoints; do
    show "99th percentile, ${series#*:}" "$(median "${series%%:*}_p99")" ms
done
