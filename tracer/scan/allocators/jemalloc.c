/*
 * jemalloc 5, with pages of 4 KiB; under any prefix, and as often as a process has it.
 *
 * Its memory is divided into extents, which a radix tree maps pages to. An extent is free, or one
 * large block, or a slab of small ones with a bitmap. Each thread caches freed blocks on stacks of
 * pointers, which its thread-local bins point into. Descriptors and trees lie in "base" blocks.
 */
#include <inttypes.h>

#include "common/containers.h"
#include "tracer/scan/allocators/activity.h"
#include "tracer/scan/allocators/page_map.h"
#include "tracer/scan/allocators/slab.h"
#include "tracer/scan/image/cursor.h"

enum {
    /* edata_t, or extent_t before 5.3. */
    EXTENT_ADDRESS = 8,
    EXTENT_SIZE = 16,
    EXTENT_BITMAP = 64,
    EXTENT_BYTES = 128,
    MOST_REGIONS = 512,
    FREE_CLASS = 200, /* a free extent has the number of size classes, which is above this */

    LEAST_LEAF_SPAN = 128 << 20, /* of the addresses that one leaf of the tree is for */
    BASE_ALIGNMENT = 2 << 20,
    LARGEST_BASE = 1 << 30,

    BIN_BYTES = 24, /* cache_bin_t */
    FEWEST_BINS = 20,
    MOST_CACHED = 8192,
    STACK_DEPTH = 8192, /* a flush has arrays on the stack */
};

/* What a build can differ in, and what its slabs must tell. */
static const struct layout {
    /* In an extent's bits come its state, its size class, and its number of free regions. */
    unsigned state_shift, class_shift;
    /* Where the second word of an entry in a deep tree has the size class and the slab flag. */
    unsigned entry_class_shift, entry_slab_shift;
    uint64_t quantum;
} layouts[] = {
    {17, 20, 5, 0, 16},  /* 5.3 */
    {16, 18, 0, 32, 16}, /* 5.1 */
    {15, 17, 0, 32, 16}, /* 5.0 */
    {17, 20, 5, 0, 8},   /* the same, as redis builds them */
    {16, 18, 0, 32, 8},  {15, 17, 0, 32, 8},
};

struct extent {
    uint64_t descriptor, start, size;
    uint64_t first_block; /* a large one is moved up from `start` at random */
    uint64_t entry;       /* its only word in the tree, or in a deep tree its second */
    bool in_deep_tree;
    /* These are set by read_entry. */
    bool is_slab;
    unsigned size_class;
    const struct layout *layout;
};

struct walk {
    struct census *census;
    struct image_cursor cursor;
    struct activity activity;
    struct extent *extents; /* an stb_ds array; once all are read, in address order */
    struct range *bases;
    struct slab slab;
};

static uint64_t word(struct walk *walk, uint64_t address)
{
    return cursor_word(&walk->cursor, address);
}

/* Unless the tree is deep, an entry has a size class above its pointer, and flags below. */
static uint64_t descriptor_of(uint64_t entry)
{
    return entry & (CPU_ADDRESS_LIMIT - 1) & ~(uint64_t)63;
}

static bool read_pages(const struct image *image, uint64_t entry, uint64_t pages[2])
{
    uint64_t start = cpu_page_down(image_word(image, descriptor_of(entry) + EXTENT_ADDRESS));
    uint64_t size = cpu_page_down(image_word(image, descriptor_of(entry) + EXTENT_SIZE));
    pages[0] = start / CPU_PAGE;
    pages[1] = (start + size) / CPU_PAGE - 1;
    return size && entry >> 56 == 0 && image_covers(image, start, size);
}

/* There are four classes for each doubling, after the first few multiples of the quantum. */
static uint64_t class_size(const struct layout *layout, unsigned size_class)
{
    if (layout->quantum > 8 && size_class-- == 0)
        return 8;
    if (size_class < 4)
        return (size_class + 1) * layout->quantum;
    return (size_class % 4 + 5) * layout->quantum << (size_class / 4 - 1);
}

/* Extents */

