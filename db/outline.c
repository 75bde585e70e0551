#include "db/outline.h"

#include <string.h>

#include "common/containers.h"
#include "db/names.h"

/* A path that is lighter than this share of the whole leads to no culprit. */
static const double least_share = 0.02;

bool outline_is_startup(const struct frame *frame)
{
    if (frame->function)
        return names_is_startup(frame->short_name);
    return frame->module && (names_match("libc.so*", names_base(frame->module)) ||
                             names_is_wrapper_module(frame->module));
}

static bool has_own_stacks(struct calltree *tree, struct call_node *node)
{
    size_t passed_on = 0;
    struct call_node **children = calltree_children(tree, node);
    FOR_EACH (child, children)
        passed_on += calltree_site_count(*child);
    return passed_on < calltree_site_count(node);
}

struct call_node **outline_children(struct calltree *tree, struct call_node *node, bool fold)
{
    fold = fold && !node->parent && calltree_shape(tree).direction == TOP_DOWN;
    struct call_node **found = NULL, **pending = NULL;
    arrput(pending, node);
    while (arrlen(pending)) {
        struct call_node **children = calltree_children(tree, arrpop(pending));
        FOR_EACH (child, children) {
            if (fold && outline_is_startup((*child)->frame) && !has_own_stacks(tree, *child))
                arrput(pending, *child);
            else
                arrput(found, *child);
        }
    }
    arrfree(pending);
    if (fold)
        calltree_order(tree, found);
    return found;
}

struct call_node *outline_only_child(struct calltree *tree, struct call_node *node)
{
    struct call_node **children = calltree_children(tree, node);
    return arrlen(children) == 1 && !has_own_stacks(tree, node) ? children[0] : NULL;
}

static bool keep_going(struct progress progress)
{
    return !progress.keep_going || progress.keep_going(progress.context, -1);
}

static bool leads_on(struct calltree *tree, struct call_node *node, const struct call_node *child,
                     double least)
{
    struct calltree_shape shape = calltree_shape(tree);
    if (shape.metric == METRIC_FIRST)
        return child->figures.first_ns == node->figures.first_ns;
    struct figures self = calltree_self(tree, node);
    return profile_share(shape.profile, &child->figures, shape.metric) >= least &&
           figures_weight(&self, shape.metric) <= figures_weight(&child->figures, shape.metric);
}

struct call_node *outline_heaviest_path(struct calltree *tree, struct call_node *node,
                                        struct progress progress)
{
    struct calltree_shape shape = calltree_shape(tree);
    double least = least_share * profile_share(shape.profile, &node->figures, shape.metric);
    for (bool first = true; node->has_children && keep_going(progress); first = false) {
        struct call_node **children = outline_children(tree, node, true), *child = children[0];
        arrfree(children);
        if (!first && !leads_on(tree, node, child, least))
            break;
        node = child;
    }
    return node;
}

static struct call_node *child_like(struct calltree *tree, struct call_node *node,
                                    const struct call_node *old)
{
    struct call_node **children = calltree_children(tree, node);
    FOR_EACH (child, children)
        if (grouping_same((*child)->frame, old->frame, calltree_shape(tree).grouping))
            return *child;
    return NULL;
}

struct call_node *outline_counterpart(struct calltree *tree, const struct call_node *old)
{
    const struct call_node **path = NULL;
    for (; old->parent; old = old->parent)
        arrput(path, old);
    struct call_node *node = calltree_root(tree);
    for (struct call_node *child; arrlen(path) && (child = child_like(tree, node, arrpop(path)));)
        node = child;
    arrfree(path);
    return node;
}

void outline_copy_open(struct calltree *tree, struct calltree *old)
{
    struct pair {
        struct call_node *old, *fresh;
    } *pending = NULL;
    arrput(pending, ((struct pair){calltree_root(old), calltree_root(tree)}));
    while (arrlen(pending)) {
        struct pair pair = arrpop(pending);
        pair.fresh->open = true;
        struct call_node **children = calltree_children(old, pair.old);
        FOR_EACH (child, children) {
            struct call_node *fresh = (*child)->open ? child_like(tree, pair.fresh, *child) : NULL;
            if (fresh)
                arrput(pending, ((struct pair){*child, fresh}));
        }
    }
    arrfree(pending);
}

