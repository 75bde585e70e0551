#include "tracer/scan/allocators/page_map.h"

#include "common/containers.h"

enum { ENTRIES_TRIED = 8, MOST_EMPTY_LEAVES = 64 };

/* From the top, a page's number has its place in the root, in a middle node, and in a leaf. */
struct shape {
    unsigned middle_bits, leaf_bits, entry_words;
    uint64_t alignment, fewest_root_bytes;
};

static const struct shape two_levels = {0, PAGE_MAP_LEAF_BITS, 1, 8, 1 << 20};
static const struct shape three_levels = {15, 15, 2, 64, 1 << 18};

struct search {
    const struct census *census;
    const struct shape *shape;
    page_map_reader *read_pages;
    struct page_map_leaf *leaves;
    struct page_map_leaf
        *first_found; /* NULL in the first search; the second keeps to their roots */
};

/* A leaf that may be one, and the way to it. */
struct candidate {
    uint64_t slot;                 /* in the root */
    uint64_t middle, middle_place; /* both 0 without that level */
    uint64_t leaf;
};

static uint64_t leaf_bytes(const struct shape *shape)
{
    return UINT64_C(8) * shape->entry_words << shape->leaf_bits;
}

/* Descriptors are always entered at their first and last pages. */
static bool try_entry(struct search *search, const struct candidate *way, uint64_t place,
                      uint64_t entry)
{
    const struct shape *shape = search->shape;
    uint64_t pages[2], pages_per_slot = UINT64_C(1) << (shape->middle_bits + shape->leaf_bits);
    if (!search->read_pages(search->census->image, entry, pages))
        return false;
    for (int end = 0; end < 2; end++) {
        uint64_t root = way->slot - pages[end] / pages_per_slot * 8;
        const struct range *data = ranges_find(search->census->modules->data, way->slot, NULL);
        if (pages[end] % pages_per_slot != (way->middle_place << shape->leaf_bits) + place ||
            root < data->start || root > way->slot || data->end - root < shape->fewest_root_bytes)
            continue;
        arrput(search->leaves, ((struct page_map_leaf){.root = root,
                                                       .middle = way->middle,
                                                       .address = way->leaf,
                                                       .bytes = leaf_bytes(shape),
                                                       .first_page = pages[end] - place}));
        return true;
    }
    return false;
}

static bool may_be_node(const struct search *search, uint64_t address, uint64_t bytes)
{
    return address % search->shape->alignment == 0 &&
           !scan_modules_find(search->census->modules, address) &&
           image_covers(search->census->image, address, bytes);
}

/* Returns false if it is something else than a leaf; a leaf may be empty. */
static bool try_leaf(struct search *search, const struct candidate *way)
{
    uint64_t bytes = leaf_bytes(search->shape), step = search->shape->entry_words;
    if (!may_be_node(search, way->leaf, bytes))
        return false;
    int tried = 0;
    struct image_span span = {.end = way->leaf};
    while (image_next_span(search->census->image, way->leaf + bytes, &span))
        for (uint64_t i = 0; i < (span.end - span.start) / 8; i += step) {
            if (!span.words[i])
                continue;
            if (try_entry(search, way, ((span.start - way->leaf) / 8 + i) / step, span.words[i]))
                return true;
            if (++tried == ENTRIES_TRIED && !search->first_found)
                return false;
        }
    return !tried;
}

static void try_middle(struct search *search, uint64_t slot, uint64_t middle)
{
    uint64_t bytes = UINT64_C(8) << search->shape->middle_bits;
    if (!may_be_node(search, middle, bytes))
        return;
    size_t known = arrlenu(search->leaves);
    int tried = 0;
    struct image_span span = {.end = middle};
    while (image_next_span(search->census->image, middle + bytes, &span))
        for (uint64_t i = 0; i < (span.end - span.start) / 8; i++) {
            if (!span.words[i])
                continue;
            struct candidate way = {slot, middle, (span.start - middle) / 8 + i, span.words[i]};
            bool is_leaf = try_leaf(search, &way);
            if (arrlenu(search->leaves) == known && !search->first_found &&
                (!is_leaf || ++tried == MOST_EMPTY_LEAVES))
                return;
        }
}

static bool is_in_known_root(const struct search *search, uint64_t slot)
{
    FOR_EACH (found, search->first_found)
        if (slot - found->root < search->shape->fewest_root_bytes)
            return true;
    return false;
}

static void try_slot(void *context, uint64_t slot, uint64_t node)
{
    struct search *search = context;
    const struct range *data = ranges_find(search->census->modules->data, slot, NULL);
    if (data->end - data->start < search->shape->fewest_root_bytes)
        return;
    if (search->first_found && !is_in_known_root(search, slot))
        return;
    if (search->shape->middle_bits)
        try_middle(search, slot, node);
    else
        try_leaf(search, &(struct candidate){.slot = slot, .leaf = node});
}

/*
 * The first search gives up on a leaf after a few entries, as most pointers lead to none. But only
 * the lowest leaf is sure to begin with a descriptor's first page, so the second one tries them
 * all.
 */
static struct page_map_leaf *find(const struct census *census, const struct shape *shape,
                                  page_map_reader *read_pages)
{
    struct search search = {.census = census, .shape = shape, .read_pages = read_pages};
    scan_modules_each_word(census->modules, try_slot, &search);
    search.first_found = search.leaves;
    search.leaves = NULL;
    if (search.first_found)
        scan_modules_each_word(census->modules, try_slot, &search);
    arrfree(search.first_found);
    return search.leaves;
}

struct page_map_leaf *page_map_find(const struct census *census, page_map_reader *read_pages)
{
    return find(census, &two_levels, read_pages);
}

struct page_map_leaf *page_map_find_deep(const struct census *census, page_map_reader *read_pages)
{
    return find(census, &three_levels, read_pages);
}
