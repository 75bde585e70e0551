
#include "cli/formats/leaks.h"
#include "cli/command.h"
#include "cli/filter_options.h"
#include "cli/progress.h"
#include "cli/trace_operand.h"
#include "common/containers.h"
#include "common/lines.h"
#include "db/read/profile_load.h"
#include "db/read/suppressions.h"

struct settings {
    int64_t older_than_ns;
    const char **suppressions; /* an stb_ds array of paths */
    bool no_defaults;
};

static const struct command_option options[] = {
    {"older-than", 0, "TIME", "only blocks that have been live for longer",
     OPTION_TIME(struct settings, older_than_ns)},
    {"suppressions", 0, "FILE", "leave out what its leak:PATTERN lines match",
     OPTION_LIST(struct settings, suppressions)},
    {"no-default-suppressions", 0, NULL, "also list what libc and libstdc++ keep for themselves",
     OPTION_FLAG(struct settings, no_defaults)},
    {0},
};

static int find_and_write(const char *path, struct filter filter, struct leaks_report *report)
{
    struct error error;
    AUTO_TRACE struct trace *trace = trace_operand_open(path, &filter, &error);
    if (!trace)
        return command_fail(&error);
    struct progress_line progress;
    progress_start(&progress, trace);
    /* A verdict needs the whole history, so the range of time applies to the live blocks alone. */
    report->query.since_ns = filter.since_ns;
    report->query.until_ns = filter.until_ns;
    filter.since_ns = 0;
    filter.until_ns = FILTER_END;
    AUTO_PROFILE struct profile *profile = profile_load(trace, &filter, &error);
    AUTO_FREE uint32_t *rules =
        profile ? suppress_sites(&report->suppressions, profile, trace, &error) : NULL;
    report->query.rules = rules;
    bool ok = rules && leaks_find(profile, trace, &report->query, &report->leaks, &error);
    progress_clear(&progress);
    trace_release(trace);
    if (!ok)
        return command_fail(&error);

    report->path = trace_path(trace);
    report->profile = profile;
    leaks_write(report);
    int64_t bytes = leaks_total(report->leaks).bytes;
    arrfree(report->leaks);
    return gate_judge(&report->gate, profile, bytes, "live");
}

static int run(int argc, char **argv)
{
    struct settings settings = {0};
    struct leaks_report report = {.listing = LISTING_USUAL, .gate = GATE_OPEN};
    struct filter filter = FILTER_ALL;
    struct option_group groups[] = {{options, &settings},
                                    {gate_options, &report.gate},
                                    {filter_range_options, &filter},
                                    {listing_options, &report.listing},
                                    {filter_options, &filter},
                                    {0}};
    int first = command_parse(&leaks_command, groups, 1, argc, argv);
    filter_check_range(&leaks_command, &filter);
    gate_settle(&report.gate, &leaks_command, UNIT_BYTES);
    report.suppressions.no_defaults = settings.no_defaults;
    report.query = (struct leak_query){.older_than_ns = settings.older_than_ns,
                                       .frames = report.listing.frames};
    struct error error;
    bool ok = true;
    FOR_EACH (path, settings.suppressions)
        ok = ok && suppressions_read(*path, &report.suppressions.patterns, &error);
    int status = ok ? find_and_write(argv[first], filter, &report) : command_fail(&error);
    arrfree(settings.suppressions);
    lines_free(report.suppressions.patterns);
    return status;
}

const struct command leaks_command = {"leaks", "[OPTION...] [FILE]",
                                      "list what was never freed, and say what still grows", run};
