#include "tracer/scan/allocators/page_map.h"

#include "common/containers.h"

enum { ENTRIES_TRIED = 8, LEAF_ALIGNMENT = 8, FEWEST_ROOT_BYTES = 1 << 20 };

struct search {
    const struct census *census;
    page_map_reader *read_pages;
    struct page_map_leaf *leaves;
};

/* Descriptors are always entered at their first and last pages. */
static bool try_entry(struct search *search, uint64_t slot, uint64_t leaf, uint64_t place,
                      uint64_t entry)
{
    uint64_t pages[2];
    if (!search->read_pages(search->census->image, entry, pages))
        return false;
    for (int end = 0; end < 2; end++) {
        uint64_t root = slot - pages[end] / PAGE_MAP_LEAF_ENTRIES * 8;
        const struct range *data = ranges_find(search->census->modules->data, slot, NULL);
        if (pages[end] % PAGE_MAP_LEAF_ENTRIES != place || root < data->start || root > slot ||
            data->end - root < FEWEST_ROOT_BYTES)
            continue;
        arrput(search->leaves, ((struct page_map_leaf){root, leaf, pages[end] - place}));
        return true;
    }
    return false;
}

static void try_leaf(void *context, uint64_t slot, uint64_t leaf)
{
    struct search *search = context;
    const struct image *image = search->census->image;
    const struct range *data = ranges_find(search->census->modules->data, slot, NULL);
    if (leaf % LEAF_ALIGNMENT || data->end - data->start < FEWEST_ROOT_BYTES ||
        scan_modules_find(search->census->modules, leaf) ||
        !image_covers(image, leaf, PAGE_MAP_LEAF_BYTES))
        return;
    int tried = 0;
    struct image_span span = {.end = leaf};
    while (image_next_span(image, leaf + PAGE_MAP_LEAF_BYTES, &span))
        for (uint64_t i = 0; i < (span.end - span.start) / 8; i++)
            if (span.words[i] &&
                (try_entry(search, slot, leaf, (span.start - leaf) / 8 + i, span.words[i]) ||
                 ++tried == ENTRIES_TRIED))
                return;
}

struct page_map_leaf *page_map_find(const struct census *census, page_map_reader *read_pages)
{
    struct search search = {.census = census, .read_pages = read_pages};
    scan_modules_each_word(census->modules, try_leaf, &search);
    return search.leaves;
}
