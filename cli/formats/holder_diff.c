#include "cli/formats/holder_diff.h"

#include "cli/formats/diff_rows.h"
#include "cli/formats/print.h"
#include "common/containers.h"
#include "common/lines.h"
#include "db/analysis/holder_changes.h"
#include "db/describe/describe.h"

static const char *name_of(const struct diff *diff, const struct holder_change *change)
{
    return profile_frame(diff->change, change->pair.link)->short_name;
}

/* Prints one row for a holder and those that continue it, and returns the index of the last. */
static size_t print_chain(const struct diff *diff, const struct holder_change *changes,
                          size_t first, int indent, enum metric metric)
{
    AUTO_FREE char *path = xstrdup(name_of(diff, &changes[first]));
    size_t last = first;
    while (last + 1 < arrlenu(changes) && changes[last + 1].continues)
        lines_extend(&path, " > %s", name_of(diff, &changes[++last]));
    diff_print_row(diff, &changes[first].pair, metric);
    print_line("%*s%s", indent, "", path);
    return last;
}

void holder_diff_print(const struct diff *diff, enum metric metric, const struct listing *listing)
{
    struct holder_change *changes = holder_changes_list(diff, metric);
    size_t limit = listing_limit(listing), rows = 0, omitted = 0;
    uint64_t least = holder_changes_least_weight(changes, limit);
    /* For each index plus 1: how many rows lie above its children's, or 0 if it is not shown. */
    AUTO_FREE int *levels = xcalloc(arrlenu(changes) + 1, sizeof *levels);
    for (size_t i = 0; i < arrlenu(changes) && !ferror(stdout); i++) {
        const struct holder_change *change = &changes[i];
        int level = levels[change->parent];
        bool has_place = (!change->parent || level) && (rows < limit || change->weight > least);
        if (change->weight < least || !has_place) {
            omitted += change->weight && !change->continues;
            continue;
        }
        if (rows++ == 0)
            diff_print_headings(diff, metric, "Holders", "HOLDER");
        size_t last = print_chain(diff, changes, i, 2 * level, metric);
        for (; i < last; i++)
            levels[i + 1] = level + 1;
        levels[last + 1] = level + 1;
    }
    if (omitted)
        printf("(%zu more; see --top)\n", omitted);
    if (!rows)
        printf("No holder changed in %s.\n", metric_table[metric].name);
    arrfree(changes);
}

void holder_diff_put(struct json *json, const struct diff *diff, enum metric metric)
{
    struct holder_change *changes = holder_changes_list(diff, metric);
    json_begin_list(json, "holders");
    FOR_EACH (change, changes) {
        json_begin_object(json, NULL);
        json_number(json, "id", change - changes + 1);
        json_number_if(json, change->parent, "parent_id", change->parent);
        json_number(json, "depth", change->depth);
        json_string(json, "name", name_of(diff, change));
        diff_put_pair(json, diff->change, &change->pair);
        json_end(json);
    }
    json_end(json);
    arrfree(changes);
}
