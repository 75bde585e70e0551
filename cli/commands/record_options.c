#include "cli/commands/record_options.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/commands/scan_options.h"
#include "common/containers.h"
#include "common/units.h"
#include "symbolizer/debug_catalog.h"
#include "tracer/protocol/channel.h"
#include "tracer/recorder/auto_interval.h"
#include "tracer/recorder/hooks/hook_spec.h"

enum { USUAL_DEPTH = 256 };
#define MOST_SAMPLE_BYTES (INT64_C(1) << 40)

static struct trace_options *trace_of(void *settings)
{
    return &((struct record_settings *)settings)->trace;
}

static bool is_positive(int64_t value, struct error *error)
{
    return value > 0 || FAIL(error, "it must be more than 0");
}

static bool set_pid(void *settings, const char *value, struct error *error)
{
    int64_t pid = 0;
    if (trace_of(settings)->pid)
        return FAIL(error, "only one process can be named; --follow takes its children too");
    bool ok = units_parse_integer(value, 1, INT_MAX, &pid, error);
    trace_of(settings)->pid = (pid_t)pid;
    return ok;
}

static bool set_output(void *settings, const char *value, struct error *error)
{
    trace_of(settings)->output = value;
    return (*value && strcmp(value, "-") != 0) || FAIL(error, "a trace must be a file");
}

static bool set_duration(void *settings, const char *value, struct error *error)
{
    int64_t *duration = &trace_of(settings)->duration;
    return units_parse_time(value, duration, error) && is_positive(*duration, error);
}

void record_options_sample_automatically(struct trace_options *trace)
{
    trace->fast = trace->sample_auto = true;
    trace->sample_bytes = AUTO_FIRST_INTERVAL;
}

static bool set_sample(void *settings, const char *value, struct error *error)
{
    int64_t *bytes = &trace_of(settings)->sample_bytes;
    record_options_sample_automatically(trace_of(settings));
    if (strcmp(value, "auto") == 0)
        return true;
    trace_of(settings)->sample_auto = false;
    return units_parse_size(value, bytes, error) && is_positive(*bytes, error) &&
           (*bytes <= MOST_SAMPLE_BYTES || FAIL(error, "it must be at most 1 TiB"));
}

static bool set_max_size(void *settings, const char *value, struct error *error)
{
    int64_t *size = &trace_of(settings)->max_size;
    return units_parse_size(value, size, error) && is_positive(*size, error);
}

static bool set_depth(void *settings, const char *value, struct error *error)
{
    int64_t depth = 0;
    bool ok = units_parse_integer(value, 1, CHANNEL_MOST_DEPTH, &depth, error);
    trace_of(settings)->depth = (uint32_t)depth;
    return ok;
}

static bool set_hook(void *settings, const char *value, struct error *error)
{
    return hook_spec_parse(value, &trace_of(settings)->hooks, error);
}

static bool set_debug_dir(void *settings, const char *value, struct error *error)
{
    struct trace_options *trace = trace_of(settings);
    if (!trace->debug_files)
        trace->debug_files = debug_catalog_new();
    return debug_catalog_add(trace->debug_files, value, error);
}

static bool print_version(void *settings, const char *value, struct error *error)
{
    (void)settings, (void)value, (void)error;
    puts("alloctrace " ALLOCTRACE_VERSION);
    exit(EXIT_OK);
}

static const struct command_option options[] = {
    {"pid", 'p', "PID", "attach to this process; Ctrl-C detaches", .set = set_pid},
    {"output", 'o', "FILE", "the trace (default alloctrace.NAME.PID.db)", .set = set_output},
    {"force", 0, NULL, "replace the file if it exists",
     OPTION_FLAG(struct record_settings, trace.force)},
    {"live", 0, NULL, "open the browser on the recording",
     OPTION_FLAG(struct record_settings, live)},
    {"version", 0, NULL, "print the version", .set = print_version},
    {0},
};

const struct command_option recording_options[] = {
    {"duration", 'd', "TIME", "detach after this long, such as 30s", .set = set_duration},
    {"follow", 'f', NULL, "also record child processes",
     OPTION_FLAG(struct record_settings, trace.follow)},
    {"fast", 0, NULL, "use probes in the target, not breakpoints",
     OPTION_FLAG(struct record_settings, trace.fast)},
    {"sample", 0, "SIZE", "record one block per SIZE bytes, or 'auto'; implies --fast",
     .set = set_sample},
    {"scan", 0, NULL, "scan the heap at the end, and also after an attach",
     OPTION_FLAG(struct record_settings, trace.scan.at_ends)},
    {"min-lifetime", 0, "TIME", "store no row for a block that is freed sooner",
     OPTION_TIME(struct record_settings, trace.min_lifetime)},
    {"max-size", 0, "SIZE", "detach when the file reaches this size", .set = set_max_size},
    {"depth", 0, "N", "frames per stack (default 256)", .set = set_depth},
    {"python", 0, NULL, "record Python's objects, with their lines of Python",
     OPTION_FLAG(struct record_settings, trace.python)},
    {"hook", 0, "SPEC", "another allocator: get:size=arg2, put:free=arg2", .set = set_hook},
    {"debug-dir", 0, "DIR", "look under DIR for unstripped or debug files", .set = set_debug_dir},
    {"debuginfod", 0, NULL, "also ask the servers in DEBUGINFOD_URLS",
     OPTION_FLAG(struct record_settings, trace.debuginfod)},
    {"ignore-seccomp", 0, NULL, "go on despite a filter that may kill the target",
     OPTION_FLAG(struct record_settings, trace.ignore_seccomp)},
    {"daemon", 0, NULL, "go to the background once recording has begun",
     OPTION_FLAG(struct record_settings, daemon)},
    {"quiet", 'q', NULL, "print errors only", OPTION_FLAG(struct record_settings, quiet)},
    {0},
};

struct record_settings record_options_defaults(void)
{
    return (struct record_settings){.trace.depth = USUAL_DEPTH};
}

void record_options_parse(struct record_settings *settings, int argc, char **argv)
{
    *settings = record_options_defaults();
    struct trace_options *trace = &settings->trace;
    struct option_group groups[] = {
        {options, settings}, {recording_options, settings}, {scanning_options, &trace->scan}, {0}};
    int first = command_parse(&record_command, groups, INT_MAX, argc, argv);
    trace->command = first < argc ? argv + first : NULL;
    /* Without the dashes, a mistyped command word would be run as a program. */
    if (trace->command && strcmp(argv[first - 1], "--") != 0)
        command_misused(&record_command,
                        "'%s' is no command of alloctrace; to record a program, put -- before it",
                        argv[first]);
    if (!trace->command == !trace->pid)
        command_misused(&record_command, trace->pid ? "give either -p PID or a command, not both"
                                                    : "give -p PID, or -- and a command to run");
    if (settings->live && settings->daemon)
        command_misused(&record_command, "--live needs the terminal, which --daemon leaves");
    if (settings->live && !(isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)))
        command_misused(&record_command, "--live needs a terminal; without one, run 'alloctrace "
                                         "report' on the file while it is being recorded");
    trace->without_terminal = settings->live;
}

void record_options_free(struct record_settings *settings)
{
    hook_spec_free(settings->trace.hooks);
    debug_catalog_free(settings->trace.debug_files);
}
