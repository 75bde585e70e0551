/*
 * The tcmalloc of gperftools, 2.6 and later, with its usual pages of 8 KiB.
 *
 * Its memory is divided into spans, which a radix tree maps pages to. A span is free, or one large
 * block, or a slab of small ones. A small block that is free is on a list, linked through its first
 * word: that of its span, one in the central transfer cache of its class, or one of a thread.
 */
#include <inttypes.h>

#include "common/containers.h"
#include "tracer/scan/addresses.h"
#include "tracer/scan/allocators/activity.h"
#include "tracer/scan/allocators/page_map.h"
#include "tracer/scan/allocators/slab.h"
#include "tracer/scan/image/cursor.h"

enum {
    PAGE = 8192,
    MOST_CLASSES = 128,
    LARGEST_SMALL = 256 * 1024,

    /* Span. */
    SPAN_LENGTH = 8,
    SPAN_NEXT = 16,
    SPAN_OBJECTS = 32,
    SPAN_BITS = 40, /* 16 for the objects handed out, 8 for the class, 2 for the list it is on */
    SPAN_BYTES = 48,

    /* CentralFreeList, from its size class. Its lock comes before. */
    CENTRAL_SLOTS = 120,
    CENTRAL_SLOT_COUNT = 64,
    CENTRAL_USED_SLOTS = CENTRAL_SLOTS + CENTRAL_SLOT_COUNT * 16,
    CENTRAL_BYTES = 1216,

    /* ThreadCache::FreeList. A cache is one for each class, and then its other fields. */
    LIST_LENGTH = 8,
    LIST_SIZE = 24,
    LIST_BYTES = 32,
    LONGEST_THREAD_LIST = 1 << 16, /* several times what it allows */
    CACHE_BYTES = MOST_CLASSES * LIST_BYTES + 128,

    ROOT_BYTES = 8 << 17,
    STATISTICS_WITHIN = 32768, /* of the root's end */
    STACK_DEPTH = 1024,
};

struct walk {
    struct census *census;
    struct image_cursor cursor;
    struct activity activity;
    struct page_map_leaf *leaves;
    uint32_t sizes[MOST_CLASSES];
    unsigned class_count, central_count;
    uint64_t system_bytes;
    uint64_t *caches;    /* an stb_ds array */
    uint64_t *spans;     /* an stb_ds array of descriptors */
    uint64_t steps_left; /* along lists, which may be damaged into loops */
    struct slab slab;
};

static uint64_t word(struct walk *walk, uint64_t address)
{
    return cursor_word(&walk->cursor, address);
}

static uint32_t half_word(struct walk *walk, uint64_t address)
{
    return (uint32_t)cursor_number(&walk->cursor, address, 4);
}

static bool read_pages(const struct image *image, uint64_t span, uint64_t pages[2])
{
    uint64_t first = image_word(image, span), length = image_word(image, span + SPAN_LENGTH);
    pages[0] = first;
    pages[1] = first + length - 1;
    return length && (first | length) < CPU_ADDRESS_LIMIT / PAGE &&
           image_covers(image, first * PAGE, length * PAGE);
}

/* SizeMap has the size of each class, as 32-bit numbers that rise from 0 and 8 to the largest. */
static void try_sizes(void *context, uint64_t address, uint64_t value)
{
    struct walk *walk = context;
    if (walk->class_count || (value >> 32 != 8 && (uint32_t)value != 8))
        return;
    uint64_t table = (uint32_t)value == 8 ? address - 4 : address;
    for (unsigned i = 0; i < MOST_CLASSES; i++) {
        walk->sizes[i] = half_word(walk, table + i * 4);
        if (i ? walk->sizes[i] <= walk->sizes[i - 1] || walk->sizes[i] % 8 : walk->sizes[i])
            return;
        if (walk->sizes[i] == LARGEST_SMALL && i > MOST_CLASSES / 4) {
            walk->class_count = i + 1;
            return;
        }
    }
}

/* Spans */

static uint64_t span_of(struct walk *walk, uint64_t page)
{
    FOR_EACH (leaf, walk->leaves)
        if (page - leaf->first_page < PAGE_MAP_LEAF_ENTRIES)
            return word(walk, leaf->address + (page - leaf->first_page) * 8);
    return 0;
}

static unsigned class_of(struct walk *walk, uint64_t span)
{
    return word(walk, span + SPAN_BITS) >> 16 & 0xff;
}

