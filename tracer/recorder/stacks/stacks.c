#include "tracer/recorder/stacks/stacks.h"

#include "common/containers.h"

enum { MOST_LOCATION = (1 << 30) - 1 };

struct recent_node {
    uint32_t location : 30;
    uint32_t follows_parent : 1; /* its parent's id is one less than its own */
    uint32_t is_stack : 1;       /* some stack ends at it */
};

/* Its frame has no names until the namer replaces it. */
static uint32_t add_location(struct stacks *stacks, int64_t module, uint64_t offset,
                             const char *language)
{
    uint32_t id = ++stacks->location_count;
    WRITER_PUT(stacks->writer, location_row, .id = id, .module_id = module,
               .offset = (int64_t)offset, .language = language);
    WRITER_PUT(stacks->writer, frame_row, .location_id = id);
    return id;
}

static void add_module(struct stacks *stacks, struct binary *binary)
{
    binary->row = ++stacks->module_count;
    WRITER_PUT(stacks->writer, module_row, .id = binary->row, .path = binary->source.path,
               .build_id = binary->source.build_id);
}

uint32_t stacks_location(struct stacks *stacks, struct binary *binary, uint64_t offset)
{
    if (!binary->row)
        add_module(stacks, binary);
    struct stacks_entry *entry =
        hash_get(&stacks->locations, sizeof *entry, ((uint64_t)binary->row << 40) + offset);
    if (!entry->id) {
        entry->id = add_location(stacks, binary->row, offset, NULL);
        namer_ask(stacks->namer, entry->id, binary, offset);
    }
    return entry->id;
}

uint32_t stacks_jit_location(struct stacks *stacks, struct jit_code *jit, uint64_t address)
{
    uint32_t id = add_location(stacks, 0, address, NULL);
    namer_ask_jit(stacks->namer, id, jit, address);
    return id;
}

uint32_t stacks_python_location(struct stacks *stacks, struct binary *interpreter,
                                const struct source_frame *place)
{
    if (!interpreter->row)
        add_module(stacks, interpreter);
    uint64_t key = hash_scramble((uint64_t)interpreter->row << 32 | (uint32_t)place->line);
    key = hash_bytes(key, place->function, strlen(place->function) + 1);
    key = hash_bytes(key, place->file, place->file ? strlen(place->file) : 0);
    struct stacks_entry *entry = hash_get(&stacks->python_locations, sizeof *entry, key | 1);
    if (!entry->id) {
        entry->id = add_location(stacks, interpreter->row, 0, "python");
        namer_tell(stacks->namer, entry->id, place);
    }
    return entry->id;
}

static uint32_t last_id(const struct stacks *stacks)
{
    return stacks->last_older_id + (uint32_t)arrlenu(stacks->recent);
}

/* NULL for an older node, and for a stack_root. */
static struct recent_node *find_recent(const struct stacks *stacks, int64_t id)
{
    return id > stacks->last_older_id ? &stacks->recent[id - stacks->last_older_id - 1] : NULL;
}

static uint64_t key_of(int64_t parent, uint32_t location)
{
    return (uint64_t)parent << 32 | location;
}

static uint32_t add_node(struct stacks *stacks, int64_t parent, uint32_t location)
{
    bool follows_parent = parent > 0 && parent == last_id(stacks);
    arrput(stacks->recent, ((struct recent_node){.location = location & MOST_LOCATION,
                                                 .follows_parent = follows_parent}));
    uint32_t id = last_id(stacks);
    WRITER_PUT(stacks->writer, node_row, .id = id, .parent_id = parent, .location_id = location);
    return id;
}

/*
 * The new frames of a stack become nodes in a row, so most nodes directly follow their parent. Only
 * the others are in a hash table, in which each search misses the CPU's cache.
 */
uint32_t stacks_node(struct stacks *stacks, int64_t parent, uint32_t location)
{
    if (parent > 0 && parent == last_id(stacks))
        return add_node(stacks, parent, location);
    const struct recent_node *next = parent > 0 ? find_recent(stacks, parent + 1) : NULL;
    if (next && next->follows_parent && next->location == location)
        return (uint32_t)parent + 1;
    struct stacks_entry *branch =
        hash_get(&stacks->branches, sizeof *branch, key_of(parent, location));
    if (!branch->id)
        branch->id = add_node(stacks, parent, location);
    return branch->id;
}

uint32_t stacks_add(struct stacks *stacks, int64_t parent, uint32_t location, enum stack_root root)
{
    uint32_t id = stacks_node(stacks, parent, location);
    struct recent_node *recent = find_recent(stacks, id);
    bool was_stack;
    if (recent) {
        was_stack = recent->is_stack;
        recent->is_stack = true;
    } else {
        struct stacks_entry *older =
            hash_get(&stacks->branches, sizeof *older, key_of(parent, location));
        was_stack = older->is_stack;
        older->is_stack = true;
    }
    if (!was_stack)
        WRITER_PUT(stacks->writer, stack_row, .id = id,
                   .cut = root == STACK_WHOLE          ? NULL
                          : root == STACK_CUT_BY_DEPTH ? "depth"
                                                       : "unwind");
    return id;
}

size_t stacks_count_nodes(const struct stacks *stacks)
{
    return stacks->older_count + arrlenu(stacks->recent);
}

struct stacks_entry *stacks_list_nodes(const struct stacks *stacks)
{
    struct stacks_entry *nodes = NULL;
    uint64_t cursor = 0;
    for (const struct stacks_entry *branch;
         (branch = hash_next(&stacks->branches, sizeof *branch, &cursor));) {
        const struct recent_node *recent = find_recent(stacks, branch->id);
        arrput(nodes, *branch);
        if (recent)
            arrlast(nodes).is_stack = recent->is_stack;
    }
    for (uint32_t id = stacks->last_older_id + 1; id <= last_id(stacks); id++) {
        const struct recent_node *node = find_recent(stacks, id);
        if (node->follows_parent)
            arrput(nodes, ((struct stacks_entry){.key = key_of(id - 1, node->location),
                                                 .id = id,
                                                 .is_stack = node->is_stack}));
    }
    return nodes;
}

void stacks_keep_only(struct stacks *stacks, const struct stacks_entry *nodes, size_t count)
{
    stacks->last_older_id = last_id(stacks);
    stacks->older_count = count;
    arrfree(stacks->recent);
    hash_clear(&stacks->branches);
    for (size_t i = 0; i < count; i++) {
        struct stacks_entry *older = hash_get(&stacks->branches, sizeof *older, nodes[i].key);
        *older = nodes[i];
    }
}

void stacks_destroy(struct stacks *stacks)
{
    hash_clear(&stacks->locations);
    hash_clear(&stacks->python_locations);
    hash_clear(&stacks->branches);
    arrfree(stacks->recent);
}
