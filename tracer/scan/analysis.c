#include "tracer/scan/analysis.h"

#include <inttypes.h>

#include "common/containers.h"
#include "common/units.h"
#include "tracer/scan/graph/groups.h"
#include "tracer/scan/graph/lost.h"
#include "tracer/scan/graph/mark.h"
#include "tracer/scan/graph/roots.h"
#include "tracer/scan/graph/tree.h"
#include "tracer/scan/graph/types.h"
#include "tracer/scan/known.h"
#include "tracer/scan/residency.h"

static void doubt_what_is_missing(struct census *census, const struct scan_request *request)
{
    FOR_EACH (mapping, census->image->mappings)
        if (mapping->lost)
            census_add_doubt(census, DOUBT_EVERYWHERE(0),
                             "the memory at %#" PRIx64 "%s%s is missing from the image",
                             mapping->start, *mapping->path ? " in " : "", mapping->path);
    /* gcore gives up on a mapping at its first guard page, and leaves zeros. */
    FOR_EACH (thread, census->image->threads) {
        uint64_t page = cpu_page_down(thread->registers.rsp);
        struct image_span span = {.end = page};
        if (!image_next_span(census->image, page + 2 * CPU_PAGE, &span))
            census_add_doubt(census, DOUBT_EVERYWHERE(0),
                             "the stack of thread %d is missing from the image", thread->tid);
    }
    if (!census->image->threads)
        census_add_doubt(census, DOUBT_EVERYWHERE(0), "the image has no threads");
    FOR_EACH (allocator, census->allocators)
        if (allocator->release_hint || request->known_are_all)
            return;
    census_add_doubt(census, (struct census_doubt){0}, "no allocator was recognised");
}

static int compare_allocators(const void *left, const void *right)
{
    const struct scan_allocator *a = left, *b = right;
    return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

/* libc's own malloc is there, and empty, in many a process that uses another. */
static void sort_allocators(struct scan_result *result)
{
    if (!result->allocators)
        return;
    qsort(result->allocators, arrlenu(result->allocators), sizeof *result->allocators,
          compare_allocators);
    while (arrlen(result->allocators) > 1 && !arrlast(result->allocators).count &&
           !arrlast(result->allocators).releasable_bytes)
        arrsetlen(result->allocators, arrlenu(result->allocators) - 1);
}

static void analyse_graph(struct graph *graph, bool contents, struct scan_result *result)
{
    types_name(graph);
    roots_mark(graph);
    mark_settle(graph);
    lost_classify(graph);
    AUTO_FREE uint32_t *holder_ids = tree_build(graph, result);
    groups_build(graph, holder_ids, contents, result);
    residency_account(graph, result);
    groups_sort(result);
}

static bool analyse_census(struct census *census, const struct scan_request *request,
                           struct scan_result *result, struct error *error)
{
    AUTO_FREE struct origin *origins = known_join(census, request);
    if (census->left_out) {
        int64_t count = (int64_t)(census->affordable + census->left_out);
        return FAIL(error, "analysing %s blocks could take %s of memory, and there is room for %s",
                    units_count(count).text, units_size(count * SCAN_BYTES_PER_BLOCK).text,
                    units_size((int64_t)request->room).text);
    }
    doubt_what_is_missing(census, request);
    /* The result takes these two over. */
    result->allocators = census->allocators;
    result->doubts = census->reasons;
    result->complete = !result->doubts;
    census->allocators = NULL;
    census->reasons = NULL;

    AUTO_FREE struct node *nodes = xcalloc(arrlenu(census->blocks), sizeof *nodes);
    AUTO_FREE uint32_t *queue = xcalloc(arrlenu(census->blocks), sizeof *queue);
    struct graph graph = {
        .census = census,
        .blocks = census->blocks,
        .count = (uint32_t)arrlenu(census->blocks),
        .nodes = nodes,
        .origins = origins,
        .cursor = {.image = census->image},
        .queue = queue,
    };
    holders_init(&graph.holders);
    analyse_graph(&graph, request->contents, result);
    holders_destroy(&graph.holders);
    sort_allocators(result);
    residency_advise(result);
    return true;
}

bool scan_analyse(const struct image *image, const struct scan_request *request,
                  struct scan_result *result, struct error *error)
{
    *result = (struct scan_result){0};
    if (!image->mappings)
        return FAIL(error, "cannot scan an image that has no memory; the process may have ended");
    struct scan_modules modules;
    scan_modules_init(&modules, image, request->debug_files);
    struct thread_area *threads = threads_find(image, &modules);
    struct census census = {
        .image = image,
        .modules = &modules,
        .threads = threads,
        .affordable = request->room ? request->room / SCAN_BYTES_PER_BLOCK : UINT64_MAX,
    };
    census_take(&census);
    bool ok = analyse_census(&census, request, result, error);
    census_destroy(&census);
    arrfree(threads);
    scan_modules_destroy(&modules);
    return ok;
}
