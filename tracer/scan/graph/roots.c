#include "tracer/scan/graph/roots.h"

#include <inttypes.h>
#include <string.h>

#include "common/containers.h"
#include "symbolizer/demangle.h"
#include "tracer/scan/addresses.h"
#include "tracer/scan/graph/frames.h"
#include "tracer/scan/graph/mark.h"

/* Without symbols, like pointers this near each other are taken for one variable. */
enum { NEIGHBOUR_DISTANCE = 16, ELEMENT_DISTANCE = 4096 };

struct roots {
    struct graph *graph;
    const struct census *census;
    struct range *open; /* the gaps between what can hold no root, or has been read */
    struct edges *scratch;
    struct edge *found; /* an stb_ds array */
    bool passing;       /* see struct root */
};

static void keep_resolved(struct roots *roots)
{
    edges_resolve(roots->graph, roots->scratch);
    if (roots->scratch->count)
        memcpy(arraddnptr(roots->found, roots->scratch->count), roots->scratch->items,
               roots->scratch->count * sizeof *roots->found);
    roots->scratch->count = 0;
}

/* Replaces `found` with the next edges of the open memory from `*at` to `end`, if there are any. */
static bool find_edges(struct roots *roots, uint64_t *at, uint64_t end)
{
    arrfree(roots->found);
    while (*at < end && arrlen(roots->found) < EDGES_CAPACITY) {
        const struct range *gap = addresses_gap_from(roots->open, *at);
        if (!gap || gap->start >= end)
            break;
        *at = edges_gather(roots->graph, roots->scratch, NO_BLOCK,
                           gap->start > *at ? gap->start : *at, gap->end < end ? gap->end : end);
        keep_resolved(roots);
    }
    return roots->found != NULL;
}

static void mark_named(struct roots *roots, const char *name, const struct edge *edges,
                       size_t count, uint64_t base, uint32_t field)
{
    if (!count)
        return;
    struct root root = {
        .holder = holders_root(&roots->graph->holders, name),
        .base = base,
        .field = field,
        .passing = roots->passing,
    };
    mark_from_root(roots->graph, &root, edges, count);
}

static void mark_range(struct roots *roots, const char *name, uint64_t start, uint64_t end)
{
    while (find_edges(roots, &start, end))
        mark_named(roots, name, roots->found, arrlenu(roots->found), 0, FIELD_NONE);
}

static void mark_value(struct roots *roots, const char *name, uint64_t value, uint32_t field)
{
    struct edge edge = {.target = index_find(roots->census->index, value)};
    mark_named(roots, name, &edge, edge.target != NO_BLOCK, 0, field);
}

/* Globals */

static char *variable_name(const struct elf_object *object)
{
    /* Without a version, or the number that a compiler gives a static variable of a function. */
    size_t length = strcspn(object->name, demangle_applies(object->name) ? "@" : "@.");
    AUTO_FREE char *symbol = xformat("%.*s", (int)length, object->name);
    return demangle(length ? symbol : object->name);
}

static uint32_t field_in(const struct elf_object *object)
{
    if (object && object->size <= 8)
        return FIELD_NONE;
    return object && object->size > EDGES_PIECE ? FIELD_ELEMENT : FIELD_BY_OFFSET;
}

/* How many of the edges from `first` belong to the same variable, which has no symbol. */
static size_t count_unnamed(const struct roots *roots, const struct edge *first, size_t most)
{
    const struct block *blocks = roots->graph->blocks;
    size_t count = 1;
    for (; count < most; count++) {
        const struct block *a = &blocks[first[count - 1].target], *b = &blocks[first[count].target];
        uint64_t distance = first[count].source - first[count - 1].source;
        bool alike = a->type == b->type && (a->type || a->size == b->size);
        if (!alike || distance > ELEMENT_DISTANCE ||
            scan_modules_global_at(roots->census->modules, first[count].source))
            break;
    }
    if (count > 3)
        return count;
    /* A few pointers are separate variables, unless they lie together as a container's do. */
    size_t near = 1;
    while (near < count && first[near].source - first[near - 1].source <= NEIGHBOUR_DISTANCE &&
           blocks[first[near].target].type != roots->graph->text_type)
        near++;
    return near;
}

static void mark_globals(struct roots *roots, const struct range *data)
{
    const struct scan_module *module = &roots->census->modules->list[data->value];
    for (uint64_t at = data->start; find_edges(roots, &at, data->end);) {
        const struct edge *end = roots->found + arrlen(roots->found);
        for (const struct edge *first = roots->found, *next; first < end; first = next) {
            const struct elf_object *object =
                scan_modules_global_at(roots->census->modules, first->source);
            uint64_t base = object ? module->bias + object->address : first->source;
            next = first + (object ? 1 : count_unnamed(roots, first, (size_t)(end - first)));
            while (object && next < end && next->source - base < object->size)
                next++;
            AUTO_FREE char *name =
                object ? variable_name(object)
                       : xformat("%s+%#" PRIx64, module->name, first->source - module->bias);
            mark_named(roots, name, first, (size_t)(next - first), base, field_in(object));
        }
    }
}