static void read_leaf(struct walk *walk, const struct page_map_leaf *leaf)
{
    const struct image *image = walk->census->image;
    struct image_span span = {.end = leaf->address};
    uint64_t step = leaf->middle ? 2 : 1;
    while (image_next_span(image, leaf->address + leaf->bytes, &span))
        for (uint64_t i = 0; i + step <= (span.end - span.start) / 8; i += step) {
            uint64_t descriptor = descriptor_of(span.words[i]);
            if (!descriptor)
                continue;
            uint64_t place = ((span.start - leaf->address) / 8 + i) / step;
            uint64_t page = (leaf->first_page + place) * CPU_PAGE;
            struct extent extent = {
                .descriptor = descriptor,
                .first_block = word(walk, descriptor + EXTENT_ADDRESS),
                .size = cpu_page_down(word(walk, descriptor + EXTENT_SIZE)),
                .entry = span.words[i + step - 1],
                .in_deep_tree = leaf->middle != 0,
            };
            extent.start = cpu_page_down(extent.first_block);
            if (extent.start == page && extent.size && image_covers(image, page, extent.size))
                arrput(walk->extents, extent);
            else if ((page == extent.start || page - extent.start >= extent.size) &&
                     !walk->activity.threads)
                census_add_doubt(walk->census, (struct census_doubt){0},
                                 "the extent at %#" PRIx64 " is not where its tree says", page);
        }
}

static void read_entry(struct extent *extent, const struct layout *layout)
{
    bool deep = extent->in_deep_tree;
    extent->size_class = (uint16_t)(extent->entry >> (deep ? layout->entry_class_shift : 48));
    extent->is_slab = extent->entry >> (deep ? layout->entry_slab_shift : 0) & 1;
    extent->layout = layout;
}

/* Fills `walk->slab`, and returns whether its bitmap agrees with the extent's own count. */
static bool read_slab(struct walk *walk, const struct extent *extent, const struct layout *layout)
{
    uint64_t size = class_size(layout, extent->size_class), count = extent->size / size;
    uint64_t bits = word(walk, extent->descriptor) >> layout->class_shift, free_count = 0;
    slab_begin(&walk->slab, extent->start, size, count <= MOST_REGIONS ? (uint32_t)count : 0);
    for (uint64_t i = 0; i * 64 < walk->slab.count; i++) {
        uint64_t group = word(walk, extent->descriptor + EXTENT_BITMAP + i * 8);
        walk->slab.free[i] = group;
        free_count += (uint64_t)__builtin_popcountll(group);
    }
    return walk->slab.count && (bits & 0xff) == extent->size_class &&
           (bits >> 8 & 0x3ff) == free_count;
}

/* By default a slab has the fewest pages that its regions fill exactly. */
static const struct layout *choose_layout(struct walk *walk, size_t first)
{
    const struct layout *best = layouts;
    size_t best_votes = 0, count = arrlenu(walk->extents), step = (count - first) / 1024 + 1;
    for (const struct layout *layout = layouts; layout < layouts + COUNT_OF(layouts); layout++) {
        size_t votes = 0;
        for (size_t i = first; i < count; i += step) {
            struct extent *extent = &walk->extents[i];
            read_entry(extent, layout);
            if (!extent->is_slab || extent->size_class >= FREE_CLASS)
                continue;
            uint64_t size = class_size(layout, extent->size_class), power = size & -size;
            votes += read_slab(walk, extent, layout);
            votes += extent->size == size / (power < CPU_PAGE ? power : CPU_PAGE) * CPU_PAGE;
        }
        if (votes > best_votes) {
            best = layout;
            best_votes = votes;
        }
    }
    return best;
}

/* Large extents have one page more than their blocks, unless that was turned off. */
static uint64_t find_padding(const struct walk *walk, size_t first)
{
    for (const struct extent *extent = walk->extents + first;
         extent < walk->extents + arrlen(walk->extents); extent++)
        if (!extent->is_slab && extent->size_class < FREE_CLASS &&
            (extent->first_block != extent->start ||
             extent->size == class_size(extent->layout, extent->size_class) + CPU_PAGE))
            return CPU_PAGE;
    return 0;
}

