#!/usr/bin/env bash
# Usage: all.sh [NAME...]. Runs these benchmarks, or all of them. See common.sh for the settings.
cd "$(dirname "$0")" || exit
(($#)) || set -- breakpoint programs churn redis libraries cliffs objects hold scale view scan watch

echo "$(nproc) x$(grep -m 1 '^model name' /proc/cpuinfo | cut -d: -f2), Linux $(uname -r)"
TABLE=$(mktemp)
export TABLE
trap 'rm -f "$TABLE"' EXIT
failed=()
for name; do
    "./$name.sh" || failed+=("$name")
done
if [[ -s $TABLE ]]; then
    printf '\nTime added, as a share of what heaptrack adds; for sampling, time against untraced\n'
    printf '  %-20s %10s %18s %14s\n' '' --fast '--min-lifetime 1s' '--sample 512K'
    cat "$TABLE"
fi
if ((${#failed[@]})); then
    printf '\nFailed, or missed a required figure: %s\n' "${failed[*]}"
    exit 1
fi
