/*
 * glibc's malloc, 2.17 to 2.43.
 *
 * A heap is a row of chunks, each with its size in its second word and its block after that. A
 * chunk is free if the next one says so, or if it is on a fast bin or in a thread's cache. The main
 * arena is a global, with a heap that grows by brk; the others are on a ring with it, and have
 * chains of aligned heaps. Large chunks are mappings of their own, and on no list.
 */
#include <inttypes.h>
#include <string.h>

#include "common/containers.h"
#include "tracer/arch/arch.h"
#include "tracer/scan/addresses.h"
#include "tracer/scan/allocators/activity.h"
#include "tracer/scan/image/cursor.h"

enum {
    HEADER = 16,
    SMALLEST_CHUNK = 32,
    PREVIOUS_IN_USE = 1,
    IS_MAPPED = 2,
    FLAGS = 7,

    /* struct malloc_state, from its field `top`. What comes before that differs by version. */
    BINS = 16,
    BIN_COUNT = 127,
    NEXT_ARENA = BINS + BIN_COUNT * 16 + 16,
    FAST_BIN_COUNT = 10,
    NONCONTIGUOUS = 2, /* in the arena's flags */
    MOST_ARENAS = 1 << 16,
    BINS_IN_CHANGE = 4, /* how many a thread can have half linked at once */

    /* struct heap_info. */
    HEAP_PREVIOUS = 8,
    HEAP_SIZE = 16,

    SMALL_CACHE_BINS = 64,
    STACK_DEPTH = 768,
};

/* struct tcache_perthread_struct: a count for each bin, then a list for each. */
static const struct cache_layout {
    uint64_t chunk_size;
    unsigned bins, count_size;
    bool counts_room; /* the count is of the free places */
} cache_layouts[] = {
    {0x250, 64, 1, false}, /* 2.26 */
    {0x290, 64, 2, false}, /* 2.30 */
    {0x300, 76, 2, true},  /* 2.42 */
};

struct walk {
    struct census *census;
    struct image_cursor cursor;
    bool found;
    uint64_t top_offset, system_offset; /* of `top` and `system_mem` in an arena */
    uint64_t steps_left;                /* along lists, which may be damaged into loops */
    struct activity activity;
    uint64_t heap_start;      /* that of the main arena */
    uint64_t scattered_top;   /* the main arena's `top`, if brk has failed it */
    uint64_t scattered_bytes; /* how much of its heap is then still to be found */
};

struct arena {
    uint64_t address, top;
    uint64_t *binned; /* an stb_ds array: the chunks on its bins, in address order */
    uint64_t binned_bytes, free_bytes, system_bytes;
    bool damaged;
};

static uint64_t word(struct walk *walk, uint64_t address)
{
    return cursor_word(&walk->cursor, address);
}

static uint64_t size_of(struct walk *walk, uint64_t chunk)
{
    return word(walk, chunk + 8) & ~(uint64_t)FLAGS;
}

static bool take_step(struct walk *walk)
{
    return walk->steps_left && walk->steps_left--;
}

/* Heaps */

static void read_bins(struct walk *walk, struct arena *arena)
{
    for (uint64_t i = 0; i < BIN_COUNT; i++) {
        uint64_t bin = arena->address + walk->top_offset + BINS + i * 16 - HEADER, previous = bin;
        for (uint64_t chunk = word(walk, bin + HEADER);
             chunk != bin && word(walk, chunk + HEADER + 8) == previous && take_step(walk);
             previous = chunk, chunk = word(walk, chunk + HEADER)) {
            arrput(arena->binned, chunk);
            arena->binned_bytes += size_of(walk, chunk);
        }
    }
    addresses_sort(&arena->binned);
}

static bool is_chunk_header(uint64_t header, uint64_t room)
{
    uint64_t size = header & ~(uint64_t)FLAGS;
    return !(header & IS_MAPPED) && size % 16 == 0 && size >= SMALLEST_CHUNK && size <= room;
}

