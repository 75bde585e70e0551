#include "tracer/scan/standalone.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/containers.h"
#include "db/write/scans.h"
#include "tracer/holder/holder.h"
#include "tracer/linux/cgroup.h"
#include "tracer/linux/proc.h"
#include "tracer/linux/self.h"
#include "tracer/protocol/control.h"
#include "tracer/scan/image/core.h"
#include "tracer/scan/scanner.h"

enum { ATTACH_PATIENCE_MS = 30000 };

static bool await_attach(int control, struct error *error)
{
    struct message message = {.type = MESSAGE_BEGIN};
    control_send(control, &message, NULL);
    while (control_receive(control, ATTACH_PATIENCE_MS, &message, NULL) == CONTROL_MESSAGE) {
        if (message.type == MESSAGE_ATTACHED)
            return true;
        if (message.type == MESSAGE_FAILURE)
            return FAIL(error, "%s", message.text.message);
    }
    return FAIL(error, "cannot attach: the holder ended, or does not answer");
}

static bool scan_with_new_holder(struct scanner *scanner, struct error *error)
{
    const struct trace_options *options = scanner->options;
    int control;
    pid_t holder = holder_start(options, &control, error);
    if (holder < 0)
        return false;
    self_volunteer_for_oom_killer();
    scanner->target = (struct scan_target){
        .pid = options->pid, .control = control, .exit_socket = -1, .then_detach = true};
    bool ok = await_attach(control, error) &&
              (scanner_run(scanner, error) ||
               FAIL(error, "cannot scan %d: %s", options->pid, error->message));
    close(control);
    while (waitpid(holder, NULL, 0) < 0 && errno == EINTR) {
    }
    return ok;
}

bool standalone_scan_process(const struct trace_options *options, struct standalone_scan *found,
                             struct error *error)
{
    if (!proc_is_ours())
        return FAIL(error, "cannot scan: /proc is missing, or is another PID namespace's; mount it "
                           "with 'mount -t proc proc /proc'");
    /* The engine of probes, with none of them in place, stops no thread of its own accord. */
    struct trace_options holding = *options;
    holding.fast = holding.scan.only = true;
    struct proc_status status;
    if (proc_status(options->pid, &status))
        holding.pid = status.tgid;
    *found = (struct standalone_scan){.pid = holding.pid,
                                      .command = proc_command(proc_live_thread(holding.pid)),
                                      .when = time(NULL)};
    struct scanner scanner = {.options = &holding};
    bool ok = scan_with_new_holder(&scanner, error);
    for (int takes = 1; ok && scanner.worth_retaking && takes < SCANNER_MOST_TAKES; takes++)
        if (!scan_with_new_holder(&scanner, error))
            break;
    found->scan = scanner.scan;
    return ok;
}

bool standalone_scan_core(const struct trace_options *options, const char *path, const char *root,
                          struct standalone_scan *found, struct error *error)
{
    struct image image;
    struct core_process process;
    *found = (struct standalone_scan){.scan.method = "core"};
    if (!core_open(path, root, &image, &process, error))
        return false;
    found->pid = image.pid;
    found->command = xstrdup(process.command);
    found->when = process.time_ns / 1000000000;
    AUTO_CLOSE int root_fd = root ? open(root, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    struct debuginfo_source debug_files = {
        .fd = -1, .root_fd = root_fd, .catalog = options->debug_files};
    struct memory_room room;
    cgroup_memory_room(getpid(), &room);
    struct scan_request request = {.contents = options->scan.contents,
                                   .debug_files = &debug_files,
                                   .room = (uint64_t)room.bytes + 1};
    self_volunteer_for_oom_killer();
    bool ok = scan_analyse(&image, &request, &found->scan.result, error) ||
              FAIL(error, "cannot scan %s: %s; use a machine or a cgroup with more room", path,
                   error->message);
    image_destroy(&image);
    return ok;
}

static void describe(struct writer *writer, const struct standalone_scan *found)
{
    char started[32] = "";
    struct tm date;
    if (gmtime_r(&found->when, &date))
        strftime(started, sizeof started, "%FT%TZ", &date);
    const struct meta_text_row texts[] = {
        {"command", found->command},
        {"engine", "none"},
        {"mode", "scan"},
        {"started", started},
        {"ended", "the scan was taken"},
        {"version", ALLOCTRACE_VERSION},
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        writer_put(writer, ROW_TYPE(meta_text_row), &texts[i]);
    WRITER_PUT(writer, meta_number_row, .key = "duration_ns", .value = 0);
    WRITER_PUT(writer, process_row, .id = 1, .pid = found->pid, .command = found->command,
               .end_ns = ROW_UNKNOWN, .exit_status = ROW_UNKNOWN);
}

bool standalone_store(const struct standalone_scan *found, const char *path, bool force,
                      struct error *error)
{
    struct scan scan = found->scan;
    scan.id = scan.process_id = 1;
    scan.time_ns = 0;
    struct writer *writer = writer_new();
    if (!writer_open(writer, path, force, false, error)) {
        writer_close(writer, &(struct error){0});
        return false;
    }
    describe(writer, found);
    scans_put(writer, &scan);
    writer_commit(writer);
    if (writer_close(writer, error))
        return true;
    unlink(path);
    return false;
}

void standalone_destroy(struct standalone_scan *found)
{
    free(found->command);
    scan_result_destroy(&found->scan.result);
}
