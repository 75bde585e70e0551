#include <stdio.h>

#include "cli/command.h"
#include "cli/commands/suppressions.h"
#include "cli/filter_options.h"
#include "cli/formats/leaks.h"
#include "cli/progress.h"
#include "common/containers.h"
#include "common/lines.h"
#include "common/pattern.h"
#include "common/units.h"
#include "db/read/profile_load.h"

struct settings {
    int64_t older_than_ns;
    int64_t limit;             /* negative if not given */
    const char **suppressions; /* an stb_ds array of paths */
};

static const struct command_option options[] = {
    {"older-than", 0, "TIME", "only blocks that have been live for longer",
     OPTION_TIME(struct settings, older_than_ns)},
    {"suppressions", 0, "FILE", "leave out what its leak:PATTERN lines match",
     OPTION_LIST(struct settings, suppressions)},
    {"fail-over", 0, "SIZE", "exit with 3 if more than SIZE is reported",
     OPTION_SIZE(struct settings, limit)},
    {0},
};

/* Many frames share each name, file and module, and there may be thousands of patterns. */
static uint32_t *match_frames(const struct profile *profile, char **patterns)
{
    struct {
        const char *key;
        uint32_t value;
    } *seen = NULL;
    uint32_t *rules = NULL;
    FOR_EACH (frame, profile->frames) {
        const char *texts[] = {frame->function, frame->file, frame->module};
        uint32_t first = LEAK_NO_RULE;
        for (size_t i = 0; patterns && i < COUNT_OF(texts); i++) {
            if (texts[i] && hmgeti(seen, texts[i]) < 0) {
                uint32_t rule = 0;
                while (rule < arrlenu(patterns) && !pattern_find(patterns[rule], texts[i]))
                    rule++;
                hmput(seen, texts[i], rule < arrlenu(patterns) ? rule : LEAK_NO_RULE);
            }
            if (texts[i] && hmget(seen, texts[i]) < first)
                first = hmget(seen, texts[i]);
        }
        arrput(rules, first);
    }
    hmfree(seen);
    return rules;
}

static int find_and_write(const char *path, struct filter filter, struct leaks_report *report)
{
    struct error error;
    AUTO_TRACE struct trace *trace = trace_open(path, &error);
    if (!trace)
        return command_fail(&error);
    struct progress_line progress;
    progress_start(&progress, trace);
    /* A verdict needs the whole history, so the range of time applies to the live blocks alone. */
    filter.since_ns = 0;
    filter.until_ns = FILTER_END;
    AUTO_PROFILE struct profile *profile = profile_load(trace, &filter, &error);
    uint32_t *rules = profile ? match_frames(profile, report->patterns) : NULL;
    report->query.rules = rules;
    bool ok = profile && leaks_find(profile, trace, &report->query, &report->leaks, &error);
    arrfree(rules);
    progress_clear(&progress);
    trace_release(trace);
    if (!ok)
        return command_fail(&error);

    report->path = trace_path(trace);
    report->profile = profile;
    leaks_write(report);
    int64_t bytes = leaks_total(report).bytes;
    arrfree(report->leaks);
    if (report->limit < 0 || bytes <= report->limit)
        return EXIT_OK;
    fflush(stdout);
    command_say("%s live, which is %s over the limit of %s (--fail-over)", units_size(bytes).text,
                units_size(bytes - report->limit).text, units_size(report->limit).text);
    return EXIT_OVER_LIMIT;
}

static int run(int argc, char **argv)
{
    struct settings settings = {.limit = -1};
    struct leaks_report report = {.listing = LISTING_USUAL};
    struct filter filter = FILTER_ALL;
    struct option_group groups[] = {{options, &settings},
                                    {filter_range_options, &filter},
                                    {listing_options, &report.listing},
                                    {filter_options, &filter},
                                    {0}};
    int first = command_parse(&leaks_command, groups, 1, argc, argv);
    filter_check_range(&leaks_command, &filter);
    report.limit = settings.limit;
    report.query = (struct leak_query){.older_than_ns = settings.older_than_ns,
                                       .since_ns = filter.since_ns,
                                       .until_ns = filter.until_ns,
                                       .frames = report.listing.frames};
    struct error error;
    bool ok = true;
    FOR_EACH (path, settings.suppressions)
        ok = ok && suppressions_read(*path, &report.patterns, &error);
    int status = ok ? find_and_write(argv[first], filter, &report) : command_fail(&error);
    arrfree(settings.suppressions);
    lines_free(report.patterns);
    return status;
}

const struct command leaks_command = {"leaks", "[OPTION...] [FILE]",
                                      "list what was never freed, and say what still grows", run};
