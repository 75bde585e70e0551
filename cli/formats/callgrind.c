/* The callgrind format, for callgrind_annotate and KCachegrind. Each figure is an event. */
#include <inttypes.h>

#include "cli/formats/export.h"
#include "common/containers.h"

enum text_kind { MODULE, SOURCE, FUNCTION, TEXT_KINDS };

struct function {
    const char *texts[TEXT_KINDS];
};

/* The cost of a line of a function: its own if `callee` is NONE, or else that of a call. */
struct place {
    uint32_t function, callee;
    int line;
};

#define NONE UINT32_MAX

struct writer {
    const struct export_job *job;
    uint32_t *function_of_frame; /* the first of a function's frames stands for it */
    struct {
        struct place key;
        struct figures value;
    } * costs;
    struct {
        const char *key;
        bool value;
    } * numbered[TEXT_KINDS];
};

static struct function function_of(const struct frame *frame)
{
    return (struct function){{frame->module, frame->file, frame->name}};
}

static uint32_t *number_functions(const struct frame *frames)
{
    struct {
        struct function key;
        uint32_t value;
    } *seen = NULL;
    uint32_t *numbers = xcalloc(arrlenu(frames), sizeof *numbers);
    for (uint32_t i = 0; i < arrlenu(frames); i++) {
        struct function function = function_of(&frames[i]);
        if (hmgeti(seen, function) < 0)
            hmput(seen, function, i);
        numbers[i] = hmget(seen, function);
    }
    hmfree(seen);
    return numbers;
}

static uint32_t function_at(const struct writer *writer, uint32_t link)
{
    return writer->function_of_frame[writer->job->profile->links[link].frame];
}

static void add_cost(struct writer *writer, uint32_t link, uint32_t callee,
                     const struct figures *figures)
{
    struct place place = {function_at(writer, link), callee,
                          profile_frame(writer->job->profile, link)->line};
    if (hmgeti(writer->costs, place) < 0)
        hmput(writer->costs, place, FIGURES_NONE);
    figures_add(&hmget(writer->costs, place), figures, 1);
}

static bool is_recursive(const struct writer *writer, uint32_t link)
{
    const struct link *links = writer->job->profile->links;
    for (uint32_t outer = links[link].caller; outer; outer = links[outer].caller)
        if (function_at(writer, outer) == function_at(writer, link))
            return true;
    return false;
}

/* Readers add up the calls to a function, so a recursive call would count its blocks again. */
static void add_costs(struct writer *writer)
{
    const struct profile *profile = writer->job->profile;
    AUTO_FREE struct figures *beneath = xcalloc(arrlenu(profile->links), sizeof *beneath);
    FOR_EACH (site, profile->sites) {
        add_cost(writer, site->link, NONE, &site->figures);
        figures_add(&beneath[site->link], &site->figures, 1);
    }
    uint32_t count = (uint32_t)arrlen(profile->links);
    for (uint32_t link = count - 1; link > 0; link--) {
        uint32_t caller = profile->links[link].caller;
        export_keep_going(writer->job, count - link, count);
        if (!caller || figures_are_zero(&beneath[link]))
            continue;
        figures_add(&beneath[caller], &beneath[link], 1);
        if (!is_recursive(writer, link))
            add_cost(writer, caller, function_at(writer, link), &beneath[link]);
    }
}

/* A text is written once, with a number that stands for it afterwards. */
static void write_function(struct writer *writer, const char *const keys[TEXT_KINDS],
                           uint32_t function)
{
    for (enum text_kind kind = 0; kind < TEXT_KINDS; kind++) {
        const char *text = function_of(&writer->job->profile->frames[function]).texts[kind];
        bool fresh = hmgeti(writer->numbered[kind], text) < 0;
        hmput(writer->numbered[kind], text, true);
        AUTO_FREE char *name = fresh ? export_escape(text && *text ? text : "???", "") : NULL;
        fprintf(writer->job->out, "%s=(%td)%s%s\n", keys[kind],
                hmgeti(writer->numbered[kind], text) + 1, fresh ? " " : "", fresh ? name : "");
    }
}

/* Readers sort by the first event, so the list starts at the chosen one. */
static enum metric metric_in_column(const struct writer *writer, size_t column)
{
    return (enum metric)((writer->job->metric + column) % METRIC_FIRST);
}

static void write_figures(const struct writer *writer, const struct figures *figures)
{
    for (size_t column = 0; column < METRIC_FIRST; column++)
        fprintf(writer->job->out, " %" PRIu64,
                figures_weight(figures, metric_in_column(writer, column)));
    putc('\n', writer->job->out);
}

static void write_header(const struct writer *writer)
{
    const struct export_job *job = writer->job;
    fputs("# callgrind format\nversion: 1\ncreator: alloctrace-" ALLOCTRACE_VERSION "\n", job->out);
    export_line(job, "cmd: ", job->profile->summary->command, "");
    FOR_EACH (note, job->notes)
        export_line(job, "desc: Note: ", *note, "");
    fputs("positions: line\n", job->out);
    for (size_t i = 0; i < METRIC_FIRST; i++)
        fprintf(job->out, "event: %s : %s\n", metric_table[i].callgrind_event,
                metric_table[i].callgrind_title);
    fputs("events:", job->out);
    for (size_t column = 0; column < METRIC_FIRST; column++)
        fprintf(job->out, " %s", metric_table[metric_in_column(writer, column)].callgrind_event);
    fputs("\nsummary:", job->out);
    write_figures(writer, &job->profile->total);
}

static void write_cost(struct writer *writer, struct place place, const struct figures *figures)
{
    FILE *out = writer->job->out;
    putc('\n', out);
    write_function(writer, (const char *[]){"ob", "fl", "fn"}, place.function);
    if (place.callee != NONE) {
        write_function(writer, (const char *[]){"cob", "cfi", "cfn"}, place.callee);
        /* Calls are not counted, so blocks stand in. With none, the cost would be the caller's. */
        fprintf(out, "calls=%" PRId64 " 0\n", figures->count > 0 ? figures->count : 1);
    }
    fprintf(out, "%d", place.line > 0 ? place.line : 0);
    write_figures(writer, figures);
}

static bool write_callgrind(const struct export_job *job, struct error *error)
{
    (void)error;
    struct writer writer = {.job = job,
                            .function_of_frame = number_functions(job->profile->frames)};
    add_costs(&writer);
    write_header(&writer);
    for (ptrdiff_t i = 0; i < hmlen(writer.costs); i++)
        write_cost(&writer, writer.costs[i].key, &writer.costs[i].value);

    free(writer.function_of_frame);
    hmfree(writer.costs);
    for (enum text_kind kind = 0; kind < TEXT_KINDS; kind++)
        hmfree(writer.numbered[kind]);
    return true;
}

const struct export_format callgrind_format = {
    .name = "callgrind",
    .file_names = {"callgrind.out*", "*.callgrind"},
    .write = write_callgrind,
};
