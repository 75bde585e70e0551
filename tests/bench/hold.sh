#!/usr/bin/env bash
# How long attach and detach hold a process of eight threads: by our own clock, and by the target's.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

for engine in breakpoint fast; do
    rm -f series.*
    options=(--duration 200ms)
    [[ $engine == breakpoint ]] || options+=(--fast)
    for ((run = 0; run < RUNS; run++)); do
        : >output
        "$TARGETS/heartbeat" 8 >>output &
        target=$!
        until [[ -s output ]]; do sleep 0.01; done
        record "${options[@]}" -p $target
        kill $target
        wait $target
        note longest "$(printed longest)"
        for moment in attach detach; do
            note $moment "$(query "SELECT value / 1e6 FROM meta WHERE key = '${moment}_ns'")"
        done
    done

    heading "Holding eight threads, $engine engine"
    show attach "$(median attach)" ms '<=' 20
    show detach "$(median detach)" ms '<=' 20
    show 'longest pause that a thread saw' "$(median longest)" ms
done
