/* alloctrace scan -p PID, scan --core CORE, and scan FILE */
#include <ctype.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/commands/scan_options.h"
#include "cli/commands/scan_recording.h"
#include "cli/formats/scan.h"
#include "common/memory.h"
#include "common/text.h"
#include "common/units.h"
#include "db/write/file.h"
#include "symbolizer/debug_catalog.h"
#include "tracer/linux/self.h"
#include "tracer/scan/standalone.h"

struct settings {
    struct trace_options trace;
    const char *core, *root;
    bool json;
};

static bool set_pid(void *settings, const char *value, struct error *error)
{
    pid_t *pid = &((struct settings *)settings)->trace.pid;
    int64_t number = 0;
    if (*pid)
        return FAIL(error, "only one process can be named");
    bool ok = units_parse_integer(value, 1, INT_MAX, &number, error);
    *pid = (pid_t)number;
    return ok;
}

static bool set_output(void *settings, const char *value, struct error *error)
{
    ((struct settings *)settings)->trace.output = value;
    return (*value && strcmp(value, "-") != 0) || FAIL(error, "a trace must be a file");
}

static bool set_root(void *settings, const char *value, struct error *error)
{
    struct stat status;
    ((struct settings *)settings)->root = value;
    return (stat(value, &status) == 0 && S_ISDIR(status.st_mode)) ||
           FAIL(error, "%s is no folder", value);
}

static bool set_debug_dir(void *settings, const char *value, struct error *error)
{
    struct trace_options *trace = &((struct settings *)settings)->trace;
    if (!trace->debug_files)
        trace->debug_files = debug_catalog_new();
    return debug_catalog_add(trace->debug_files, value, error);
}

static const struct command_option options[] = {
    {"pid", 'p', "PID", "scan this process", .set = set_pid},
    {"core", 0, "CORE", "scan this core file", OPTION_TEXT(struct settings, core)},
    {"root", 0, "DIR", "find the core's programs and libraries under DIR", .set = set_root},
    {"output", 'o', "FILE", "the trace (default alloctrace.NAME.PID.scanN.db)", .set = set_output},
    {"force", 0, NULL, "replace the file if it exists", OPTION_FLAG(struct settings, trace.force)},
    {"json", 0, NULL, "write JSON", OPTION_FLAG(struct settings, json)},
    {"debug-dir", 0, "DIR", "look under DIR for unstripped or debug files", .set = set_debug_dir},
    {"ignore-seccomp", 0, NULL, "go on despite a filter that may kill the target",
     OPTION_FLAG(struct settings, trace.ignore_seccomp)},
    {0},
};

static void check_usage(const struct settings *settings, const char *file)
{
    const struct trace_options *trace = &settings->trace;
    if (!!trace->pid + !!settings->core + !!file != 1)
        command_misused(&scan_command,
                        "give one of -p PID, --core CORE, and a FILE that is being recorded");
    if (settings->root && !settings->core)
        command_misused(&scan_command, "--root goes with --core");
    if (settings->core && (trace->scan.method || trace->scan.max_pause))
        command_misused(&scan_command,
                        "--method and --max-pause are for a live process, not a core");
    if (file && (trace->output || trace->force || trace->debug_files || trace->ignore_seccomp))
        command_misused(&scan_command,
                        "a recording scans into its own FILE, and with its own --debug-dir and "
                        "--ignore-seccomp");
}

/* One process is often scanned again, to compare, so each scan takes the next free number. */
static char *default_path(const struct standalone_scan *found)
{
    AUTO_FREE char *program = summary_program(found->command);
    for (char *c = program; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("-.+", *c))
            *c = '_';
    for (int number = 1;; number++) {
        char *path = xformat("alloctrace.%.64s.%d.scan%d.db", program, found->pid, number);
        if (lstat(path, &(struct stat){0}) != 0)
            return path;
        free(path);
    }
}

/* `path` is NULL if it could not be stored. */
static void print_scan(const struct settings *settings, const struct standalone_scan *found,
                       const char *path)
{
    struct scan scan = found->scan;
    scan.time_ns = 0;
    struct scan_report report = {.scan = &scan, .pid = found->pid, .command = found->command};
    if (settings->json) {
        scan_write_json(path, &report);
        return;
    }
    scan_write_text(stdout, &report);
    fflush(stdout);
    AUTO_FREE char *quoted = path ? text_quoted_for_shell(path) : NULL;
    if (path)
        command_say("browse it with: alloctrace view %s", quoted);
}

static int scan_alone(const struct settings *settings)
{
    const struct trace_options *trace = &settings->trace;
    struct standalone_scan found = {0};
    struct error error;
    self_raise_limits();
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    /* The target is not to be paused for a scan that cannot be kept. */
    bool ok = writer_file_check(trace->output ? trace->output : "alloctrace.NAME.PID.scanN.db",
                                trace->force, &error) &&
              (settings->core
                   ? standalone_scan_core(trace, settings->core, settings->root, &found, &error)
                   : standalone_scan_process(trace, &found, &error));
    if (ok) {
        AUTO_FREE char *path = trace->output ? xstrdup(trace->output) : default_path(&found);
        ok = standalone_store(&found, path, trace->force, &error);
        print_scan(settings, &found, ok ? path : NULL);
    }
    standalone_destroy(&found);
    return ok ? EXIT_OK : command_fail(&error);
}

static int run(int argc, char **argv)
{
    struct settings settings = {0};
    struct option_group groups[] = {
        {options, &settings}, {scanning_options, &settings.trace.scan}, {0}};
    const char *file = argv[command_parse(&scan_command, groups, 1, argc, argv)];
    check_usage(&settings, file);
    int status =
        file ? scan_recording(file, &settings.trace.scan, settings.json) : scan_alone(&settings);
    debug_catalog_free(settings.trace.debug_files);
    return status;
}

const struct command scan_command = {
    "scan",
    "[OPTION...] -p PID\n       alloctrace scan [OPTION...] --core CORE\n"
    "       alloctrace scan [OPTION...] FILE",
    "show what is in the heap now, who holds it, and what is lost", run};