static void walk_extent(struct walk *walk, const struct extent *extent, uint64_t padding)
{
    struct census *census = walk->census;
    uint64_t end = extent->start + extent->size;
    bool changing =
        activity_touches(&walk->activity, extent->descriptor, extent->descriptor + EXTENT_BYTES);
    if (extent->size_class >= FREE_CLASS) {
        /* A block that grows in place takes its neighbour, and only then its new size class. */
        if (!changing)
            census_add_range(census, extent->start, end, RANGE_HEAP);
        return;
    }
    if (changing)
        census_add_in_flight(census, extent->start, end);
    if (extent->is_slab && !read_slab(walk, extent, extent->layout) && !changing) {
        census_add_unknown(census, extent->start, end);
        census_add_doubt(census, (struct census_doubt){0},
                         "the slab at %#" PRIx64 " disagrees with its own count", extent->start);
        return;
    }
    if (extent->is_slab) {
        slab_add_blocks(&walk->slab, census);
    } else {
        /* Since 5.3.1 a large block may be smaller than its class. */
        uint64_t size = class_size(extent->layout, extent->size_class);
        uint64_t room =
            padding && extent->size > padding ? extent->size - padding : end - extent->first_block;
        census_add_block(census, extent->first_block, size < room ? size : room);
    }
    if (!changing || extent->is_slab)
        census_add_range(census, extent->start, end, RANGE_HEAP);
}

