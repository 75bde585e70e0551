/*
 * The Common Trace Format, version 1.8: a folder with a text that describes the events, and one
 * stream of them. Every field is aligned to a byte, so an event is its fields one after another.
 */
#include <inttypes.h>
#include <string.h>

#include "cli/formats/export.h"
#include "common/clock.h"
#include "common/containers.h"
#include "db/analysis/sequence.h"

#define STREAM_MAGIC UINT32_C(0xc1fc1fc1)
enum { EVENT_ALLOC, EVENT_FREE };

EMBED_FILE(ctf_events_text, "cli/formats/ctf.tsdl");

static void put_number(FILE *out, int64_t number)
{
    fwrite(&number, sizeof number, 1, out);
}

static void put_text(FILE *out, const char *text)
{
    fputs(text, out);
    fputc('\0', out);
}

static void write_setting(FILE *out, const char *name, const char *text)
{
    AUTO_FREE char *escaped = export_escape(text, "\"");
    fprintf(out, "    %s = \"", name);
    /* The backslashes of export_escape are to stay in the text. */
    for (const char *c = escaped; *c; c++)
        fprintf(out, *c == '\\' ? "\\\\" : "%c", *c);
    fputs("\";\n", out);
}

static void write_metadata(const struct export_job *job, FILE *out)
{
    const struct summary *summary = job->profile->summary;
    fprintf(out,
            "/* CTF 1.8 */\n\n"
            "clock { name = recording; freq = 1000000000; offset_s = %" PRId64 "; };\n\nenv {\n",
            export_start_time(summary) / SECOND);
    write_setting(out, "tracer_name", "alloctrace");
    write_setting(out, "command", summary->command);
    for (ptrdiff_t i = 0; i < arrlen(job->notes); i++) {
        AUTO_FREE char *name = xformat("note_%td", i + 1);
        write_setting(out, name, job->notes[i]);
    }
    fprintf(out, "};\n\n%s", ctf_events_text);
}

/* The texts of a site, made printable when it is first used. */
struct place {
    char *function, *file;
};

static int64_t time_of(const struct sequence_event *event)
{
    return event->time_ns > 0 ? event->time_ns : 0;
}

/* The stream is one packet. CTF needs no times here, but Babeltrace 2.1 aborts without them. */
static void begin_packet(FILE *out, const struct sequence_event *events)
{
    fwrite(&(uint32_t){STREAM_MAGIC}, sizeof(uint32_t), 1, out);
    put_number(out, 0);
    put_number(out, arrlen(events) ? time_of(&arrlast(events)) : 0);
}

static void write_event(const struct export_job *job, const struct sequence_event *event,
                        const struct block *block, struct place *place)
{
    const struct site *site = &job->profile->sites[block->site];
    const struct frame *frame = profile_frame(job->profile, site->link);
    if (!place->function)
        *place = (struct place){export_escape(frame->name, ""),
                                export_escape(frame->file ? frame->file : "", "")};
    FILE *out = job->out;
    fputc(event->is_free ? EVENT_FREE : EVENT_ALLOC, out);
    put_number(out, time_of(event));
    put_number(out, site->total->process->pid);
    put_number(out, event->is_free ? block->free_tid : block->tid);
    put_number(out, (int64_t)block->address);
    put_number(out, block->size);
    fwrite(&block->weight, sizeof block->weight, 1, out);
    if (event->is_free)
        return;
    put_text(out, place->function);
    put_text(out, place->file);
    put_number(out, frame->line);
    put_number(out, site->stack_id);
}

static bool write_ctf(const struct export_job *job, struct error *error)
{
    AUTO_SEQUENCE struct sequence sequence = {0};
    if (!sequence_load(job->profile, job->trace, &sequence, error))
        return false;
    write_metadata(job, job->second_out);
    begin_packet(job->out, sequence.events);
    size_t site_count = arrlenu(job->profile->sites), count = arrlenu(sequence.events);
    AUTO_FREE struct place *places = xcalloc(site_count, sizeof *places);
    for (size_t i = 0; i < count && export_keep_going(job, i, count); i++) {
        const struct block *block = &sequence.blocks[sequence.events[i].block];
        write_event(job, &sequence.events[i], block, &places[block->site]);
    }
    for (size_t i = 0; i < site_count; i++) {
        free(places[i].function);
        free(places[i].file);
    }
    return true;
}

const struct export_format ctf_format = {
    .name = "ctf",
    .file_names = {"*.ctf"},
    .folder_files = {"events", "metadata"},
    .is_sequence = true,
    .write = write_ctf,
};
