/* What the C and C++ libraries allocate for themselves, and keep until the process ends. */
#pragma once

#include "db/read/profile.h"

/* Whether the site's live blocks are such. What the program was given to free is never. */
bool runtime_keeps(const struct profile *profile, const struct site *site);
