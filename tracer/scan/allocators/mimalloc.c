/*
 * mimalloc 2.
 *
 * Its memory is in aligned segments, whose headers describe each slice of 64 KiB. A run of slices
 * is free, or a page of blocks of one size. A free block is on one of its page's three lists, or on
 * its heap's list of delayed frees. Layouts change with releases and build options, so each field
 * is found by what it must hold.
 */
#include <inttypes.h>

#include "common/containers.h"
#include "tracer/scan/allocators/activity.h"
#include "tracer/scan/allocators/slab.h"
#include "tracer/scan/image/cursor.h"

enum {
    SLICE = 64 * 1024,
    SEGMENT_ALIGNMENT = 8 << 20, /* the smallest of any release */
    MOST_SLICES = 1024,
    HEADER_WITHIN = 1024, /* where in a segment its slices must begin */
    HEAP_WITHIN = 4096,

    /* mi_page_t. */
    PAGE_CAPACITY = 10, /* the blocks that have been put to use so far */
    PAGE_RESERVED = 12, /* those that there is room for */
    PAGE_FREE = 16,

    STACK_DEPTH = 1024,
};

/* The other offsets in mi_page_t, and its size. `start` and `keys` are 0 if it has none. */
static const struct layout {
    unsigned used, block_size, start, local_free, keys, thread_free, heap, bytes;
} layouts[] = {
    {24, 28, 0, 32, 0, 40, 48, 80},   /* 2.0.0 */
    {40, 44, 0, 48, 24, 56, 64, 96},  /* 2.0.0, with encoded lists */
    {24, 28, 0, 32, 40, 56, 64, 96},  /* 2.0.9, with encoded lists */
    {32, 40, 48, 24, 0, 56, 64, 96},  /* 2.1.4 */
    {32, 40, 48, 24, 56, 72, 80, 112} /* 2.1.4, with encoded lists */
};

/* Until a page had its `start`, releases moved small blocks up by these rules. */
enum shift { SHIFT_NONE, SHIFT_128, SHIFT_384, SHIFT_BY_BLOCKS, SHIFTS };

struct segment {
    uint64_t start, size, thread;
    uint64_t counts; /* where its count of slices is; that of its pages is a little before */
    uint64_t slices, slice_count;
    const struct layout *layout;
};

struct page {
    uint64_t address, start, size; /* its descriptor, and its slices */
    uint64_t block_size;           /* 0 if the slices are free */
    const struct layout *layout;
};

struct walk {
    struct census *census;
    struct image_cursor cursor;
    struct activity activity;
    struct segment *segments; /* an stb_ds array */
    enum shift shift;
    uint64_t global;
    struct {
        uint64_t key, value; /* a heap, and its thread */
    } * heaps;
    struct slab slab;
};

static uint64_t word(struct walk *walk, uint64_t address)
{
    return cursor_word(&walk->cursor, address);
}

static uint64_t number(struct walk *walk, uint64_t address, unsigned size)
{
    return cursor_number(&walk->cursor, address, size);
}

/* Segments */

/* Returns false if no run of slices begins at this one. */
static bool read_page(struct walk *walk, const struct segment *segment, uint64_t slice,
                      struct page *page)
{
    const struct layout *layout = segment->layout;
    *page = (struct page){
        .address = segment->slices + slice * layout->bytes,
        .start = segment->start + slice * SLICE,
        .layout = layout,
    };
    page->size = number(walk, page->address, 4) * SLICE;
    page->block_size = number(walk, page->address + layout->block_size, layout->start ? 8 : 4);
    /* Free slices that are on no queue have this size. */
    if (page->block_size == 1)
        page->block_size = 0;
    /* A 32-bit size stops at 2 GiB. */
    if (!layout->start && page->block_size >= (uint64_t)1 << 31)
        page->block_size = page->size;
    return page->size && page->size <= segment->size - slice * SLICE &&
           !number(walk, page->address + 4, 4);
}

/* The first run is the header itself. The last slice of a run says how far back its first is. */
static bool fits_layout(struct walk *walk, const struct segment *segment)
{
    struct page header, next;
    if (!read_page(walk, segment, 0, &header) || header.block_size != header.size ||
        !read_page(walk, segment, header.size / SLICE, &next))
        return false;
    uint64_t last = next.size / SLICE - 1;
    if (last && header.size / SLICE + last < segment->slice_count)
        return number(walk, next.address + last * segment->layout->bytes + 4, 4) ==
               last * segment->layout->bytes;
    return true;
}

