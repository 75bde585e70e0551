/* What each suppression covered, for the end of a list of leaks. */
#pragma once

#include "common/json.h"
#include "db/analysis/leaks.h"

/* Room for the sum of each rule, which the caller fills and frees. */
struct leak_sum *suppressed_new(const struct suppressions *suppressions);

/* Prints nothing if the user gave no patterns and nothing was suppressed. */
void suppressed_print(const struct profile *profile, const struct suppressions *suppressions,
                      const struct leak_sum *sums);
void suppressed_put(struct json *json, const struct suppressions *suppressions,
                    const struct leak_sum *sums);
