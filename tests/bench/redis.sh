#!/usr/bin/env bash
# redis-server's throughput and latency for SET, with a new server for each measurement.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

server=(redis-server --port 0 --unixsocket redis.sock --save '')

# Usage: measure SERIES REQUESTS [TRACER...]
measure() {
    local job throughput p99 load=(redis-benchmark -s redis.sock --csv -t set -r 100000 -d 100)
    rm -f redis.sock heaptrack.*
    "${@:3}" "${server[@]}" >server.log 2>&1 &
    job=$!
    until redis-cli -s redis.sock ping &>/dev/null; do
        kill -0 $job
        sleep 0.05
    done
    "${load[@]}" -n $(($2 / 10)) >/dev/null
    IFS=, read -r _ throughput _ _ _ _ p99 _ < <("${load[@]}" -n "$2" | tail -n 1 | tr -d '"')
    redis-cli -s redis.sock shutdown nosave
    wait $job
    note "$1" "$throughput"
    note "$1_p99" "$p99"
}

requests=$((400000 / SHRINK))
for ((run = 0; run < RUNS; run++)); do
    measure untraced $requests
    measure sampled $requests record --sample 512K --
    measure rows $requests record --fast --
    measure heaptrack $requests heaptrack_record
    measure breakpoint $((requests / 40)) record --
done

heading "redis-server, $requests SETs from 50 clients on a Unix socket"
for series in untraced:untraced 'sampled:--sample 512K' rows:--fast heaptrack:heaptrack \
    breakpoint:breakpoints; do
    show "${series#*:}" "$(calculate "$(median "${series%%:*}") / 1000")" 'k/s'
    show '  99th percentile' "$(median "${series%%:*}_p99")" ms
done
show '--sample 512K, throughput lost' "$(calculate "100 - 100 * $(ratio sampled untraced)")" % '<=' 2
