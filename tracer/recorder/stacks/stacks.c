#include "tracer/recorder/stacks/stacks.h"

struct entry {
    uint64_t key;
    uint32_t id;
    bool is_stack; /* a node that some stack ends at */
};

/* Its frame has no names until the namer replaces it. */
static uint32_t add_location(struct stacks *stacks, int64_t module, uint64_t offset)
{
    uint32_t id = ++stacks->location_count;
    WRITER_PUT(stacks->writer, location_row, .id = id, .module_id = module,
               .offset = (int64_t)offset);
    WRITER_PUT(stacks->writer, frame_row, .location_id = id);
    return id;
}

uint32_t stacks_location(struct stacks *stacks, struct binary *binary, uint64_t offset)
{
    if (!binary->row) {
        binary->row = ++stacks->module_count;
        WRITER_PUT(stacks->writer, module_row, .id = binary->row, .path = binary->source.path,
                   .build_id = binary->source.build_id);
    }
    struct entry *entry =
        hash_get(&stacks->locations, sizeof *entry, ((uint64_t)binary->row << 40) + offset);
    if (!entry->id) {
        entry->id = add_location(stacks, binary->row, offset);
        namer_ask(stacks->namer, entry->id, binary, offset);
    }
    return entry->id;
}

uint32_t stacks_jit_location(struct stacks *stacks, struct jit_code *jit, uint64_t address)
{
    uint32_t id = add_location(stacks, 0, address);
    namer_ask_jit(stacks->namer, id, jit, address);
    return id;
}

static struct entry *find_node(struct stacks *stacks, int64_t parent, uint32_t location)
{
    struct entry *node = hash_get(&stacks->nodes, sizeof *node, (uint64_t)parent << 32 | location);
    if (!node->id) {
        node->id = ++stacks->node_count;
        WRITER_PUT(stacks->writer, node_row, .id = node->id, .parent_id = parent,
                   .location_id = location);
    }
    return node;
}

uint32_t stacks_node(struct stacks *stacks, int64_t parent, uint32_t location)
{
    return find_node(stacks, parent, location)->id;
}

uint32_t stacks_add(struct stacks *stacks, int64_t parent, uint32_t location, enum stack_root root)
{
    struct entry *node = find_node(stacks, parent, location);
    if (!node->is_stack)
        WRITER_PUT(stacks->writer, stack_row, .id = node->id,
                   .cut = root == STACK_WHOLE          ? NULL
                          : root == STACK_CUT_BY_DEPTH ? "depth"
                                                       : "unwind");
    node->is_stack = true;
    return node->id;
}

void stacks_destroy(struct stacks *stacks)
{
    hash_clear(&stacks->locations);
    hash_clear(&stacks->nodes);
}
