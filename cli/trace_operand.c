#include "cli/trace_operand.h"

#include <string.h>
#include <sys/stat.h>

#include "cli/command.h"
#include "common/clock.h"
#include "common/containers.h"
#include "common/units.h"
#include "db/series.h"

enum { MOST_OTHERS_NAMED = 4 };

/* A trace with its summary. Both are NULL, or neither. */
struct opened {
    struct trace *trace;
    struct summary *summary;
};

static void close_opened(struct opened *opened)
{
    summary_free(opened->summary);
    trace_close_at(&opened->trace);
    *opened = (struct opened){0};
}

static bool open_instead(struct opened *opened, const char *path, struct error *error)
{
    close_opened(opened);
    opened->trace = trace_open(path, error);
    opened->summary = opened->trace ? summary_load(opened->trace, error) : NULL;
    if (!opened->summary)
        close_opened(opened);
    return opened->summary;
}

static bool has_process(const struct summary *summary, const struct filter *filter)
{
    FOR_EACH (process, summary->processes)
        if (filter_has_process(filter, summary, process))
            return true;
    return false;
}

/* Returns the index of the newest file that has the filter's process, and opens it; or -1. */
static ptrdiff_t open_newest(struct opened *opened, const char *folder,
                             const struct series_file *files, const struct filter *filter,
                             struct error *error)
{
    for (ptrdiff_t i = arrlen(files) - 1; i >= 0; i--) {
        AUTO_FREE char *pid = xformat("%d", files[i].pid);
        if (files[i].is_last && (!filter->process || strcmp(pid, filter->process) == 0))
            return open_instead(opened, files[i].path, error) ? i : -1;
    }
    /* A pattern, or a child that --follow has taken in, can be in any file. */
    for (ptrdiff_t i = arrlen(files) - 1; filter->process && i >= 0; i--)
        if (!files[i].is_draft && open_instead(opened, files[i].path, error) &&
            has_process(opened->summary, filter))
            return i;
    if (filter->process && files)
        error_set(error, "no trace in %s has a process '%s'; the files are named after theirs",
                  folder, filter->process);
    else
        error_set(error,
                  "cannot read %s: it is a directory, and has no trace of 'alloctrace watch'; "
                  "name a trace file",
                  folder);
    return -1;
}

static void name_other_processes(const struct series_file *files, const struct series_file *chosen)
{
    AUTO_FREE char *others = xstrdup("");
    int count = 0;
    for (ptrdiff_t i = arrlen(files) - 1; i >= 0; i--) {
        if (!files[i].is_last || &files[i] == chosen || ++count > MOST_OTHERS_NAMED)
            continue;
        AUTO_FREE char *before = others;
        others =
            xformat("%s%s%s (pid %d)", before, *before ? ", " : "", files[i].program, files[i].pid);
    }
    if (count)
        command_say("note: this is the newest file, of %s (pid %d); the folder also has %s%s: "
                    "choose one with --process, or name its file",
                    chosen->program, chosen->pid, others,
                    count > MOST_OTHERS_NAMED ? " and more" : "");
}

/* Goes back from file `index`, which is open, to the one of the same attach that has the moment. */
static bool open_covering(struct opened *opened, const struct series_file *files, ptrdiff_t index,
                          int64_t moment, struct error *error)
{
    const struct series_file *newest = &files[index];
    AUTO_FREE char *attach = xstrdup(opened->summary->started);
    int64_t earliest = opened->summary->from_ns;
    while (moment < earliest && --index >= 0) {
        const struct series_file *file = &files[index];
        if (file->is_draft || file->pid != newest->pid ||
            strcmp(file->program, newest->program) != 0)
            continue;
        if (!open_instead(opened, file->path, error))
            return false;
        if (strcmp(opened->summary->started, attach) != 0 || opened->summary->duration_ns < moment)
            break;
        earliest = opened->summary->from_ns;
    }
    return moment >= earliest ||
           FAIL(error,
                "the file of %s (pid %d) that covered %s has been deleted; the next one begins at "
                "%s, and a larger --keep keeps more",
                newest->program, newest->pid, units_time(moment).text, units_time(earliest).text);
}

