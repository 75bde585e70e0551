#include "cli/commands/diff_operands.h"
#include "cli/filter_options.h"
#include "cli/trace_operand.h"
#include "tui/browser.h"

struct settings {
    struct browser_options browser;
    bool bottom_up, diff;
};

static const struct command_option options[] = {
    {"bottom-up", 0, NULL, "open the call tree from each site up",
     OPTION_FLAG(struct settings, bottom_up)},
    {"diff", 0, NULL, "show NEW less OLD, each as FILE or FILE@TIME",
     OPTION_FLAG(struct settings, diff)},
    {"ascii", 0, NULL, "draw with ASCII alone, even in a UTF-8 locale",
     OPTION_FLAG(struct settings, browser.ascii)},
    {0},
};

static int browse(struct browser_options *browser, const char *operand)
{
    struct error error;
    AUTO_TRACE struct trace *trace = trace_operand_open(operand, &browser->filter, &error);
    browser->traces[DIFF_NEW] = trace;
    return trace && browser_run(browser, &error) ? EXIT_OK : command_fail(&error);
}

static int browse_difference(struct browser_options *browser, char **operands)
{
    const struct filter *filter = &browser->filter;
    if (filter->at_ns != FILTER_END)
        command_misused(&view_command, "with --diff, give moments as FILE@TIME and not with --at");
    struct diff_side sides[DIFF_ENDS];
    diff_operands_parse(&view_command, operands, sides);
    struct error error;
    AUTO_TRACE struct trace *old = trace_operand_open_side(&sides[DIFF_OLD], filter, &error);
    AUTO_TRACE struct trace *newer =
        old ? trace_operand_open_side(&sides[DIFF_NEW], filter, &error) : NULL;
    browser->traces[DIFF_OLD] = old;
    browser->traces[DIFF_NEW] = newer;
    browser->sides = sides;
    int status = newer && browser_run(browser, &error) ? EXIT_OK : command_fail(&error);
    browser->sides = NULL;
    diff_operands_free(sides);
    return status;
}

static int run(int argc, char **argv)
{
    struct settings settings = {.browser = {.filter = FILTER_ALL, .metric = METRICS}};
    struct browser_options *browser = &settings.browser;
    struct option_group groups[] = {{metric_options, &browser->metric},
                                    {options, &settings},
                                    FILTER_OPTION_GROUPS(&browser->filter),
                                    {0}};
    int first = command_parse(&view_command, groups, DIFF_ENDS, argc, argv);
    filter_check_range(&view_command, &browser->filter);
    browser->direction = settings.bottom_up ? BOTTOM_UP : TOP_DOWN;
    if (settings.diff)
        return browse_difference(browser, argv + first);
    if (argc - first > 1)
        command_misused(&view_command, "unexpected argument '%s'; --diff compares two traces",
                        argv[first + 1]);
    return browse(browser, argv[first]);
}

const struct command view_command = {"view", "[OPTION...] [FILE | --diff OLD NEW]",
                                     "browse a trace in the terminal", run};
