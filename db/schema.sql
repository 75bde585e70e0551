-- Format version 2. The public tables and views are described in alloctrace-db(5). Tables marked
-- private are laid out for size and speed, and may change with the format version.
--
-- Add a column at the end of its table. In a trace of format 1 it reads as its DEFAULT, or NULL,
-- and a new table reads as empty: see read/migration.h.

CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;

CREATE TABLE processes (
    id INTEGER PRIMARY KEY, pid INTEGER, parent_id INTEGER, command TEXT,
    start_ns INTEGER, end_ns INTEGER, exit_status INTEGER, static_bytes INTEGER);

CREATE TABLE threads (id INTEGER PRIMARY KEY, process_id INTEGER, tid INTEGER, name TEXT);

-- What the recorder wants a reader to know about gaps in the trace, one sentence a row.
CREATE TABLE notes (process_id INTEGER, text TEXT, gap INTEGER);

-- What a program or a library returns from __lsan_default_suppressions().
CREATE TABLE suppressions (module TEXT, text TEXT);

CREATE TABLE modules (id INTEGER PRIMARY KEY, path TEXT, build_id TEXT);

-- id is the innermost node. cut is NULL, 'depth' (past --depth) or 'unwind' (no way further up).
CREATE TABLE stacks (id INTEGER PRIMARY KEY, cut TEXT);

CREATE TABLE timeline (
    process_id INTEGER, time_ns INTEGER, heap_bytes INTEGER, mmap_bytes INTEGER, rss_bytes INTEGER,
    anon_bytes INTEGER, PRIMARY KEY (process_id, time_ns)) WITHOUT ROWID;

CREATE TABLE scans (
    id INTEGER PRIMARY KEY, process_id INTEGER, time_ns INTEGER, method TEXT, pause_ns INTEGER,
    allocator TEXT, rss_bytes INTEGER, complete INTEGER, unknown_bytes INTEGER, fragmented INTEGER,
    advice TEXT);

CREATE TABLE scan_memory (scan_id INTEGER, part TEXT, bytes INTEGER);

-- The largest of each scan comes first.
CREATE TABLE scan_allocators (
    scan_id INTEGER, name TEXT, count INTEGER, bytes INTEGER, cached_count INTEGER,
    cached_bytes INTEGER, releasable_bytes INTEGER);

CREATE TABLE scan_doubts (scan_id INTEGER, text TEXT);

-- The ids of holders and of groups count from 1 in each scan. A parent has a smaller id.
CREATE TABLE scan_holders (
    scan_id INTEGER, id INTEGER, parent_id INTEGER, name TEXT, count INTEGER, bytes INTEGER,
    retained_bytes INTEGER, PRIMARY KEY (scan_id, id)) WITHOUT ROWID;

CREATE TABLE scan_groups (
    scan_id INTEGER, holder_id INTEGER, state TEXT, type TEXT, count INTEGER, bytes INTEGER,
    stack_id INTEGER, inferred INTEGER, id INTEGER, leak_id INTEGER, cycle INTEGER,
    pinned_bytes INTEGER, PRIMARY KEY (scan_id, id)) WITHOUT ROWID;

CREATE INDEX scan_groups_lost ON scan_groups (scan_id, stack_id) WHERE state <> 'reachable';

CREATE TABLE scan_samples (
    scan_id INTEGER, group_id INTEGER, address INTEGER, size INTEGER, content BLOB,
    PRIMARY KEY (scan_id, group_id, address)) WITHOUT ROWID;

-- Private. What has come of each `alloctrace scan FILE`: a row for each process that it scanned.
CREATE TABLE scan_answers (token INTEGER, scan_id INTEGER, error TEXT, is_last INTEGER);

-- Private.
CREATE TABLE hook_rows (
    id INTEGER PRIMARY KEY, process_id INTEGER, function TEXT, module TEXT, calls INTEGER);

-- Private. Function names and source paths.
CREATE TABLE names (id INTEGER PRIMARY KEY, text TEXT);

-- Private. A return address, as the module's ELF file numbers it; the call is at offset - 1.
-- For code outside any file, module_id is NULL and offset is the address itself.
-- language is NULL for machine code.
CREATE TABLE locations (id INTEGER PRIMARY KEY, module_id INTEGER, offset INTEGER, language TEXT);

-- Private. Level 0 is the innermost inlined function and always exists; levels stay below 1024.
CREATE TABLE location_frames (
    location_id INTEGER, level INTEGER, function_id INTEGER, file_id INTEGER, line INTEGER,
    inlined INTEGER, PRIMARY KEY (location_id, level)) WITHOUT ROWID;

-- Private. parent_id is the caller, always a smaller id. Above the outermost frame it is 0 for a
-- whole stack, -1 for one cut by --depth, and -2 for one that could not be unwound further.
CREATE TABLE stack_nodes (id INTEGER PRIMARY KEY, parent_id INTEGER, location_id INTEGER);

-- Private. peak_epoch counts the times that the total reached a new peak.
CREATE TABLE total_rows (
    id INTEGER PRIMARY KEY, process_id INTEGER, kind TEXT, count INTEGER, bytes INTEGER,
    live_count INTEGER, live_bytes INTEGER, peak_bytes INTEGER, peak_ns INTEGER, temporary INTEGER,
    unmatched_frees INTEGER, peak_epoch INTEGER);