/* A heap that has no `top` ends in one or two chunks that are too small to be real. */
static bool is_fencepost(struct walk *walk, uint64_t chunk, uint64_t end)
{
    return end - chunk <= SMALLEST_CHUNK + HEADER && size_of(walk, chunk) <= SMALLEST_CHUNK &&
           (size_of(walk, chunk) < SMALLEST_CHUNK || !size_of(walk, chunk + SMALLEST_CHUNK));
}

/* Adds the blocks of the chunks from `chunk` to `end`, and claims all that it can parse. */
static void walk_chunks(struct walk *walk, struct arena *arena, uint64_t chunk, uint64_t end)
{
    uint64_t claimed = chunk, previous = chunk;
    uint64_t last = arena->top >= chunk && arena->top < end ? arena->top : end;
    while (chunk < last && !(last == end && is_fencepost(walk, chunk, end))) {
        uint64_t header = word(walk, chunk + 8), size = header & ~(uint64_t)FLAGS;
        if (!is_chunk_header(header, last - chunk)) {
            /* The size that led here may be the wrong one, so its chunk is given up too. */
            uint64_t resume = addresses_first_from(arena->binned, chunk + 1, last);
            census_add_range(walk->census, claimed, previous, RANGE_HEAP);
            census_add_unknown(walk->census, previous, resume);
            census_add_doubt(walk->census, (struct census_doubt){previous, resume, 0},
                             "the chunk at %#" PRIx64 " has no valid size", chunk);
            arena->damaged = true;
            /* The last word of a block lies in the next chunk. */
            claimed = resume + 8;
            previous = chunk = resume;
            continue;
        }
        if (word(walk, chunk + size + 8) & PREVIOUS_IN_USE)
            census_add_block(walk->census, chunk + HEADER, size - 8);
        else
            arena->free_bytes += size;
        previous = chunk;
        chunk += size;
    }
    census_add_range(walk->census, claimed, end, RANGE_HEAP);
}

static void walk_main_heap(struct walk *walk, struct arena *arena, uint64_t system_bytes)
{
    const struct image *image = walk->census->image;
    if (cursor_number(&walk->cursor, arena->address + 4, 4) & NONCONTIGUOUS) {
        walk->scattered_top = arena->top;
        walk->scattered_bytes += system_bytes;
        arena->system_bytes = system_bytes;
        arena->free_bytes = arena->binned_bytes;
        return;
    }
    uint64_t end = arena->top + size_of(walk, arena->top), start = end - system_bytes;
    /* While a thread moves `top` or the break, only the mapping tells where the heap is. */
    const struct image_mapping *mapping = image_find(image, arena->top);
    if (walk->activity.threads && mapping && mapping->start != start &&
        strcmp(mapping->path, "[heap]") == 0) {
        const struct image_mapping *first = mapping;
        while (first > image->mappings && first[-1].end == first->start &&
               strcmp(first[-1].path, "[heap]") == 0)
            first--;
        if (!word(walk, first->start) && word(walk, first->start + 8) & PREVIOUS_IN_USE &&
            is_chunk_header(word(walk, first->start + 8), mapping->end - first->start)) {
            start = first->start;
            end = mapping->end;
        }
    }
    if (start > arena->top || end <= arena->top || !image_covers(image, start, end - start))
        return;
    walk->heap_start = start;
    arena->system_bytes = system_bytes;
    walk_chunks(walk, arena, start + -start % 16, end);
}

/* Heaps are aligned to 64 MiB, or to four huge pages if malloc was told to use those. */
static uint64_t heap_alignment(struct walk *walk, const struct arena *arena)
{
    static const uint64_t alignments[] = {(uint64_t)64 << 20, (uint64_t)8 << 20, (uint64_t)4 << 30};
    for (size_t i = 0; i < COUNT_OF(alignments); i++)
        if (arena->address % alignments[i] < CPU_PAGE &&
            word(walk, arena->top & ~(alignments[i] - 1)) == arena->address)
            return alignments[i];
    return 0;
}