/* Fills `walk->slab`, and returns whether its list agrees with the span's own count. */
static bool read_slab(struct walk *walk, uint64_t span, uint64_t start, uint64_t size)
{
    unsigned size_class = class_of(walk, span);
    uint64_t handed_out = word(walk, span + SPAN_BITS) & 0xffff;
    uint64_t count = size_class < walk->class_count ? size / walk->sizes[size_class] : 0;
    bool plausible = count && count <= SLAB_MOST_BLOCKS;
    slab_begin(&walk->slab, start, plausible ? walk->sizes[size_class] : size,
               plausible ? (uint32_t)count : 0);
    uint64_t block = word(walk, span + SPAN_OBJECTS);
    for (; block && slab_free(&walk->slab, block); block = word(walk, block))
        count--;
    return plausible && !block && count == handed_out;
}

static void walk_span(struct walk *walk, uint64_t span, uint64_t start, uint64_t end)
{
    struct census *census = walk->census;
    bool changing = activity_touches(&walk->activity, span, span + SPAN_BYTES);
    bool in_use = (word(walk, span + SPAN_BITS) >> 24 & 3) == 0;
    if (changing)
        census_add_in_flight(census, start, end);
    if (in_use && !class_of(walk, span)) {
        census_add_block(census, start, end - start);
    } else if (in_use && (read_slab(walk, span, start, end - start) || changing)) {
        slab_add_blocks(&walk->slab, census);
    } else if (in_use) {
        census_add_unknown(census, start, end);
        census_add_doubt(census, (struct census_doubt){0},
                         "the span at %#" PRIx64 " disagrees with its own count", start);
        return;
    }
    census_add_range(census, start, end, RANGE_HEAP);
}

/* Entries inside a large or free span may be stale, so the walk goes from span to span. */
static void walk_spans(struct walk *walk)
{
    const struct image *image = walk->census->image;
    uint64_t next_page = 0, pages[2];
    FOR_EACH (leaf, walk->leaves) {
        struct image_span part = {.end = leaf->address};
        while (image_next_span(image, leaf->address + leaf->bytes, &part))
            for (uint64_t i = 0; i < (part.end - part.start) / 8; i++) {
                uint64_t page = leaf->first_page + (part.start - leaf->address) / 8 + i;
                uint64_t span = part.words[i];
                if (!span || page < next_page || !read_pages(image, span, pages) ||
                    pages[0] != page)
                    continue;
                next_page = pages[1] + 1;
                walk_span(walk, span, page * PAGE, next_page * PAGE);
                walk->system_bytes += (next_page - page) * PAGE;
                arrput(walk->spans, span);
            }
    }
}

/*
 * Spans that were deleted lie among the others, with stale pointers to blocks, so whole pages are
 * claimed. But the first page comes from sbrk, and begins with what others took from there: in a
 * static program, the first thread's variables.
 */
static void claim_descriptors(struct walk *walk)
{
    uint64_t claimed_end = 0;
    addresses_sort(&walk->spans);
    FOR_EACH (span, walk->spans) {
        uint64_t page = cpu_page_down(*span);
        if (page < claimed_end)
            continue;
        census_add_range(walk->census, page == claimed_end ? page : *span, page + CPU_PAGE,
                         RANGE_METADATA);
        claimed_end = page + CPU_PAGE;
    }
}

/* PageHeap has its statistics soon after the tree's root, and first the bytes that it has. */
static void check_total(struct walk *walk)
{
    uint64_t start = walk->leaves->root + ROOT_BYTES;
    for (uint64_t at = start; at < start + STATISTICS_WITHIN; at += 8)
        if (word(walk, at) == walk->system_bytes)
            return;
    if (!walk->activity.threads)
        census_add_doubt(walk->census, (struct census_doubt){0},
                         "its spans do not add up to its own total");
}

/* Caches */

static bool is_small_block(struct walk *walk, uint64_t block, unsigned size_class)
{
    uint64_t span = span_of(walk, block / PAGE);
    return span && class_of(walk, span) == size_class &&
           (block - word(walk, span) * PAGE) % walk->sizes[size_class] == 0;
}

/* Takes the blocks from `block` to `last`, or to the end, for free. */
static void add_list(struct walk *walk, uint64_t block, uint64_t last, unsigned size_class)
{
    uint64_t length = 0;
    /* A loop comes back to the block that was passed when the length was last a power of two. */
    for (uint64_t passed = 0; block; block = block == last ? 0 : word(walk, block)) {
        if (block == passed || !walk->steps_left || !is_small_block(walk, block, size_class)) {
            census_add_doubt(walk->census, DOUBT_EVERYWHERE(walk->sizes[size_class]),
                             "a list of free %" PRIu32 "-byte blocks is broken",
                             walk->sizes[size_class]);
            break;
        }
        census_add_cached(walk->census, block);
        walk->steps_left--;
        length++;
        if (!(length & (length - 1)))
            passed = block;
    }
}

