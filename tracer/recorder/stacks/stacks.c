#include "tracer/recorder/stacks/stacks.h"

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

static struct stacks_entry *find_node(struct stacks *stacks, int64_t parent, uint32_t location)
{
    struct stacks_entry *node =
        hash_get(&stacks->nodes, sizeof *node, (uint64_t)parent << 32 | location);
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
    struct stacks_entry *node = find_node(stacks, parent, location);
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
    hash_clear(&stacks->python_locations);
    hash_clear(&stacks->nodes);
}