bool outline_frame_matches(const struct frame *frame, const char *text)
{
    return strcasestr(frame->short_name, text) ||
           (frame->file && strcasestr(names_base(frame->file), text)) ||
           (strpbrk(text, "(<") && strcasestr(frame->name, text)) ||
           (strstr(text, ".so") && frame->module && strcasestr(names_base(frame->module), text));
}

struct search {
    struct calltree *tree;
    bool *frames;      /* whether each matches */
    uint32_t *deepest; /* for each link, how deep in the tree the last match of its stack is */
};

static void find_depths(struct search *search)
{
    struct calltree_shape shape = calltree_shape(search->tree);
    const struct link *links = shape.profile->links;
    AUTO_FREE uint32_t *depths = xcalloc(arrlenu(links), sizeof *depths);
    search->deepest = xcalloc(arrlenu(links), sizeof *search->deepest);
    for (ptrdiff_t i = 1; i < arrlen(links); i++) {
        uint32_t above = search->deepest[links[i].caller];
        bool matches = search->frames[links[i].frame];
        depths[i] = depths[links[i].caller] + 1;
        if (shape.direction == TOP_DOWN)
            search->deepest[i] = matches ? depths[i] : above;
        else
            search->deepest[i] = above ? above + 1 : matches;
    }
}

/* A node's children if a match lies beneath it, or else none. */
static struct call_node **promising_children(const struct search *search, struct call_node *node)
{
    for (size_t i = 0; i < calltree_site_count(node); i++)
        if (search->deepest[calltree_site(search->tree, node, i)->link] > node->depth)
            return calltree_children(search->tree, node);
    return NULL;
}

/* Where a walk is: a node and each of its callers, as positions among their siblings. */
struct position {
    struct call_node **siblings;
    ptrdiff_t index;
};

static struct position *position_of(struct calltree *tree, struct call_node *node)
{
    struct position *path = NULL;
    arrsetlen(path, node->depth);
    for (; path && node->parent; node = node->parent) {
        struct position *at = &path[node->depth - 1];
        *at = (struct position){calltree_children(tree, node->parent), 0};
        while (at->siblings[at->index] != node)
            at->index++;
    }
    return path;
}

static struct call_node *node_at(const struct search *search, const struct position *path)
{
    return arrlen(path) ? arrlast(path).siblings[arrlast(path).index] : calltree_root(search->tree);
}

static void step_forward(const struct search *search, struct position **path)
{
    struct call_node **children = promising_children(search, node_at(search, *path));
    if (children) {
        arrput(*path, ((struct position){children, 0}));
        return;
    }
    while (arrlen(*path) && ++arrlast(*path).index == arrlen(arrlast(*path).siblings))
        (void)arrpop(*path);
}

static void step_back(const struct search *search, struct position **path)
{
    if (arrlen(*path) && arrlast(*path).index-- == 0) {
        (void)arrpop(*path);
        return;
    }
    for (struct call_node **children;
         (children = promising_children(search, node_at(search, *path)));)
        arrput(*path, ((struct position){children, arrlen(children) - 1}));
}

struct call_node *outline_search(struct calltree *tree, struct call_node *from,
                                 const struct outline_query *query)
{
    const struct frame *frames = calltree_shape(tree).profile->frames;
    struct search search = {tree, xcalloc(arrlenu(frames), sizeof(bool)), NULL};
    for (ptrdiff_t i = 1; i < arrlen(frames); i++)
        search.frames[i] = outline_frame_matches(&frames[i], query->text) &&
                           !(query->fold && frames[i].function && outline_is_startup(&frames[i]));
    find_depths(&search);

    struct position *path = position_of(tree, from);
    struct call_node *found = NULL;
    for (int laps = 0; !found && laps < 2 && keep_going(query->progress);) {
        (query->forward ? step_forward : step_back)(&search, &path);
        struct call_node *node = node_at(&search, path);
        laps += !node->parent;
        if (search.frames[node->frame - frames])
            found = node;
    }
    arrfree(path);
    free(search.frames);
    free(search.deepest);
    return found;
}
