#include "cli/serve/answer.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli/formats/pprof.h"
#include "cli/serve/metrics.h"
#include "common/containers.h"
#include "common/json.h"
#include "common/text.h"
#include "db/read/profile_load.h"
#include "tracer/linux/proc.h"

enum { STATUS_OK = 200, STATUS_NOT_FOUND = 404, STATUS_UNAVAILABLE = 503 };

/* Under --follow a file has several processes, and all that run are served. */
static void list_processes(const struct watch_recording *recording, const struct question *question,
                           struct served_file **files, struct error *error)
{
    AUTO_TRACE struct trace *trace = trace_open(recording->path, error);
    struct summary *summary = trace ? summary_load(trace, error) : NULL;
    if (!summary)
        return;
    struct served_file file = {.path = recording->path, .summary = summary};
    FOR_EACH (process, summary->processes) {
        struct served_process served = {.process = process};
        pid_t pid = (pid_t)process->pid;
        if (process->end_ns < 0 && (!question->pid || question->pid == pid) &&
            proc_live_thread(pid) && proc_thread_name(pid, pid, served.name))
            arrput(file.processes, served);
    }
    if (file.processes)
        arrput(*files, file);
    else
        summary_free(summary);
}

static struct served_file *list_files(const struct question *question, const struct watch *watch,
                                      struct error *error)
{
    struct watch_recording *recordings = watch_recordings(watch);
    bool has_own_file = false;
    FOR_EACH (recording, recordings)
        has_own_file |= recording->pid == question->pid;
    struct served_file *files = NULL;
    FOR_EACH (recording, recordings)
        if (!has_own_file || recording->pid == question->pid)
            list_processes(recording, question, &files, error);
    arrfree(recordings);
    return files;
}

/* Prometheus's HTTP service discovery: a group for each process, which is scraped with ?pid=. */
static void write_targets(const struct served_file *files, const char *host, FILE *out)
{
    struct json json = {.out = out};
    json_begin_list(&json, NULL);
    FOR_EACH (file, files) {
        FOR_EACH (served, file->processes) {
            AUTO_FREE char *pid = xformat("%" PRId64, served->process->pid);
            AUTO_FREE char *name = text_printable(served->name);
            json_begin_object(&json, NULL);
            json_begin_list(&json, "targets");
            json_string(&json, NULL, host);
            json_end(&json);
            json_begin_object(&json, "labels");
            json_string(&json, "pid", pid);
            json_string(&json, "name", name);
            json_string(&json, "__param_pid", pid);
            json_end(&json);
            json_end(&json);
        }
    }
    json_end(&json);
}

/* Adds the sites of the file's served processes, labelled. */
static bool add_to_pprof(struct pprof *pprof, const struct served_file *file, struct error *error)
{
    AUTO_TRACE struct trace *trace = trace_open(file->path, error);
    AUTO_PROFILE struct profile *profile = trace ? profile_load(trace, &FILTER_ALL, error) : NULL;
    if (!profile)
        return false;
    trace_release(trace);
    struct pprof_process *processes = NULL;
    FOR_EACH (served, file->processes)
        arrput(processes, ((struct pprof_process){served->process->id, served->name}));
    pprof_add_labelled(pprof, profile, processes);
    arrfree(processes);
    return true;
}

static bool write_pprof(const struct served_file *files, enum metric metric, FILE *out,
                        struct error *error)
{
    struct pprof *pprof = pprof_begin(out, metric, error);
    bool ok = pprof;
    FOR_EACH (file, files)
        ok = ok && add_to_pprof(pprof, file, error);
    if (pprof)
        pprof_end(pprof);
    return ok;
}

/* Returns the status. For any but STATUS_OK, the error is the body instead. */
static int write_body(const struct question *question, const struct watch *watch, FILE *out,
                      struct error *error)
{
    error->message[0] = '\0';
    struct served_file *files = list_files(question, watch, error);
    int status = STATUS_OK;
    /* One file that cannot be read does not hide the others. */
    if (!files && *error->message)
        return STATUS_UNAVAILABLE;
    if (!files && question->pid) {
        error_set(error, "process %d is not being recorded; /targets lists those that are",
                  question->pid);
        status = STATUS_NOT_FOUND;
    } else if (question->topic == TOPIC_TARGETS) {
        write_targets(files, question->host, out);
    } else if (question->topic == TOPIC_METRICS) {
        struct watch_totals totals = watch_totals(watch);
        metrics_write(files, question->pid ? NULL : &totals, out);
    } else if (!write_pprof(files, question->topic == TOPIC_HEAP ? METRIC_LIVE : METRIC_BYTES, out,
                            error)) {
        status = STATUS_UNAVAILABLE;
    }
    FOR_EACH (file, files) {
        summary_free(file->summary);
        arrfree(file->processes);
    }
    arrfree(files);
    return status;
}

void answer_write(const struct question *question, const struct watch *watch, int fd)
{
    AUTO_FREE char *body = NULL;
    size_t size = 0;
    FILE *draft = open_memstream(&body, &size), *out = fdopen(fd, "w");
    if (!draft || !out)
        return;
    struct error error;
    int status = write_body(question, watch, draft, &error);
    fclose(draft);
    fprintf(out, "%d", status);
    if (status == STATUS_OK) {
        fwrite(body, 1, size, out);
    } else {
        AUTO_FREE char *printable = text_printable(error.message);
        fprintf(out, "%s\n", printable);
    }
    fputc(ANSWER_END, out);
    fclose(out);
}
