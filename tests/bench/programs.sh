#!/usr/bin/env bash
# Usage: programs.sh [python|cc1plus|sqlite|perl...]. Real programs, beside heaptrack.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

# Each of these sets `title`, and `command` to a run that is this many times the usual size.

prepare_python() {
    title='python3 on malloc, parsing half of its library'
    export PYTHONMALLOC=malloc
    command=(/usr/bin/python3 -c "
import ast, pathlib
for path in sorted(pathlib.Path(ast.__file__).parent.glob('*.py'))[::2 * $SHRINK] * $1:
    ast.dump(ast.parse(path.read_bytes()))")
}

prepare_cc1plus() {
    title='cc1plus -O2, on a file that fills maps and sorts vectors'
    {
        printf '#include <%s>\n' algorithm map string vector
        for ((i = 0; i < 3 * $1; i++)); do
            echo "struct item$i { std::string name; int rank; };
            int use$i(std::map<std::string, std::vector<item$i>> &groups, const char *key) {
                auto &items = groups[key];
                items.push_back({key, $i});
                std::sort(items.begin(), items.end(), [](auto &a, auto &b) { return a.rank < b.rank; });
                return items.size();
            }"
        done
    } | g++ -E -x c++ - >source.ii
    command=("$(g++ -print-prog-name=cc1plus)" -quiet -fpreprocessed -O2 source.ii -o source.s)
}

prepare_sqlite() {
    title='sqlite3, inserting 400,000 rows and indexing them'
    command=(sqlite3 -init /dev/null :memory: "
        CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT, amount REAL);
        WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT $((400000 * $1 / SHRINK)))
        INSERT INTO t SELECT i, printf('name-%d', i * 7919 % 100003), i / 3.0 FROM n;
        CREATE INDEX by_name ON t (name);
        SELECT count(DISTINCT name) FROM t;")
}

prepare_perl() {
    title='perl, filling hashes'
    command=(perl -e "for (1 .. 5 * $1) { my %h; \$h{\"key\$_\"} = [\$_, \"value\$_\"] for 1 .. 200000 / $SHRINK }")
}

(($#)) || set -- python cc1plus sqlite perl
for program; do
    rm -f series.*
    "prepare_$program" 1
    for ((run = 0; run < RUNS; run++)); do
        timed untraced "${command[@]}"
        timed heaptrack heaptrack_record "${command[@]}"
        timed rows record --fast -- "${command[@]}"
        check_whole
        blocks=$(query "SELECT count FROM totals WHERE kind = 'heap'")
        timed totals record --fast --min-lifetime 1s -- "${command[@]}"
        check_whole
    done
    "prepare_$program" "$(times_for_long_run)"
    time_sampling "${command[@]}"
    heading "$title: $blocks blocks"
    show_shares "$program" s 1.05
done
