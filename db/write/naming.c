#include "db/write/naming.h"

#include <inttypes.h>

#include "common/containers.h"
#include "db/read/query.h"
#include "db/read/trace.h"
#include "db/schema.h"

struct location {
    int64_t id, offset;
    int64_t function_id; /* of the outermost frame, or 0 */
    bool has_line;
    size_t levels;
};

struct namer {
    struct trace *trace;
    struct error *error;
    struct {
        char *key;
        int64_t value;
    } * names;
    sqlite3_stmt *add_name, *drop_frames, *add_frame, *drop_notes;
    bool failed;
};

/* Keeps the first failure. Returns whether there has been none. */
static bool check(struct namer *namer, int result)
{
    if (!namer->failed && result != SQLITE_OK && result != SQLITE_DONE) {
        const char *remedy = result == SQLITE_BUSY       ? "; close the programs that have it open"
                             : result == SQLITE_READONLY ? "; work on a copy that you can write to"
                                                         : "";
        error_set(namer->error, "cannot add names to %s, which is unchanged: %s%s",
                  namer->trace->path, sqlite3_errmsg(namer->trace->db), remedy);
        namer->failed = true;
    }
    return !namer->failed;
}

static void run(struct namer *namer, sqlite3_stmt *statement)
{
    if (!namer->failed)
        check(namer, sqlite3_step(statement));
    sqlite3_reset(statement);
}

static void finish_query(struct namer *namer, struct query *query)
{
    namer->failed |= !query_finish(query);
}

