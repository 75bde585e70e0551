/*
 * The file that heaptrack's viewers read, in its format 3. Each line is a letter and hexadecimal
 * numbers. Strings (s), code addresses (i) and stack nodes (t) are numbered from 1 as they appear,
 * and kinds of block (a) from 0. Then + allocates a kind, - frees one, c sets the clock and R RSS.
 */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "cli/formats/export.h"
#include "common/clock.h"
#include "common/containers.h"
#include "db/analysis/sequence.h"
#include "db/read/timeline.h"

#define VERSIONS "v 10400 3"
#define CLOCK_STEP (10 * MILLISECOND)
enum { PAGE_BYTES = 4096 };

struct kind_of_block {
    uint64_t size, node;
};

struct writer {
    const struct export_job *job;
    struct {
        char *key;
        bool value;
    } * strings;
    struct {
        struct kind_of_block key;
        bool value;
    } * kinds;
    uint32_t *addresses, *nodes; /* for each frame and each link: its number, or 0 as yet */
    uint32_t address_count, node_count;
    struct timeline_point *points;
    ptrdiff_t next_point;
    int64_t clock;
};

static size_t string_number(struct writer *writer, const char *text)
{
    if (!text)
        return 0;
    AUTO_FREE char *printable = export_escape(text, "");
    if (shgeti(writer->strings, printable) < 0) {
        shput(writer->strings, printable, true);
        fprintf(writer->job->out, "s %zx %s\n", strlen(printable), printable);
    }
    return (size_t)shgeti(writer->strings, printable) + 1;
}

static uint32_t address_number(struct writer *writer, uint32_t index)
{
    if (writer->addresses[index])
        return writer->addresses[index];
    const struct frame *frame = &writer->job->profile->frames[index];
    size_t module = string_number(writer, frame->module), name = string_number(writer, frame->name);
    size_t file = string_number(writer, frame->file);
    fprintf(writer->job->out, "i %" PRIx64 " %zx %zx %zx %x\n", frame->offset, module, name, file,
            (unsigned)frame->line);
    return writer->addresses[index] = ++writer->address_count;
}

/* A node names its caller, so the callers that are new are written first. */
static uint32_t node_number(struct writer *writer, uint32_t link)
{
    const struct link *links = writer->job->profile->links;
    uint32_t *unwritten = NULL;
    for (uint32_t up = link; up && !writer->nodes[up]; up = links[up].caller)
        arrput(unwritten, up);
    while (arrlen(unwritten)) {
        uint32_t next = arrpop(unwritten), address = address_number(writer, links[next].frame);
        fprintf(writer->job->out, "t %x %x\n", address, writer->nodes[links[next].caller]);
        writer->nodes[next] = ++writer->node_count;
    }
    arrfree(unwritten);
    return writer->nodes[link];
}

/*
 * The format has no weights, so a sample becomes one block with all the bytes that it stands for.
 */
static size_t kind_number(struct writer *writer, const struct block *block)
{
    double bytes = (double)block->size * block->weight;
    struct kind_of_block kind = {
        bytes > 0 && bytes < (double)INT64_MAX ? (uint64_t)round(bytes) : 0,
        node_number(writer, writer->job->profile->sites[block->site].link)};
    if (hmgeti(writer->kinds, kind) < 0) {
        hmput(writer->kinds, kind, true);
        fprintf(writer->job->out, "a %" PRIx64 " %" PRIx64 "\n", kind.size, kind.node);
    }
    return (size_t)hmgeti(writer->kinds, kind);
}

static void write_clock(struct writer *writer, int64_t time)
{
    writer->clock = time > writer->clock ? time : writer->clock;
    fprintf(writer->job->out, "c %" PRIx64 "\n", (uint64_t)(writer->clock / MILLISECOND));
}

static void advance(struct writer *writer, int64_t time)
{
    for (; writer->next_point < arrlen(writer->points); writer->next_point++) {
        const struct timeline_point *point = &writer->points[writer->next_point];
        if (point->time_ns > time)
            break;
        write_clock(writer, point->time_ns);
        if (point->bytes[SERIES_RSS] > 0)
            fprintf(writer->job->out, "R %" PRIx64 "\n",
                    (uint64_t)point->bytes[SERIES_RSS] / PAGE_BYTES);
    }
    if (time > writer->clock && time - writer->clock >= CLOCK_STEP)
        write_clock(writer, time);
}

static void write_events(struct writer *writer, const struct sequence *sequence)
{
    const struct export_job *job = writer->job;
    size_t count = arrlenu(sequence->events);
    for (size_t i = 0; i < count && export_keep_going(job, i, count); i++) {
        const struct sequence_event *event = &sequence->events[i];
        advance(writer, event->time_ns);
        size_t kind = kind_number(writer, &sequence->blocks[event->block]);
        fprintf(job->out, "%c %zx\n", event->is_free ? '-' : '+', kind);
    }
    advance(writer, job->profile->summary->duration_ns);
    write_clock(writer, job->profile->summary->duration_ns);
}

static bool write_heaptrack(const struct export_job *job, struct error *error)
{
    const struct profile *profile = job->profile;
    struct writer writer = {.job = job};
    AUTO_SEQUENCE struct sequence sequence = {0};
    bool ok =
        timeline_load(job->trace, profile->summary, &profile->filter, &writer.points, error) &&
        sequence_load(profile, job->trace, &sequence, error);
    if (ok) {
        sh_new_arena(writer.strings);
        writer.addresses = xcalloc(arrlenu(profile->frames), sizeof *writer.addresses);
        writer.nodes = xcalloc(arrlenu(profile->links), sizeof *writer.nodes);
        fprintf(job->out, VERSIONS "\nI %x 0\n", PAGE_BYTES);
        export_line(job, "X ", profile->summary->command, "");
        if (strcmp(profile->summary->mode, "attach") == 0)
            fputs("A\n", job->out);
        FOR_EACH (note, job->notes)
            export_line(job, "# ", *note, "");
        write_events(&writer, &sequence);
    }
    shfree(writer.strings);
    hmfree(writer.kinds);
    arrfree(writer.points);
    free(writer.addresses);
    free(writer.nodes);
    return ok;
}

const struct export_format heaptrack_format = {
    .name = "heaptrack",
    .file_names = {"heaptrack.*", "*.heaptrack", "*.heaptrack.gz", "*.heaptrack.zst"},
    .one_process = true,
    .is_sequence = true,
    .is_compressed_by_name = true,
    .write = write_heaptrack,
};
