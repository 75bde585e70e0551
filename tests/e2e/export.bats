#!/usr/bin/env bats
# alloctrace export: each format is opened in its real reader, and its totals compared with SQL.

load server

FORMATS=(folded svg pprof massif callgrind)
declare -gA COLUMNS_OF=([peak]=peak_bytes [live]=live_bytes [bytes]=bytes [count]=count
    [temporary]=temporary)

pprof() {
    HOME=$BATS_FILE_TMPDIR go tool pprof -symbolize=none -nodefraction=0 "$@" 3>&-
}

# Usage: pprof_total TYPE FILE...
pprof_total() {
    local unit=B
    [[ $1 == *_space ]] || unit=count
    pprof -top -unit=$unit -sample_index="$1" "${@:2}" | sed -n 's/.* of \([0-9]*\)B\? total$/\1/p'
}

# Brendan Gregg's script, which Debian ships in this package.
flamegraph() {
    perl /usr/share/perl5/Devel/NYTProf/flamegraph.pl --minwidth 0 "$@"
}

# Usage: annotate FILE EVENT [OPTION...]. Prints "COST NAME" lines.
annotate() {
    callgrind_annotate --auto=no --threshold=100 --show-percs=no --show="$2" "${@:3}" "$1" 2>&1 |
        tr -d , | sed 's/^ *//; s/  */ /'
}

# Usage: xpath EXPRESSION FILE
xpath() {
    xmllint --xpath "$@"
}

# Usage: in_chromium FILE <SCRIPT. Prints what the script returns, once the graph's own has run.
in_chromium() {
    command -v chromium >/dev/null || skip 'needs Chromium'
    local options=(--headless --disable-gpu --no-first-run --disable-background-networking
        --disable-component-update --disable-sync --user-data-dir="$PWD/chromium")
    ((EUID != 0)) || options+=(--no-sandbox)
    {
        sed '$d' "$1"
        echo '<script><![CDATA[ document.documentElement.dataset.result = (() => {'
        cat
        echo '})(); ]]></script></svg>'
    } >driven.svg
    HOME=$PWD timeout 300 chromium "${options[@]}" --dump-dom "file://$PWD/driven.svg" \
        2>chromium.log 3>&- >dom.svg
    RESULT=$(xpath 'string(/*/@data-result)' dom.svg)
}

@test "pprof has the four heap types, with lines and inlined frames" {
    alloctrace export "$TRACE" -o heap.pb.gz
    gzip -t heap.pb.gz
    assert_equal "$(pprof_total alloc_objects heap.pb.gz)" "$(heap_total count)"
    assert_equal "$(pprof_total alloc_space heap.pb.gz)" "$(heap_total bytes)"
    assert_equal "$(pprof_total inuse_objects heap.pb.gz)" "$(heap_total live_count)"
    assert_equal "$(pprof_total inuse_space heap.pb.gz)" "$(heap_total live_bytes)"
    run -0 pprof -top -lines -unit=B heap.pb.gz
    assert_contains "$output" 'Type: inuse_space'
    assert_matches "$output" \
        "^ *9600B .* copy_token .*server.c:$(line_of server.c '/* the leak') \(inline\)"
}

@test "pprof names the program as its file, although a library allocated first" {
    echo 'int main() { return !new int; }' | g++ -x c++ -o newer -
    record -q --force -- ./newer
    alloctrace export "$TRACE" -o heap.pb.gz
    run -0 pprof -top heap.pb.gz
    assert_matches "$output" '^File: newer$'
}

# Go's pprof numbers everything anew as it reads, so these look at the file itself.
decode_pprof() {
    gzip -dc "$1" | protoc-c --decode=pprof.Profile -I "$ROOT/cli/formats" pprof.proto
}

# Usage: pprof_ids MESSAGE FILE. Prints the id of each, in the order of the file.
pprof_ids() {
    decode_pprof "$2" | awk -v opening="$1 {" '$0 == opening { getline; print $2 }'
}

# Usage: pprof_field NAME FILE
pprof_field() {
    decode_pprof "$2" | sed -n "s/^$1: //p"
}

@test "pprof's ids count up from 1, as Parca requires, and a window has its own time" {
    local message start
    alloctrace export "$TRACE" -o whole.pb.gz
    for message in mappings locations functions; do
        pprof_ids "$message" whole.pb.gz >ids
        (($(wc -l <ids) > 1))
        assert_equal "$(<ids)" "$(seq "$(wc -l <ids)")"
    done

    alloctrace export "$TRACE" --since 1ms --until 3ms -o window.pb.gz
    start=$(pprof_field time_nanos whole.pb.gz)
    assert_equal "$(pprof_field time_nanos window.pb.gz)" $((start + 1000000))
    assert_equal "$(pprof_field duration_nanos window.pb.gz)" 2000000
}

