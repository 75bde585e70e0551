#!/usr/bin/env bats
# The manual, the README and the completions say what the program does.

load server

MANUAL=$ROOT/man/alloctrace.1
DB_MANUAL=$ROOT/man/alloctrace-db.5
OF_OTHER_PROGRAMS='--perf-basic-prof|--interpreted-frames-native-stack|--now'
OF_OTHER_PROGRAMS+='|--native|--trace-python-allocators'
COMPLETION=$(dirname "$ALLOCTRACE")/completion/alloctrace

commands() {
    alloctrace --help | sed -n '/^Commands/,/^$/s/^  \([a-z]*\) .*/\1/p'
}

# Usage: help_options [COMMAND]. Prints lines such as "-o, --output FILE".
help_options() {
    alloctrace "$@" --help | grep -oP '^  (\K-., |    \K)--[a-z-]+( [^ ]+)?' | sort
}

# Usage: long_options [COMMAND]
long_options() {
    help_options "$@" | grep -o -- '--[a-z-]*' | sort
}

# Usage: part_of FILE HEADING
part_of() {
    awk -v heading="$2" '/^\.S[hs] / { inside = substr($0, 5) == heading } inside' "$1"
}

# Usage: manual_options HEADING [PAGE]. Prints the same form as help_options.
manual_options() {
    part_of "${2:-$MANUAL}" "$1" | sed -nE '/^\.It Fl /{ s/^\.It //; s/Fl (.) , /-\1, Fl /; s/Fl /-/
        s/ (Ar|Cm) / /; s/ \| /|/g; p }' | sort
}

# Usage: assert_page_has_options COMMAND. Those of a recording need not be repeated there.
assert_page_has_options() {
    local documented
    documented=$(manual_options OPTIONS "$ROOT/man/alloctrace-$1.1")
    assert_equal "$(comm -23 <(echo "$documented") <(help_options "$1"))" ''
    assert_equal "$(help_options "$1" | comm -23 - <(echo "$documented") |
        comm -23 - <(manual_options Recording) | comm -23 - <(manual_options 'Shared options'))" ''
}

# Usage: examples <MDOC. Prints each literal block, and ends it with a NUL.
examples() {
    sed -n '/^\.Bd -literal/,/^\.Ed/{ /^\.Bd/d; s/^\.Ed$/\x00/; s/\\e/\\/g; p }'
}

# Usage: follow_recipe HEADING. Runs its commands, with a tenth of a second for each minute.
follow_recipe() {
    mkdir bin
    ln -s "$ALLOCTRACE" bin/alloctrace
    cp "$TARGETS/server" .
    spawn "$TARGETS/traceable" "$TARGETS/server" 0 >server.log
    wait_until grep -q serving server.log
    part_of "$MANUAL" "$1" | examples | tr -d '\0' | sed -E 's/^\$ //; s/\b([0-9]+)m\b/\100ms/' >recipe
    PATH=$PWD/bin:$PATH pid=$PID run -0 timeout "$PATIENCE" bash -e recipe 3>&-
}

@test "the manual has each command's options, and no others" {
    local command shared unused own
    shared=$(manual_options 'Shared options' | sed 's/|first$//')
    unused=$shared
    for command in '' $(commands); do
        assert_contains "$(part_of "$MANUAL" "${command:-Recording}")" .Ss
        if [[ -e $ROOT/man/alloctrace-$command.1 ]]; then
            assert_page_has_options "$command"
            continue
        fi
        own=$(help_options ${command:+"$command"} | sed 's/|first$//')
        assert_equal "$(manual_options "${command:-Recording}")" "$(comm -23 - <(echo "$shared") <<<"$own")"
        unused=$(comm -23 - <(echo "$own") <<<"$unused")
    done
    assert_equal "$unused" ''
}

@test "the README and the manual mention no option that does not exist" {
    local known
    known=$(for command in '' $(commands); do long_options ${command:+"$command"}; done | sort -u)
    assert_equal "$(sed 's/\<Fl -/--/g' "$ROOT/README" "$ROOT"/man/* |
        grep -oP '(?<![\w-])--[a-z][a-z-]*' | sort -u | comm -23 - <(echo "$known") |
        grep -vxE -e "$OF_OTHER_PROGRAMS")" ''
}

# Usage: bash_offers WORD...
bash_offers() {
    bash -c 'source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _alloctrace alloctrace "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; printf "%s\n" "${COMPREPLY[@]}"' \
        "$COMPLETION.bash" alloctrace "$@" | sort
}

fish_offers() {
    HOME=$PWD fish --no-config -c "source $COMPLETION.fish; complete -C 'alloctrace $*'" | cut -f1 | sort
}