/* Threads */

static char *thread_root_name(const struct thread_area *area, const char *part)
{
    if (!area->thread)
        return xstrdup("threads that have ended");
    const struct image_thread *thread = area->thread;
    return thread->name[0]
               ? xformat("thread %.*s: %s", (int)sizeof thread->name, thread->name, part)
               : xformat("thread %d: %s", thread->tid, part);
}

/* The program's own block of thread-local variables ends at the thread pointer. */
static const struct elf_object *thread_local_at(const struct roots *roots, uint64_t distance,
                                                uint64_t *offset)
{
    FOR_EACH (module, roots->census->modules->list) {
        if (!module->is_program || !distance || distance > module->tls_size)
            continue;
        scan_modules_open(roots->census->modules, module);
        const struct range *range =
            ranges_find(module->thread_locals, module->tls_size - distance, NULL);
        *offset = range ? module->tls_size - distance - range->start : 0;
        return range ? &module->objects[range->value] : NULL;
    }
    return NULL;
}

static void mark_thread_locals(struct roots *roots, const struct thread_area *area)
{
    /* Of a thread that has ended, libc still uses the descriptor. */
    uint64_t at = area->thread ? area->tls_start : area->pointer;
    while (find_edges(roots, &at, area->tls_end))
        FOR_EACH (edge, roots->found) {
            uint64_t offset = 0;
            const struct elf_object *object =
                thread_local_at(roots, area->pointer - edge->source, &offset);
            AUTO_FREE char *variable = object ? variable_name(object) : NULL;
            AUTO_FREE char *name =
                thread_root_name(area, variable ? variable : "thread-local storage");
            mark_named(roots, name, edge, 1, edge->source - offset,
                       object ? field_in(object) : FIELD_NONE);
        }
}

static char *frame_name(const struct roots *roots, const struct thread_area *area, uint64_t pc)
{
    AUTO_FREE char *function = pc ? scan_modules_function_at(roots->census->modules, pc) : NULL;
    return thread_root_name(area, function ? function : "stack");
}

static void mark_frame(struct roots *roots, const struct thread_area *area,
                       const struct stack_frame *frame)
{
    AUTO_FREE char *name = NULL;
    for (uint64_t at = frame->start; find_edges(roots, &at, frame->end);) {
        size_t own = 0;
        FOR_EACH (edge, roots->found) {
            bool saved = false;
            for (int number = 0; number < THREAD_REGISTERS; number++)
                saved |= frame->saved_at[number] == edge->source;
            if (!saved)
                roots->found[own++] = *edge;
        }
        name = name ? name : frame_name(roots, area, frame->pc);
        mark_named(roots, name, roots->found, own, frame->start,
                   frame->pc ? FIELD_BY_OFFSET : FIELD_NONE);
    }
    for (uint32_t number = 0; number < THREAD_REGISTERS; number++) {
        if (!census_find(roots->census, frame->registers[number]))
            continue;
        name = name ? name : frame_name(roots, area, frame->pc);
        mark_value(roots, name, frame->registers[number], FIELD_REGISTER + number);
    }
    mark_spread(roots->graph);
}

static void mark_stack(struct roots *roots, const struct thread_area *area)
{
    struct stack_frame *frames = frames_unwind(roots->census->modules, area);
    for (size_t i = arrlenu(frames); i-- > 0;)
        mark_frame(roots, area, &frames[i]);
    arrfree(frames);
}

static void mark_registers(struct roots *roots, const struct thread_area *area)
{
    AUTO_FREE char *name = thread_root_name(area, "registers");
    uint64_t values[THREAD_REGISTERS], value;
    threads_registers(area->thread, values);
    for (int number = 0; number < THREAD_REGISTERS; number++)
        if (!(CPU_CALLEE_SAVED >> number & 1))
            mark_value(roots, name, values[number], FIELD_NONE);
    mark_value(roots, name, area->thread->registers.fs_base, FIELD_NONE);
    mark_value(roots, name, area->thread->registers.gs_base, FIELD_NONE);
    for (size_t at = 0; at + sizeof value <= area->thread->vector_state_size; at += sizeof value) {
        memcpy(&value, area->thread->vector_state + at, sizeof value);
        mark_value(roots, name, value, FIELD_NONE);
    }
}

/* The rest */