@test "pprof shows the peak when asked" {
    alloctrace export "$TRACE" --by peak -o heap.pb.gz
    run -0 pprof -top -unit=B heap.pb.gz
    assert_contains "$output" "of $(heap_total peak_bytes)B total"
}

@test "pprof merges the traces of two runs, address by address" {
    TRACE=short.db record -q -- "$TARGETS/server" 50
    alloctrace export "$TRACE" -o long.pb.gz
    alloctrace export short.db -o short.pb.gz
    pprof -proto long.pb.gz short.pb.gz >both.pb.gz
    assert_equal "$(pprof_total alloc_space both.pb.gz)" \
        $(($(heap_total bytes) + $(heap_total bytes short.db)))
    run -0 pprof -top -addresses -unit=B both.pb.gz
    assert_matches "$output" '^ *10400B .* copy_token'
}

@test "massif has the peak, the end and a history that agrees with the blocks" {
    alloctrace export "$TRACE" -o massif.out
    run -0 ms_print massif.out
    output=${output//,/}
    assert_matches "$output" 'Detailed snapshots: .*\(peak\)'
    assert_matches "$output" "^100.00% \($(heap_total peak_bytes)B\) \(heap allocation"
    assert_matches "$output" "^100.00% \($(heap_total live_bytes)B\) \(heap allocation"
    assert_matches "$output" '\(1048576B\) 0x[0-9A-F]+: build_index \(server.c:[0-9]+\)'

    # Times are in whole milliseconds, so each snapshot is from within one.
    local time bytes
    read -r time bytes < <(awk -F= '$1 == "snapshot" { n = $2 } n == 75 && /^(time|mem_heap_B)=/ {
        printf "%s ", $2 } END { print "" }' massif.out)
    assert_query "SELECT $bytes BETWEEN
            sum(size * (alloc_ns <= t AND ifnull(free_ns > t + 1e6, 1))) AND
            sum(size * (alloc_ns <= t + 1e6 AND ifnull(free_ns > t, 1)))
        FROM blocks, (SELECT $time * 1e6 AS t) WHERE kind = 'heap'" 1
}

@test "massif takes one process of several, and says which" {
    record -q --force --follow -- sh -c "$TARGETS/server 5; $TARGETS/server 210; true"
    run -0 alloctrace export "$TRACE" -o massif.out
    assert_matches "$output" 'holds one process: .*server 210'
    run -0 ms_print massif.out
    assert_contains "${output//,/}" \
        "($(query "SELECT max(peak_bytes) FROM totals WHERE kind = 'heap'")B)"
}

@test "callgrind has every figure, and counts recursion once" {
    alloctrace export "$TRACE" -o callgrind.out
    for by in "${!COLUMNS_OF[@]}"; do
        run -0 annotate callgrind.out "${by^}" --inclusive=yes
        assert_matches "$output" "^$(heap_total "${COLUMNS_OF[$by]}") PROGRAM TOTALS"
        assert_matches "$output" "^$(heap_total "${COLUMNS_OF[$by]}") .*server.c:main "
        assert_lacks "$output" WARNING
    done
    run -0 annotate callgrind.out Bytes --inclusive=yes
    assert_matches "$output" '^540000 .*:parse_level '
    run -0 annotate callgrind.out Live --auto=yes
    assert_matches "$output" '^9600 .*/\* the leak'
}

@test "folded stacks make a flame graph, by any figure" {
    for by in "${!COLUMNS_OF[@]}"; do
        alloctrace export "$TRACE" --format folded --by "$by" >stacks
        assert_contains "$(flamegraph stacks | tr -d ,)" \
            "all ($(heap_total "${COLUMNS_OF[$by]}") samples 100%)"
    done
    run -0 alloctrace export "$TRACE" --format folded --by live
    assert_matches "$output" ';main;handle_request;open_session;copy_token 9600$'
}

@test "the SVG is one file with the totals, by any figure" {
    for by in "${!COLUMNS_OF[@]}"; do
        alloctrace export "$TRACE" --by "$by" -o graph.svg
        assert_equal "$(xpath 'string(//*[@data-name="main"]/@data-amount)' graph.svg)" \
            "$(heap_total "${COLUMNS_OF[$by]}")"
    done
    assert_equal "$(xpath 'count(//@*[local-name() = "href" or local-name() = "src"])' graph.svg)" 0
}

@test "in Chromium the SVG zooms and searches, and runs no name" {
    make_names_hostile
    alloctrace export "$TRACE" --by live -o graph.svg
    in_chromium graph.svg <<'SCRIPT'
const named = (start) => document.querySelector(`[data-name^="${start}"]`);
const share = (start) => Math.round(100 * named(start).querySelector("rect").getBoundingClientRect().width /
    named("main").querySelector("rect").getBoundingClientRect().width);
const seen = [document.querySelectorAll("script").length, share("open_session")];
named("open_session").dispatchEvent(new MouseEvent("click"));
seen.push(share("open_session"), share("<script>"));
document.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape" }));
seen.push(share("<script>"));
document.getElementById("search").value = "A;B";
document.getElementById("search").dispatchEvent(new Event("input"));
return [...seen, document.getElementById("found").textContent].join("|");
SCRIPT
    assert_equal "$RESULT" '2|15|100|0|77|7.74% matched'
}

@test "hostile names stay text in every format" {
    local live script='<script>alert(1)</script>]]>&"'
    live=$(heap_total live_bytes)
    make_names_hostile
    for format in "${FORMATS[@]}"; do
        alloctrace export "$TRACE" --by live --format "$format" -o "$format"
        [[ $format == pprof ]] || assert_harmless "$format"
    done

    assert_equal "$(wc -l <folded)" 3
    assert_matches "$(<folded)" ';handle_request;a\\x3bb #c 5000$'
    assert_contains "$(flamegraph folded | tr -d ,)" "all ($live samples"

    assert_equal "$(xpath 'count(//*[local-name() = "script"])' svg)" 1
    assert_equal "$(xpath 'string(//*[@data-amount=50000]/@data-name)' svg)" "$script"

    pprof -top -unit=B pprof >top
    assert_harmless top
    assert_contains "$(<top)" "$script"
    assert_matches "$(<top)" '^ *5000B .* a;b #c$'

    run -0 ms_print massif
    assert_contains "$output" "$script"
    assert_contains "$output" 'a;b \x23c'

    run -0 annotate callgrind Live
    assert_matches "$output" "^$live PROGRAM TOTALS"
    assert_matches "$output" '^9600 .*fn=y'
    assert_lacks "$output" WARNING
}

@test "filters apply, and a selection of nothing is still a file that its reader opens" {
    run -0 alloctrace export "$TRACE" --format folded --function open_session --at "$(leaked_at 10)"
    assert_matches "$output" ';copy_token 160$'
    for format in "${FORMATS[@]}"; do
        alloctrace export "$TRACE" --since 1h --format "$format" -o "$format"
    done
    assert_equal "$(<folded)" ''
    run -0 alloctrace export "$TRACE" --kind custom -o empty.svg
    assert_contains "$output" 'note: No allocations (custom).'
    xmllint --noout svg
    assert_contains "$(pprof -raw pprof)" inuse_space
    assert_contains "$(ms_print massif)" 'Number of snapshots'
}

@test "a failed export leaves files as they were" {
    echo precious >kept.svg
    run -1 alloctrace export missing.db -o kept.svg
    assert_equal "$(cat kept.svg*)" precious
    run -1 alloctrace export "$TRACE" --format svg -o "$TRACE"
    assert_contains "$output" 'will not replace'
    cmp "$TRACE" "$BATS_FILE_TMPDIR/$TRACE"
    run -1 alloctrace export "$TRACE" --format svg -o /dev/full
    assert_contains "$output" 'No space left'
    run -2 alloctrace export "$TRACE" -o unknown.txt
    run -2 alloctrace export "$TRACE" --format png
}

@test "pprof is not written to a terminal" {
    run -1 script -qec "$ALLOCTRACE export $TRACE --format pprof" /dev/null
    assert_contains "$output" 'to a terminal'
}

@test "memory does not follow the number of blocks" {
    ! is_sanitized || skip "a sanitizer's memory is not ours"
    edit "INSERT INTO block_rows SELECT b.* FROM block_rows b, generate_series(1, 400)"
    (($(stat -c %s "$TRACE") > 24 << 20))
    for format in "${FORMATS[@]}"; do
        prlimit --data=$((16 << 20)) "$ALLOCTRACE" export "$TRACE" --since 1ns --format "$format" -o out
    done
}

@test "a slow export shows progress, on a terminal only" {
    # The first line fills the pipe, whose reader then waits for longer than progress is held back.
    deepen_site 1 20000
    deepen_site 2 20000
    local slowly="$ALLOCTRACE export $TRACE --format folded --by count |
        { head -c 1 && sleep 0.5 && cat; } >stacks"
    run -0 script -qec "$slowly" /dev/null
    assert_matches "$output" 'writing\.\.\. +[0-9]+%'
    run -0 sh -c "$slowly"
    assert_equal "$output" ''
}
