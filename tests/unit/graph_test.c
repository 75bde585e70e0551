/* The analysis of made-up heaps, against a slow and plain search of the same graphs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "common/containers.h"
#include "tests/unit/seeded.h"
#include "tracer/scan/analysis.h"

enum {
    MOST_BLOCKS = 120,
    ROOT_PAGES = 3,
    ROOTS = 0x10000000, /* each page is a mapping of another file, and so another root */
    HEAP = 0x20000000,
    HEAP_BYTES = 1 << 20,
    STACK = 0x30000000,
};

/* A block's stack is its number plus 1, so that each block is a group by itself. */
struct heap {
    struct scan_known_block blocks[MOST_BLOCKS];
    size_t count;
    uint64_t next_address;
    bool points[MOST_BLOCKS][MOST_BLOCKS], rooted[ROOT_PAGES][MOST_BLOCKS];
    uint64_t roots[ROOT_PAGES][IMAGE_PAGE / 8], words[HEAP_BYTES / 8], stack[IMAGE_PAGE / 8];
    struct scan_result result;
};

static void add_mapping(struct image *image, uint64_t start, uint64_t size, const void *bytes,
                        char *path)
{
    struct image_mapping mapping = {start, start + size, .writable = true, .bytes = bytes};
    mapping.path = path;
    mapping.resident = image_new_bitmap(&mapping);
    for (uint64_t page = 0; page < size / IMAGE_PAGE; page++)
        image_set_bit(mapping.resident, page);
    arrput(image->mappings, mapping);
}

static bool try_analysis(struct heap *heap, struct scan_request request, struct error *error)
{
    struct image image = {0};
    for (uint64_t page = 0; page < ROOT_PAGES; page++)
        add_mapping(&image, ROOTS + page * IMAGE_PAGE, IMAGE_PAGE, heap->roots[page],
                    xformat("/%d", (int)page));
    add_mapping(&image, HEAP, HEAP_BYTES, heap->words, xstrdup(""));
    add_mapping(&image, STACK, IMAGE_PAGE, heap->stack, xstrdup("[stack]"));
    struct image_thread thread = {.tid = 1, .registers.rsp = STACK + IMAGE_PAGE / 2};
    arrput(image.threads, thread);
    request.known = heap->blocks;
    request.known_count = heap->count;
    request.known_are_all = true;
    bool ok = scan_analyse(&image, &request, &heap->result, error);
    image_destroy(&image);
    return ok;
}

static void analyse(struct heap *heap)
{
    struct error error;
    assert_true(try_analysis(heap, (struct scan_request){0}, &error));
    assert_true(heap->result.complete);
}

static size_t add_block(struct heap *heap, uint64_t size)
{
    heap->blocks[heap->count] =
        (struct scan_known_block){HEAP + heap->next_address, size, (uint32_t)heap->count + 1};
    heap->next_address += size + 16;
    return heap->count++;
}

static uint64_t *word_of(struct heap *heap, size_t block, uint64_t word)
{
    return &heap->words[(heap->blocks[block].address - HEAP) / 8 + word];
}

static void link_blocks(struct heap *heap, size_t from, uint64_t word, size_t to)
{
    *word_of(heap, from, word) = heap->blocks[to].address;
}

static void free_heap(struct heap *heap)
{
    scan_result_destroy(&heap->result);
    free(heap);
}

static struct heap *random_heap(uint64_t seed)
{
    struct heap *heap = xcalloc(1, sizeof *heap);
    for (uint64_t left = 1 + seeded_below(&seed, MOST_BLOCKS); left > 0; left--)
        add_block(heap, seeded_below(&seed, 40) ? 8 + 8 * seeded_below(&seed, 5) : 20000);
    uint64_t density = 1 + seeded_below(&seed, 8);
    for (size_t from = 0; from < heap->count; from++) {
        uint64_t words = heap->blocks[from].size / 8;
        uint64_t stride = words > 8 ? 700 : 1;
        for (uint64_t word = 0; word < words; word += stride) {
            size_t to = seeded_below(&seed, heap->count);
            if (seeded_below(&seed, 12) >= density)
                continue;
            *word_of(heap, from, word) =
                heap->blocks[to].address + seeded_below(&seed, heap->blocks[to].size);
            heap->points[from][to] = true;
        }
        /* Neither a pointer in free memory nor one past the end of a block keeps it. */
        *word_of(heap, from, words) = heap->blocks[seeded_below(&seed, heap->count)].address;
        heap->roots[0][100 + from] = heap->blocks[from].address + heap->blocks[from].size;
    }
    for (uint64_t left = seeded_below(&seed, 6); left > 0; left--) {
        size_t page = seeded_below(&seed, ROOT_PAGES), to = seeded_below(&seed, heap->count);
        heap->roots[page][left] = heap->blocks[to].address;
        heap->rooted[page][to] = true;
    }
    return heap;
}

