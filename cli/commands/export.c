#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/compress.h"
#include "cli/filter_options.h"
#include "cli/formats/export.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/trace_operand.h"
#include "common/containers.h"
#include "common/lines.h"
#include "common/pattern.h"
#include "db/describe/describe.h"
#include "db/describe/notes.h"
#include "db/read/names.h"
#include "db/read/profile_load.h"

#define FORMAT_CHOICES "folded|svg|pprof|massif|callgrind|heaptrack|ctf"

static const struct export_format *const formats[] = {
    &folded_format,    &svg_format,       &pprof_format, &massif_format,
    &callgrind_format, &heaptrack_format, &ctf_format,
};

struct settings {
    const struct export_format *format;
    const char *output;
    enum metric metric; /* METRICS if not given */
    struct filter filter;
};

static bool set_format(void *settings, const char *value, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(value, formats[i]->name) == 0)
            return (((struct settings *)settings)->format = formats[i]) != NULL;
    return FAIL(error, "'%s' is not one of " FORMAT_CHOICES, value);
}

static const struct command_option options[] = {
    {"format", 0, FORMAT_CHOICES, "what to write (default: by the name of OUT)", .set = set_format},
    {"output", 'o', "OUT", "write to OUT, not to standard output",
     OPTION_TEXT(struct settings, output)},
    {0},
};

static const struct export_format *format_of_file(const char *path)
{
    for (size_t i = 0; path && i < COUNT_OF(formats); i++)
        for (const char *const *pattern = formats[i]->file_names; *pattern; pattern++)
            if (pattern_match(*pattern, names_base(path)))
                return formats[i];
    return NULL;
}

/* Keeps the sites of the process with the highest peak, and says so if there were others. */
static void keep_one_process(struct profile *profile)
{
    const struct summary_total *highest = NULL;
    bool several = false;
    FOR_EACH (site, profile->sites) {
        several |= highest && site->total != highest;
        if (!highest || site->total->figures.peak_bytes > highest->figures.peak_bytes)
            highest = site->total;
    }
    FOR_EACH (site, profile->sites)
        if (site->total != highest)
            site->figures = FIGURES_NONE;
    profile_add_up(profile);
    if (several)
        CAVEAT_ADD(profile->caveats, CAVEAT_ONE_PROCESS, .amount = highest->process->pid,
                   .text = xstrdup(highest->process->command));
}

/* Figures that come from the blocks have these caveats already. */
static void note_missing_rows(struct profile *profile)
{
    if (!profile->from_blocks && profile->summary->min_lifetime_ns)
        CAVEAT_ADD(profile->caveats, CAVEAT_ROWS_LEAVE_OUT_SHORT,
                   .amount = profile->summary->min_lifetime_ns);
    if (!profile->from_blocks && profile->summary->from_ns)
        CAVEAT_ADD(profile->caveats, CAVEAT_ROWS_BEGIN_LATER, .amount = profile->summary->from_ns);
}

static bool write_profile(const struct settings *settings, struct export_job *job,
                          struct progress_line *progress, struct error *error)
{
    const struct export_format *format = settings->format;
    job->metric = settings->metric != METRICS ? settings->metric
                  : format->by_live           ? METRIC_LIVE
                                              : profile_usual_metric(job->profile);
    if (!profile_has_metric(job->profile, job->metric, error))
        return false;
    AUTO_FREE char *selection = describe_filter(&job->profile->filter);
    arrput(job->notes, xformat("Blocks: %s.", selection));
    notes_add(job->profile, &job->notes);
    if (!isatty(fileno(job->out)))
        job->progress = progress_of(progress, "writing");
    bool ok = format->write(job, error);
    progress_clear(progress);
    for (ptrdiff_t i = 1; ok && i < arrlen(job->notes); i++)
        command_say("note: %s", job->notes[i]);
    lines_free(job->notes);
    return ok;
}

