# What the benchmarks share. Each can be run by itself once `make all targets` has been:
#
#   tests/bench/churn.sh
#   RUNS=1 SHRINK=20 tests/bench/churn.sh     a quick look, at a twentieth of the size
#
# A benchmark fails if it misses a required figure, or if a trace has wrong totals.
# shellcheck shell=bash

set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
ALLOCTRACE=${ALLOCTRACE:-$ROOT/build/alloctrace}
TARGETS=${TARGETS:-$ROOT/build/targets}
RUNS=${RUNS:-5}
SHRINK=${SHRINK:-1}

SCRATCH=$(mktemp -d)
cd "$SCRATCH"

finish() {
    local status=$? job
    for job in $(jobs -p); do
        kill "$job" 2>/dev/null || true
    done
    [[ ! -e missed ]] || status=1
    rm -rf "$SCRATCH"
    exit $status
}
trap finish EXIT

calculate() {
    awk "BEGIN { printf \"%.9g\\n\", ($1) }"
}

# Usage: note SERIES VALUE. Contenders take turns within each run, so that drift hits them alike.
note() {
    echo "$2" >>"series.$1"
}

# Usage: median SERIES
median() {
    sort -g "series.$1" |
        awk '{ value[NR] = $1 } END { print (value[int((NR + 1) / 2)] + value[int(NR / 2) + 1]) / 2 }'
}

# Usage: ratio SERIES SERIES
ratio() {
    calculate "$(median "$1") / $(median "$2")"
}

# Usage: timed SERIES COMMAND... Notes the seconds that it takes, and leaves its output in `output`.
timed() {
    rm -f trace.db* heaptrack.*
    local start=$EPOCHREALTIME
    "${@:2}" >output 2>errors || { cat errors >&2 && return 1; }
    note "$1" "$(calculate "$EPOCHREALTIME - $start")"
}

# Usage: record OPTION... -- COMMAND...
record() {
    "$ALLOCTRACE" -q --force -o trace.db "$@"
}

# Usage: record_watching_memory SERIES ARGUMENT... Notes the most bytes that the recorder held.
record_watching_memory() {
    local recorder kib most=0
    "$ALLOCTRACE" -q --force -o trace.db "${@:2}" &
    recorder=$!
    while kib=$(awk '$1 == "VmHWM:" { print $2 }' "/proc/$recorder/status" 2>/dev/null) &&
        [[ $kib ]]; do
        most=$kib
        sleep 0.05
    done
    wait $recorder
    note "$1" $((most * 1024))
}

# On some programs heaptrack would take all the memory that the machine has.
heaptrack_record() {
    prlimit --as=$((6 << 30)) heaptrack -o "$PWD/heaptrack.out" "$@"
}

query() {
    sqlite3 -init /dev/null -batch -readonly -cmd '.timeout 10000' trace.db "$1"
}

# Usage: printed WORD. The number that follows this word in the target's line of results.
printed() {
    grep -oP "(^| )$1 \\K[0-9.]+" output | tail -n 1
}

# Usage: check_totals FUNCTION. Speed counts only if the trace has what the target says it did.
check_totals() {
    local traced
    traced=$(query "SELECT sum(count), sum(bytes) FROM sites WHERE function = '$1'")
    if [[ $traced != "$(printed blocks)|$(printed bytes)" ]]; then
        echo "The trace has $traced for $1, but the target says: $(<output)" >&2
        return 1
    fi
}

# For a program that does not say what it did.
check_whole() {
    [[ $(query "SELECT value FROM meta WHERE key = 'lost_events'") == 0 ]] ||
        { echo 'The trace has lost events.' >&2 && return 1; }
}

heading() {
    printf '\n%s (median of %d)\n' "$1" "$RUNS"
}

# Usage: show LABEL VALUE UNIT [<=|>= REQUIRED [AIM]]
show() {
    local verdict=
    if (($# > 3)); then
        verdict="required $4 $5${6:+, aim $6}: "
        if [[ $(calculate "$2 $4 $5") == 0 ]]; then
            verdict+=MISSED
            touch missed
        elif [[ ${6-} && $(calculate "$2 $4 $6") == 1 ]]; then
            verdict+='aim met'
        else
            verdict+=met
        fi
    fi
    printf '  %-46s %10.2f %-9s %s\n' "$1" "$2" "$3" "$verdict" | sed 's/ *$//'
}

# How many times the size of the series `untraced` a run must be, to take five seconds or more.
times_for_long_run() {
    calculate "int(5.5 / $SHRINK / $(median untraced)) + 1"
}

# Usage: time_sampling COMMAND... Notes the series `slowdown`, from pairs of runs.
time_sampling() {
    local run series order=(plain sampled)
    for ((run = 0; run < RUNS; run++)); do
        for series in "${order[@]}"; do
            if [[ $series == plain ]]; then
                timed plain "$@"
            else
                timed sampled record --sample 512K -- "$@"
            fi
        done
        note slowdown "$(calculate "$(tail -n 1 series.sampled) / $(tail -n 1 series.plain)")"
        order=("${order[1]}" "${order[0]}")
    done
}

# Usage: share SERIES. The time that it adds to `untraced`, as a share of what `heaptrack` adds.
share() {
    calculate "($(median "$1") - $(median untraced)) / ($(median heaptrack) - $(median untraced))"
}

# Usage: show_shares NAME UNIT MOST-SLOWDOWN. Judges the series rows, totals and slowdown, and adds
# them to the table that all.sh prints last.
show_shares() {
    local series
    for series in untraced:untraced heaptrack:heaptrack rows:--fast 'totals:--fast --min-lifetime 1s'; do
        show "${series#*:}" "$(median "${series%%:*}")" "$2"
    done
    show '--fast, of what heaptrack adds' "$(share rows)" share '<=' 0.5 0.333
    show '--min-lifetime 1s, of what heaptrack adds' "$(share totals)" share '<=' 0.333 0.2
    show '--sample 512K, against untraced' "$(median slowdown)" times '<=' "$3" 1.03
    printf '  %-20s %10.2f %18.2f %14.2f\n' "$1" "$(share rows)" "$(share totals)" \
        "$(median slowdown)" >>"${TABLE:-/dev/null}"
}
