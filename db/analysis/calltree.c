/*
 * Each site has one entry, and a node is a range of entries. Expanding a node moves each of its
 * entries one frame along its stack, and partitions the range in place among the children. So
 * memory follows the sites and the nodes that were looked at, however deep the stacks are.
 */
#include "db/analysis/calltree.h"

#include <string.h>

#include "common/containers.h"

#define ENDED UINT32_MAX

/*
 * A link in preorder, so that stacks can be followed from the outermost frame in. A place's callees
 * follow it, each followed by its own. Place 0 is above them all.
 */
struct place {
    uint32_t frame;
    uint32_t end; /* the first place that is not beneath it */
};

struct entry {
    uint32_t site;
    uint32_t at;   /* bottom-up a link, top-down a place; ENDED past the end of the stack */
    uint32_t goal; /* where the stack starts bottom-up, and ends top-down */
};

struct calltree {
    const struct profile *profile;
    enum direction direction;
    enum grouping grouping;
    enum metric metric;
    struct call_node root;
    struct call_node **nodes; /* all but the root */
    struct entry *entries, *spare_entries;
    struct place *places;
    uint32_t *groups;                  /* of each frame */
    struct call_node **group_children; /* while expanding: the child of each group */
};

/* The places of the links that sites use, which the caller frees. Sets `place[link]` for each. */
static struct place *number_places(const struct profile *profile, uint32_t *place)
{
    uint32_t count = (uint32_t)arrlen(profile->links);
    AUTO_FREE uint32_t *size = xcalloc(count, sizeof *size);
    FOR_EACH (site, profile->sites)
        size[site->link] = 1;
    size[0] = 1;
    for (uint32_t link = count - 1; link > 0; link--) {
        uint32_t *callers = &size[profile->links[link].caller];
        if (size[link])
            *callers += size[link] + !*callers;
    }
    uint32_t place_count = size[0];
    struct place *places = xcalloc(place_count, sizeof *places);
    places[0].end = place_count;
    /* Once a link is placed, its `size` becomes the place for its next callee. */
    size[0] = 1;
    for (uint32_t link = 1; link < count; link++) {
        if (count - link > 2 * LOOK_AHEAD) {
            __builtin_prefetch(&size[profile->links[link + 2 * LOOK_AHEAD].caller]);
            __builtin_prefetch(places + size[profile->links[link + LOOK_AHEAD].caller]);
        }
        if (!size[link])
            continue;
        uint32_t *next = &size[profile->links[link].caller];
        place[link] = *next;
        *next += size[link];
        places[place[link]] = (struct place){profile->links[link].frame, *next};
        size[link] = place[link] + 1;
    }
    return places;
}

/* Puts the entries of a top-down tree in the order of their goals. */
static void lay_out_places(struct calltree *tree)
{
    const struct profile *profile = tree->profile;
    AUTO_FREE uint32_t *place = xcalloc(arrlenu(profile->links), sizeof *place);
    tree->places = number_places(profile, place);
    uint32_t place_count = tree->places[0].end;
    AUTO_FREE uint32_t *start = xcalloc(place_count + 1, sizeof *start);
    struct entry *unsorted = tree->spare_entries;
    uint32_t count = tree->root.end;
    /* Separate passes, so that the cache misses of each can overlap. */
    for (uint32_t i = 0; i < count; i++)
        unsorted[i] = (struct entry){.site = i, .goal = place[profile->sites[i].link]};
    for (uint32_t i = 0; i < count; i++)
        start[unsorted[i].goal + 1]++;
    for (uint32_t i = 1; i < place_count; i++)
        start[i] += start[i - 1];
    for (uint32_t i = 0; i < count; i++) {
        if (count - i > 2 * LOOK_AHEAD) {
            __builtin_prefetch(&start[unsorted[i + 2 * LOOK_AHEAD].goal]);
            __builtin_prefetch(&tree->entries[start[unsorted[i + LOOK_AHEAD].goal]]);
        }
        tree->entries[start[unsorted[i].goal]++] = unsorted[i];
    }
}

/* Sets the figures and the heaviest sites of a node that has entries. */
static void add_up(const struct calltree *tree, struct call_node *node)
{
    const struct site *sites = tree->profile->sites;
    const struct entry *first = tree->entries + node->begin, *last = tree->entries + node->end;
    node->figures = FIGURES_NONE;
    for (enum metric metric = 0; metric < METRICS; metric++)
        node->heaviest[metric] = first->site;
    for (const struct entry *entry = first; entry < last; entry++) {
        const struct figures *figures = &sites[entry->site].figures;
        if (last - entry > LOOK_AHEAD) {
            __builtin_prefetch(&sites[entry[LOOK_AHEAD].site].figures.peak_bytes);
            __builtin_prefetch(&sites[entry[LOOK_AHEAD].site].figures.first_ns);
        }
        figures_add(&node->figures, figures, 1);
#pragma GCC unroll 6
        for (enum metric metric = 0; metric < METRICS; metric++)
            if (figures_compare(figures, &sites[node->heaviest[metric]].figures, metric) < 0)
                node->heaviest[metric] = entry->site;
    }
}

