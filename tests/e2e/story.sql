-- A ten-second trace with known times, which no recording could give. Run it after db/schema.sql.
-- The shop leaks in remember(), peaks in build_report() and churns in parse().

PRAGMA application_id = 0x616c7472;
PRAGMA user_version = 2;
BEGIN;

INSERT INTO meta VALUES
    ('command', './shop --open'), ('engine', 'breakpoint'), ('mode', 'launch'), ('depth', 256),
    ('started', '2026-01-02T03:04:05Z'), ('duration_ns', 10000000000), ('sample_bytes', 0),
    ('min_lifetime_ns', 0), ('lost_events', 0), ('ended', 'the command exited');
INSERT INTO processes (id, pid, parent_id, command, start_ns, end_ns, exit_status) VALUES
    (1, 100, NULL, './shop --open', 0, 10000000000, 0), (2, 200, 1, 'mailer', 0, 10000000000, 0);
INSERT INTO threads VALUES (1, 1, 100, 'shop'), (2, 1, 101, 'worker'), (3, 2, 200, 'mailer');
INSERT INTO modules VALUES (1, '/srv/shop', 'aa'), (2, '/lib/libc.so.6', 'bb');

-- Each row is a stack node, with a location and a line of its own: the same number.
CREATE TEMP TABLE code (id, parent_id, function, file);
INSERT INTO code VALUES
    (1, 0, '_start', NULL), (2, 1, '__libc_start_main', NULL),
    (10, 2, 'main', 'shop.c'), (11, 10, 'load_config', 'shop.c'), (12, 11, 'xmalloc', 'util.c'),
    (20, 2, 'main', 'shop.c'), (21, 20, 'serve', 'shop.c'),
    (30, 21, 'handle', 'shop.c'), (31, 30, 'remember', 'shop.c'),
    (40, 21, 'handle', 'shop.c'), (41, 40, 'parse', 'util.c'),
    (45, 21, 'handle', 'shop.c'), (46, 45, 'release', 'util.c'),
    (50, 21, 'build_report', 'shop.c'), (55, 21, 'send_report', 'shop.c'),
    (60, 0, 'clone3', NULL), (61, 60, 'start_thread', NULL), (62, 61, 'work', 'shop.c'),
    (63, 62, 'void Cache<std::basic_string<char, std::char_traits<char>, std::allocator<char> >, '
             || 'Order>::insert<long>(long const&)', 'cache.h'),
    (64, 63, 'std::vector<long, std::allocator<long> >::reserve(unsigned long)', 'vector'),
    (70, 2, 'main', 'shop.c'), (71, 70, 'map_arena', 'shop.c'), (80, 2, 'greet', 'shop.c');

CREATE TEMP TABLE plan (stack, thread, kind, size, count, from_ms, every_ms, lifetime_ns, freer);
INSERT INTO plan VALUES
    (12, 1, 'heap', 4096, 4, 100, 1, NULL, NULL),
    (31, 1, 'heap', 1000, 900, 1001, 10, NULL, NULL),
    (41, 1, 'heap', 64, 2000, 1002, 4, 500, 46),
    (50, 1, 'heap', 65536, 32, 4003, 10, 1000000000, 55),
    (64, 2, 'heap', 512, 100, 2005, 50, NULL, NULL),
    (71, 1, 'mmap', 1048576, 3, 200, 3000, NULL, NULL),
    (80, 3, 'heap', 100, 3, 7000, 1, NULL, NULL);

-- The rest follows from those two tables.

INSERT INTO names (text) SELECT function FROM code UNION SELECT file FROM code WHERE file NOTNULL;
INSERT INTO locations (id, module_id, offset) SELECT id, 1 + (file IS NULL), id * 16 FROM code;
INSERT INTO location_frames
SELECT id, 0, (SELECT id FROM names WHERE text = function),
       (SELECT id FROM names WHERE text = file), iif(file IS NULL, NULL, id), 0 FROM code;
INSERT INTO stack_nodes SELECT id, parent_id, id FROM code;
INSERT INTO stacks (id) SELECT stack FROM plan UNION SELECT freer FROM plan WHERE freer NOTNULL;

INSERT INTO calls
SELECT stack, process_id, thread, kind, iif(kind = 'heap', 'malloc', 'mmap'), stack, stack, 0, 1
FROM plan JOIN threads t ON t.id = thread
UNION ALL
SELECT freer, process_id, thread, kind, 'free', freer, NULL, 0, 1
FROM plan JOIN threads t ON t.id = thread WHERE freer NOTNULL;

INSERT INTO block_rows
SELECT stack, (stack << 32) + value * size, size, (from_ms + value * every_ms) * 1000000,
       ifnull(lifetime_ns, -1), ifnull(freer, -1)
FROM plan, generate_series(0, count - 1) ORDER BY 4;

CREATE TEMP TABLE levels AS
SELECT process_id, kind, time_ns,
       sum(iif(op = 'alloc', size, -size)) OVER (PARTITION BY process_id, kind ORDER BY time_ns)
           AS bytes
FROM events;
CREATE INDEX temp.by_time ON levels (process_id, kind, time_ns);

INSERT INTO total_rows (process_id, kind, peak_bytes, peak_ns, unmatched_frees, peak_epoch)
SELECT process_id, kind, max(bytes), time_ns, 0, 1 FROM levels GROUP BY 1, 2;

INSERT INTO site_rows
SELECT stack_id, t.id, stack_id, count(*), sum(size), sum(free_ns IS NULL),
       sum(size * (free_ns IS NULL)),
       sum(size * (alloc_ns <= peak_ns AND peak_ns < ifnull(free_ns, 1e18))),
       iif(max(free_ns - alloc_ns) < 1000, max(size), sum(size)),
       total(free_ns - alloc_ns < 1000), min(alloc_ns), 1
FROM blocks JOIN total_rows t USING (process_id, kind) GROUP BY stack_id;

UPDATE total_rows SET (count, bytes, live_count, live_bytes, temporary) = (
    SELECT sum(count), sum(bytes), sum(live_count), sum(live_bytes), sum(temporary)
    FROM site_rows WHERE total_id = total_rows.id);

INSERT INTO timeline (process_id, time_ns, heap_bytes, mmap_bytes, rss_bytes)
SELECT DISTINCT process_id, time_ns, bytes,
       ifnull((SELECT bytes FROM levels m WHERE m.process_id = h.process_id AND kind = 'mmap'
               AND m.time_ns <= h.time_ns ORDER BY time_ns DESC LIMIT 1), 0),
       (SELECT max(peak_bytes) FROM totals WHERE process_id = h.process_id) + bytes
FROM levels h WHERE kind = 'heap';

INSERT INTO hook_rows (process_id, function, module, calls)
SELECT process_id, api, '/lib/libc.so.6', count(*) FROM events GROUP BY 1, 2;

COMMIT;
