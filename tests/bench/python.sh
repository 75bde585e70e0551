#!/usr/bin/env bash
# A real program that allocates heavily: python3 on malloc, parsing its own library.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

export PYTHONMALLOC=malloc
python=(/usr/bin/python3 -c "
import ast, pathlib
for path in sorted(pathlib.Path(ast.__file__).parent.glob('*.py'))[::$SHRINK]:
    ast.dump(ast.parse(path.read_bytes()))")

for ((run = 0; run < RUNS; run++)); do
    timed untraced "${python[@]}"
    timed heaptrack heaptrack_record "${python[@]}"
    timed rows record --fast -- "${python[@]}"
    blocks=$(query "SELECT count FROM totals WHERE kind = 'heap'")
    timed totals record --fast --min-lifetime 1s -- "${python[@]}"
    timed sampled record --sample 512K -- "${python[@]}"
done

heading "python3 with PYTHONMALLOC=malloc, $blocks blocks, whole run"
show untraced "$(median untraced)" s
show 'heaptrack, against untraced' "$(ratio heaptrack untraced)" times
show '--fast, against untraced' "$(ratio rows untraced)" times
show '--fast --min-lifetime 1s, against untraced' "$(ratio totals untraced)" times
show '--sample 512K, against untraced' "$(ratio sampled untraced)" times
show '--fast, faster than heaptrack' "$(ratio heaptrack rows)" times
