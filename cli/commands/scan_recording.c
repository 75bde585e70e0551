#include "cli/commands/scan_recording.h"

#include <unistd.h>

#include "cli/command.h"
#include "cli/commands/running_recorder.h"
#include "cli/formats/scan.h"
#include "common/clock.h"
#include "common/containers.h"
#include "common/lines.h"
#include "db/read/profile_load.h"
#include "db/read/scans.h"
#include "tracer/recorder/scan_order.h"

#define POLLING_INTERVAL (20 * MILLISECOND)

static void forget_answers(struct scan_answers *answers)
{
    arrfree(answers->scan_ids);
    lines_free(answers->errors);
    *answers = (struct scan_answers){0};
}

/* One that no earlier order has had. */
static bool choose_token(struct trace *trace, union scan_order *order, struct error *error)
{
    struct scan_answers answers;
    order->token = (uint32_t)getpid() & ((1u << SCAN_ORDER_TOKEN_BITS) - 1);
    for (;; order->token++) {
        bool ok = scans_load_answers(trace, order->token, &answers, error);
        bool is_taken = answers.scan_ids || answers.errors;
        forget_answers(&answers);
        if (!ok || !is_taken)
            return ok;
    }
}

static bool await_answers(struct trace *trace, uint32_t token, struct scan_answers *answers,
                          struct error *error)
{
    for (;;) {
        trace_release(trace);
        clock_sleep(POLLING_INTERVAL);
        forget_answers(answers);
        if (!scans_load_answers(trace, token, answers, error))
            return false;
        if (answers->are_all)
            return true;
        if (!trace_is_recording(trace))
            return FAIL(
                error,
                "the recording of %s ended, or went on in a new file, before its scan was stored",
                trace_path(trace));
    }
}

static bool is_among(const int64_t *ids, int64_t id)
{
    FOR_EACH (each, ids)
        if (*each == id)
            return true;
    return false;
}

static bool print_scans(struct trace *trace, const int64_t *ids, bool json, struct error *error)
{
    AUTO_SCANS struct scan *scans = NULL;
    AUTO_PROFILE struct profile *profile = profile_load(trace, &FILTER_ALL, error);
    bool ok = profile && scans_load(trace, &scans, error);
    FOR_EACH (scan, scans)
        ok = ok && (!is_among(ids, scan->id) || scans_load_details(trace, scan, error));
    /* A slow reader of our output must not hold the recorder's log back. */
    trace_release(trace);
    const char *gap = "";
    FOR_EACH (scan, scans) {
        if (!ok || !is_among(ids, scan->id))
            continue;
        struct scan_report report = scan_report_of(scan, profile);
        if (json) {
            scan_write_json(trace_path(trace), &report);
        } else {
            fputs(gap, stdout);
            scan_write_text(stdout, &report);
        }
        gap = "\n";
    }
    return ok;
}

static bool give_order(struct trace *trace, union scan_order *order, struct error *error)
{
    const char *path = trace_path(trace);
    if (!trace_is_recording(trace))
        return FAIL(
            error,
            "%s is not being recorded; 'alloctrace report' shows the scans that it has, and "
            "'alloctrace scan -p PID' takes a new one",
            path);
    struct running_recorder recorder = {.fd = -1};
    bool ok = choose_token(trace, order, error);
    trace_release(trace);
    ok = ok && running_recorder_find(path, &recorder, error) &&
         running_recorder_signal(&recorder, path, SCAN_ORDER_SIGNAL, order->word, error);
    memory_close_at(&recorder.fd);
    return ok;
}

int scan_recording(const char *path, const struct scan_options *options, bool json)
{
    uint64_t max_pause_us = (uint64_t)(options->max_pause + MICROSECOND - 1) / MICROSECOND;
    union scan_order order = {.max_pause_us =
                                  max_pause_us & ((UINT64_C(1) << SCAN_ORDER_PAUSE_BITS) - 1),
                              .method = options->method & 3u,
                              .contents = options->contents};
    struct error error;
    struct scan_answers answers = {0};
    AUTO_TRACE struct trace *trace = trace_open(path, &error);
    bool ok = trace && give_order(trace, &order, &error) &&
              await_answers(trace, order.token, &answers, &error) &&
              print_scans(trace, answers.scan_ids, json, &error);
    int status = !ok ? command_fail(&error) : answers.errors ? EXIT_FAILED : EXIT_OK;
    FOR_EACH (message, answers.errors)
        command_say("%s", *message);
    forget_answers(&answers);
    return status;
}

bool scan_recording_print_last(const char *path, FILE *out)
{
    struct error error;
    AUTO_SCANS struct scan *scans = NULL;
    AUTO_TRACE struct trace *trace = trace_open(path, &error);
    if (!trace || !scans_load(trace, &scans, &error) || !scans)
        return false;
    AUTO_PROFILE struct profile *profile = profile_load(trace, &FILTER_ALL, &error);
    /* A launched script is a new process of the trace at each exec, and ends last. */
    struct scan *scan = scans_latest(scans, 1) ? scans_latest(scans, 1) : scans_latest(scans, 0);
    if (!profile || !scans_load_details(trace, scan, &error))
        return false;
    struct scan_report report = scan_report_of(scan, profile);
    fputc('\n', out);
    scan_write_text(out, &report);
    fputc('\n', out);
    return true;
}
