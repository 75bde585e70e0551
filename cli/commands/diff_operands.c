#include "cli/commands/diff_operands.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/memory.h"

static bool parse_side(const char *operand, struct diff_side *side, struct error *error)
{
    *side = (struct diff_side){xstrdup(operand), FILTER_END};
    char *at = strrchr(side->path, '@');
    if (!at || at == side->path || access(operand, F_OK) == 0)
        return true;
    *at = '\0';
    if (filter_parse_moment(at + 1, &side->at_ns, error))
        return true;
    if (access(side->path, F_OK) == 0)
        return FAIL(error, "in %s, %s", operand, error->message);
    *at = '@'; /* more likely a file that is missing */
    side->at_ns = FILTER_END;
    return true;
}

void diff_operands_parse(const struct command *command, char **operands,
                         struct diff_side sides[DIFF_ENDS])
{
    if (!operands[DIFF_OLD] || !operands[DIFF_NEW])
        command_misused(command, "name OLD and NEW, each as FILE or FILE@TIME");
    struct error error;
    for (enum diff_end end = 0; end < DIFF_ENDS; end++)
        if (!parse_side(operands[end], &sides[end], &error))
            command_misused(command, "%s", error.message);
}

void diff_operands_free(struct diff_side sides[DIFF_ENDS])
{
    for (enum diff_end end = 0; end < DIFF_ENDS; end++)
        free(sides[end].path);
}
