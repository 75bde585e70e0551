#include "tracer/recorder/recorder.h"

#include <ctype.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/containers.h"
#include "common/lines.h"

struct recorder *recorder_new(const struct trace_options *options)
{
    /* Outgrown hash tables go back to the system, while the smaller batches of rows are reused. */
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 16 << 20);
    struct recorder *recorder = xcalloc(1, sizeof *recorder);
    struct writer *writer = writer_new();
    recorder->options = options;
    recorder->engine = engine_traits(options);
    recorder->ledgers.apis = recorder->apis;
    recorder->writer = recorder->ledgers.log.writer = recorder->stacks.writer = writer;
    recorder->ledgers.min_lifetime = options->min_lifetime;
    recorder->ledgers.sample_bytes = options->sample_bytes;
    recorder->binaries.options = options;
    recorder->stacks.namer = namer_new(writer);
    recorder->clock.first_ns = recorder->clock.origin = clock_now();
    recorder->clock.first_ticks = cpu_ticks();
    recorder->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    recorder->custom_found = xcalloc(arrlenu(options->hooks) + 1, sizeof(bool));
    return recorder;
}

int64_t recorder_now(struct recorder *recorder)
{
    struct tick_clock *clock = &recorder->clock;
    /* Being descheduled between the two readings would put them out of step. */
    enum { MOST_TICKS_APART = 20000, TRIES = 5 };
    int64_t now;
    int tries = 0;
    do {
        clock->ticks = cpu_ticks();
        now = clock_now();
    } while (cpu_ticks() - clock->ticks > MOST_TICKS_APART && ++tries < TRIES);
    if (clock->ticks > clock->first_ticks)
        clock->ns_per_tick =
            (double)(now - clock->first_ns) / (double)(clock->ticks - clock->first_ticks);
    return clock->now = now - clock->origin;
}

uint16_t recorder_api(struct recorder *recorder, const char *name)
{
    for (uint16_t i = 0; i < recorder->api_count; i++)
        if (strcmp(recorder->apis[i], name) == 0)
            return i;
    if (recorder->api_count < HOOK_LIMIT)
        recorder->apis[recorder->api_count++] = xstrdup(name);
    return recorder->api_count - 1;
}

static __attribute__((format(printf, 4, 0))) void add_note(struct recorder *recorder,
                                                           uint32_t process, bool is_gap,
                                                           const char *format, va_list arguments)
{
    char text[sizeof(struct error) + 100];
    vsnprintf(text, sizeof text, format, arguments);
    arrput(recorder->warnings, xstrdup(text));
    AUTO_FREE char *sentence = xformat("%c%s.", toupper((unsigned char)text[0]), text + !!text[0]);
    WRITER_PUT(recorder->writer, note_row, .process_id = process, .text = sentence, .gap = is_gap);
}

void recorder_note(struct recorder *recorder, uint32_t process, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_note(recorder, process, false, format, arguments);
    va_end(arguments);
}

void recorder_gap(struct recorder *recorder, uint32_t process, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_note(recorder, process, true, format, arguments);
    va_end(arguments);
}

void recorder_set_text(struct recorder *recorder, const char *key, const char *value)
{
    WRITER_PUT(recorder->writer, meta_text_row, .key = key, .value = value);
}

void recorder_set_number(struct recorder *recorder, const char *key, int64_t value)
{
    WRITER_PUT(recorder->writer, meta_number_row, .key = key, .value = value);
}

static void commit(struct recorder *recorder, int64_t duration)
{
    recorder_set_number(recorder, "late_frees", recorder->ledgers.log.late_frees);
    recorder_set_number(recorder, "duration_ns",
                        duration > recorder->last_time ? duration : recorder->last_time);
    recorder_set_number(recorder, "lost_events", recorder->lost_events + recorder->ledgers.dropped);
    writer_commit(recorder->writer);
}

static void collect_names(struct recorder *recorder)
{
    char **notes = namer_collect(recorder->stacks.namer);
    FOR_EACH (note, notes)
        recorder_note(recorder, 0, "%s", *note);
    lines_free(notes);
    if (recorder->binaries.without_descriptor && !recorder->told_of_descriptors) {
        recorder->told_of_descriptors = true;
        recorder_note(recorder, 0,
                      SCHEMA_NAMES_NOTE
                      "some files are incomplete, since the recorder ran out of descriptors and "
                      "could read only what they export; raise the limit with 'ulimit -n'");
    }
}

void recorder_commit(struct recorder *recorder)
{
    collect_names(recorder);
    binaries_trim(&recorder->binaries);
    block_log_flush_ripe(&recorder->ledgers.log, recorder->clock.now);
    commit(recorder, recorder_now(recorder));
}

bool recorder_finish(struct recorder *recorder, const char *reason, char ***warnings,
                     struct error *error)
{
    /* The writer works on the last blocks while the last names are found. */
    int64_t duration = recorder_now(recorder);
    block_log_flush(&recorder->ledgers.log);
    commit(recorder, duration);
    namer_finish(recorder->stacks.namer);
    collect_names(recorder);
    namer_free(recorder->stacks.namer);
    if (reason)
        recorder_set_text(recorder, "ended", reason);
    commit(recorder, duration);

    block_log_destroy(&recorder->ledgers.log);
    stacks_destroy(&recorder->stacks);
    binaries_destroy(&recorder->binaries);
    bool ok = writer_close(recorder->writer, error);
    close(recorder->wake_fd);
    for (uint16_t i = 0; i < recorder->api_count; i++)
        free((char *)recorder->apis[i]);
    FOR_EACH (warning, recorder->warnings)
        arrput(*warnings, *warning);
    arrfree(recorder->warnings);
    free(recorder->custom_found);
    free(recorder);
    return ok;
}