struct calltree *calltree_new(const struct profile *profile, enum direction direction,
                              enum grouping grouping, enum metric metric)
{
    uint32_t count = (uint32_t)arrlen(profile->sites);
    struct calltree *tree = xcalloc(1, sizeof *tree);
    *tree = (struct calltree){
        .profile = profile,
        .direction = direction,
        .grouping = grouping,
        .metric = metric,
        .root = {.frame = profile_frame(profile, 0),
                 .figures = profile->total,
                 .has_children = count > 0,
                 .end = count},
        .groups = grouping_number(profile->frames, grouping),
        .group_children = xcalloc(arrlenu(profile->frames), sizeof(struct call_node *)),
        .entries = xcalloc(count, sizeof(struct entry)),
        .spare_entries = xcalloc(count, sizeof(struct entry)),
    };
    if (direction == TOP_DOWN)
        lay_out_places(tree);
    else
        for (uint32_t i = 0; i < count; i++)
            tree->entries[i] = (struct entry){.site = i, .goal = profile->sites[i].link};
    if (count)
        add_up(tree, &tree->root);
    return tree;
}

void calltree_free(struct calltree *tree)
{
    if (!tree)
        return;
    FOR_EACH (node, tree->nodes) {
        arrfree((*node)->children);
        free(*node);
    }
    arrfree(tree->nodes);
    arrfree(tree->root.children);
    free(tree->entries);
    free(tree->spare_entries);
    free(tree->places);
    free(tree->groups);
    free(tree->group_children);
    free(tree);
}

struct call_node *calltree_root(struct calltree *tree)
{
    return &tree->root;
}

struct calltree_shape calltree_shape(const struct calltree *tree)
{
    return (struct calltree_shape){tree->profile, tree->direction, tree->grouping, tree->metric};
}

void calltree_sort(struct calltree *tree, enum metric metric)
{
    tree->metric = metric;
}

static bool is_last_frame(const struct calltree *tree, const struct entry *entry)
{
    if (tree->direction == TOP_DOWN)
        return entry->at == entry->goal;
    return entry->at && !tree->profile->links[entry->at].caller;
}

static uint32_t frame_of(const struct calltree *tree, const struct entry *entry)
{
    return tree->direction == TOP_DOWN ? tree->places[entry->at].frame
                                       : tree->profile->links[entry->at].frame;
}

/*
 * Where a top-down search among a place's callees left off. Goals rise, so it goes on from there.
 */
struct finger {
    uint32_t caller, callee;
};

static void step(const struct calltree *tree, struct entry *entry, struct finger *finger)
{
    if (tree->direction == BOTTOM_UP) {
        entry->at = entry->at ? tree->profile->links[entry->at].caller : entry->goal;
        return;
    }
    if (entry->at != finger->caller)
        *finger = (struct finger){entry->at, entry->at + 1};
    while (tree->places[finger->callee].end <= entry->goal)
        finger->callee = tree->places[finger->callee].end;
    entry->at = finger->callee;
}

/* The child for an entry's frame, which is made if need be. */
static struct call_node *child_for(struct calltree *tree, struct call_node *node, uint32_t frame)
{
    struct call_node **child = &tree->group_children[tree->groups[frame]];
    if (!*child) {
        *child = xcalloc(1, sizeof **child);
        **child = (struct call_node){
            .parent = node, .frame = &tree->profile->frames[frame], .depth = node->depth + 1};
        arrput(tree->nodes, *child);
        arrput(node->children, *child);
    }
    return *child;
}

/*
 * Moves each entry one frame on, and makes the children, each with its count of entries in `end`.
 */
static void make_children(struct calltree *tree, struct call_node *node)
{
    const struct link *links = tree->profile->links;
    struct finger finger = {ENDED, 0};
    for (struct entry *entry = tree->entries + node->begin, *last = tree->entries + node->end;
         entry < last; entry++) {
        if (tree->direction == BOTTOM_UP && last - entry > 2 * LOOK_AHEAD) {
            const struct entry *near = entry + LOOK_AHEAD, *far = near + LOOK_AHEAD;
            __builtin_prefetch(&links[far->at ? far->at : far->goal]);
            __builtin_prefetch(&links[links[near->at].caller]);
        }
        if (is_last_frame(tree, entry)) {
            entry->at = ENDED;
            continue;
        }
        step(tree, entry, &finger);
        uint32_t index = frame_of(tree, entry);
        struct call_node *child = child_for(tree, node, index);
        const struct frame *frame = &tree->profile->frames[index];
        child->end++;
        child->has_children = child->has_children || !is_last_frame(tree, entry);
        child->several_lines = child->several_lines || frame->line != child->frame->line ||
                               frame->file != child->frame->file;
    }
}

