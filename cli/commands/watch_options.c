#include "cli/commands/watch_options.h"

#include <string.h>

#include "cli/command.h"
#include "cli/commands/scan_options.h"
#include "common/clock.h"
#include "common/containers.h"
#include "common/units.h"

#define USUAL_ROTATE (3600 * SECOND)
#define LEAST_ROTATE (100 * MILLISECOND)
#define MOST_ROTATE (INT64_MAX / 4)
enum { USUAL_KEEP = 1 << 30, LEAST_KEEP = 256 << 10 };

static struct watch_settings *settings_of(void *settings)
{
    return settings;
}

static bool add_pid(void *settings, const char *value, struct error *error)
{
    int64_t pid = 0;
    bool ok = units_parse_integer(value, 1, INT_MAX, &pid, error);
    arrput(settings_of(settings)->selector.pids, (pid_t)pid);
    return ok;
}

static bool add_name(void *settings, const char *value, struct error *error)
{
    return selector_add_name(&settings_of(settings)->selector, value, error);
}

static bool add_cgroup(void *settings, const char *value, struct error *error)
{
    arrput(settings_of(settings)->selector.cgroups, value);
    return *value || FAIL(error, "the value is empty");
}

static bool set_rotate(void *settings, const char *value, struct error *error)
{
    int64_t *time = &settings_of(settings)->worker.rotate_ns;
    if (!units_parse_time(value, time, error))
        return false;
    *time = *time < MOST_ROTATE ? *time : MOST_ROTATE;
    return *time >= LEAST_ROTATE ||
           FAIL(error, "it must be at least %s", units_time(LEAST_ROTATE).text);
}

static bool set_keep(void *settings, const char *value, struct error *error)
{
    int64_t *bytes = &settings_of(settings)->worker.keep_bytes;
    return units_parse_size(value, bytes, error) &&
           (*bytes >= LEAST_KEEP ||
            FAIL(error, "it must be at least %s", units_size(LEAST_KEEP).text));
}

static bool set_scan_at(void *settings, const char *value, struct error *error)
{
    struct trigger_level *level = &settings_of(settings)->worker.scan_at;
    *level = (struct trigger_level){0};
    size_t digits = strcspn(value, "%");
    if (strcmp(value + digits, "%") != 0)
        return units_parse_size(value, &level->bytes, error) &&
               (level->bytes > 0 || FAIL(error, "it must be more than 0"));
    AUTO_FREE char *number = xformat("%.*s", (int)digits, value);
    return units_parse_integer(number, 1, 100, &level->percent, error);
}

static bool set_listen(void *settings, const char *value, struct error *error)
{
    return endpoint_parse(value, &settings_of(settings)->endpoint, error);
}

static const struct command_option options[] = {
    {"pid", 'p', "PID", "record this process", .set = add_pid},
    {"name", 0, "NAME", "record each process of this name, as pgrep -x", .set = add_name},
    {"cgroup", 0, "PATH", "record each process in this cgroup or below it", .set = add_cgroup},
    {"dir", 0, "DIR", "the folder for the traces",
     OPTION_TEXT(struct watch_settings, worker.folder)},
    {"rotate", 0, "TIME", "start a new file this often (default 1h)", .set = set_rotate},
    {"keep", 0, "SIZE", "delete old files to stay under this (default 1G)", .set = set_keep},
    {"scan-at", 0, "LEVEL", "scan when RSS passes SIZE, or PERCENT% of its limit",
     .set = set_scan_at},
    {"listen", 0, "ADDRESS", "serve HTTP on HOST:PORT or unix:PATH", .set = set_listen},
    {"token-file", 0, "FILE", "ask HTTP clients for the token in this file",
     OPTION_TEXT(struct watch_settings, token_file)},
    {0},
};

/* getopt would take --token for the start of --token-file, and so the token for a file's name. */
static void refuse_token_in_arguments(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], "--token") == 0 ||
            strncmp(argv[i], "--token=", strlen("--token=")) == 0)
            command_misused(&watch_command, "every user can read a command line, so put the token "
                                            "in a file and name that with --token-file");
}

void watch_options_parse(struct watch_settings *settings, int argc, char **argv)
{
    *settings = (struct watch_settings){
        .record = record_options_defaults(),
        .worker = {.rotate_ns = USUAL_ROTATE, .keep_bytes = USUAL_KEEP},
    };
    refuse_token_in_arguments(argc, argv);
    command_parse(&watch_command,
                  (struct option_group[]){{options, settings},
                                          {recording_options, &settings->record},
                                          {scanning_options, &settings->record.trace.scan},
                                          {0}},
                  0, argc, argv);
    const struct selector *selector = &settings->selector;
    if (!selector->pids && !selector->names && !selector->cgroups)
        command_misused(&watch_command, "say what to watch: -p PID, --name NAME or --cgroup PATH");
    if (!settings->worker.folder)
        command_misused(&watch_command, "name a folder for the traces with --dir");
    if (settings->token_file && !*settings->endpoint.text)
        command_misused(&watch_command, "--token-file is for --listen");
    if (!settings->token_file && !endpoint_is_local(&settings->endpoint))
        command_misused(&watch_command,
                        "other machines can reach %s, so it needs --token-file; or listen on "
                        "127.0.0.1",
                        settings->endpoint.text);
    struct trace_options *trace = &settings->record.trace;
    if (!trace->fast)
        record_options_sample_automatically(trace);
    settings->worker.trace = *trace;
}

void watch_options_free(struct watch_settings *settings)
{
    record_options_free(&settings->record);
    selector_free(&settings->selector);
}
