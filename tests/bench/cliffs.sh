#!/usr/bin/env bash
# Shapes of a program that could cost many times the usual, each beside the same work without it.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

pairs=$((2000000 / SHRINK))
# With --sample 4K, about two in three of the kept blocks are samples.
kept=$((400000 / SHRINK))

# Usage: time_loop SERIES MODE SHAPE PAIRS LIVE. Notes the nanoseconds that the target measures.
time_loop() {
    timed whole record "$2" -- "$TARGETS/cliffs" "${@:3}"
    note "$1" "$(calculate "$(printed seconds) * 1e9 / $4")"
    [[ $2 != --fast ]] || check_totals cliff_block
}

for ((run = 0; run < RUNS; run++)); do
    for shape in plain rbx coroutine; do
        time_loop $shape --fast $shape $pairs 0
    done
    time_loop formula --fast formula $((pairs / 200)) 0
    time_loop few_samples --sample=4K plain $((pairs * 5)) 0
    time_loop many_samples --sample=4K plain $((pairs * 5)) $kept
    samples=$(query 'SELECT count(*) FROM blocks WHERE size = 4096')
done

heading "Cliffs, against the same loop without each"
show '--fast, a pair' "$(median plain)" ns
show '  beneath a frame that only rbx describes' "$(ratio rbx plain)" times
show '  beneath one that needs libunwind' "$(ratio formula plain)" times
show '  in a coroutine of 16 pages' "$(ratio coroutine plain)" times
show "--sample, with $samples samples live" "$(ratio many_samples few_samples)" times
