#include "db/scan.h"

#include <string.h>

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

/* Whether `text` ends with this word, which is then cut off. */
static bool cut_last_word(char *text, const char *word)
{
    char *space = strrchr(text, ' '), *last = space ? space + 1 : text;
    if (strcmp(last, word) != 0)
        return false;
    *(space ? space : text) = '\0';
    return true;
}

char *scan_holder_stable_name(const struct scan_holder *holder)
{
    AUTO_FREE char *name = xstrdup(holder->name);
    if (!holder->parent)
        return xstrdup(name);
    if (!cut_last_word(name, "(list)"))
        cut_last_word(name, "(tree)");
    bool is_guess = cut_last_word(name, "text") || cut_last_word(name, "array");
    return xformat("%s%s", name, !is_guess ? "" : *name ? " blocks" : "blocks");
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