static void walk_aligned_heaps(struct walk *walk, struct arena *arena)
{
    uint64_t alignment = heap_alignment(walk, arena), info_size = arena->address % CPU_PAGE;
    uint64_t *seen = NULL;
    for (uint64_t heap = alignment ? arena->top & ~(alignment - 1) : 0;
         heap && heap % alignment == 0 && word(walk, heap) == arena->address;
         heap = word(walk, heap + HEAP_PREVIOUS)) {
        uint64_t size = word(walk, heap + HEAP_SIZE), first = heap + info_size;
        bool again = false;
        FOR_EACH (earlier, seen)
            again |= *earlier == heap;
        if (again || size > alignment || size < CPU_PAGE || !take_step(walk))
            break;
        arrput(seen, heap);
        if (first == arena->address)
            first += walk->system_offset + 16;
        first += -first % 16;
        census_add_range(walk->census, heap, first, RANGE_HEAP);
        walk_chunks(walk, arena, first, heap + size);
        census_add_range(walk->census, heap + size, heap + alignment, RANGE_HEAP);
        arena->system_bytes += size;
    }
    arrfree(seen);
}

/* Free lists */

/* Whether `block` could be one of a heap that is not on a bin. A `size` of 0 stands for any. */
static bool is_listed_block(struct walk *walk, uint64_t block, uint64_t size)
{
    uint64_t header = block % 16 ? 0 : word(walk, block - 8), found = header & ~(uint64_t)FLAGS;
    if (!is_chunk_header(header, CPU_ADDRESS_LIMIT) || (size && found != size))
        return false;
    return word(walk, block - 8 + found) & PREVIOUS_IN_USE;
}

static const uint64_t BROKEN_LINK = 1;

/*
 * The block after `block` on its list, 0 at the end, or BROKEN_LINK. Fast bins link chunks, which
 * lie `bias` before their blocks. Since 2.32 a link is mixed with its own address.
 */
static uint64_t next_listed(struct walk *walk, uint64_t block, uint64_t bias, uint64_t size)
{
    uint64_t plain = word(walk, block), mixed = plain ^ block >> 12;
    if (!plain || !mixed)
        return 0;
    if (is_listed_block(walk, mixed + bias, size))
        return mixed + bias;
    return is_listed_block(walk, plain + bias, size) ? plain + bias : BROKEN_LINK;
}

/* Passes each block of a list to `add`, if given. Returns their number, or -1 if it is broken. */
static int64_t follow_list(struct walk *walk, uint64_t block, uint64_t bias, uint64_t size,
                           void (*add)(struct census *census, uint64_t address))
{
    if (block && !is_listed_block(walk, block, size))
        return -1;
    int64_t length = 0;
    /* A loop comes back to the block that was passed when the length was last a power of two. */
    for (uint64_t passed = 0; block; block = next_listed(walk, block, bias, size)) {
        if (block == BROKEN_LINK || block == passed || !take_step(walk))
            return -1;
        if (add)
            add(walk->census, block);
        length++;
        if (!(length & (length - 1)))
            passed = block;
    }
    return length;
}

static void read_fast_bins(struct walk *walk, const struct arena *arena)
{
    /* 2.43 has none. */
    if (walk->top_offset < FAST_BIN_COUNT * 8)
        return;
    for (uint64_t i = 0; i < FAST_BIN_COUNT; i++) {
        uint64_t chunk = word(walk, arena->address + walk->top_offset - (FAST_BIN_COUNT - i) * 8);
        uint64_t size = SMALLEST_CHUNK + i * 16;
        if (chunk && follow_list(walk, chunk + HEADER, HEADER, size, census_add_cached) < 0)
            census_add_doubt(walk->census, DOUBT_EVERYWHERE(size - 8),
                             "the list of free %" PRIu64 "-byte chunks is broken", size);
    }
}

/* Arenas */