/* A header ends with its slices in all, those of itself, a kind, a count and a thread. */
static bool read_segment(struct walk *walk, uint64_t start, struct segment *segment)
{
    for (uint64_t at = start; at < start + HEADER_WITHIN; at += 8) {
        uint64_t total = word(walk, at), own = word(walk, at + 8);
        if (!own || own >= total || own > 4 || total >= CPU_ADDRESS_LIMIT / SLICE ||
            number(walk, at + 16, 4) > 1 || word(walk, at + 40) != own)
            continue;
        /* The last two changed places in 2.0.9. */
        bool count_first = word(walk, at + 24) - 1 < MOST_SLICES;
        *segment = (struct segment){
            .start = start,
            .size = total * SLICE,
            .counts = at,
            .slice_count = word(walk, at + (count_first ? 24 : 32)),
            .thread = word(walk, at + (count_first ? 32 : 24)),
            .slices = at + 40,
        };
        if (segment->slice_count > total || segment->slice_count - 1 >= MOST_SLICES ||
            !image_covers(walk->census->image, start, segment->size))
            continue;
        for (size_t i = 0; i < COUNT_OF(layouts); i++) {
            segment->layout = &layouts[i];
            if (fits_layout(walk, segment))
                return true;
        }
    }
    return false;
}

static void find_segments(struct walk *walk)
{
    uint64_t next = 0;
    FOR_EACH (mapping, walk->census->image->mappings) {
        if (mapping->ours || mapping->shared || image_is_file(mapping))
            continue;
        while ((next = image_next_copied(mapping, next)) < mapping->end) {
            struct segment segment;
            if (next % SEGMENT_ALIGNMENT == 0 && read_segment(walk, next, &segment)) {
                arrput(walk->segments, segment);
                next += segment.size;
            } else {
                next += SEGMENT_ALIGNMENT - next % SEGMENT_ALIGNMENT;
            }
            if (next >= mapping->end)
                break;
        }
        next = walk->segments ? arrlast(walk->segments).start + arrlast(walk->segments).size : 0;
    }
}

/* Pages */

static uint64_t first_block(struct walk *walk, const struct page *page, enum shift shift)
{
    uint64_t size = page->block_size;
    if (page->layout->start)
        return word(walk, page->address + page->layout->start);
    if (shift == SHIFT_BY_BLOCKS)
        return page->start + (size <= 64 ? 3 * size : size <= 512 ? size : 0);
    return page->start + (size > 1024 || shift == SHIFT_NONE ? 0 : shift == SHIFT_128 ? 128 : 384);
}

/* `keys` is where the two keys are, or 0 for plain links. An encoded list ends with its owner. */
static uint64_t next_free(struct walk *walk, uint64_t block, uint64_t keys, uint64_t owner)
{
    uint64_t link = word(walk, block);
    if (!keys || !word(walk, keys))
        return link;
    unsigned turn = word(walk, keys) % 64;
    link -= word(walk, keys);
    link = (link >> turn | link << (-turn % 64)) ^ word(walk, keys + 8);
    return link == owner ? 0 : link;
}

/* Marks the blocks of a list in `walk->slab`. Returns how many, or -1 if the list is broken. */
static int64_t free_list(struct walk *walk, const struct page *page, uint64_t block)
{
    uint64_t keys = page->layout->keys ? page->address + page->layout->keys : 0;
    int64_t length = 0;
    for (; block; block = next_free(walk, block, keys, page->address), length++)
        if (!slab_free(&walk->slab, block))
            return -1;
    return length;
}

/* Fills `walk->slab`, and returns whether the lists agree with the page's own count. */
static bool read_slab(struct walk *walk, const struct page *page, enum shift shift)
{
    const struct layout *layout = page->layout;
    uint64_t start = first_block(walk, page, shift), end = page->start + page->size;
    uint64_t capacity = number(walk, page->address + PAGE_CAPACITY, 2);
    bool fits = start >= page->start && start < end && page->block_size % 8 == 0 &&
                capacity <= (end - start) / page->block_size;
    slab_begin(&walk->slab, start, page->block_size, fits ? (uint32_t)capacity : 0);
    int64_t ready = free_list(walk, page, word(walk, page->address + PAGE_FREE));
    int64_t local = free_list(walk, page, word(walk, page->address + layout->local_free));
    /* What other threads have freed still counts as used. The link has flags in its low bits. */
    int64_t remote =
        free_list(walk, page, word(walk, page->address + layout->thread_free) & ~(uint64_t)3);
    uint64_t used = number(walk, page->address + layout->used, layout->start ? 2 : 4);
    return fits && ready >= 0 && local >= 0 && remote >= 0 &&
           used + (uint64_t)(ready + local) == capacity;
}

/* Finds which rule places the blocks, and a global of mimalloc: the first thread's heap. */
static void survey(struct walk *walk)
{
    enum { PAGES_ASKED = 256 };
    size_t votes[SHIFTS] = {0}, asked = 0;
    struct page page;
    FOR_EACH (segment, walk->segments)
        for (uint64_t slice = 0;
             slice < segment->slice_count && read_page(walk, segment, slice, &page);
             slice += page.size / SLICE) {
            uint64_t heap = word(walk, page.address + page.layout->heap);
            if (!slice || !page.block_size)
                continue;
            if (scan_modules_find(walk->census->modules, heap))
                walk->global = heap;
            if (page.block_size > 1024 || asked++ >= PAGES_ASKED)
                continue;
            for (enum shift shift = 0; shift < SHIFTS; shift++) {
                uint64_t room = page.start + page.size - first_block(walk, &page, shift);
                votes[shift] +=
                    read_slab(walk, &page, shift) &&
                    number(walk, page.address + PAGE_RESERVED, 2) == room / page.block_size;
            }
        }
    for (enum shift shift = 0; shift < SHIFTS; shift++)
        if (votes[shift] > votes[walk->shift])
            walk->shift = shift;
}

