#include "db/analysis/holder_paths.h"

#include "common/containers.h"

/* A child with this much of a chain's bytes is part of the chain. */
#define SAME_SHARE 0.97
/* A holder with less than this of all that is reachable gets no line. */
#define LEAST_SHARE 0.02

struct choice {
    const struct scan_result *result;
    struct holder_chain *chains; /* in the order of their choosing: by falling size */
};

static const struct scan_holder *holder_of(const struct scan_result *result, uint32_t id)
{
    return &result->holders[id - 1];
}

/* A child comes after its parent, so one pass finds the whole chain. */
static uint32_t end_of_chain(const struct scan_result *result, uint32_t first)
{
    double least = (double)holder_of(result, first)->bytes * SAME_SHARE;
    uint32_t last = first;
    for (uint32_t id = first + 1; id <= arrlenu(result->holders); id++)
        if (holder_of(result, id)->parent == last && (double)holder_of(result, id)->bytes >= least)
            last = id;
    return last;
}

/* The largest holder that is a root or hangs from the end of a chain, and is not chosen; or 0. */
static uint32_t next_largest(const struct choice *choice)
{
    const struct scan_result *result = choice->result;
    uint32_t best = 0;
    for (uint32_t id = 1; id <= arrlenu(result->holders); id++) {
        const struct scan_holder *holder = holder_of(result, id);
        if (best && holder->bytes <= holder_of(result, best)->bytes)
            continue;
        bool is_next = !holder->parent, is_chosen = false;
        FOR_EACH (chain, choice->chains) {
            is_next |= chain->last == holder->parent;
            is_chosen |= chain->first == id;
        }
        if (is_next && !is_chosen)
            best = id;
    }
    return best;
}

/* NOLINTNEXTLINE(misc-no-recursion): it is no deeper than the few chains are many */
static void add_below(const struct choice *choice, uint32_t parent, size_t depth,
                      struct holder_chain **outline)
{
    FOR_EACH (chain, choice->chains) {
        if (holder_of(choice->result, chain->first)->parent != parent)
            continue;
        arrput(*outline, ((struct holder_chain){chain->first, chain->last, depth}));
        add_below(choice, chain->last, depth + 1, outline);
    }
}

struct holder_chain *holder_paths_outline(const struct scan_result *result, size_t most)
{
    struct choice choice = {.result = result};
    double least = (double)scan_amount_of(result, SCAN_REACHABLE).bytes * LEAST_SHARE;
    for (uint32_t id; arrlenu(choice.chains) < most && (id = next_largest(&choice));) {
        if (choice.chains && (double)holder_of(result, id)->bytes < least)
            break;
        arrput(choice.chains, ((struct holder_chain){id, end_of_chain(result, id), 0}));
    }
    struct holder_chain *outline = NULL;
    add_below(&choice, 0, 0, &outline);
    arrfree(choice.chains);
    return outline;
}

uint32_t *holder_paths_between(const struct scan_result *result, uint32_t from, uint32_t to)
{
    uint32_t *path = NULL;
    for (uint32_t id = to; id; id = id == from ? 0 : holder_of(result, id)->parent)
        arrput(path, id);
    for (size_t low = 0, high = arrlenu(path); low + 1 < high; low++, high--) {
        uint32_t swapped = path[low];
        path[low] = path[high - 1];
        path[high - 1] = swapped;
    }
    return path;
}

/* For each id, whether that holder is `top` or below it. The caller frees it. */
static bool *mark_subtree(const struct scan_result *result, uint32_t top)
{
    bool *inside = xcalloc(arrlenu(result->holders) + 1, sizeof *inside);
    for (uint32_t id = top; id <= arrlenu(result->holders); id++)
        inside[id] = id == top || inside[holder_of(result, id)->parent];
    return inside;
}

struct origin_site holder_paths_origin(const struct scan_result *result, uint32_t holder,
                                       struct origins *origins)
{
    struct {
        const struct frame *key;
        uint64_t bytes, inferred_bytes;
    } *sums = NULL;
    AUTO_FREE bool *inside = mark_subtree(result, holder);
    struct origin_site found = {0};
    FOR_EACH (group, result->groups) {
        const struct frame *frame = inside[group->holder] ? origins_frame(origins, group) : NULL;
        if (!frame)
            continue;
        __typeof__(*sums) sum = hmgets(sums, frame);
        sum.key = frame;
        sum.bytes += group->bytes;
        sum.inferred_bytes += group->inferred ? group->bytes : 0;
        hmputs(sums, sum);
        if (sum.bytes > result->holders[holder - 1].bytes / 2)
            found = (struct origin_site){origins_site(origins, group),
                                         sum.bytes - sum.inferred_bytes <= sum.bytes / 2};
    }
    hmfree(sums);
    return found;
}

/* An stb_ds hash map, from the number of a parent's path and a stable name to a path's number. */
struct path_number {
    char *key;
    uint32_t value;
};

/* For each id, a number from 1 that is the same for the same path. The caller frees them. */
static uint32_t *number_paths(struct path_number **paths, const struct scan_result *result)
{
    uint32_t *numbers = xcalloc(arrlenu(result->holders) + 1, sizeof *numbers);
    FOR_EACH (holder, result->holders) {
        AUTO_FREE char *name = scan_holder_stable_name(holder);
        AUTO_FREE char *key = xformat("%u %s", numbers[holder->parent], name);
        uint32_t next = (uint32_t)shlen(*paths) + 1;
        if (shgeti(*paths, key) < 0)
            shput(*paths, key, next);
        numbers[holder - result->holders + 1] = shget(*paths, key);
    }
    return numbers;
}

int64_t *holder_paths_growth(const struct scan_result *earlier, const struct scan_result *later)
{
    struct path_number *paths = NULL;
    sh_new_arena(paths);
    AUTO_FREE uint32_t *earlier_paths = number_paths(&paths, earlier);
    AUTO_FREE uint32_t *later_paths = number_paths(&paths, later);
    AUTO_FREE uint64_t *changes = xcalloc(shlenu(paths) + 1, sizeof *changes);
    shfree(paths);
    FOR_EACH (group, earlier->groups)
        changes[earlier_paths[group->holder]] -= group->bytes;
    FOR_EACH (group, later->groups)
        changes[later_paths[group->holder]] += group->bytes;
    int64_t *growth = xcalloc(arrlenu(later->holders) + 1, sizeof *growth);
    for (size_t id = 1; id <= arrlenu(later->holders); id++)
        growth[id] = (int64_t)changes[later_paths[id]];
    return growth;
}