static void walk_arena(struct walk *walk, uint64_t address, bool is_main)
{
    struct arena arena = {.address = address, .top = word(walk, address + walk->top_offset)};
    uint64_t system_bytes = word(walk, address + walk->system_offset);
    bool locked = cursor_number(&walk->cursor, address, 4) != 0;
    /* A process that has never had a second thread takes no locks. */
    bool changing =
        locked || (walk->activity.threads && arrlenu(walk->census->image->threads) == 1);
    read_bins(walk, &arena);
    if (!is_main)
        walk_aligned_heaps(walk, &arena);
    else if (system_bytes)
        walk_main_heap(walk, &arena, system_bytes);
    read_fast_bins(walk, &arena);
    arrfree(arena.binned);

    if (arena.system_bytes != system_bytes && !(changing && arena.system_bytes))
        census_add_doubt(walk->census, (struct census_doubt){0},
                         "the arena at %#" PRIx64 " has %" PRIu64 " bytes, of which %" PRIu64
                         " were found",
                         address, system_bytes, arena.system_bytes);
    else if (arena.free_bytes != arena.binned_bytes && !changing && !arena.damaged)
        census_add_doubt(walk->census, DOUBT_EVERYWHERE(0),
                         "the arena at %#" PRIx64 " has %" PRIu64
                         " bytes in free chunks, but %" PRIu64 " on its bins",
                         address, arena.free_bytes, arena.binned_bytes);
}

static bool has_bins(struct walk *walk, uint64_t top_field)
{
    unsigned wrong = 0;
    for (uint64_t i = 0; i < BIN_COUNT && wrong <= BINS_IN_CHANGE; i++) {
        uint64_t bin = top_field + BINS + i * 16 - HEADER;
        uint64_t first = word(walk, bin + HEADER), last = word(walk, bin + HEADER + 8);
        wrong += word(walk, first + HEADER + 8) != bin || word(walk, last + HEADER) != bin;
    }
    return wrong <= BINS_IN_CHANGE;
}

/* The ring of arenas comes back to the start of the main one, which tells its layout. */
static bool ring_closes(struct walk *walk, uint64_t top_field, uint64_t top_offset)
{
    uint64_t arena = word(walk, top_field + NEXT_ARENA);
    for (unsigned i = 0; arena && i < MOST_ARENAS; i++) {
        if (arena == top_field - top_offset)
            return true;
        if (word(walk, cpu_page_down(arena)) != arena)
            return false;
        arena = word(walk, arena + top_offset + NEXT_ARENA);
    }
    return false;
}

/* The last bin is never used, so it is two words that point 16 bytes before themselves. */
static void try_main_arena(void *context, uint64_t address, uint64_t value)
{
    static const uint64_t top_offsets[] = {96 /* 2.27 */, 88 /* 2.17 */, 8 /* 2.43 */, 16};
    struct walk *walk = context;
    if (value != address - HEADER || word(walk, address + 8) != value ||
        word(walk, address + 16) == address)
        return;
    uint64_t top_field = address - (BIN_COUNT - 1) * 16 - BINS;
    size_t layout = 0;
    while (layout < COUNT_OF(top_offsets) && !ring_closes(walk, top_field, top_offsets[layout]))
        layout++;
    if (layout == COUNT_OF(top_offsets) || !has_bins(walk, top_field))
        return;
    /* A second libc, of dlmopen, has code of its own. */
    activity_destroy(&walk->activity);
    walk->activity = activity_find(walk->census, walk->found ? 0 : address, STACK_DEPTH);
    walk->found = true;
    walk->top_offset = top_offsets[layout];
    /* 2.23 put a count of threads where the size of the heap had been. */
    uint64_t count_or_size = word(walk, top_field + NEXT_ARENA + 16);
    bool is_size = count_or_size && (count_or_size % CPU_PAGE == 0 || count_or_size > MOST_ARENAS);
    walk->system_offset = walk->top_offset + NEXT_ARENA + (is_size ? 16 : 24);

    uint64_t main_arena = top_field - walk->top_offset, arena = main_arena;
    census_add_range(walk->census, main_arena, main_arena + walk->system_offset, RANGE_METADATA);
    do {
        walk_arena(walk, arena, arena == main_arena);
        arena = word(walk, arena + walk->top_offset + NEXT_ARENA);
    } while (arena != main_arena);
}