/* Gives each child its range, in the order that the entries had. Returns where the ended begin. */
static uint32_t partition(struct calltree *tree, struct call_node *node)
{
    uint32_t count = node->end - node->begin, ended = node->begin;
    bool is_whole = node->children[0]->end == count;
    FOR_EACH (child, node->children) {
        (*child)->begin = ended;
        ended += (*child)->end;
        (*child)->end = is_whole ? ended : (*child)->begin;
    }
    struct entry *first = tree->entries + node->begin;
    for (uint32_t i = 0, next = ended; i < count && !is_whole; i++) {
        uint32_t *end =
            first[i].at == ENDED ? &next : &child_for(tree, node, frame_of(tree, &first[i]))->end;
        tree->spare_entries[(*end)++] = first[i];
    }
    if (!is_whole)
        memcpy(first, tree->spare_entries + node->begin, count * sizeof *first);
    FOR_EACH (child, node->children)
        tree->group_children[tree->groups[(*child)->frame - tree->profile->frames]] = NULL;
    return ended;
}

/* Takes a sibling's part out of `rest`. Returns false if that had one of its heaviest sites. */
static bool take_out(const struct calltree *tree, struct call_node *rest, struct call_node *part)
{
    add_up(tree, part);
    figures_add(&rest->figures, &part->figures, -1);
    bool keeps_all = true;
    for (enum metric metric = 0; metric < METRICS; metric++)
        keeps_all &= part->heaviest[metric] != rest->heaviest[metric];
    return keeps_all;
}

/*
 * The largest child is what the others leave, so that a long path does not add up its sites anew.
 */
static void add_up_children(const struct calltree *tree, struct call_node *node, uint32_t ended)
{
    struct call_node *largest = node->children[0];
    FOR_EACH (child, node->children)
        if (calltree_site_count(*child) > calltree_site_count(largest))
            largest = *child;
    largest->figures = node->figures;
    memcpy(largest->heaviest, node->heaviest, sizeof node->heaviest);
    struct call_node own = {.begin = ended, .end = node->end};
    bool is_known = ended == node->end || take_out(tree, largest, &own);
    FOR_EACH (child, node->children)
        if (*child != largest)
            is_known &= take_out(tree, largest, *child);
    if (!is_known)
        add_up(tree, largest);
}

static const struct frame *heaviest_frame(const struct calltree *tree, const struct call_node *node)
{
    const struct link *links = tree->profile->links;
    uint32_t link = calltree_heaviest_site(tree, node)->link, ahead = link;
    for (uint32_t depth = 1; depth < node->depth; depth++)
        ahead = links[ahead].caller;
    if (tree->direction == BOTTOM_UP)
        return profile_frame(tree->profile, ahead);
    for (; links[ahead].caller; ahead = links[ahead].caller)
        link = links[link].caller;
    return profile_frame(tree->profile, link);
}

static int compare_nodes(const void *left, const void *right, void *metric)
{
    const struct call_node *a = *(struct call_node *const *)left;
    const struct call_node *b = *(struct call_node *const *)right;
    int order = figures_compare(&a->figures, &b->figures, *(enum metric *)metric);
    return order ? order : (a->begin > b->begin) - (a->begin < b->begin);
}

void calltree_order(struct calltree *tree, struct call_node **nodes)
{
    if (nodes)
        qsort_r(nodes, arrlenu(nodes), sizeof *nodes, compare_nodes, &tree->metric);
}

bool calltree_is_expanded(const struct call_node *node)
{
    return node->children || !node->has_children;
}

struct call_node **calltree_children(struct calltree *tree, struct call_node *node)
{
    if (!calltree_is_expanded(node)) {
        make_children(tree, node);
        add_up_children(tree, node, partition(tree, node));
        node->sorted_by = METRICS;
    }
    if (node->children && node->sorted_by != tree->metric) {
        FOR_EACH (child, node->children)
            if ((*child)->several_lines)
                (*child)->frame = heaviest_frame(tree, *child);
        calltree_order(tree, node->children);
        node->sorted_by = tree->metric;
    }
    return node->children;
}

struct figures calltree_self(struct calltree *tree, struct call_node *node)
{
    struct figures self = node->figures;
    struct call_node **children = calltree_children(tree, node);
    FOR_EACH (child, children)
        figures_add(&self, &(*child)->figures, -1);
    return self;
}

size_t calltree_site_count(const struct call_node *node)
{
    return node->end - node->begin;
}

const struct site *calltree_site(const struct calltree *tree, const struct call_node *node,
                                 size_t index)
{
    return &tree->profile->sites[tree->entries[node->begin + index].site];
}

const struct site *calltree_heaviest_site(const struct calltree *tree, const struct call_node *node)
{
    return calltree_site_count(node) ? &tree->profile->sites[node->heaviest[tree->metric]] : NULL;
}