-- Private. A site that has not changed since the last peak has an older peak_epoch than its total,
-- and its live bytes are its share of the peak. So a new peak rewrites no site.
CREATE TABLE site_rows (
    id INTEGER PRIMARY KEY, total_id INTEGER, stack_id INTEGER, count INTEGER, bytes INTEGER,
    live_count INTEGER, live_bytes INTEGER, peak_bytes INTEGER, max_bytes INTEGER,
    temporary INTEGER, first_ns INTEGER, peak_epoch INTEGER);

-- Private. What many allocations, or many frees, have in common. site_id is NULL for a free.
CREATE TABLE calls (
    id INTEGER PRIMARY KEY, process_id INTEGER, thread_id INTEGER, kind TEXT, api TEXT,
    stack_id INTEGER, site_id INTEGER, base INTEGER, weight NUMERIC);

-- Private. The rowid is the block's id, and address is relative to calls.base. A live block has
-- negative fillers in its last two columns, wide enough that its free fits in place.
CREATE TABLE block_rows (
    call_id INTEGER, address INTEGER, size INTEGER, alloc_ns INTEGER, lifetime_ns INTEGER,
    free_call_id INTEGER);

-- Private. Frees of blocks from before the attach; address is relative to calls.base.
CREATE TABLE unmatched_rows (call_id INTEGER, address INTEGER, time_ns INTEGER);

CREATE VIEW hooks AS SELECT process_id, function, module, calls FROM hook_rows;

CREATE VIEW totals AS
SELECT process_id, kind, count, bytes, live_count, live_bytes, peak_bytes, peak_ns, temporary,
       unmatched_frees
FROM total_rows;

CREATE VIEW sites AS
SELECT t.process_id, t.kind, s.stack_id, function.text AS function, file.text AS file, f.line,
       s.count, s.bytes, s.live_count, s.live_bytes,
       CASE WHEN s.peak_epoch = t.peak_epoch THEN s.peak_bytes ELSE s.live_bytes END AS peak_bytes,
       s.max_bytes, s.temporary, s.first_ns, m.path AS module,
       (SELECT (SELECT ifnull(sum(g.bytes), 0) FROM scan_groups g
                WHERE g.scan_id = scans.id AND g.stack_id = s.stack_id AND g.state <> 'reachable'
                      AND NOT g.inferred)
        FROM scans WHERE process_id = t.process_id AND t.kind = 'heap'
        ORDER BY time_ns DESC LIMIT 1) AS lost_bytes
FROM site_rows s
JOIN total_rows t ON t.id = s.total_id
LEFT JOIN stack_nodes n ON n.id = s.stack_id
LEFT JOIN location_frames f ON f.location_id = n.location_id AND f.level = 0
LEFT JOIN locations l ON l.id = n.location_id
LEFT JOIN modules m ON m.id = l.module_id
LEFT JOIN names function ON function.id = f.function_id
LEFT JOIN names file ON file.id = f.file_id;

-- The recursion is a subquery of each stack, so that asking for one stack unfolds only that one.
CREATE VIEW frames AS
SELECT s.id AS stack_id, j.key AS depth, function.text AS function, file.text AS file, f.line,
       m.path AS module, l.offset, f.inlined, l.language
FROM stacks s
CROSS JOIN json_each((
    WITH RECURSIVE up (id, parent_id, location_id) AS (
        SELECT id, parent_id, location_id FROM stack_nodes WHERE id = s.id
        UNION ALL
        SELECT n.id, n.parent_id, n.location_id
        FROM up JOIN stack_nodes n ON n.id = up.parent_id AND n.id < up.id)
    SELECT json_group_array(frame) FROM (
        SELECT location_id * 1024 + level AS frame
        FROM up CROSS JOIN location_frames USING (location_id) ORDER BY up.id DESC, level))) j
CROSS JOIN location_frames f ON f.location_id = j.value / 1024 AND f.level = j.value % 1024
LEFT JOIN locations l ON l.id = f.location_id
LEFT JOIN modules m ON m.id = l.module_id
LEFT JOIN names function ON function.id = f.function_id
LEFT JOIN names file ON file.id = f.file_id;

CREATE VIEW blocks AS
SELECT b.rowid AS id, a.process_id, a.thread_id, a.kind, a.api, a.base + b.address AS address,
       b.size, a.weight, a.stack_id, b.alloc_ns,
       CASE WHEN b.lifetime_ns >= 0 THEN b.alloc_ns + b.lifetime_ns END AS free_ns,
       f.thread_id AS free_thread_id, f.stack_id AS free_stack_id
FROM block_rows b
JOIN calls a ON a.id = b.call_id
LEFT JOIN calls f ON f.id = b.free_call_id;

CREATE VIEW events AS
SELECT b.alloc_ns AS time_ns, a.process_id, a.thread_id, 'alloc' AS op, a.kind, a.api,
       a.base + b.address AS address, b.size, a.stack_id
FROM block_rows b JOIN calls a ON a.id = b.call_id
UNION ALL
SELECT b.alloc_ns + b.lifetime_ns, f.process_id, f.thread_id, 'free', f.kind, f.api,
       a.base + b.address, b.size, f.stack_id
FROM block_rows b JOIN calls a ON a.id = b.call_id JOIN calls f ON f.id = b.free_call_id
UNION ALL
SELECT u.time_ns, f.process_id, f.thread_id, 'free', f.kind, f.api, f.base + u.address, NULL,
       f.stack_id
FROM unmatched_rows u JOIN calls f ON f.id = u.call_id;
