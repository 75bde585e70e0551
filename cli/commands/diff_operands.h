/* The OLD and NEW of `diff` and `view --diff`. */
#pragma once

#include "cli/command.h"
#include "db/analysis/diff.h"

/*
 * Reads two operands, each FILE or FILE@TIME, from a list that ends with NULL. A file whose name
 * holds an @ goes first. Exits on wrong usage.
 */
void diff_operands_parse(const struct command *command, char **operands,
                         struct diff_side sides[DIFF_ENDS]);
void diff_operands_free(struct diff_side sides[DIFF_ENDS]);
