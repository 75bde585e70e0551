# Each view of the browser, with the figures on the screen checked against SQL.

load helpers
load story
load screen

@test "the tree opens on the heaviest path, with start-up frames and chains folded" {
    browse
    selects build_report
    shows_figures main "kind = 'heap' AND $(through main)"
    shows_figures serve "$(through serve)"
    shows_figures handle "$(through handle)"
    shows_figures 'work › Cache<>::insert<>' "$(through work)"
    shows '^███▎ +82% .* build_report +shop.c:50$'
    hides '_start|clone3|remember'
    press z
    shows '▾ _start' '▸ clone3'
}

@test "arrows and vi keys move, expand and collapse" {
    browse
    press Down Right
    shows_figures remember "function = 'remember'"
    shows_figures parse "function = 'parse'"
    press l j
    selects parse
    press h Left
    hides remember
    press G
    selects greet
    press g Space
    hides serve
    press '*'
    selects build_report
    press k Up
    selects main
}

@test "each order selects its own culprit, until the user has chosen a node" {
    browse
    for culprit in remember build_report parse parse load_config; do
        press s
        selects "$culprit"
    done
    shows 'FIRST' '100ms .* load_config'
    press G S
    shows '^ +0% .* load_config'
    selects greet
}

@test "a function of several lines shows the heaviest one for the order" {
    browse --by count
    shows ' handle +shop.c:40\+$'
    press S
    shows ' handle +shop.c:30\+$'
}

@test "the bottom-up tree goes from each site to its callers" {
    browse --by live
    press b
    shows bottom-up
    shows_figures remember "function = 'remember'"
    shows_figures 'handle ‹ serve ‹ main' "function = 'remember'"
    press b
    shows top-down
    browse --bottom-up
    shows_figures 'serve ‹ main' "function = 'build_report'"
}

@test "top sites are grouped by line, file, module or function" {
    browse
    press 2
    shows_figures 'parse +util.c:41' "line = 41"
    press o
    shows_figures shop.c "kind = 'heap' AND stack_id NOT IN (41, 64)"
    press o
    shows_figures shop "kind = 'heap'"
    press o
    shows 'sites by function'
    shows_figures remember "function = 'remember'"
    answer / pars
    selects parse
    press Right
    shows 'handle ‹ serve ‹ main'
}

@test "search looks into closed branches, onwards and back" {
    browse
    answer / RE
    selects remember
    press n
    selects greet
    press n
    selects build_report
    press N N
    selects remember
    answer / util.c
    selects parse
    answer / zebra
    shows 'Not found: zebra'
}

@test "the timeline marks each peak, and starts at that of the heap" {
    browse --process 100
    press 3
    shows '^heap 2.4 MiB +▼ peak 2.4 MiB at 5.0 s' '^mapped 2.0 MiB +▼ peak 3.0 MiB at 6.2 s' \
        '^RSS .*▼ peak' '▆█{9}$' '^ {40}\^$'
    press Enter
    shows 'heap, process 100, at 5.0 s'
    shows_live main "$(through main) AND kind = 'heap' AND
        $(live_at "$(query "SELECT max(peak_ns) FROM totals WHERE kind = 'heap' AND count > 3")")"
}