static int compare_extents(const void *left, const void *right)
{
    const struct extent *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* The extent in use that holds `address`, or NULL. */
static const struct extent *extent_at(const struct walk *walk, uint64_t address)
{
    size_t low = 0, high = arrlenu(walk->extents);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (walk->extents[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct extent *extent = low ? &walk->extents[low - 1] : NULL;
    return extent && address - extent->start < extent->size && extent->size_class < FREE_CLASS
               ? extent
               : NULL;
}

/* Metadata */

/* A base block begins with its size, a link, and an extent for what is left of it. */
static void claim_base_around(struct walk *walk, uint64_t address)
{
    if (ranges_find(walk->bases, address, NULL))
        return;
    uint64_t start = cpu_page_down(address), end = start + CPU_PAGE;
    for (uint64_t base = address & ~(uint64_t)(BASE_ALIGNMENT - 1);
         address - base < LARGEST_BASE && image_find(walk->census->image, base);
         base -= BASE_ALIGNMENT) {
        uint64_t size = word(walk, base), rest = word(walk, base + 16 + EXTENT_ADDRESS);
        if (size % BASE_ALIGNMENT == 0 && address - base < size && size <= LARGEST_BASE &&
            rest + word(walk, base + 16 + EXTENT_SIZE) == base + size) {
            start = base;
            end = base + size;
            break;
        }
    }
    ranges_add(&walk->bases, start, end, 0);
    ranges_sort(walk->bases);
    census_add_range(walk->census, start, end, RANGE_METADATA);
}

/*
 * Bases are full of the addresses of extents, old and new, which keep nothing. But they also point
 * to blocks that jemalloc has allocated for itself: explicit caches, and records of its profiler.
 */
static void spare_own_blocks(struct walk *walk)
{
    FOR_EACH (base, walk->bases) {
        struct image_span span = {.end = base->start};
        while (image_next_span(walk->census->image, base->end, &span))
            for (uint64_t i = 0; i < (span.end - span.start) / 8; i++) {
                uint64_t value = span.words[i];
                if (value % CPU_PAGE == 0 || value < walk->extents[0].start ||
                    value >= CPU_ADDRESS_LIMIT || ranges_find(walk->bases, value, NULL))
                    continue;
                const struct extent *extent = extent_at(walk, value);
                if (extent && value != extent->first_block)
                    census_add_in_flight(walk->census, value, value + 1);
            }
    }
}

/* Threads' caches */

/* A stack grows down from `empty`, and its cached blocks are those from `top`. */
struct bin {
    uint64_t top, empty;
    uint64_t full; /* 0 before 5.3, where it is the `empty` of the bin before */
};

/* Since 5.3: the top, a counter, and the low 16 bits of a low-water mark, `full` and `empty`. */
static bool read_new_bin(struct walk *walk, uint64_t address, struct bin *bin)
{
    uint64_t top = word(walk, address), marks = word(walk, address + 16);
    uint16_t water = (uint16_t)marks, full = (uint16_t)(marks >> 16),
             empty = (uint16_t)(marks >> 32), capacity = (uint16_t)(empty - full);
    bin->top = top;
    bin->empty = top + (uint16_t)(empty - top);
    bin->full = bin->empty - capacity;
    return top && capacity && (top | water | full | empty) % 8 == 0 && top >= bin->full &&
           (uint16_t)(empty - water) <= capacity;
}

/* Before: a low-water mark and a count, a counter, and `empty`. The first two can be -1. */
static bool read_old_bin(struct walk *walk, uint64_t address, struct bin *bin)
{
    int32_t water = (int32_t)word(walk, address), count = (int32_t)(word(walk, address) >> 32);
    *bin = (struct bin){.empty = word(walk, address + 16)};
    bin->top = bin->empty - (count > 0 ? (uint64_t)count * 8 : 0);
    return bin->empty && bin->empty % 8 == 0 && count >= -1 && count <= MOST_CACHED &&
           water >= -1 && water <= MOST_CACHED;
}

typedef bool bin_reader(struct walk *walk, uint64_t address, struct bin *bin);

/* A cache's bins follow each other, as their stacks do. */
static bool are_bins(struct walk *walk, uint64_t address, bin_reader *read_bin)
{
    struct bin bin;
    for (uint64_t i = 0, last = 0; i < FEWEST_BINS; i++, last = bin.empty)
        if (!read_bin(walk, address + i * BIN_BYTES, &bin) ||
            (i && (bin.empty <= last || bin.empty - last > MOST_CACHED * 8 || bin.top < last)))
            return false;
    return true;
}

/* The block that holds `address`, or else the base. */
static struct range stacks_around(struct walk *walk, uint64_t address)
{
    const struct extent *extent = extent_at(walk, address);
    const struct range *base = ranges_find(walk->bases, address, NULL);
    if (!extent)
        return base ? *base : (struct range){0};
    if (!extent->is_slab)
        return (struct range){.start = extent->first_block, .end = extent->start + extent->size};
    uint64_t size = class_size(extent->layout, extent->size_class);
    uint64_t start = address - (address - extent->start) % size;
    return (struct range){.start = start, .end = start + size};
}

/*
 * A refill writes the stack before it moves the top. A flush moves the top last, when its blocks
 * are free and perhaps another thread's. A push or a pop leaves the places by the top unsure.
 */
static void read_stack(struct walk *walk, const struct bin *bin, bool busy, bool changing)
{
    uint64_t unsure = !busy ? 0 : changing ? bin->empty : bin->top + 8;
    uint64_t start = !busy                               ? bin->top
                     : changing || bin->top == bin->full ? bin->full
                                                         : bin->top - 8;
    for (uint64_t at = start; at < bin->empty; at += 8) {
        uint64_t block = word(walk, at);
        if (at < unsure)
            census_add_in_flight(walk->census, block, block + 1);
        else
            census_add_cached(walk->census, block);
    }
}

/* Reads the cache whose first bin is at `first`. Returns the end of its last bin. */
static uint64_t read_cache(struct walk *walk, const struct thread_area *area, uint64_t first,
                           bin_reader *read_bin)
{
    struct bin bin;
    read_bin(walk, first, &bin);
    struct range stacks = stacks_around(walk, bin.empty - 8);
    bool busy = activity_includes(&walk->activity, area), any_cached = false;
    uint64_t end = first + 8, last_empty = bin.full ? bin.full : stacks.start;
    /* Before 5.3, other fields lie between the bins for small blocks and those for large ones. */
    for (uint64_t at = first; at < area->pointer && at < end + 8 * BIN_BYTES; at += 8) {
        if (!read_bin(walk, at, &bin) || bin.top < last_empty || bin.empty <= last_empty ||
            bin.empty > stacks.end || bin.empty - last_empty > MOST_CACHED * 8)
            continue;
        bin.full = last_empty;
        read_stack(walk, &bin, busy,
                   activity_touches(&walk->activity, at, at + BIN_BYTES) ||
                       activity_touches(&walk->activity, bin.full, bin.empty + 1));
        any_cached |= bin.top < bin.empty;
        last_empty = bin.empty;
        end = at + BIN_BYTES;
        at = end - 8;
    }
    /* A thread that is exiting has emptied its stacks, and may have freed their block. */
    if (any_cached || !busy)
        census_add_range(walk->census, stacks.start, stacks.end, RANGE_METADATA);
    return end;
}

/*
 * In 5.3 a limit lies two words before the bins, and the options junk and zero set it to 0. The
 * bins then look like older ones that begin at the limit.
 */
static bool are_old_bins(struct walk *walk, uint64_t address)
{
    return are_bins(walk, address, read_old_bin) && !are_bins(walk, address + 16, read_new_bin);
}

static void read_thread_caches(struct walk *walk, const struct thread_area *area)
{
    for (uint64_t at = threads_tls_search_start(area); at < area->pointer;)
        if (are_bins(walk, at, read_new_bin))
            at = read_cache(walk, area, at, read_new_bin);
        else if (are_old_bins(walk, at))
            at = read_cache(walk, area, at, read_old_bin);
        else
            at += 8;
}

/*
 * A thread remembers the leaves that it last used, each behind the first address that it is for.
 * That address would pass for a pointer into whichever block happens to lie across it.
 */
static void claim_leaf_keys(struct walk *walk, const struct thread_area *area,
                            const struct page_map_leaf *leaves)
{
    for (uint64_t at = threads_tls_search_start(area); at + 8 < area->pointer; at += 8) {
        uint64_t key = word(walk, at);
        if (!key || key % LEAST_LEAF_SPAN)
            continue;
        FOR_EACH (leaf, leaves)
            if (key == leaf->first_page * CPU_PAGE && word(walk, at + 8) == leaf->address)
                census_add_range(walk->census, at, at + 8, RANGE_METADATA);
    }
}

/* Walks the tree whose leaves begin at `leaf`, and returns the next tree's first. */
static const struct page_map_leaf *walk_tree(struct walk *walk, const struct page_map_leaf *leaf,
                                             const struct page_map_leaf *end)
{
    size_t first = arrlenu(walk->extents);
    for (uint64_t root = leaf->root; leaf < end && leaf->root == root; leaf++) {
        read_leaf(walk, leaf);
        claim_base_around(walk, leaf->address);
        if (leaf->middle)
            claim_base_around(walk, leaf->middle);
    }
    const struct layout *layout = choose_layout(walk, first);
    uint64_t state_mask =
        ((uint64_t)1 << layout->class_shift) - ((uint64_t)1 << layout->state_shift);
    for (size_t i = first; i < arrlenu(walk->extents); i++) {
        read_entry(&walk->extents[i], layout);
        /*
         * In 5.3 the tree keeps the size class that a free extent last had. And while a thread
         * purges a batch of free extents, they all have the state of those in use.
         */
        uint64_t bits = word(walk, walk->extents[i].descriptor);
        if (bits & state_mask || (bits >> layout->class_shift & 0xff) >= FREE_CLASS)
            walk->extents[i].size_class = FREE_CLASS;
    }
    uint64_t padding = find_padding(walk, first);
    for (size_t i = first; i < arrlenu(walk->extents); i++)
        walk_extent(walk, &walk->extents[i], padding);
    for (size_t i = first; i < arrlenu(walk->extents); i++)
        claim_base_around(walk, walk->extents[i].descriptor);
    return leaf;
}

static bool walk_jemalloc(struct census *census)
{
    struct page_map_leaf *leaves = page_map_find(census, read_pages);
    struct page_map_leaf *deep_leaves = page_map_find_deep(census, read_pages);
    FOR_EACH (leaf, deep_leaves)
        arrput(leaves, *leaf);
    arrfree(deep_leaves);
    if (!leaves)
        return false;
    const struct page_map_leaf *end = leaves + arrlen(leaves);
    AUTO_FREE struct walk *walk = xcalloc(1, sizeof *walk);
    walk->census = census;
    walk->cursor.image = census->image;
    walk->activity =
        activity_find(census, leaves->root == end[-1].root ? leaves->root : 0, STACK_DEPTH);
    for (const struct page_map_leaf *leaf = leaves; leaf < end;)
        leaf = walk_tree(walk, leaf, end);
    if (walk->extents) {
        qsort(walk->extents, arrlenu(walk->extents), sizeof *walk->extents, compare_extents);
        spare_own_blocks(walk);
    }
    FOR_EACH (area, census->threads) {
        if (area->thread)
            read_thread_caches(walk, area);
        claim_leaf_keys(walk, area, leaves);
    }
    activity_destroy(&walk->activity);
    arrfree(walk->extents);
    arrfree(walk->bases);
    arrfree(leaves);
    return true;
}

const struct walker jemalloc_walker = {
    .name = "jemalloc",
    .release_hint = "mallctl(\"arena.4096.purge\") or background_thread:true",
    .walk = walk_jemalloc,
};
