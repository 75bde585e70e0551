/* valgrind's massif format, for ms_print and massif-visualizer: live bytes over time. */
#include <inttypes.h>
#include <math.h>

#include "cli/formats/export.h"
#include "common/clock.h"
#include "common/containers.h"
#include "db/analysis/calltree.h"
#include "db/read/blocks.h"
#include "db/read/names.h"

/* A tree leaves out what is under one part in SMALLEST_SHARE, and goes no deeper than massif's. */
enum { STEPS = 100, STEPS_BETWEEN_TREES = 10, SMALLEST_SHARE = 1000, DEEPEST = 200 };

/* Readers take it for the start of a comment, wherever it is. */
#define RESERVED "#"

struct snapshot {
    int64_t time_ns;
    /* The rest is the result. */
    double bytes;
    double *site_bytes; /* for each site; the caller gives zeroed room, or NULL to go without */
};

/* `context` is an stb_ds array of snapshots, by rising time. */
static void add_block(void *context, const struct block *block)
{
    struct snapshot *snapshots = context;
    size_t low = 0, high = arrlenu(snapshots);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (snapshots[middle].time_ns < block->alloc_ns)
            low = middle + 1;
        else
            high = middle;
    }
    double bytes = (double)block->size * block->weight;
    for (size_t i = low; i < arrlenu(snapshots) && snapshots[i].time_ns < block->free_ns; i++) {
        snapshots[i].bytes += bytes;
        if (snapshots[i].site_bytes)
            snapshots[i].site_bytes[block->site] += bytes;
    }
}

static void write_label(FILE *out, const struct frame *frame)
{
    AUTO_FREE char *place = frame->file     ? xformat("%s:%d", names_base(frame->file), frame->line)
                            : frame->module ? xformat("in %s", frame->module)
                                            : NULL;
    AUTO_FREE char *label = place ? xformat("%s (%s)", frame->name, place) : xstrdup(frame->name);
    AUTO_FREE char *escaped = export_escape(label, RESERVED);
    fprintf(out, "0x%" PRIX64 ": %s\n", frame->offset, escaped);
}

static void write_node(FILE *out, struct calltree *tree, struct call_node *node)
{
    struct call_node **children = node->depth < DEEPEST ? calltree_children(tree, node) : NULL;
    int64_t least = calltree_root(tree)->figures.live_bytes / SMALLEST_SHARE;
    size_t shown = 0, count = arrlenu(children);
    while (shown < count && children[shown]->figures.live_bytes >= least)
        shown++;
    int indent = (int)node->depth;
    fprintf(out, "%*sn%zu: %" PRId64 " ", indent, "", shown + (shown < count),
            node->figures.live_bytes);
    if (node->parent)
        write_label(out, node->frame);
    else
        fputs("(heap allocation functions) malloc/new/new[], --alloc-fns, etc.\n", out);

    struct figures rest = FIGURES_NONE;
    for (size_t i = 0; i < count; i++) {
        if (i < shown)
            write_node(out, tree, children[i]);
        else
            figures_add(&rest, &children[i]->figures, 1);
    }
    if (shown < count)
        fprintf(out, "%*sn0: %" PRId64 " in %zu %s below massif's threshold (%.2f%%)\n", indent + 1,
                "", rest.live_bytes, count - shown, count - shown == 1 ? "place," : "places, all",
                100.0 / SMALLEST_SHARE);
}

static void write_heading(FILE *out, ptrdiff_t number, int64_t time_ns, int64_t bytes,
                          const char *tree)
{
    fprintf(out,
            "#-----------\nsnapshot=%td\n#-----------\ntime=%" PRId64 "\nmem_heap_B=%" PRId64
            "\nmem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=%s\n",
            number, time_ns / MILLISECOND, bytes, tree);
}