/* Replaces the trace's connection with one that can write, in a transaction. */
static bool begin_writing(struct namer *namer)
{
    struct trace *trace = namer->trace;
    AUTO_FREE char *path = xformat("%s%s", trace->path[0] == '/' ? "" : "./", trace->path);
    sqlite3_close(trace->db);
    if (!check(namer, sqlite3_open_v2(path, &trace->db, SQLITE_OPEN_READWRITE, NULL)))
        return false;
    sqlite3_busy_timeout(trace->db, 5000);
    sqlite3_db_config(trace->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    const struct {
        sqlite3_stmt **statement;
        const char *sql;
    } statements[] = {
        {&namer->add_name, "INSERT INTO names (text) VALUES (?)"},
        {&namer->drop_frames, "DELETE FROM location_frames WHERE location_id = ?"},
        {&namer->add_frame, "INSERT INTO location_frames (location_id, level, function_id, "
                            "file_id, line, inlined) "
                            "VALUES (?, ?, nullif(?, 0), nullif(?, 0), nullif(?, 0), ?)"},
        {&namer->drop_notes, "DELETE FROM notes WHERE instr(text, ?) = 1"},
    };
    check(namer, sqlite3_exec(trace->db, "BEGIN IMMEDIATE", NULL, NULL, NULL));
    for (size_t i = 0; i < COUNT_OF(statements) && !namer->failed; i++)
        check(namer,
              sqlite3_prepare_v2(trace->db, statements[i].sql, -1, statements[i].statement, NULL));
    return !namer->failed;
}

static void load_names(struct namer *namer)
{
    struct query query =
        query_start(namer->trace, "SELECT text, id FROM names WHERE text NOT NULL", namer->error);
    while (query_next(&query))
        shput(namer->names, query_text(&query, 0), query_integer(&query, 1));
    finish_query(namer, &query);
}

static int64_t name_id(struct namer *namer, const char *text)
{
    if (!text)
        return 0;
    if (shgeti(namer->names, text) < 0) {
        sqlite3_bind_text(namer->add_name, 1, text, -1, SQLITE_TRANSIENT);
        run(namer, namer->add_name);
        shput(namer->names, text, sqlite3_last_insert_rowid(namer->trace->db));
    }
    return shget(namer->names, text);
}

/* Returns an stb_ds array. Beside max(), SQLite takes plain columns from the row that has it. */
static struct location *load_locations(struct namer *namer, int64_t module_id)
{
    struct location *locations = NULL;
    struct query query =
        query_start(namer->trace,
                    "SELECT id, offset, function_id, count(file_id), max(level) FROM locations "
                    "LEFT JOIN location_frames ON location_id = id "
                    "WHERE module_id = ?1 AND language IS NULL GROUP BY id",
                    namer->error);
    query_bind(&query, 1, module_id);
    while (query_next(&query)) {
        struct location location = {query_integer(&query, 0), query_integer(&query, 1),
                                    query_integer(&query, 2), query_integer(&query, 3),
                                    (size_t)query_integer(&query, 4) + 1};
        arrput(locations, location);
    }
    finish_query(namer, &query);
    return locations;
}

/* Returns whether the frames had more to say, and so replaced those of the location. */
static bool improve(struct namer *namer, struct location *location,
                    const struct naming_frame *frames, size_t count)
{
    bool has_line = false;
    for (size_t i = 0; i < count; i++)
        has_line |= frames[i].file != NULL;
    bool gains = has_line > location->has_line || count > location->levels ||
                 (frames[count - 1].function && !location->function_id);
    if (!gains || has_line < location->has_line || count > SCHEMA_MAX_LEVELS)
        return false;

    sqlite3_bind_int64(namer->drop_frames, 1, location->id);
    run(namer, namer->drop_frames);
    for (size_t level = 0; level < count; level++) {
        bool inlined = level + 1 < count;
        int64_t function_id = name_id(namer, frames[level].function);
        if (!inlined)
            location->function_id = function_id = function_id ? function_id : location->function_id;
        int64_t values[] = {location->id,       (int64_t)level,
                            function_id,        name_id(namer, frames[level].file),
                            frames[level].line, inlined};
        for (int i = 0; i < (int)COUNT_OF(values); i++)
            sqlite3_bind_int64(namer->add_frame, i + 1, values[i]);
        run(namer, namer->add_frame);
    }
    location->has_line = has_line;
    return true;
}

/* Drops the recorder's note that names in `subject` are missing. */
static void drop_note(struct namer *namer, const char *subject)
{
    AUTO_FREE char *start = xformat(SCHEMA_NAMES_NOTE "%s are ", subject);
    sqlite3_bind_text(namer->drop_notes, 1, start, -1, SQLITE_TRANSIENT);
    run(namer, namer->drop_notes);
}

static bool is_complete(const struct location *location)
{
    return location->function_id && location->has_line;
}

/* Where the recorder has `noted` a gap, a location may have a line and yet lack inlined calls. */
static void improve_module(struct namer *namer, int64_t id, bool noted, struct naming_module module,
                           const struct naming_source *source)
{
    struct location *locations = load_locations(namer, id);
    module.locations = arrlen(locations);
    bool complete = !noted;
    FOR_EACH (location, locations)
        complete &= is_complete(location);
    if (!complete && !namer->failed) {
        bool known = source->begin(source->context, &module);
        FOR_EACH (location, locations) {
            if (known && (noted || !is_complete(location))) {
                const struct naming_frame *frames;
                size_t count =
                    source->look_up(source->context, (uint64_t)location->offset, &frames);
                module.improved += improve(namer, location, frames, count);
            }
            module.unnamed += !location->function_id;
            module.lineless += !location->has_line;
        }
        if (source->end(source->context, &module) && noted)
            drop_note(namer, module.path);
    }
    arrfree(locations);
}

static void improve_modules(struct namer *namer, const struct naming_source *source)
{
    struct query query = query_start(
        namer->trace,
        "SELECT id, ifnull(path, ''), build_id, EXISTS (SELECT 1 FROM notes WHERE "
        "instr(text, '" SCHEMA_NAMES_NOTE "' || path || ' are ') = 1) FROM modules ORDER BY id",
        namer->error);
    while (!namer->failed && query_next(&query))
        improve_module(namer, query_integer(&query, 0), query_integer(&query, 3),
                       (struct naming_module){.path = query_text(&query, 1),
                                              .build_id = query_text(&query, 2)},
                       source);
    finish_query(namer, &query);
}

/* A location in JIT code belongs to one process, which only the stacks through it tell. */
static const char unnamed_jit_code[] =
    "WITH RECURSIVE reached (node_id, process_id) AS ("
    "  SELECT stack_id, process_id FROM site_rows JOIN total_rows t ON t.id = total_id"
    "  UNION SELECT stack_id, process_id FROM calls"
    "  UNION SELECT parent_id, process_id FROM reached JOIN stack_nodes ON id = node_id) "
    "SELECT DISTINCT p.pid, l.id, l.offset FROM reached "
    "CROSS JOIN stack_nodes n ON n.id = node_id CROSS JOIN locations l ON l.id = n.location_id "
    "CROSS JOIN location_frames f ON f.location_id = l.id AND f.level = 0 "
    "CROSS JOIN processes p ON p.id = process_id "
    "WHERE l.module_id IS NULL AND f.function_id IS NULL";

struct jit_location {
    int64_t pid;
    struct location location;
};

/* Returns the process that the map is for, or 0 after failing. `all` is not empty. */
static int64_t choose_process(struct namer *namer, const struct jit_location *all, int64_t wanted)
{
    int64_t other = 0;
    FOR_EACH (each, all) {
        if (each->pid == wanted)
            return wanted;
        if (each->pid != all[0].pid)
            other = each->pid;
    }
    if (!other)
        return all[0].pid;
    error_set(namer->error,
              "cannot tell whose perf map that is, since several processes in %s have generated "
              "code; name the file after its process, as in perf-%" PRId64 ".map",
              namer->trace->path, other);
    namer->failed = true;
    return 0;
}

static void improve_jit_code(struct namer *namer, const struct naming_source *source)
{
    struct jit_location *all = NULL;
    struct query query = query_start(namer->trace, unnamed_jit_code, namer->error);
    while (query_next(&query))
        arrput(all, ((struct jit_location){query_integer(&query, 0),
                                           {.id = query_integer(&query, 1),
                                            .offset = query_integer(&query, 2),
                                            .levels = 1}}));
    finish_query(namer, &query);
    int64_t pid = all && !namer->failed ? choose_process(namer, all, source->jit_pid) : 0;
    struct naming_module *outcome = source->jit_outcome;
    FOR_EACH (each, all) {
        struct naming_frame frame = {0};
        if (each->pid == pid) {
            frame.function = source->look_up_jit(source->context, (uint64_t)each->location.offset);
            outcome->locations++;
        }
        if (improve(namer, &each->location, &frame, 1))
            outcome->improved++;
        else
            outcome->unnamed++;
    }
    AUTO_FREE char *subject = xformat("the JIT code of process %" PRId64, pid);
    if (outcome->improved)
        drop_note(namer, subject);
    arrfree(all);
}

bool naming_improve(const char *path, const struct naming_source *source, struct error *error)
{
    AUTO_TRACE struct trace *trace = trace_open(path, error);
    if (!trace)
        return false;
    if (trace_is_recording(trace))
        return FAIL(error, "%s is still being recorded; end that first, with 'alloctrace stop %s'",
                    path, path);

    struct namer namer = {.trace = trace, .error = error};
    sh_new_arena(namer.names);
    if (begin_writing(&namer))
        load_names(&namer);
    if (!namer.failed)
        improve_modules(&namer, source);
    if (!namer.failed && source->look_up_jit)
        improve_jit_code(&namer, source);
    if (!namer.failed)
        check(&namer, sqlite3_exec(trace->db, "COMMIT", NULL, NULL, NULL));
    sqlite3_finalize(namer.add_name);
    sqlite3_finalize(namer.drop_frames);
    sqlite3_finalize(namer.add_frame);
    sqlite3_finalize(namer.drop_notes);
    shfree(namer.names);
    return !namer.failed;
}
