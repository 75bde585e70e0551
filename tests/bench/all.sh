#!/usr/bin/env bash
# Usage: all.sh [NAME...]. Runs these benchmarks, or all of them. See common.sh for the settings.
cd "$(dirname "$0")" || exit
(($#)) || set -- breakpoint churn python objects redis hold scale view

echo "$(nproc) x$(grep -m 1 '^model name' /proc/cpuinfo | cut -d: -f2), Linux $(uname -r)"
failed=()
for name; do
    "./$name.sh" || failed+=("$name")
done
if ((${#failed[@]})); then
    printf '\nFailed, or missed a required figure: %s\n' "${failed[*]}"
    exit 1
fi