/* The size of the mapping at `page`, if a mapped chunk lies `lead` bytes into it; or 0. */
static uint64_t mapped_size(struct walk *walk, uint64_t page, uint64_t lead)
{
    uint64_t header = word(walk, page + lead + 8), size = lead + (header & ~(uint64_t)FLAGS);
    /* Since 2.43 the size leaves out a header, and the lead has a flag for huge pages. */
    if ((header & FLAGS) != IS_MAPPED || (word(walk, page + lead) & ~(uint64_t)1) != lead ||
        (size % CPU_PAGE && size % CPU_PAGE != CPU_PAGE - HEADER) || size <= lead)
        return 0;
    return cpu_page_up(size);
}

/* Threads' caches */

/* Under a low mmap_threshold a cache gets a page to itself, and leaves the rest of it zero. */
static bool is_mapped_cache(struct walk *walk, uint64_t block, const struct cache_layout *layout)
{
    if (block % CPU_PAGE != HEADER || mapped_size(walk, block - HEADER, 0) != CPU_PAGE)
        return false;
    for (uint64_t at = block - HEADER + layout->chunk_size; at % CPU_PAGE; at += 8)
        if (word(walk, at))
            return false;
    return true;
}

static bool has_cache_size(struct walk *walk, uint64_t block, const struct cache_layout *layout)
{
    /* A chunk keeps a remainder that is too small to be one itself. */
    return block && (is_listed_block(walk, block, layout->chunk_size) ||
                     is_listed_block(walk, block, layout->chunk_size + HEADER) ||
                     is_mapped_cache(walk, block, layout));
}

static int64_t follow_cache_bin(struct walk *walk, uint64_t cache,
                                const struct cache_layout *layout, uint64_t bin,
                                void (*add)(struct census *census, uint64_t address))
{
    uint64_t first = word(walk, cache + layout->bins * layout->count_size + bin * 8);
    return follow_list(walk, first, 0, bin < SMALL_CACHE_BINS ? SMALLEST_CHUNK + bin * 16 : 0, add);
}

/* How much the block looks like a cache: negative if not at all, else its bins that are in use. */
static int judge_cache(struct walk *walk, uint64_t cache, const struct cache_layout *layout)
{
    if (!has_cache_size(walk, cache, layout))
        return -1;
    int used = 0, wrong = 0;
    int64_t last_room = -1;
    for (uint64_t bin = 0; bin < layout->bins; bin++) {
        int64_t length = follow_cache_bin(walk, cache, layout, bin, NULL);
        int64_t count = (int64_t)cursor_number(&walk->cursor, cache + bin * layout->count_size,
                                               layout->count_size);
        bool agrees =
            layout->counts_room ? last_room < 0 || count + length == last_room : count == length;
        last_room = count + length;
        used += agrees && length > 0;
        wrong += !agrees || length < 0;
    }
    /* One bin may be in change or damaged, and with counts of room its neighbour then differs. */
    return wrong <= (used || walk->activity.threads ? 2 : 0) || used > wrong ? used : -1;
}

