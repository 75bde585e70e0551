#!/usr/bin/env bash
# Usage: run.sh BUILD [NAME...]
# Runs the unit and end-to-end suites of these names (patterns; all by default), several at a time,
# and leaves what each printed in BUILD/results. Suites named record_* run once for each engine: on
# breakpoint and fast, or on those of their "# Engines:" line. With ENGINES=one, each runs on
# just one of those, and the suites take turns. With STRESS set, the suites in tests/stress are among
# them.
set -uo pipefail
shopt -s nullglob

build=$1
shift
results=$build/results
turn=0
# The tests spend much of their time waiting.
JOBS=${JOBS:-$((2 * $(nproc)))}

# Usage: run_suite LABEL COMMAND...
run_suite() {
    local tap=$results/$1.tap started=$SECONDS
    if ! timeout --foreground -k 10 14400 "${@:2}" >"$tap" 2>&1 </dev/null && ! grep -q '^not ok' "$tap"; then
        echo "not ok - $1 ended abnormally" >>"$tap"
    fi
    if grep -q '^not ok' "$tap"; then
        printf 'FAIL  %s\n%s\n' "$1" "$(grep -v '^ok ' "$tap" | sed 's/^/      /')"
    else
        printf 'ok    %-36s %3d tests %4d s\n' "$1" "$(grep -c '^ok ' "$tap")" $((SECONDS - started))
    fi
}

queue() {
    while (($(jobs -rp | wc -l) >= JOBS)); do wait -n; done
    run_suite "$@" &
}

interrupt() {
    local job
    for job in $(jobs -p); do
        kill -INT -- "-$job"
    done
    exit 130
}

rm -rf "$results"
mkdir -p "$results"
# Job control, so that the suites do not inherit an ignored SIGINT.
set -m
trap interrupt INT TERM

for pattern in "${@:-*}"; do
    for file in tests/e2e/*.bats tests/unit/*_test.c ${STRESS:+tests/stress/*.bats}; do
        name=$(basename "${file%.*}")
        # shellcheck disable=SC2053 # the right side is a pattern
        [[ $name == $pattern || $name == ${pattern}_test ]] || continue
        case $file in
        *.c) queue "$name" env CMOCKA_MESSAGE_OUTPUT=TAP "$build/${file%.c}" ;;
        */record_*)
            listed=$(sed -n 's/^# Engines: //p' "$file")
            read -ra engines <<<"${listed:-breakpoint fast}"
            wanted=${ENGINES-}
            [[ $wanted != one ]] || wanted=${engines[++turn % ${#engines[@]}]}
            for engine in "${engines[@]}"; do
                [[ " ${wanted:-$engine} " == *" $engine "* ]] || continue
                queue "$name.$engine" env ENGINE="$engine" bats --tap --timing "$file"
            done
            ;;
        *) queue "$name" bats --tap --timing "$file" ;;
        esac
    done
done
wait

tests/tally.sh "$results"/*.tap