static const struct scan_group *group_of(const struct heap *heap, size_t block)
{
    FOR_EACH (group, heap->result.groups)
        if (group->stack == block + 1)
            return group;
    fail_msg("block %zu is in no group", block);
    return NULL;
}

/* Marks all that `block` leads to, without entering the blocks of the holder `avoided`. */
static void search(const struct heap *heap, size_t block, uint32_t avoided, bool seen[MOST_BLOCKS])
{
    if (seen[block] || (avoided && group_of(heap, block)->holder == avoided))
        return;
    seen[block] = true;
    for (size_t to = 0; to < heap->count; to++)
        if (heap->points[block][to])
            search(heap, to, avoided, seen);
}

static void search_from_roots(const struct heap *heap, uint32_t avoided, bool seen[MOST_BLOCKS])
{
    memset(seen, 0, MOST_BLOCKS);
    for (int page = 0; page < ROOT_PAGES; page++) {
        AUTO_FREE char *name = xformat("mapping of /%d", page);
        if (avoided && strcmp(heap->result.holders[avoided - 1].name, name) == 0)
            continue;
        for (size_t to = 0; to < heap->count; to++)
            if (heap->rooted[page][to])
                search(heap, to, avoided, seen);
    }
}

static void check_states(const struct heap *heap)
{
    static bool leads[MOST_BLOCKS][MOST_BLOCKS];
    bool reached[MOST_BLOCKS];
    search_from_roots(heap, 0, reached);
    memset(leads, 0, sizeof leads);
    for (size_t block = 0; block < heap->count; block++)
        search(heap, block, 0, leads[block]);
    for (size_t block = 0; block < heap->count; block++) {
        bool first = true, cycle = false;
        for (size_t other = 0; other < heap->count; other++) {
            if (other == block || !leads[other][block])
                continue;
            first &= leads[block][other] && block < other;
            cycle = true;
        }
        const struct scan_group *group = group_of(heap, block);
        assert_int_equal(group->count, 1);
        assert_int_equal(group->bytes, heap->blocks[block].size);
        assert_int_equal(group->state, reached[block] ? SCAN_REACHABLE
                                       : first        ? SCAN_LOST
                                                      : SCAN_INDIRECT);
        if (group->state == SCAN_LOST)
            assert_int_equal(group->cycle, cycle);
        if (group->state == SCAN_INDIRECT) {
            const struct scan_group *leak = &heap->result.groups[group->leak - 1];
            assert_int_equal(leak->state, SCAN_LOST);
            assert_true(leads[leak->stack - 1][block]);
        }
    }
}

static bool is_below(const struct scan_result *result, uint32_t holder, uint32_t ancestor)
{
    while (holder > ancestor)
        holder = result->holders[holder - 1].parent;
    return holder == ancestor;
}

static void check_holders(const struct heap *heap)
{
    const struct scan_result *result = &heap->result;
    for (uint32_t id = 1; id <= arrlenu(result->holders); id++) {
        const struct scan_holder *holder = &result->holders[id - 1];
        bool otherwise[MOST_BLOCKS];
        search_from_roots(heap, id, otherwise);
        uint64_t count = 0, bytes = 0, retained = 0;
        bool leads_back_up = false;
        for (size_t block = 0; block < heap->count; block++) {
            uint32_t owner = group_of(heap, block)->holder;
            if (!is_below(result, owner, id)) {
                leads_back_up |= owner && !otherwise[block];
                continue;
            }
            count++;
            bytes += heap->blocks[block].size;
            retained += otherwise[block] ? 0 : heap->blocks[block].size;
        }
        assert_true(holder->parent < id);
        assert_int_equal(holder->count, count);
        assert_int_equal(holder->bytes, bytes);
        /* In a structure that nests in itself, paths through the holders above count as others. */
        assert_in_range(holder->retained_bytes, leads_back_up ? 0 : retained, retained);
        for (const struct scan_holder *other = result->holders; other < holder; other++)
            assert_false(other->parent == holder->parent && !strcmp(other->name, holder->name));
    }
}

static void random_graphs_agree_with_a_plain_search(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= (getenv("STRESS") ? 20000 : 400); seed++) {
        struct heap *heap = random_heap(seed);
        analyse(heap);
        check_states(heap);
        check_holders(heap);
        uint64_t parts = 0;
        for (int part = 0; part < SCAN_PARTS; part++)
            parts += heap->result.memory[part];
        assert_int_equal(parts, HEAP_BYTES + (ROOT_PAGES + 1) * IMAGE_PAGE);
        assert_int_equal(heap->result.memory[SCAN_PART_BLOCKS],
                         scan_amount_in_use(&heap->result).bytes);
        free_heap(heap);
    }
}