static void read_thread_cache(struct walk *walk, const struct thread_area *area)
{
    uint64_t cache = 0;
    const struct cache_layout *layout = NULL;
    int best = -1;
    struct image_span span = {.end = threads_tls_search_start(area)};
    while (image_next_span(walk->census->image, area->pointer, &span))
        for (uint64_t i = 0; i < (span.end - span.start) / 8; i++)
            for (size_t j = 0; j < COUNT_OF(cache_layouts); j++) {
                int merit = judge_cache(walk, span.words[i], &cache_layouts[j]);
                if (merit > best) {
                    best = merit;
                    cache = span.words[i];
                    layout = &cache_layouts[j];
                }
            }
    /* Only in the child of a fork does a thread end without emptying its cache. */
    if (!cache || (!area->thread && !best))
        return;
    size_t before = arrlenu(walk->census->cached);
    census_add_range(walk->census, cache, cache + layout->chunk_size - HEADER, RANGE_METADATA);
    for (uint64_t bin = 0; bin < layout->bins; bin++)
        if (follow_cache_bin(walk, cache, layout, bin, census_add_cached) < 0)
            census_add_doubt(
                walk->census,
                DOUBT_EVERYWHERE(bin < SMALL_CACHE_BINS ? SMALLEST_CHUNK + bin * 16 - 8 : 0),
                "a list in the thread cache at %#" PRIx64 " is broken", cache);
    /* Since 2.34 the second word of every cached block is the same random number. */
    uint64_t mark = arrlenu(walk->census->cached) > before + 1
                        ? word(walk, arrlast(walk->census->cached) + 8)
                        : 0;
    if (mark >= CPU_ADDRESS_LIMIT && mark == word(walk, walk->census->cached[before] + 8))
        walk->census->free_mark = mark;
}

static void spare(struct census *census, uint64_t block)
{
    census_add_in_flight(census, block, block + 1);
}

/*
 * A thread inside malloc knows blocks by their chunks, and may have taken a whole fast bin, or as
 * it exits its whole cache, out of sight.
 */
static void spare_blocks_in_flight(struct walk *walk)
{
    const uint64_t *words = walk->activity.words;
    FOR_EACH (value, words) {
        uint64_t block = *value + HEADER;
        if (*value % 16 || !size_of(walk, *value))
            continue;
        spare(walk->census, block);
        if (is_listed_block(walk, block, 0))
            follow_list(walk, block, HEADER, size_of(walk, *value), spare);
    }
    FOR_EACH (value, words)
        for (size_t i = 0; i < COUNT_OF(cache_layouts); i++) {
            if (!has_cache_size(walk, *value, &cache_layouts[i]))
                continue;
            for (uint64_t bin = 0; bin < cache_layouts[i].bins; bin++)
                follow_cache_bin(walk, *value, &cache_layouts[i], bin, spare);
        }
}

/* Memory that is on no list */

/* Returns the size of the mapped chunk at `page`, which must end by `limit`; or 0. */
static uint64_t try_mapped_chunk(struct walk *walk, uint64_t page, uint64_t limit)
{
    uint64_t size = mapped_size(walk, page, 0), lead = 0;
    if (!size)
        return 0;
    /* memalign moves the chunk up, and leaves the first header behind. */
    for (uint64_t alignment = SMALLEST_CHUNK; alignment < size && !lead; alignment *= 2) {
        uint64_t aligned = -(page + HEADER) % alignment;
        if (mapped_size(walk, page, aligned))
            lead = aligned;
        else if (aligned < SMALLEST_CHUNK && mapped_size(walk, page, aligned + alignment))
            lead = aligned + alignment;
    }
    size = mapped_size(walk, page, lead);
    if (size > limit - page || !image_covers(walk->census->image, page, size))
        return 0;
    census_add_block(walk->census, page + lead + HEADER, size - lead - HEADER);
    census_add_range(walk->census, page, page + size, RANGE_HEAP);
    return size;
}

/* Returns the size of the piece of a scattered main heap that begins at `page`; or 0. */
static uint64_t try_heap_piece(struct walk *walk, uint64_t page, uint64_t limit)
{
    if (word(walk, page) || (word(walk, page + 8) & FLAGS) != PREVIOUS_IN_USE)
        return 0;
    uint64_t chunk = page;
    while (chunk != walk->scattered_top && is_chunk_header(word(walk, chunk + 8), limit - chunk) &&
           take_step(walk))
        chunk += size_of(walk, chunk);
    bool fenced = size_of(walk, chunk) == HEADER && size_of(walk, chunk + HEADER) == HEADER;
    uint64_t end = chunk + (fenced ? 2 * HEADER : size_of(walk, chunk));
    if ((!fenced && chunk != walk->scattered_top) || end % CPU_PAGE || end <= chunk || end > limit)
        return 0;
    struct arena arena = {.top = walk->scattered_top};
    walk_chunks(walk, &arena, page, end);
    walk->scattered_bytes -= end - page;
    return end - page;
}

