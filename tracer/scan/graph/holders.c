#include "tracer/scan/graph/holders.h"

#include "common/containers.h"

/* Past these, blocks stay with the holder above them, and roots share one name. */
enum { MOST_HOLDERS = 200000, MOST_ROOTS = 20000 };

void holders_init(struct holders *holders)
{
    *holders = (struct holders){0};
    arrput(holders->list, (struct holder){0});
    sh_new_arena(holders->roots);
}

void holders_destroy(struct holders *holders)
{
    arrfree(holders->list);
    shfree(holders->roots);
    key_table_destroy(&holders->steps);
}

uint32_t holders_root(struct holders *holders, const char *name)
{
    if (shgeti(holders->roots, name) < 0 && shlen(holders->roots) >= MOST_ROOTS)
        name = "other roots";
    if (shgeti(holders->roots, name) < 0) {
        shput(holders->roots, name, (uint32_t)arrlen(holders->list));
        arrput(holders->list, (struct holder){.root_name = shgetp(holders->roots, name)->key});
    }
    return shget(holders->roots, name);
}

/* Where the same field leads when the sizes of the two blocks compare the other way. */
static uint32_t follow_other_size(const struct holders *holders, struct step step)
{
    step.alike = !step.alike;
    return holders_follow(holders, step);
}

/* Whether the step goes from one node of a list or tree to another. */
static bool is_link(const struct holders *holders, struct step step, struct step_target target)
{
    const struct holder *from = &holders->list[step.from], *above = &holders->list[from->parent];
    if (!from->parent || step.type != from->type || step.field >= FIELD_REGISTER ||
        !target.same_field_links)
        return false;
    /* Nodes that differ in size show themselves by using the same field twice in a row. */
    return step.alike || follow_other_size(holders, step) == step.from ||
           (step.field == from->field && above->parent && above->type == step.type);
}

/* Structures that nest in themselves, as documents do, come back to a holder above. */
static uint32_t find_like_ancestor(const struct holders *holders, struct step step,
                                   struct step_target target)
{
    for (uint32_t id = step.from; holders->list[id].parent; id = holders->list[id].parent) {
        const struct holder *holder = &holders->list[id];
        if (holder->field == step.field && holder->type == step.type &&
            holder->first_size == target.size && holder->depth > 1)
            return id;
    }
    return 0;
}

/* The head and tail of a list lie side by side, as do the root and the ends of a tree. */
static uint32_t find_same_container(const struct holders *holders, struct step step,
                                    struct step_target target)
{
    if (!target.links_to_alike || step.field >= FIELD_REGISTER)
        return 0;
    for (uint32_t back = 8; back <= 16 && back <= step.field; back += 8) {
        struct step before = step;
        before.field -= back;
        uint32_t id = holders_follow(holders, before);
        if (id && holders->list[id].parent == step.from &&
            holders->list[id].first_size == target.size)
            return id;
    }
    return 0;
}

static uint32_t choose(struct holders *holders, struct step step, struct step_target target)
{
    const struct holder *from = &holders->list[step.from];
    if (is_link(holders, step, target) || from->depth + 1 == HOLDER_DEPTHS)
        return step.from;
    uint32_t id = follow_other_size(holders, step);
    if (id && holders->list[id].parent == step.from)
        return id;
    if ((id = find_like_ancestor(holders, step, target)) ||
        (id = find_same_container(holders, step, target)))
        return id;
    if (arrlen(holders->list) >= (from->parent ? MOST_HOLDERS : 2 * MOST_HOLDERS))
        return step.from;
    struct holder child = {
        .parent = step.from,
        .field = step.field,
        .type = step.type,
        .depth = (uint8_t)(from->depth + 1),
        .first_size = target.size,
    };
    arrput(holders->list, child);
    return (uint32_t)arrlen(holders->list) - 1;
}

uint32_t holders_add_step(struct holders *holders, struct step step, struct step_target target)
{
    uint32_t id = choose(holders, step, target);
    if (holders->steps.count < 4 * MOST_HOLDERS)
        key_table_put(&holders->steps, step.from, holders_step_key(step), id);
    return id;
}

uint32_t holders_shared_depths(const struct holders *holders, uint32_t a, uint32_t b)
{
    /* A parent's id is lower than its children's. */
    while (a != b)
        if (a > b)
            a = holders->list[a].parent;
        else
            b = holders->list[b].parent;
    return a ? (2u << holders->list[a].depth) - 1 : 0;
}
