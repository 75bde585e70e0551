/* The options that fill a `struct filter`, which starts as FILTER_ALL. */
#pragma once

#include "cli/command.h"
#include "db/read/filter.h"

/* --process, --thread, --kind, --function, --skip, --own and --no-fold. */
extern const struct command_option filter_options[];

/* --since and --until. */
extern const struct command_option filter_range_options[];

/* --at. */
extern const struct command_option filter_moment_options[];

/* --holders. */
extern const struct command_option filter_holder_options[];

/* --by, which sets an `enum metric` instead. */
extern const struct command_option metric_options[];

/* The same without `first`, where figures are added up or subtracted. */
extern const struct command_option amount_options[];

/* Exits as for any wrong usage if --since is later than --until. */
void filter_check_range(const struct command *command, const struct filter *filter);

/* All groups of a filter, for the list given to command_parse. */
/* clang-format off */
#define FILTER_OPTION_GROUPS(filter)                                                               \
    {filter_options, filter}, {filter_moment_options, filter}, {filter_range_options, filter}, \
    {filter_holder_options, filter}
/* clang-format on */
