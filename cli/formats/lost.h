/* The result of `leaks --lost`, as text or JSON, on standard output. */
#pragma once

#include "cli/formats/leaks.h"
#include "db/analysis/losses.h"

/* The report's profile has scans, and its own `leaks` are not used. */
void lost_write(const struct leaks_report *report, const struct loss *losses);
