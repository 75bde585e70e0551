#include "tracer/scan/graph/edges.h"

static inline void add(const struct block_index *index, struct edges *edges, uint32_t from,
                       uint64_t source, uint64_t value)
{
    if (!index_may_hold(index, value))
        return;
    const struct index_page *page = index_page_of(index, value);
    __builtin_prefetch(page);
    edges->items[edges->count++] =
        (struct edge){.source = source, .value = value, .page = page, .from = from};
}

void edges_add(const struct graph *graph, struct edges *edges, uint64_t source, uint64_t value)
{
    add(graph->census->index, edges, NO_BLOCK, source, value);
}

uint64_t edges_gather(struct graph *graph, struct edges *edges, uint32_t from, uint64_t start,
                      uint64_t end)
{
    struct image_cursor *cursor = &graph->cursor;
    struct image_span span = {.end = start};
    const void *bytes = end - start <= CPU_PAGE && start % 8 == 0 ? cursor_at(cursor, start) : NULL;
    if (bytes && end - cursor->start <= cursor->size) {
        span = (struct image_span){.start = start, .end = end, .words = bytes};
    } else {
        /* The first search passes over what was never written; the second stays short. */
        const struct image *image = cursor->image;
        const struct image_mapping *mapping = image_find_from(image, start);
        uint64_t copied = mapping ? image_next_copied(mapping, cpu_page_down(start)) : end;
        span.end = start = copied > start ? copied : start;
        uint64_t limit = start < end && end - start > EDGES_PIECE ? start + EDGES_PIECE : end;
        if (!image_next_span(image, limit, &span))
            return limit < end ? limit & ~(uint64_t)7 : end;
    }
    const struct block_index index = *graph->census->index;
    for (uint64_t i = 0; i < (span.end - span.start) / 8; i++)
        add(&index, edges, from, span.start + i * 8, span.words[i]);
    return end - span.end < 8 ? end : span.end;
}

static bool is_collectors_link(const struct graph *graph, const struct edge *edge)
{
    const uint64_t flags = 3;
    if (!graph->census->has_collector || edge->from == NO_BLOCK)
        return false;
    uint64_t links = census_links_of(graph->census, &graph->blocks[edge->from]);
    uint64_t offset = edge->source - links;
    /* Another type may have the same name, but only a true neighbour links back. */
    return offset < CENSUS_LINKS_SIZE &&
           (image_word(graph->census->image, (edge->value & ~flags) + 8 - offset) & ~flags) ==
               links;
}

void edges_resolve(const struct graph *graph, struct edges *edges)
{
    for (const struct edge *edge = edges->items; edge < edges->items + edges->count; edge++) {
        uint32_t guess = index_guess(edge->page, edge->value);
        __builtin_prefetch(&graph->blocks[guess]);
        __builtin_prefetch(&graph->nodes[guess]);
    }
    size_t kept = 0;
    for (struct edge *edge = edges->items; edge < edges->items + edges->count; edge++) {
        edge->target = index_search(graph->census->index, edge->page, edge->value);
        if (edge->target != NO_BLOCK && edge->target != edge->from &&
            !is_collectors_link(graph, edge))
            edges->items[kept++] = *edge;
    }
    edges->count = kept;
}

void edges_visit(struct graph *graph, struct edges *edges, uint32_t block,
                 void (*visit)(struct graph *graph, uint32_t from, uint32_t target))
{
    uint64_t at = graph->blocks[block].address, end = at + graph->blocks[block].size;
    while (at < end) {
        edges->count = 0;
        at = edges_gather(graph, edges, block, at, end);
        edges_resolve(graph, edges);
        for (size_t i = 0; i < edges->count; i++)
            visit(graph, block, edges->items[i].target);
    }
}
