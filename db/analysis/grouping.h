/* Which frames are one node of a call tree. */
#pragma once

#include "db/read/profile.h"

enum grouping { GROUP_FUNCTION, GROUP_LINE, GROUP_FILE, GROUP_MODULE, GROUPINGS };

/* Whether two frames, which may be of different profiles, are in one group. */
bool grouping_same(const struct frame *a, const struct frame *b, enum grouping grouping);

/* The group of each of a profile's frames, as a number below their count. The caller frees it. */
uint32_t *grouping_number(const struct frame *frames, enum grouping grouping);
