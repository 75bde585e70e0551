#include "cli/serve/metrics.h"

#include <inttypes.h>
#include <string.h>

#include "common/containers.h"
#include "common/text.h"
#include "tracer/linux/proc.h"

/* What is served for one process. */
struct values {
    struct figures kinds[KIND_COUNT];
    int64_t resident_bytes, sample_bytes, lost_events;
};

#define VALUE(member) offsetof(struct values, member)

static const struct family {
    const char *name, *type, *help;
    size_t offset;
} families[] = {
    {"heap_live_bytes", "gauge", "Heap bytes that were allocated since the attach and are in use.",
     VALUE(kinds[KIND_HEAP].live_bytes)},
    {"heap_live_blocks", "gauge",
     "Heap blocks that were allocated since the attach and are in use.",
     VALUE(kinds[KIND_HEAP].live_count)},
    {"heap_peak_bytes", "gauge", "The most heap bytes in use at once since the attach.",
     VALUE(kinds[KIND_HEAP].peak_bytes)},
    {"heap_allocated_bytes_total", "counter", "Heap bytes allocated since the attach.",
     VALUE(kinds[KIND_HEAP].bytes)},
    {"heap_allocations_total", "counter", "Heap blocks allocated since the attach.",
     VALUE(kinds[KIND_HEAP].count)},
    {"mmap_live_bytes", "gauge", "Anonymous memory that was mapped since the attach and still is.",
     VALUE(kinds[KIND_MMAP].live_bytes)},
    {"custom_live_bytes", "gauge", "Bytes in use from the allocators named with --hook.",
     VALUE(kinds[KIND_CUSTOM].live_bytes)},
    {"resident_bytes", "gauge", "The resident memory of the process.", VALUE(resident_bytes)},
    {"sample_interval_bytes", "gauge", "Bytes allocated for each sample, or 0 if counts are exact.",
     VALUE(sample_bytes)},
    {"lost_events_total", "counter", "Events that the recording dropped.", VALUE(lost_events)},
};

struct row {
    char *labels;
    struct values values;
};

static char *labels_of(const struct served_process *served)
{
    AUTO_FREE char *name = text_printable(served->name);
    AUTO_FREE char *escaped = xcalloc(strlen(name) * 2 + 1, 1);
    char *next = escaped;
    for (const char *c = name; *c; *next++ = *c++)
        if (*c == '\\' || *c == '"')
            *next++ = '\\';
    return xformat("{pid=\"%" PRId64 "\",name=\"%s\"}", served->process->pid, escaped);
}

static struct row row_of(const struct summary *summary, const struct served_process *served)
{
    int64_t rss = proc_rss((pid_t)served->process->pid);
    struct row row = {labels_of(served),
                      {.resident_bytes = rss > 0 ? rss : 0,
                       .sample_bytes = summary->sample_bytes,
                       .lost_events = summary->lost_events}};
    FOR_EACH (total, summary->totals)
        if (total->process == served->process)
            row.values.kinds[total->kind] = total->figures;
    return row;
}

static void write_heading(const char *name, const char *type, const char *help, FILE *out)
{
    fprintf(out, "# HELP alloctrace_%s %s\n# TYPE alloctrace_%s %s\n", name, help, name, type);
}

static void write_own(const char *name, const char *type, const char *help, int64_t value,
                      FILE *out)
{
    write_heading(name, type, help, out);
    fprintf(out, "alloctrace_%s %" PRId64 "\n", name, value);
}

void metrics_write(const struct served_file *files, const struct watch_totals *totals, FILE *out)
{
    struct row *rows = NULL;
    FOR_EACH (file, files)
        FOR_EACH (served, file->processes)
            arrput(rows, row_of(file->summary, served));
    for (const struct family *family = families; family < families + COUNT_OF(families); family++) {
        write_heading(family->name, family->type, family->help, out);
        FOR_EACH (row, rows) {
            int64_t value;
            memcpy(&value, (const char *)&row->values + family->offset, sizeof value);
            fprintf(out, "alloctrace_%s%s %" PRId64 "\n", family->name, row->labels, value);
        }
    }
    if (totals) {
        write_own("targets", "gauge", "Processes that are being recorded.", arrlen(rows), out);
        write_own("refusals_total", "counter", "Processes that could not be recorded.",
                  totals->refused, out);
        write_own("folder_bytes", "gauge", "The size of the traces in --dir.", totals->folder_bytes,
                  out);
    }
    FOR_EACH (row, rows)
        free(row->labels);
    arrfree(rows);
}
