#!/usr/bin/env bash
# A scan of ten million blocks in a map of objects, beside gcore of the same process. LARGE=1 also
# scans a heap of 8 GB, which takes 20 GB of memory in all.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

# Usage: start_target BLOCKS
start_target() {
    : >beats
    "$TARGETS/object_map" "$1" >>beats &
    target=$!
    until [[ -s beats ]]; do sleep 0.1; done
}

# Prints the longest that the heartbeat was held up since the last call, in milliseconds.
longest_pause() {
    local lines
    lines=$(wc -l <beats)
    sleep 0.05
    kill -USR1 "$target"
    while (($(wc -l <beats) == lines)); do sleep 0.01; done
    tail -n 1 beats | cut -d' ' -f2
}

# Usage: measure SERIES COMMAND... Notes its time, its pause and its memory.
measure() {
    longest_pause >/dev/null
    timed "$1.time" /usr/bin/time -f %M -o memory "${@:2}"
    note "$1.pause" "$(longest_pause)"
    note "$1.memory" $(($(<memory) * 1024))
}

# Usage: measure_scan SERIES BLOCKS [OPTION...]. Speed counts only if the answer is right.
measure_scan() {
    measure "$1" "$ALLOCTRACE" scan -p "$target" -o trace.db "${@:3}"
    if [[ $(query "SELECT complete, count FROM scans, scan_holders WHERE name = 'sessions'") != "1|$2" ]]; then
        cat output >&2
        return 1
    fi
}

blocks=$((10000000 / SHRINK))
start_target $blocks
image=$(awk '$1 == "RssAnon:" { print $2 * 1024 }' "/proc/$target/status")
for ((run = 0; run < RUNS; run++)); do
    measure gcore gcore -o core "$target"
    rm "core.$target"
    measure_scan scan $blocks
    measure_scan fork $blocks --method fork
    measure_scan stop $blocks --method stop --max-pause 10s
done
kill "$target"

heading "Scanning $blocks blocks, $((image >> 20)) MiB"
show gcore "$(median gcore.time)" s
show scan "$(median scan.time)" s
show 'scan, to gcore' "$(ratio scan.time gcore.time)" times '<=' 5 2
show "gcore's pause" "$(median gcore.pause)" ms
show "scan's pause" "$(median scan.pause)" ms
show "gcore's pause, to scan's" "$(ratio gcore.pause scan.pause)" times '>=' 20 200
show 'pause by fork' "$(median fork.pause)" ms
show 'pause by stop' "$(median stop.pause)" ms
show 'memory beyond the image' "$(calculate "($(median scan.memory) - $image) / $blocks")" B/block '<=' 70

times=2
[[ -z ${LARGE-} ]] || times=6
start_target $((blocks * times))
for ((run = 0; run < RUNS; run++)); do
    measure_scan large $((blocks * times))
done
show "time a block, with $times times as many" "$(calculate "$(ratio large.time scan.time) / $times")" \
    times '<=' 1.5
