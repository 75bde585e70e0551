#include "db/analysis/search.h"

#include <string.h>

#include "common/containers.h"
#include "db/analysis/outline.h"
#include "db/read/names.h"

bool search_frame_matches(const struct frame *frame, const char *text)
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

struct call_node *search_tree(struct calltree *tree, struct call_node *from,
                              const struct search_query *query)
{
    const struct frame *frames = calltree_shape(tree).profile->frames;
    struct search search = {tree, xcalloc(arrlenu(frames), sizeof(bool)), NULL};
    for (ptrdiff_t i = 1; i < arrlen(frames); i++)
        search.frames[i] = search_frame_matches(&frames[i], query->text) &&
                           !(query->fold && frames[i].function && outline_is_startup(&frames[i]));
    find_depths(&search);

    struct position *path = position_of(tree, from);
    struct call_node *found = NULL;
    for (int laps = 0; !found && laps < 2 && progress_goes_on(query->progress);) {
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
