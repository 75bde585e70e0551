/*
 * The static archives of elfutils 0.192 call these wrappers of tsearch, and leave them out. They
 * are linked only into the static build, and give way to the real ones where those are present.
 */
#include <search.h>
#include <stddef.h>

/* A lock follows, which is not needed: each of our handles is used by one thread at a time. */
struct search_tree {
    void *root;
};

#define FALLBACK __attribute__((weak))

FALLBACK void eu_search_tree_init(struct search_tree *tree)
{
    tree->root = NULL;
}

FALLBACK void eu_search_tree_fini(struct search_tree *tree, void (*free_node)(void *))
{
    tdestroy(tree->root, free_node);
}

FALLBACK void *eu_tsearch(const void *key, struct search_tree *tree,
                          int (*compare)(const void *, const void *))
{
    return tsearch(key, &tree->root, compare);
}

FALLBACK void *eu_tfind(const void *key, struct search_tree *tree,
                        int (*compare)(const void *, const void *))
{
    return tfind(key, &tree->root, compare);
}

FALLBACK void *eu_tdelete(const void *key, struct search_tree *tree,
                          int (*compare)(const void *, const void *))
{
    return tdelete(key, &tree->root, compare);
}