static bool export(const struct settings *settings, const char *path, FILE *out, FILE *second_out,
                   struct error *error)
{
    if (settings->format->binary && isatty(fileno(out)))
        return FAIL(error, "will not write %s, which is binary, to a terminal; name a file with -o",
                    settings->format->name);
    struct filter filter = settings->filter;
    AUTO_TRACE struct trace *trace = trace_operand_open(path, &filter, error);
    if (!trace)
        return false;
    struct progress_line progress;
    progress_start(&progress, trace);
    AUTO_PROFILE struct profile *profile = profile_load(trace, &filter, error);
    progress_clear(&progress);
    if (!profile)
        return false;
    if (profile->filter.holders && !settings->format->takes_holders)
        return FAIL(error, "%s cannot show the holders of a scan; use folded, svg or pprof",
                    settings->format->name);
    if (settings->format->one_process)
        keep_one_process(profile);
    else if (!settings->format->is_sequence)
        trace_release(trace);
    if (settings->format->is_sequence)
        note_missing_rows(profile);
    if (arrlen(profile->sites) == 0)
        CAVEAT_ADD(profile->caveats, CAVEAT_NO_ALLOCATIONS,
                   .text = describe_filter(&profile->filter));
    struct export_job job = {
        .trace = trace, .profile = profile, .out = out, .second_out = second_out};
    return write_profile(settings, &job, &progress, error);
}

static bool export_file(const struct settings *settings, const char *path, struct error *error)
{
    struct output output;
    if (!output_open(&output, settings->output, error))
        return false;
    FILE *out = compress_by_name(output.file,
                                 settings->format->is_compressed_by_name ? settings->output : NULL);
    bool ok = out ? export(settings, path, out, NULL, error)
                  : FAIL(error, "cannot compress %s: out of memory", settings->output);
    if (out && out != output.file && (ferror(out) | fclose(out)) && ok)
        ok = FAIL(error, "cannot write %s: %s", settings->output, strerror(errno));
    return output_close(&output, ok, error);
}

static bool export_folder(const struct settings *settings, const char *path, struct error *error)
{
    bool is_new = mkdir(settings->output, 0777) == 0;
    if (!is_new && errno != EEXIST)
        return FAIL(error, "cannot make the folder %s: %s", settings->output, strerror(errno));
    const char *const *names = settings->format->folder_files;
    AUTO_FREE char *first_path = xformat("%s/%s", settings->output, names[0]);
    AUTO_FREE char *second_path = xformat("%s/%s", settings->output, names[1]);
    struct output first, second;
    bool ok = output_open(&first, first_path, error);
    if (ok) {
        ok = output_open(&second, second_path, error) &&
             output_close(&second, export(settings, path, first.file, second.file, error), error);
        ok = output_close(&first, ok, error);
    }
    if (!ok && is_new)
        rmdir(settings->output);
    return ok;
}

static int run(int argc, char **argv)
{
    struct settings settings = {.metric = METRICS, .filter = FILTER_ALL};
    struct option_group groups[] = {{options, &settings},
                                    {amount_options, &settings.metric},
                                    FILTER_OPTION_GROUPS(&settings.filter),
                                    {0}};
    int first = command_parse(&export_command, groups, 1, argc, argv);
    filter_check_range(&export_command, &settings.filter);
    if (!settings.format && !(settings.format = format_of_file(settings.output)))
        command_misused(&export_command, "choose a format: --format " FORMAT_CHOICES);

    bool is_folder = settings.format->folder_files[0];
    if (is_folder && (!settings.output || strcmp(settings.output, "-") == 0))
        command_misused(&export_command, "%s is a folder of files, so name one with -o",
                        settings.format->name);

    struct error error;
    bool ok = is_folder ? export_folder(&settings, argv[first], &error)
                        : export_file(&settings, argv[first], &error);
    return ok ? EXIT_OK : command_fail(&error);
}

const struct command export_command = {"export", "[OPTION...] [FILE]",
                                       "write a flame graph, or a file for another tool", run};
