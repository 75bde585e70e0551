#!/usr/bin/env bash
# --python on a script that does little but allocate, beside memray. MEMRAY_PYTHON names an
# interpreter that has it; otherwise it comes from conda-forge, or tracemalloc stands in for it.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

environment=${PYTHON_ENVIRONMENTS:-$ROOT/build/python}/memray
python=${MEMRAY_PYTHON:-$environment/bin/python}
if [[ ! -x $python ]] && command -v micromamba >/dev/null; then
    micromamba create -q -y -p "$environment" -c conda-forge python=3.11 memray || true
fi
if "$python" -c 'import memray' 2>/dev/null; then
    peer=memray
    peer_options=(-m memray run -q --force -o memray.bin --native --trace-python-allocators)
else
    python=/usr/bin/python3
    peer=tracemalloc
    peer_options=(-X tracemalloc=256)
fi

# Sampling is judged on a longer run, in which the start of the recording counts for little.
short=("$ROOT/tests/bench/objects.py" $((500 / SHRINK + 1)))
long=("$ROOT/tests/bench/objects.py" $((5000 / SHRINK + 1)))

for ((run = 0; run < RUNS; run++)); do
    timed untraced "$python" "${short[@]}"
    timed peer "$python" "${peer_options[@]}" "${short[@]}"
    timed fast record --python --fast -- "$python" "${short[@]}"
    blocks=$(query "SELECT count FROM totals WHERE kind = 'heap'")
    timed totals record --python --fast --min-lifetime 1s -- "$python" "${short[@]}"
    timed long_untraced "$python" "${long[@]}"
    timed sampled record --python --sample 512K -- "$python" "${long[@]}"
done

# Usage: share_of_peer SERIES
share_of_peer() {
    calculate "($(median "$1") - $(median untraced)) / ($(median peer) - $(median untraced))"
}

requirement=()
[[ $peer != memray ]] || requirement=('<=' 0.333 0.2)
heading "--python on $("$python" -V), $blocks blocks, whole run"
show untraced "$(median untraced)" s
show "$peer, against untraced" "$(ratio peer untraced)" times
show '--fast, against untraced' "$(ratio fast untraced)" times
show "--fast adds, of what $peer adds" "$(share_of_peer fast)" share "${requirement[@]}"
show "with --min-lifetime 1s" "$(share_of_peer totals)" share
show '--sample 512K, against untraced' "$(ratio sampled long_untraced)" times '<=' 1.10