/* `bytes_of` is METRIC_PEAK or METRIC_LIVE to use the sites' exact figures, or else METRICS. */
static void write_tree(const struct export_job *job, ptrdiff_t number,
                       const struct snapshot *snapshot, enum metric bytes_of)
{
    struct profile moment = {.frames = job->profile->frames, .links = job->profile->links};
    for (ptrdiff_t i = 0; i < arrlen(job->profile->sites); i++) {
        struct site site = job->profile->sites[i];
        site.figures = (struct figures){.live_bytes = bytes_of == METRICS
                                                          ? llround(snapshot->site_bytes[i])
                                                          : figures_get(&site.figures, bytes_of)};
        if (site.figures.live_bytes > 0)
            arrput(moment.sites, site);
    }
    profile_add_up(&moment);
    write_heading(job->out, number, snapshot->time_ns, moment.total.live_bytes,
                  bytes_of == METRIC_PEAK ? "peak" : "detailed");
    struct calltree *tree = calltree_new(&moment, BOTTOM_UP, GROUP_LINE, METRIC_LIVE);
    write_node(job->out, tree, calltree_root(tree));
    calltree_free(tree);
    arrfree(moment.sites);
}

/* Evenly spaced moments, then the end. Sets `*peak` to where the peak is among them, or to -1. */
static struct snapshot *plan_snapshots(const struct profile *profile, ptrdiff_t *peak)
{
    const struct summary_total *total = arrlen(profile->sites) ? profile->sites[0].total : NULL;
    int64_t end = summary_process_end(profile->summary, total ? total->process : NULL);
    end = profile->filter.at_ns < end ? profile->filter.at_ns : end;
    int64_t step = end / STEPS + 1 > MILLISECOND ? end / STEPS + 1 : MILLISECOND;
    bool has_peak = total && total->peak_ns >= 0 && total->peak_ns <= profile->filter.at_ns;
    end = has_peak && total->peak_ns > end ? total->peak_ns : end;

    struct snapshot *snapshots = NULL;
    *peak = -1;
    for (int64_t i = 0;; i++) {
        bool is_last = i == STEPS || i * step >= end;
        struct snapshot snapshot = {.time_ns = is_last ? end : i * step};
        if (has_peak && *peak < 0 && total->peak_ns <= snapshot.time_ns) {
            *peak = arrlen(snapshots);
            arrput(snapshots, ((struct snapshot){.time_ns = total->peak_ns}));
        }
        if (!is_last && i > 0 && i % STEPS_BETWEEN_TREES == 0)
            snapshot.site_bytes = xcalloc(arrlenu(profile->sites), sizeof(double));
        arrput(snapshots, snapshot);
        if (is_last)
            return snapshots;
    }
}

static void write_header(const struct export_job *job)
{
    fputs("desc: alloctrace", job->out);
    FOR_EACH (note, job->notes) {
        AUTO_FREE char *escaped = export_escape(*note, RESERVED);
        fprintf(job->out, " | %s", escaped);
    }
    export_line(job, "\ncmd: ", job->profile->summary->command, RESERVED);
    fputs("time_unit: ms\n", job->out);
}

static bool write_massif(const struct export_job *job, struct error *error)
{
    ptrdiff_t peak;
    struct snapshot *snapshots = plan_snapshots(job->profile, &peak);
    bool ok = blocks_visit(job->profile, job->trace,
                           &(struct block_pass){.visit = add_block, .context = snapshots}, error);
    if (ok)
        write_header(job);
    for (ptrdiff_t i = 0; ok && i < arrlen(snapshots); i++) {
        enum metric bytes_of = i == peak                    ? METRIC_PEAK
                               : i == arrlen(snapshots) - 1 ? METRIC_LIVE
                                                            : METRICS;
        if (bytes_of != METRICS || snapshots[i].site_bytes)
            write_tree(job, i, &snapshots[i], bytes_of);
        else
            write_heading(job->out, i, snapshots[i].time_ns, llround(snapshots[i].bytes), "empty");
    }
    FOR_EACH (snapshot, snapshots)
        free(snapshot->site_bytes);
    arrfree(snapshots);
    return ok;
}

const struct export_format massif_format = {
    .name = "massif",
    .file_names = {"massif.out*", "*.massif"},
    .by_live = true,
    .one_process = true,
    .write = write_massif,
};