# zsh completes only on a terminal. There, compadd is made to print what it is given.
zsh_offers() {
    install -D "$COMPLETION.zsh" functions/_alloctrace
    cat >.zshrc <<'SCRIPT'
fpath=($PWD/functions $fpath)
autoload compinit && compinit -uD
compadd() {
    local -a offered
    [[ " $* " == *' -'[OAD]* ]] || { builtin compadd -O offered "$@"; print -l -- $offered >>offers }
    builtin compadd "$@"
}
comppostfuncs=(finish)
finish() { touch finished }
PS1='ready> '
SCRIPT
    rm -f offers finished
    open_terminal "ZDOTDIR=$PWD exec zsh -d"
    wait_until on_screen '^ready>'
    terminal send-keys "alloctrace $*" Tab
    wait_until test -e finished
    kill_tree "${STARTED[-1]}"
    wait_until has_ended "${STARTED[-1]}"
    grep . offers | sort -u
}

# Usage: assert_completes SHELL
assert_completes() {
    local command
    for command in '' $(commands); do
        "$1_offers" ${command:+"$command"} -- >offered
        assert_equal "$(<offered)" "$(long_options ${command:+"$command"})"
    done
    "$1_offers" s >offered
    assert_equal "$(<offered)" "$(commands | grep ^s | sort)"
    "$1_offers" export --format p >offered
    assert_equal "$(<offered)" pprof
}

@test "bash completes commands, options and their values" {
    assert_completes bash
}

@test "so does zsh" {
    assert_completes zsh
}

@test "so does fish" {
    assert_completes fish
}

@test "the database manual has every public table, view, column and key" {
    local name
    for name in $(query "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')"); do
        awk -v table="CREATE TABLE $name " '/^-- Private/ { private = 1 } /^$/ { private = 0 }
            private && index($0, table) { exit 1 }' "$ROOT/db/schema.sql" || continue
        assert_equal "$(part_of "$DB_MANUAL" "$name" | sed -n 's/^\.It Va //p' | grep -oE '\w+')" \
            "$(query "SELECT name FROM pragma_table_info('$name')")"
    done
    assert_equal "$(part_of "$DB_MANUAL" meta | awk '$2 == "Li" { print $3 }' | LC_ALL=C sort)" \
        "$(query 'SELECT key FROM meta ORDER BY 1')"
}

@test "each worked query has an answer, the same in both shells" {
    local queries sql
    record -q --force -- "$TARGETS/demo"
    mapfile -d '' -t queries < <(part_of "$DB_MANUAL" EXAMPLES | examples | head -c -1)
    ((${#queries[@]} > 5))
    for sql in "${queries[@]}"; do
        run -0 alloctrace sql "$TRACE" --json "$sql"
        assert_json 'length > 0 and all(.[0][]; . != null)' true || fail "$sql"
        assert_json '[.[][] | strings]' "$(sqlite3 -json "$TRACE" "$sql" | jq -c '[.[][] | strings]')"
        assert_json length "$(query "$sql" | wc -l)"
    done
}

@test "recipe: a large service" {
    follow_recipe 'A service that is already large'
    assert_contains "$output" 'Who holds the'
    assert_equal "$(TRACE=both.db query 'SELECT count(*) FROM scans')" 2
}

@test "recipe: a growing service" {
    follow_recipe 'A service that keeps growing'
    assert_contains "$output" 'Not freed (heap, older than 100'
    assert_contains "$output" 'grow.db@500ms'
    assert_equal "$(TRACE=watch.db meta min_lifetime_ns)" 100000000
}

@test "recipe: a peak" {
    follow_recipe 'A peak'
    assert_matches "$output" '1.0 MiB .* build_index'
    assert_contains "$(<peak.svg)" build_index
}

@test "recipe: churn" {
    follow_recipe 'Allocation churn'
    assert_matches "$output" ' 1,800 .* parse_level'
}

@test "recipe: a leak gate" {
    follow_recipe 'A leak gate in CI'
    assert_matches "$output" '48.8 KiB +1 +leak:load_config'
}

@test "recipe: a container" {
    follow_recipe 'A process in a container'
    assert_contains "$output" copy_token
}

@test "recipe: a stripped binary" {
    follow_recipe 'A stripped binary'
    assert_matches "$output" 'load_config +server.c:[0-9]+'
}

@test "recipe: the heap and RSS" {
    follow_recipe 'Why the heap is not RSS'
    assert_matches "$output" 'seconds +heap_bytes +mmap_bytes +rss_bytes'
}
