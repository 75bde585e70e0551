#include "db/analysis/grouping.h"

#include <string.h>

#include "common/containers.h"

struct group_key {
    const char *name, *file, *module;
    uint64_t position;
};

static struct group_key key_of(const struct frame *frame, enum grouping grouping)
{
    if (frame->artificial)
        return (struct group_key){.name = frame->name};
    if (grouping == GROUP_FILE && frame->file)
        return (struct group_key){.file = frame->file};
    if (grouping == GROUP_FILE || grouping == GROUP_MODULE)
        return (struct group_key){.module = frame->module};
    if (grouping == GROUP_FUNCTION)
        return (struct group_key){.name = frame->name, .module = frame->module};
    return (struct group_key){frame->name, frame->file, frame->module,
                              frame->line ? (uint64_t)frame->line : frame->offset};
}

static bool same_text(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

bool grouping_same(const struct frame *a, const struct frame *b, enum grouping grouping)
{
    struct group_key left = key_of(a, grouping), right = key_of(b, grouping);
    return left.position == right.position && same_text(left.name, right.name) &&
           same_text(left.file, right.file) && same_text(left.module, right.module);
}

uint32_t *grouping_number(const struct frame *frames, enum grouping grouping)
{
    struct {
        struct group_key key;
        bool value;
    } *seen = NULL;
    uint32_t *groups = xcalloc(arrlenu(frames), sizeof *groups);
    for (ptrdiff_t i = 0; i < arrlen(frames); i++) {
        struct group_key key = key_of(&frames[i], grouping);
        hmput(seen, key, true);
        groups[i] = (uint32_t)hmgeti(seen, key);
    }
    hmfree(seen);
    return groups;
}