@test "a moment picked on the timeline shows what was live then, in every view" {
    local moment
    moment=$(query 'SELECT time_ns FROM timeline WHERE time_ns BETWEEN 2500e6 AND 2625e6 - 1
                    ORDER BY heap_bytes DESC LIMIT 1')
    browse
    press 3 Home PageDown PageDown l Left
    shows '^ {20}\^$'
    press Enter
    shows_live remember "$(through remember) AND $(live_at "$moment")"
    hides build_report
    press 2
    shows_live 'Cache<>::insert<>' "$(through work) AND $(live_at "$moment")"
    press c
    shows_figures build_report "function = 'build_report'"
}

@test "a range picked on the timeline shows what was allocated in it and is still live" {
    browse
    press 3 Home PageDown PageDown Space PageDown PageDown h
    shows 'From 2.5 s to 5.0 s' '^ {20}\^{20}$'
    press Enter
    shows 'since 2.5 s, until 5.0 s'
    shows_live remember "$(through remember) AND alloc_ns BETWEEN 2.5e9 AND 5e9"
    shows ' 0B +2.0M +32 .* build_report'
    press 3 c
    shows '^ heap: peak' '^ At [0-9.]+ s: Enter' '^ {39}\^$'
}

@test "a mark on the timeline shows growth since then, also after the filter changes" {
    browse --process 100
    press m
    shows 'The recording has ended'
    press 3 m
    shows 'growth since 5.0 s' ' -2.0M .* build_report'
    answer f remember
    hides build_report
    shows "% +\\+$(brief "$(query "SELECT sum(size) FROM blocks
        WHERE $(through remember) AND alloc_ns > 5002e6")") .*remember"
    press m
    shows_figures remember "function = 'remember'"
}

@test "the flame graph is to scale, and can be walked and zoomed" {
    browse --by live
    press 4
    shows '^▏main {71}▏wo…$' 'LIVE 878.9 KiB, 93%'
    press Up Up Up Right
    selects work
    shows "LIVE $(query "SELECT printf('%.1f', live_bytes / 1024.0) FROM sites
                         WHERE $(through work)") KiB"
    press Enter Down
    shows 'zoomed to work' '^▏Cache<>::insert<>$'
    hides main
    press Escape
    shows '^▏main'
    answer / greet
    shows 'zoomed to' '^▏greet$'
    press 1
    selects greet
}

@test "details show the whole stack, and the source of each frame" {
    seq -f $'\tcode %g;' 100 >shop.c
    browse
    answer / load_config
    press Enter
    shows '^  0  xmalloc  util.c:12' '^  4  _start' '^> +11 {6}code 11;' '^ +13 +code 13;' \
        'peak 16.0 KiB  live 16.0 KiB  bytes 16.0 KiB  count 4 '
    press j
    shows '^> +10 +code 10;'
    press g
    shows 'No source \(No such file or directory\): util.c'
    press G
    shows 'no debug information'
    press q
    shows top-down
}

@test "details show sizes, lifetimes, who frees, and the blocks" {
    local size
    browse
    press Up Enter Right
    for size in '64 64 B' '1000 1.0 KiB' '65536 64.0 KiB'; do
        shows "^up to ${size#* } +$(query "SELECT printf('%,d', count(*)) FROM blocks
                                           WHERE size = ${size%% *}") "
    done
    press Right
    shows '^under 1.0 us +2,000 .* 125.0 KiB' '^under 10.0 s +32 .* 2.0 MiB' '^still live +900 '
    press Right
    shows '^ +32 +2.0 MiB  send_report  shop.c:55  from serve' '^2,000 .* release  util.c:46' \
        '^ +900 .*still live'
    selects send_report
    press Right
    shows "$(query "SELECT printf('^ *%d +0x%x +1,000 +1.0 s +live +100', min(id), address)
                    FROM blocks WHERE $(through remember)")"
    press End
    shows 'These are 1,000 of 2,932' 'ID +ADDRESS'
}

@test "wrappers fold into their callers, until a key shows them" {
    browse
    press 2
    shows_figures load_config "function = 'xmalloc'"
    press w
    shows_figures xmalloc "function = 'xmalloc'"
    shows 'std::vector<>::reserve'
    press w
    hides xmalloc
    answer x parse
    shows_figures 'handle +shop.c:40' "function = 'parse'"
    browse --skip 'build_*'
    selects serve
}

@test "code without debug information shows its nearest name, and offsets for lines" {
    change 'UPDATE location_frames SET file_id = NULL, line = NULL;
            UPDATE location_frames SET function_id = NULL WHERE location_id IN (63, 64)'
    browse
    press G k
    shows '^work  shop$'
    shows_figures 'work › shop\+0x3f0 › shop\+0x400' 'stack_id = 64'
    press 2
    shows ' build_report +shop\+0x320$'
}

@test "a long name is short, and whole a key away" {
    browse
    answer / insert
    selects 'Cache<>::insert<>'
    press L
    shows '^void Cache<std::basic_string<char' '>::insert<long>\(long const&\)$'
}

@test "filters choose a function, a process, a thread and a kind" {
    browse
    answer f handle
    shows 'through handle'
    shows_figures 'main . serve . handle' "$(through handle)"
    press c p End Enter
    shows 'heap, process 200'
    shows_figures greet 'process_id = 2'
    press c t
    answer / worker
    press Enter
    shows 'heap, thread 101'
    shows_live 'work › Cache<>::insert<>' 'thread_id = 2'
    hides main
    press c K
    shows_figures 'main › map_arena' "kind = 'mmap'"
    press K P
    shows 'heap, at 5.0 s'
    answer f zebra
    shows 'No allocations'
}

@test "the SQL prompt lists the views, and has a history and results that scroll" {
    browse
    press 5
    shows '^blocks +id, process_id'
    press PageDown PageDown
    shows '^meta +key, value'
    type_text 'SELECT sum(size) AS total FROM blocks'
    press Enter
    shows "^$(query 'SELECT sum(size) FROM blocks')\$"
    type_text "SELECT 'row' || id AS name, printf('%90s', 'far') AS wide FROM blocks"
    press Enter PageDown
    shows '^3,042 rows' '^name' '^row30 '
    press Right Right
    shows 'far$'
    press Left Left Up Up
    shows '^sql> SELECT sum'
    press Escape
    shows 'Enter type a query'
    answer / row2000
    shows '^row2000 '
    press Enter C-u Enter
    shows '^blocks +id'
}

@test "the SQL prompt cannot write, and says when it shows only the first rows" {
    cp "$TRACE" before.db
    browse
    answer 5 'DELETE FROM meta'
    shows 'read-only'
    answer C-u "VACUUM INTO 'copy.db'"
    answer C-u 'SELECT 1 FROM blocks, threads, processes'
    shows 'The first 10,000 rows'
    cmp "$TRACE" before.db
    [[ ! -e copy.db ]]
}

@test "a slow query shows progress, and Esc or Ctrl-C stops it" {
    browse
    answer 5 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n'
    for key in Escape C-c; do
        shows 'Working.*Esc cancels'
        press "$key"
        shows '^Cancelled'
        hides Working
        [[ $key == C-c ]] || press Enter
    done
    answer C-u 'SELECT 6 * 7'
    shows '^ *42$'
}

@test "a slow change of filter, or a slow opening, shows progress and can be cancelled" {
    browse
    change 'DROP TABLE notes;
            CREATE VIEW notes AS WITH RECURSIVE n(text) AS (SELECT 1 UNION ALL SELECT 1 FROM n)
            SELECT NULL AS process_id, text, 0 AS gap FROM n'
    press P
    shows Working
    press Escape
    shows 'Nothing changed: cancelled'
    shows_figures build_report "function = 'build_report'"

    on_terminal "$ALLOCTRACE" view
    shows Working
    press q
    ends_with 0
}

@test "the summary has the command, the totals and what is missing" {
    set_meta mode "'attach'"
    set_meta lost_events 7
    change "DELETE FROM meta WHERE key = 'ended'"
    browse
    shows 'cut off, 10.0 s' 'lost events: see Summary'
    press 6
    shows 'for 10.0 s' '^Command +./shop --open' '^Note +Lost events: 7' 'before the attach' \
        "^heap +2.4 MiB +5.0 s .* $(query "SELECT printf('%,d', max(count)) FROM totals") "
    press PageDown
    shows 'Hooked in libc.so.6: free \(2,032\)'
}

@test "estimates are marked in every view" {
    set_meta sample_bytes 4096
    browse
    shows 'peak ~2.4 MiB' ' ~2.0M +~0B +~2.0M +~32 .*build_report'
    press 3
    shows '^heap ~2.4 MiB' '^mapped 2.0 MiB'
    press 4
    shows 'PEAK ~2.0 MiB'
    press d Right
    shows '^up to 64.0 KiB +~32 '
}

@test "--diff shows the change between two moments, or two traces" {
    browse --diff "$TRACE@4.5s" "$TRACE"
    shows 'NEW less OLD' ' -2.0M .* build_report'
    press 2
    shows "% +\\+$(brief "$(query "SELECT sum(size) FROM blocks
        WHERE $(through remember) AND alloc_ns > 4.5e9")") .*remember"
    press Enter Right
    shows 'a difference has no blocks'
    press 3 Enter
    shows 'FILE@TIME' '^ At 5.0 s in NEW$'

    cp "$TRACE" old.db
    change 'UPDATE site_rows SET live_bytes = live_bytes + 5120 WHERE id = 41'
    browse --diff old.db "$TRACE"
    shows '100% +0B +\+5.0K .*parse'
    hides remember
    press 6
    shows '^OLD +old.db'
    refuses 2 'name OLD and NEW' view --diff old.db
    refuses 2 'FILE@TIME' view --diff --at 1s old.db old.db
    refuses 2 '--diff compares' view old.db old.db
}

@test "help lists the keys, and Tab goes round the views" {
    browse
    press '?'
    shows '^  Up k +up' '^  / +search'
    answer / EDITOR
    shows '^  e +open .EDITOR'
    press Escape
    shows top-down
    for text in 'sites by line' '^heap .*peak' '▏main' '^sql>' '^Command' VERDICT top-down; do
        press Tab
        shows "$text"
    done
    press BTab
    shows VERDICT
}