/* Returns the bytes of the mapped chunks that it finds. */
static uint64_t search_unclaimed(struct walk *walk, struct range **chunks)
{
    const struct image *image = walk->census->image;
    struct range *unclaimed = census_unclaimed(walk->census);
    uint64_t total = 0;
    FOR_EACH (gap, unclaimed)
        for (uint64_t page = cpu_page_up(gap->start); page < gap->end;) {
            const struct image_mapping *mapping = image_find_from(image, page);
            if (!mapping)
                break;
            page = mapping->ours || mapping->shared || image_is_file(mapping)
                       ? mapping->end
                       : image_next_copied(mapping, page);
            if (page >= mapping->end || page >= gap->end)
                continue;
            uint64_t size = try_mapped_chunk(walk, page, gap->end);
            ranges_add(chunks, page, page + size, 0);
            total += size;
            if (!size && walk->scattered_top)
                size = try_heap_piece(walk, page, gap->end);
            page += size ? size : CPU_PAGE;
        }
    arrfree(unclaimed);
    return total;
}

struct mapped_total {
    struct walk *walk;
    uint64_t found;
    bool known, agrees;
};

/* struct malloc_par has the bytes in mapped chunks, their peak, and soon the start of the heap. */
static void try_parameters(void *context, uint64_t address, uint64_t value)
{
    struct mapped_total *total = context;
    if (value != total->walk->heap_start)
        return;
    /* Until 2.24 an unused field came before the start of the heap. */
    for (uint64_t at = address - 16; at >= address - 24; at -= 8) {
        uint64_t bytes = word(total->walk, at), peak = word(total->walk, at + 8);
        uint64_t allowed = cursor_number(&total->walk->cursor, at - 12, 4);
        if (bytes % CPU_PAGE == 0 && peak % CPU_PAGE == 0 && bytes <= peak && allowed) {
            total->known = true;
            total->agrees |= bytes == total->found;
        }
    }
}

static void walk_unlisted(struct walk *walk)
{
    struct range *chunks = NULL;
    struct mapped_total total = {.walk = walk, .found = search_unclaimed(walk, &chunks)};
    if (walk->scattered_bytes)
        census_add_doubt(walk->census, (struct census_doubt){0},
                         "parts of a main heap that could not grow in one piece were not found");
    /* A second libc, of dlmopen, has totals of its own. */
    if (!walk->scattered_top)
        scan_modules_each_word(walk->census->modules, try_parameters, &total);
    /* The total changes before or after the system call, and under no lock. */
    if (total.known && !total.agrees && !walk->activity.threads) {
        const char *reason = "the mapped chunks do not add up to its own total";
        census_add_doubt(walk->census, (struct census_doubt){0}, "%s", reason);
        FOR_EACH (chunk, chunks)
            census_add_doubt(walk->census, (struct census_doubt){chunk->start, chunk->end, 0}, "%s",
                             reason);
    }
    arrfree(chunks);
}

static bool walk_glibc(struct census *census)
{
    struct walk walk = {
        .census = census,
        .cursor = {.image = census->image},
        .steps_left = census->most_blocks,
    };
    scan_modules_each_word(census->modules, try_main_arena, &walk);
    if (!walk.found)
        return false;
    walk_unlisted(&walk);
    FOR_EACH (area, census->threads)
        read_thread_cache(&walk, area);
    spare_blocks_in_flight(&walk);
    activity_destroy(&walk.activity);
    if (!walk.steps_left)
        census_add_doubt(census, DOUBT_EVERYWHERE(0), "its lists are longer than its heap");
    return true;
}

const struct walker glibc_walker = {
    .name = "glibc",
    .release_hint = "malloc_trim(0)",
    .walk = walk_glibc,
};
