#include "cli/gate.h"

#include <stdio.h>

#include "common/containers.h"
#include "common/lines.h"
#include "common/units.h"
#include "db/describe/notes.h"

const struct command_option gate_options[] = {
    {"fail-over", 0, "SIZE", "exit with 3 if over SIZE, and with 4 if gaps could hide that",
     OPTION_TEXT(struct gate, given)},
    {"allow-incomplete", 0, NULL, "let --fail-over judge a trace that has gaps",
     OPTION_FLAG(struct gate, allow_incomplete)},
    {0},
};

void gate_settle(struct gate *gate, const struct command *command, enum metric_unit unit)
{
    struct error error;
    gate->unit = unit;
    if (gate->given && !(unit == UNIT_BYTES ? units_parse_size(gate->given, &gate->limit, &error)
                                            : units_parse_integer(gate->given, 0, INT64_MAX,
                                                                  &gate->limit, &error)))
        command_misused(command, "--fail-over: %s", error.message);
}

int64_t gate_room(const struct gate *gate, int64_t found)
{
    if (gate->unit != UNIT_BYTES || gate->limit < 0 || found > gate->limit)
        return 0;
    return found > 0 ? gate->limit - found : gate->limit;
}

int gate_judge(const struct gate *gate, const struct profile *profile, int64_t found,
               const char *what)
{
    struct units_text (*words)(int64_t) = gate->unit == UNIT_BYTES ? units_size : units_count;
    if (gate->limit < 0)
        return EXIT_OK;
    fflush(stdout);
    if (found > gate->limit) {
        command_say("%s %s, which is %s over the limit of %s (--fail-over)", words(found).text,
                    what, words(found - gate->limit).text, words(gate->limit).text);
        return EXIT_OVER_LIMIT;
    }
    char **gaps = gate->allow_incomplete ? NULL : notes_of_gaps(profile, gate_room(gate, found));
    if (!gaps)
        return EXIT_OK;
    command_say("%s %s, which is within the limit of %s, but the trace has gaps that could hide "
                "more; record it again, or judge it as it is with --allow-incomplete",
                words(found).text, what, words(gate->limit).text);
    FOR_EACH (gap, gaps)
        command_say("gap: %s", *gap);
    lines_free(gaps);
    return EXIT_INCOMPLETE;
}