static void walk_page(struct walk *walk, const struct segment *segment, const struct page *page)
{
    struct census *census = walk->census;
    uint64_t end = page->start + page->size, heap = word(walk, page->address + page->layout->heap);
    bool changing =
        activity_touches(&walk->activity, page->address, page->address + page->layout->bytes);
    if (changing)
        census_add_in_flight(census, page->start, end);
    if (!read_slab(walk, page, walk->shift)) {
        /* Left as a root, a page that is being changed can do no harm. */
        census_add_unknown(census, page->start, end);
        if (!changing)
            census_add_doubt(census, (struct census_doubt){0},
                             "the page at %#" PRIx64 " disagrees with its own count", page->start);
        return;
    }
    slab_add_blocks(&walk->slab, census);
    census_add_range(census, page->start, end, RANGE_HEAP);
    if (heap && segment->thread > 1)
        hmput(walk->heaps, heap, segment->thread);
}

static void walk_segment(struct walk *walk, const struct segment *segment)
{
    struct census *census = walk->census;
    uint64_t pages = 0;
    bool whole = true;
    struct page page;
    for (uint64_t slice = 0; slice < segment->slice_count; slice += page.size / SLICE) {
        if (!read_page(walk, segment, slice, &page)) {
            whole = false;
            page.size = SLICE;
            census_add_unknown(census, page.start, page.start + SLICE);
        } else if (!slice || !page.block_size) {
            census_add_range(census, page.start, page.start + page.size,
                             slice ? RANGE_HEAP : RANGE_METADATA);
        } else {
            walk_page(walk, segment, &page);
            pages++;
        }
    }
    /* A cookie, and later two links as well, lie between the counts of pages and of slices. */
    whole &= word(walk, segment->counts - 16) == pages || word(walk, segment->counts - 32) == pages;
    uint64_t header_end = segment->slices + (segment->slice_count + 1) * segment->layout->bytes;
    if (!whole && !activity_touches(&walk->activity, segment->start, header_end))
        census_add_doubt(census, (struct census_doubt){0},
                         "the segment at %#" PRIx64 " disagrees with its own count",
                         segment->start);
}

/* Heaps */

static bool is_in_segment(const struct walk *walk, uint64_t address)
{
    FOR_EACH (segment, walk->segments)
        if (address - segment->start < segment->size)
            return address % 8 == 0;
    return false;
}

/* In a heap, the delayed frees come before its thread, and its keys two or three words after. */
static void read_delayed_frees(struct walk *walk, uint64_t heap, uint64_t thread)
{
    uint64_t at = heap;
    while (at < heap + HEAP_WITHIN && word(walk, at) != thread)
        at += 8;
    uint64_t block = at < heap + HEAP_WITHIN ? word(walk, at - 8) : 0, keys = 0;
    const uint64_t candidates[] = {at + 16, at + 24, at + 32};
    for (size_t i = 0; block && walk->segments->layout->keys && i < COUNT_OF(candidates); i++) {
        uint64_t next = next_free(walk, block, candidates[i], heap);
        if (!next || is_in_segment(walk, next))
            keys = candidates[i];
    }
    /* Each page has at most a few blocks on it. */
    for (size_t left = arrlenu(walk->segments) * MOST_SLICES * 4; block; left--) {
        if (!left || !is_in_segment(walk, block)) {
            census_add_doubt(walk->census, DOUBT_EVERYWHERE(0),
                             "the delayed frees of the heap at %#" PRIx64 " are damaged", heap);
            return;
        }
        census_add_cached(walk->census, block);
        block = next_free(walk, block, keys, heap);
    }
}

static bool walk_mimalloc(struct census *census)
{
    AUTO_FREE struct walk *walk = xcalloc(1, sizeof *walk);
    walk->census = census;
    walk->cursor.image = census->image;
    find_segments(walk);
    if (!walk->segments)
        return false;
    survey(walk);
    walk->activity = activity_find(census, walk->global, STACK_DEPTH);
    FOR_EACH (segment, walk->segments)
        walk_segment(walk, segment);
    for (ptrdiff_t i = 0; i < hmlen(walk->heaps); i++)
        read_delayed_frees(walk, walk->heaps[i].key, walk->heaps[i].value);
    activity_destroy(&walk->activity);
    arrfree(walk->segments);
    hmfree(walk->heaps);
    return true;
}

const struct walker mimalloc_walker = {
    .name = "mimalloc",
    .release_hint = "mi_collect(true)",
    .walk = walk_mimalloc,
};