static void assert_holder(const struct heap *heap, uint32_t id, const char *name, uint64_t count)
{
    assert_true(id <= arrlenu(heap->result.holders));
    assert_string_equal(heap->result.holders[id - 1].name, name);
    assert_int_equal(heap->result.holders[id - 1].count, count);
}

static void a_tree_with_parents_and_values_is_two_holders(void **state)
{
    (void)state;
    struct heap *heap = xcalloc(1, sizeof *heap);
    enum { NODES = 31 };
    for (size_t i = 0; i < NODES; i++)
        add_block(heap, 32);
    for (size_t i = 0; i < NODES; i++) {
        link_blocks(heap, i, 3, add_block(heap, 100));
        if (i) {
            link_blocks(heap, i, 0, (i - 1) / 2);
            link_blocks(heap, (i - 1) / 2, 2 - i % 2, i);
        }
    }
    heap->roots[0][0] = heap->blocks[0].address;
    analyse(heap);
    assert_int_equal(arrlen(heap->result.holders), 3);
    assert_holder(heap, 2, "blocks (tree)", 2 * NODES);
    assert_holder(heap, 3, "+0x18 blocks", NODES);
    free_heap(heap);
}

static void a_hash_table_is_an_array_and_its_chains(void **state)
{
    (void)state;
    struct heap *heap = xcalloc(1, sizeof *heap);
    enum { BUCKETS = 16, ENTRIES = 48 };
    size_t table = add_block(heap, BUCKETS * 8);
    for (uint64_t i = 0; i < ENTRIES; i++) {
        size_t entry = add_block(heap, 24), key = add_block(heap, 16 + i % 3 * 8);
        memcpy(word_of(heap, key, 0), "a key's letters", 16);
        link_blocks(heap, entry, 0, key);
        *word_of(heap, entry, 2) = *word_of(heap, table, i % BUCKETS);
        link_blocks(heap, table, i % BUCKETS, entry);
    }
    heap->roots[0][0] = heap->blocks[table].address;
    analyse(heap);
    assert_int_equal(arrlen(heap->result.holders), 4);
    assert_holder(heap, 2, "array", 2 * ENTRIES + 1);
    assert_holder(heap, 3, "[] blocks (list)", 2 * ENTRIES);
    assert_holder(heap, 4, "+0x0 text", ENTRIES);
    free_heap(heap);
}

static void only_the_live_part_of_a_stack_is_a_root(void **state)
{
    (void)state;
    struct heap *heap = xcalloc(1, sizeof *heap);
    enum { SP = IMAGE_PAGE / 2 / 8, RED_ZONE = 128 / 8 };
    heap->stack[SP - RED_ZONE] = heap->blocks[add_block(heap, 8)].address;
    heap->stack[SP - RED_ZONE - 1] = heap->blocks[add_block(heap, 8)].address;
    analyse(heap);
    assert_int_equal(group_of(heap, 0)->state, SCAN_REACHABLE);
    assert_int_equal(group_of(heap, 1)->state, SCAN_LOST);
    free_heap(heap);
}

static void unrecorded_blocks_take_the_commonest_stack_of_their_kind(void **state)
{
    (void)state;
    struct heap *heap = xcalloc(1, sizeof *heap);
    static const uint32_t stacks[] = {7, 0, 9, 0, 9, 0, 0};
    for (size_t i = 0; i < COUNT_OF(stacks); i++) {
        heap->blocks[add_block(heap, i < 5 ? 32 : 32 + (i - 5) * 8)].stack = stacks[i];
        /* The last but one has another holder, and the last another size. */
        heap->roots[i == 5][i] = heap->blocks[i].address;
    }
    analyse(heap);
    uint64_t inferred = 0, unknown = 0;
    FOR_EACH (group, heap->result.groups) {
        assert_true(!group->inferred || group->stack == 9);
        inferred += group->inferred ? group->count : 0;
        unknown += group->stack ? 0 : group->count;
    }
    assert_int_equal(inferred, 2);
    assert_int_equal(unknown, 2);
    free_heap(heap);
}

static void too_many_blocks_for_the_room_are_refused(void **state)
{
    (void)state;
    struct heap *heap = xcalloc(1, sizeof *heap);
    while (heap->count < 100)
        add_block(heap, 8);
    struct error error;
    assert_false(try_analysis(heap, (struct scan_request){.room = 1024}, &error));
    assert_string_equal(error.message, "analysing 100 blocks could take 6.8 KiB of memory, and "
                                       "there is room for 1.0 KiB");
    free_heap(heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_graphs_agree_with_a_plain_search),
        cmocka_unit_test(a_tree_with_parents_and_values_is_two_holders),
        cmocka_unit_test(a_hash_table_is_an_array_and_its_chains),
        cmocka_unit_test(only_the_live_part_of_a_stack_is_a_root),
        cmocka_unit_test(unrecorded_blocks_take_the_commonest_stack_of_their_kind),
        cmocka_unit_test(too_many_blocks_for_the_room_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
