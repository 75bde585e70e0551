#include "db/write/naming.h"

#include "common/containers.h"
#include "db/read/query.h"
#include "db/read/trace.h"
#include "db/schema.h"

struct location {
    int64_t id, offset;
    int64_t function_id; /* of the outermost frame, or 0 */
    bool has_line;
};

struct namer {
    struct trace *trace;
    struct error *error;
    struct {
        char *key;
        int64_t value;
    } * names;
    sqlite3_stmt *add_name, *drop_frames, *add_frame;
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
    struct query query = query_start(
        namer->trace,
        "SELECT id, offset, function_id, count(file_id), max(level) FROM locations "
        "LEFT JOIN location_frames ON location_id = id WHERE module_id = ?1 GROUP BY id",
        namer->error);
    query_bind(&query, 1, module_id);
    while (query_next(&query)) {
        struct location location = {query_integer(&query, 0), query_integer(&query, 1),
                                    query_integer(&query, 2), query_integer(&query, 3)};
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
    bool gains =
        has_line > location->has_line || (frames[count - 1].function && !location->function_id);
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

static bool is_complete(const struct location *location)
{
    return location->function_id && location->has_line;
}

static void improve_module(struct namer *namer, int64_t id, struct naming_module module,
                           const struct naming_source *source)
{
    struct location *locations = load_locations(namer, id);
    module.locations = arrlen(locations);
    bool complete = true;
    FOR_EACH (location, locations)
        complete &= is_complete(location);
    if (!complete && !namer->failed) {
        bool known = source->begin(source->context, &module);
        FOR_EACH (location, locations) {
            if (known && !is_complete(location)) {
                const struct naming_frame *frames;
                size_t count =
                    source->look_up(source->context, (uint64_t)location->offset, &frames);
                module.improved += improve(namer, location, frames, count);
            }
            module.unnamed += !location->function_id;
            module.lineless += !location->has_line;
        }
        source->end(source->context, &module);
    }
    arrfree(locations);
}

static void improve_modules(struct namer *namer, const struct naming_source *source)
{
    struct query query =
        query_start(namer->trace, "SELECT id, ifnull(path, ''), build_id FROM modules ORDER BY id",
                    namer->error);
    while (!namer->failed && query_next(&query))
        improve_module(namer, query_integer(&query, 0),
                       (struct naming_module){.path = query_text(&query, 1),
                                              .build_id = query_text(&query, 2)},
                       source);
    finish_query(namer, &query);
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
    if (!namer.failed)
        check(&namer, sqlite3_exec(trace->db, "COMMIT", NULL, NULL, NULL));
    sqlite3_finalize(namer.add_name);
    sqlite3_finalize(namer.drop_frames);
    sqlite3_finalize(namer.add_frame);
    shfree(namer.names);
    return !namer.failed;
}