/* The central lists are an array, in which each has its class and two rings of spans. */
static void try_central_list(void *context, uint64_t address, uint64_t size_class)
{
    struct walk *walk = context;
    if (size_class >= walk->class_count || word(walk, address + 8) ||
        !word(walk, address + 8 + SPAN_NEXT) || !word(walk, address + 8 + SPAN_BYTES + SPAN_NEXT) ||
        word(walk, address - CENTRAL_BYTES) != size_class - 1 ||
        (size_class == 1 && word(walk, address + CENTRAL_BYTES) != 2))
        return;
    uint32_t used = half_word(walk, address + CENTRAL_USED_SLOTS);
    if (used > CENTRAL_SLOT_COUNT)
        return;
    walk->central_count++;
    census_add_range(walk->census, address, address + CENTRAL_USED_SLOTS, RANGE_METADATA);
    /* Under its lock, the count changes before the slot that it is about is read or written. */
    bool locked = half_word(walk, address - 8) != 0;
    for (uint32_t i = 0; i < used + locked && i < CENTRAL_SLOT_COUNT; i++) {
        uint64_t slot = address + CENTRAL_SLOTS + i * 16, first = word(walk, slot);
        if (locked && i + 1 >= used)
            census_add_in_flight(walk->census, first, first + 1);
        else
            add_list(walk, first, word(walk, slot + 8), (unsigned)size_class);
    }
}

/* Each list of a thread's cache has the size of its blocks. A global heads the caches' chain. */
static void try_thread_cache(void *context, uint64_t address, uint64_t cache)
{
    (void)address;
    struct walk *walk = context;
    for (unsigned i = 1; i < walk->class_count; i++)
        if (cache % 8 || half_word(walk, cache + i * LIST_BYTES + LIST_SIZE) != walk->sizes[i])
            return;
    FOR_EACH (known, walk->caches)
        if (*known == cache)
            return;
    arrput(walk->caches, cache);
}

static bool has_length(struct walk *walk, uint64_t block, uint64_t length)
{
    for (; block && length; length--)
        block = word(walk, block);
    return !block && !length;
}

/*
 * A free puts its block at the head before it links it, and for that moment the list goes wherever
 * the program's own first word leads. So only a list that is at rest says which blocks are free.
 */
static void read_thread_list(struct walk *walk, uint64_t cache, unsigned size_class)
{
    uint64_t list = cache + size_class * LIST_BYTES, head = word(walk, list);
    uint32_t length = half_word(walk, list + LIST_LENGTH);
    if (head && activity_touches(&walk->activity, head, head + 1))
        census_add_in_flight(walk->census, head, head + 1);
    else if (length <= LONGEST_THREAD_LIST && has_length(walk, head, length))
        add_list(walk, head, 0, size_class);
    else
        census_add_doubt(walk->census, DOUBT_EVERYWHERE(walk->sizes[size_class]),
                         "a list in the thread cache at %#" PRIx64 " disagrees with its own count",
                         cache);
}

static void read_thread_caches(struct walk *walk)
{
    scan_modules_each_word(walk->census->modules, try_thread_cache, walk);
    for (size_t next = 0; next < arrlenu(walk->caches); next++) {
        uint64_t cache = walk->caches[next];
        for (uint64_t at = walk->class_count * LIST_BYTES; at < CACHE_BYTES; at += 8)
            try_thread_cache(walk, 0, word(walk, cache + at));
        for (unsigned i = 1; i < walk->class_count; i++)
            read_thread_list(walk, cache, i);
    }
}

static bool walk_tcmalloc(struct census *census)
{
    AUTO_FREE struct walk *walk = xcalloc(1, sizeof *walk);
    walk->census = census;
    walk->cursor.image = census->image;
    walk->steps_left = census->most_blocks;
    walk->leaves = page_map_find(census, read_pages);
    if (walk->leaves)
        scan_modules_each_word(census->modules, try_sizes, walk);
    bool found = walk->leaves && walk->class_count;
    if (found) {
        walk->activity = activity_find(census, walk->leaves->root, STACK_DEPTH);
        walk_spans(walk);
        claim_descriptors(walk);
        check_total(walk);
        /* As it starts, it replaces its first instance of this class without freeing it. */
        census->own_type = census_type(census, "MallocExtension");
        scan_modules_each_word(census->modules, try_central_list, walk);
        read_thread_caches(walk);
        if (walk->central_count + 1 < walk->class_count || !walk->caches)
            census_add_doubt(census, DOUBT_EVERYWHERE(0), "some of its caches were not found");
    }
    activity_destroy(&walk->activity);
    arrfree(walk->leaves);
    arrfree(walk->caches);
    arrfree(walk->spans);
    return found;
}

const struct walker tcmalloc_walker = {
    .name = "tcmalloc",
    .release_hint = "MallocExtension_ReleaseFreeMemory()",
    .walk = walk_tcmalloc,
};
