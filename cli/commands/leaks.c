#include "cli/command.h"
#include "cli/filter_options.h"
#include "cli/formats/lost.h"
#include "cli/progress.h"
#include "cli/trace_operand.h"
#include "common/containers.h"
#include "common/lines.h"
#include "db/read/profile_load.h"
#include "db/read/suppressions.h"

struct settings {
    int64_t older_than_ns;
    const char **suppressions; /* an stb_ds array of paths */
    bool no_defaults, lost;
};

static const struct command_option options[] = {
    {"lost", 0, NULL, "only blocks that nothing reaches; needs a scan",
     OPTION_FLAG(struct settings, lost)},
    {"older-than", 0, "TIME", "only blocks that have been live for longer",
     OPTION_TIME(struct settings, older_than_ns)},
    {"suppressions", 0, "FILE", "leave out what its leak:PATTERN lines match",
     OPTION_LIST(struct settings, suppressions)},
    {"no-default-suppressions", 0, NULL, "also list what libc and libstdc++ keep for themselves",
     OPTION_FLAG(struct settings, no_defaults)},
    {0},
};

static int list_lost(struct leaks_report *report, struct profile *profile)
{
    AUTO_ORIGINS struct origins origins = origins_new(profile);
    struct loss_query query = {report->listing.frames, &report->suppressions, report->query.rules};
    struct loss *losses = losses_find(profile->scans, arrlenu(profile->scans), &origins, &query);
    losses_add_caveats(losses, profile);
    lost_write(report, losses);
    int64_t bytes = (int64_t)losses_total(losses).all.bytes;
    losses_free(losses);
    return gate_judge(&report->gate, profile, bytes, "lost");
}

static int list_live(struct leaks_report *report)
{
    leaks_write(report);
    int64_t bytes = leaks_total(report->leaks).bytes;
    arrfree(report->leaks);
    return gate_judge(&report->gate, report->profile, bytes, "live");
}

/* A trace that has nothing but a scan knows no history, so `*lost` is set for it. */
static struct profile *load(struct trace *trace, const struct filter *filter, bool *lost,
                            struct error *error)
{
    /* A verdict needs the whole history, so the range of time applies to the live blocks alone. */
    struct filter whole = *filter;
    whole.since_ns = 0;
    whole.until_ns = FILTER_END;
    struct profile *profile = *lost ? NULL : profile_load(trace, &whole, error);
    if (!*lost && !(profile && summary_is_only_scan(profile->summary)))
        return profile;
    profile_free(profile);
    *lost = true;
    return profile_load_scanned(trace, filter, error);
}

static int find_and_write(const char *path, struct filter filter, bool lost,
                          struct leaks_report *report)
{
    struct error error;
    AUTO_TRACE struct trace *trace = trace_operand_open(path, &filter, &error);
    if (!trace)
        return command_fail(&error);
    struct progress_line progress;
    progress_start(&progress, trace);
    report->query.since_ns = filter.since_ns;
    report->query.until_ns = filter.until_ns;
    AUTO_PROFILE struct profile *profile = load(trace, &filter, &lost, &error);
    AUTO_FREE uint32_t *rules =
        profile ? suppress_sites(&report->suppressions, profile, trace, &error) : NULL;
    report->query.rules = rules;
    bool ok = rules && (lost || leaks_find(profile, trace, &report->query, &report->leaks, &error));
    progress_clear(&progress);
    trace_release(trace);
    if (!ok)
        return command_fail(&error);
    if (lost && report->query.older_than_ns)
        command_misused(&leaks_command,
                        "a scan does not know how old a block is; drop --older-than");

    report->path = trace_path(trace);
    report->profile = profile;
    if (report->gate.given)
        trace_operand_add_unjudged(path, report->path, profile);
    return lost ? list_lost(report, profile) : list_live(report);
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
    int status =
        ok ? find_and_write(argv[first], filter, settings.lost, &report) : command_fail(&error);
    arrfree(settings.suppressions);
    lines_free(report.suppressions.patterns);
    return status;
}

const struct command leaks_command = {"leaks", "[OPTION...] [FILE]",
                                      "list what was never freed, and say what still grows", run};
