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

bool *holder_paths_subtree(const struct scan_result *result, uint32_t top)
{
    bool *inside = xcalloc(arrlenu(result->holders) + 1, sizeof *inside);
    for (uint32_t id = top; id <= arrlenu(result->holders); id++)
        inside[id] = id == top || inside[holder_of(result, id)->parent];
    return inside;
}