static bool open_in_folder(struct opened *opened, const char *folder,
                           const struct series_file *files, struct filter *filter,
                           struct error *error)
{
    ptrdiff_t index = open_newest(opened, folder, files, filter, error);
    if (index < 0)
        return false;
    if (!filter->process)
        name_other_processes(files, &files[index]);
    return filter_resolve_times(filter, opened->summary, error) &&
           open_covering(opened, files, index, filter_moment(filter, opened->summary), error);
}

struct trace *trace_operand_open(const char *operand, struct filter *filter, struct error *error)
{
    struct stat status;
    bool is_folder = operand && stat(operand, &status) == 0 && S_ISDIR(status.st_mode);
    if (!is_folder && !filter_counts_back(filter))
        return trace_open(operand, error);

    struct opened opened = {0};
    struct series_file *files = NULL;
    bool ok = is_folder ? series_list(operand, &files, error) &&
                              open_in_folder(&opened, operand, files, filter, error)
                        : open_instead(&opened, operand, error) &&
                              filter_resolve_times(filter, opened.summary, error);
    struct trace *trace = ok ? opened.trace : NULL;
    if (ok)
        opened.trace = NULL;
    series_free(files);
    close_opened(&opened);
    return trace;
}

struct trace *trace_operand_open_side(struct diff_side *side, const struct filter *filter,
                                      struct error *error)
{
    struct filter own = *filter;
    own.at_ns = side->at_ns;
    struct trace *trace = trace_operand_open(side->path, &own, error);
    if (trace) {
        free(side->path);
        *side = (struct diff_side){xstrdup(trace_path(trace)), own.at_ns};
    }
    return trace;
}

/* The recording of one process of a folder. Times are milliseconds after 1970. */
struct instance {
    const struct series_file *last_file;
    int64_t start, end;
    bool is_chosen;
};

/* A file that cannot be read may hide anything, so it is chosen, and it neither begins nor ends. */
static struct instance read_instance(const struct series_file *file, const struct filter *filter)
{
    struct instance instance = {file, INT64_MIN, INT64_MAX, true};
    struct opened opened = {0};
    if (!open_instead(&opened, file->path, &(struct error){0}))
        return instance;
    instance.start = file->milliseconds - opened.summary->from_ns / MILLISECOND;
    if (opened.summary->state != TRACE_RECORDING)
        instance.end = instance.start + opened.summary->duration_ns / MILLISECOND;
    instance.is_chosen = has_process(opened.summary, filter);
    close_opened(&opened);
    return instance;
}

static bool was_restarted(const struct instance *instance, const struct instance *all)
{
    FOR_EACH (other, all)
        if (other->start > instance->end &&
            strcmp(other->last_file->program, instance->last_file->program) == 0)
            return true;
    return false;
}

static bool has_file(const struct instance *instance, const struct series_file *files,
                     const char *path)
{
    FOR_EACH (file, files)
        if (file->pid == instance->last_file->pid &&
            strcmp(file->program, instance->last_file->program) == 0 &&
            strcmp(file->path, path) == 0)
            return true;
    return false;
}

void trace_operand_add_unjudged(const char *operand, const char *path, struct profile *profile)
{
    struct series_file *files;
    if (!operand || !series_list(operand, &files, &(struct error){0}))
        return;
    struct instance *instances = NULL;
    FOR_EACH (file, files)
        if (file->is_last)
            arrput(instances, read_instance(file, &profile->filter));
    int64_t count = 0;
    const struct series_file *newest = NULL;
    FOR_EACH (instance, instances)
        if (instance->is_chosen && !has_file(instance, files, path) &&
            !was_restarted(instance, instances)) {
            count++;
            newest = instance->last_file;
        }
    if (newest)
        CAVEAT_ADD(profile->caveats, CAVEAT_NOT_JUDGED, .amount = count, .whole = newest->pid,
                   .text = xstrdup(newest->program), .is_gap = true);
    arrfree(instances);
    series_free(files);
}
