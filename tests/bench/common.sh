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

heaptrack_record() {
    heaptrack -o "$PWD/heaptrack.out" "$@"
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
