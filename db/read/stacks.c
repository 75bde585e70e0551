#include "db/read/stacks.h"

#include <inttypes.h>

#include "common/containers.h"
#include "db/read/interpreter_frames.h"
#include "db/read/names.h"
#include "db/read/query.h"
#include "db/read/shorten.h"

/* Every profile from a trace begins with these links, each with the frame of the same index. */
enum { LINK_CUT_BY_DEPTH = 1, LINK_CUT_BY_UNWIND, LINK_NO_STACK };

struct name {
    const char *whole, *brief;
};

struct loader {
    struct profile *profile;
    struct id_entry *name_ids;  /* to an index in `names` */
    struct name *names;         /* `brief` is made when a function first needs it */
    struct id_entry *locations; /* to its innermost frame; the next location's follow its own */
};

static void read_name(struct loader *loader, struct query *row)
{
    struct id_entry entry = {query_integer(row, 0), (uint32_t)arrlen(loader->names)};
    struct name name = {profile_intern(loader->profile, query_text(row, 1)), NULL};
    arrput(loader->name_ids, entry);
    arrput(loader->names, name);
}

static struct name *find_name(struct loader *loader, struct query *row, int column)
{
    if (query_is_null(row, column))
        return NULL;
    const struct id_entry *entry = query_find_id(loader->name_ids, query_integer(row, column));
    if (entry && loader->names && loader->names[entry->value].whole)
        return &loader->names[entry->value];
    QUERY_DAMAGED(row, "name %" PRId64 " is missing", query_integer(row, column));
    return NULL;
}

static void read_frame(struct loader *loader, struct query *row)
{
    struct profile *profile = loader->profile;
    int64_t location = query_integer(row, 0);
    if (!loader->locations || arrlast(loader->locations).id != location)
        arrput(loader->locations, ((struct id_entry){location, (uint32_t)arrlen(profile->frames)}));
    if (arrlen(profile->frames) - arrlast(loader->locations).value >= SCHEMA_MAX_LEVELS)
        QUERY_DAMAGED(row, "location %" PRId64 " has too many inlined frames", location);
    if (query_integer(row, 8))
        QUERY_DAMAGED(row, "the module of location %" PRId64 " is missing", location);

    struct name *function = find_name(loader, row, 1), *file = find_name(loader, row, 2);
    struct frame frame = {
        .file = file ? file->whole : NULL,
        .line = (int)query_integer(row, 3),
        .inlined = query_integer(row, 4),
        .offset = (uint64_t)query_integer(row, 5),
        .module = profile_intern(profile, query_text(row, 6)),
        .build_id = profile_intern(profile, query_text(row, 7)),
        .python = query_integer(row, 9),
    };
    if (function && !frame.python && !function->brief) {
        AUTO_FREE char *brief = shorten_name(function->whole);
        function->brief = profile_intern(profile, brief);
    }
    if (function) {
        frame.name = frame.function = function->whole;
        frame.short_name = frame.python ? function->whole : function->brief;
    } else {
        AUTO_FREE char *name =
            xformat("%s%s0x%" PRIx64, frame.module ? names_base(frame.module) : "",
                    frame.module ? "+" : "", frame.offset);
        frame.name = frame.short_name = profile_intern(profile, name);
    }
    arrput(profile->frames, frame);
}

static void read_node(struct loader *loader, const int64_t *values, struct query *row)
{
    struct profile *profile = loader->profile;
    int64_t id = values[0], parent = values[1];
    const struct id_entry *location = query_find_id(loader->locations, values[2]);
    uint32_t link = parent == STACK_CUT_BY_DEPTH    ? LINK_CUT_BY_DEPTH
                    : parent == STACK_CUT_BY_UNWIND ? LINK_CUT_BY_UNWIND
                    : parent == STACK_WHOLE         ? 0
                                                    : stacks_find(profile, parent);
    if (parent >= id) {
        QUERY_DAMAGED(row, "there is a cycle among its stack nodes, at node %" PRId64, id);
    } else if (!location || (!link && parent != STACK_WHOLE)) {
        QUERY_DAMAGED(row, "the %s of stack node %" PRId64 " is missing",
                      location ? "caller" : "location", id);
    } else if (arrlen(profile->links) > INT32_MAX) {
        QUERY_DAMAGED(row, "its stacks have more than two billion frames");
    } else {
        uint32_t frame = location - loader->locations + 1 == arrlen(loader->locations)
                             ? (uint32_t)arrlen(profile->frames)
                             : location[1].value;
        while (frame-- > location->value) {
            arrput(profile->links, ((struct link){link, frame}));
            link = (uint32_t)arrlen(profile->links) - 1;
        }
        arrput(profile->stack_links, ((struct id_entry){id, link}));
    }
}

static bool load_nodes(struct loader *loader, struct trace *trace, struct error *error)
{
    struct batch batch;
    struct query query = query_start_batches(
        &batch, trace,
        "SELECT 1 FROM stack_nodes NOT INDEXED WHERE " BATCH("id, parent_id, location_id"), error);
    while (query_next_batch(&batch, &query)) {
        for (size_t i = 0; i < batch.count; i++)
            query_expect_id(loader->profile->stack_links, batch.rows[i][1]);
        for (size_t i = 0; i < batch.count && !query.failed; i++)
            read_node(loader, batch.rows[i], &query);
    }
    return query_finish(&query);
}

bool stacks_load(struct profile *profile, struct trace *trace, struct error *error)
{
    static const char *const roots[] = {"[cut at --depth]", "[cut: cannot unwind]", "[no stack]"};
    static const struct {
        void (*read)(struct loader *, struct query *);
        const char *sql;
    } parts[] = {
        {read_name, "SELECT id, text FROM names ORDER BY id"},
        {read_frame, "SELECT l.id, function_id, file_id, line, inlined, offset, path, build_id, "
                     "module_id IS NOT NULL AND m.id IS NULL, language IS 'python' "
                     "FROM location_frames f CROSS JOIN locations l ON l.id = f.location_id "
                     "LEFT JOIN modules m ON m.id = l.module_id ORDER BY f.location_id, level"},
    };
    for (uint32_t i = 0; i < COUNT_OF(roots); i++) {
        const char *name = profile_intern(profile, roots[i]);
        arrput(profile->frames,
               ((struct frame){.name = name, .short_name = name, .artificial = true}));
        arrput(profile->links, ((struct link){0, LINK_CUT_BY_DEPTH + i}));
    }
    struct loader loader = {.profile = profile};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(parts); i++) {
        struct query query = query_start(trace, parts[i].sql, error);
        while (query_next(&query))
            parts[i].read(&loader, &query);
        ok = query_finish(&query);
    }
    ok = ok && load_nodes(&loader, trace, error);
    if (ok && !profile->filter.keep_wrappers)
        interpreter_frames_fold(profile);
    arrfree(loader.name_ids);
    arrfree(loader.names);
    arrfree(loader.locations);
    return ok;
}

uint32_t stacks_find(const struct profile *profile, int64_t stack_id)
{
    if (stack_id <= STACK_WHOLE && stack_id >= STACK_CUT_BY_UNWIND)
        return LINK_NO_STACK;
    const struct id_entry *entry = query_find_id(profile->stack_links, stack_id);
    return entry ? entry->value : 0;
}