static void mark_mapping(struct roots *roots, const struct image_mapping *mapping)
{
    if (mapping->ours || !mapping->bytes)
        return;
    AUTO_FREE char *name = image_is_file(mapping) ? xformat("mapping of %s", mapping->path)
                           : mapping->shared      ? xstrdup("shared memory")
                                                  : xstrdup("anonymous memory");
    mark_range(roots, name, mapping->start, mapping->end);
}

static bool is_allocators(struct graph *graph, const struct range *settled, uint32_t number)
{
    const struct census *census = graph->census;
    const struct block *block = &graph->blocks[number];
    if (block->type && block->type == census->own_type)
        return true;
    /* A block that a recording knows was handed out and not yet freed, whatever it lies next to. */
    if (graph->origins && graph->origins[number].stack)
        return false;
    const struct range *gap = ranges_find(settled, block->address, NULL);
    return !gap || gap->end - block->address < block->size ||
           (census->free_mark &&
            cursor_word(&graph->cursor, block->address + 8) == census->free_mark);
}

static void mark_in_flight(struct roots *roots)
{
    struct graph *graph = roots->graph;
    struct range *settled = addresses_between(graph->census->in_flight);
    for (uint32_t block = 0; block < graph->count; block++)
        if (graph->nodes[block].state == NODE_UNSEEN && is_allocators(graph, settled, block))
            mark_value(roots, "in use by the allocator", graph->blocks[block].address, FIELD_NONE);
    arrfree(settled);
}

/* Cycles that the next collection will free, and objects whose count some C code left too high. */
static void mark_collected(struct roots *roots)
{
    struct graph *graph = roots->graph;
    for (uint32_t block = 0; roots->census->has_collector && block < graph->count; block++) {
        uint64_t links = census_links_of(roots->census, &graph->blocks[block]);
        if (graph->nodes[block].state != NODE_UNSEEN || !links ||
            !cursor_word(&graph->cursor, links))
            continue;
        mark_value(roots, "only Python's garbage collector", links, FIELD_NONE);
        mark_spread(graph);
    }
}

static void mark_doubted(struct roots *roots)
{
    struct graph *graph = roots->graph;
    struct range *places = NULL;
    struct key_table sizes = {0};
    FOR_EACH (doubt, roots->census->doubts)
        if (doubt->size)
            key_table_put(&sizes, doubt->size, 0, true);
        else
            ranges_add(&places, doubt->start, doubt->end, 0);
    struct range *sure = addresses_between(places);
    for (uint32_t block = 0; roots->census->doubts && block < graph->count; block++) {
        uint64_t address = graph->blocks[block].address;
        if (graph->nodes[block].state == NODE_UNSEEN &&
            (!ranges_find(sure, address, NULL) ||
             key_table_get(&sizes, graph_given_size(graph, block), 0)))
            mark_value(roots, "unknown", address, FIELD_NONE);
    }
    arrfree(sure);
    arrfree(places);
    key_table_destroy(&sizes);
}

static void reopen(struct roots *roots, struct range *closed)
{
    arrfree(roots->open);
    roots->open = addresses_between(closed);
}

void roots_mark(struct graph *graph)
{
    const struct census *census = graph->census;
    struct roots roots = {graph, census, .scratch = xcalloc(1, sizeof *roots.scratch)};
    struct range *closed = NULL;
    FOR_EACH (range, census->ranges)
        ranges_add(&closed, range->start, range->end, 0);
    reopen(&roots, closed);

    FOR_EACH (data, census->modules->data)
        mark_globals(&roots, data);
    mark_spread(graph);
    FOR_EACH (area, census->threads)
        mark_thread_locals(&roots, area);
    mark_spread(graph);
    roots.passing = true;
    FOR_EACH (area, census->threads)
        if (area->thread)
            mark_stack(&roots, area);
    FOR_EACH (area, census->threads)
        if (area->thread)
            mark_registers(&roots, area);
    mark_spread(graph);
    roots.passing = false;

    FOR_EACH (range, census->unknown) {
        mark_range(&roots, "unknown", range->start, range->end);
        ranges_add(&closed, range->start, range->end, 0);
    }
    FOR_EACH (data, census->modules->data)
        ranges_add(&closed, data->start, data->end, 0);
    FOR_EACH (area, census->threads) {
        ranges_add(&closed, area->stack_start, area->stack_end, 0);
        ranges_add(&closed, area->tls_start, area->tls_end, 0);
    }
    reopen(&roots, closed);
    FOR_EACH (mapping, census->image->mappings)
        mark_mapping(&roots, mapping);
    mark_spread(graph);

    roots.passing = true;
    mark_in_flight(&roots);
    mark_spread(graph);
    mark_collected(&roots);
    mark_doubted(&roots);
    mark_spread(graph);

    arrfree(closed);
    arrfree(roots.open);
    arrfree(roots.found);
    free(roots.scratch);
}
