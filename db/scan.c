#include "db/scan.h"

#include "common/containers.h"
#include "common/lines.h"

void scan_result_destroy(struct scan_result *result)
{
    FOR_EACH (holder, result->holders)
        free(holder->name);
    arrfree(result->holders);
    arrfree(result->groups);
    arrfree(result->allocators);
    lines_free(result->doubts);
    lines_free(result->types);
    free(result->advice);
    *result = (struct scan_result){0};
}

const char *scan_part_name(enum scan_part part)
{
    static const char *const names[SCAN_PARTS] = {"blocks", "fragments", "releasable", "stacks",
                                                  "files",  "shared",    "alloctrace", "other"};
    return names[part];
}

const char *scan_state_name(enum scan_state state)
{
    static const char *const names[] = {"reachable", "lost", "indirect"};
    return names[state];
}

const char *scan_allocator_name(const struct scan_result *result)
{
    return arrlen(result->allocators) ? result->allocators[0].name : NULL;
}

struct scan_amount scan_amount_of(const struct scan_result *result, enum scan_state state)
{
    struct scan_amount amount = {0};
    FOR_EACH (group, result->groups) {
        if (group->state == state) {
            amount.count += group->count;
            amount.bytes += group->bytes;
        }
    }
    return amount;
}

struct scan_amount scan_amount_in_use(const struct scan_result *result)
{
    struct scan_amount amount = {0};
    FOR_EACH (group, result->groups) {
        amount.count += group->count;
        amount.bytes += group->bytes;
    }
    return amount;
}
