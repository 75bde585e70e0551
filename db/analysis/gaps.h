/* Which of a profile's caveats keep a gate from passing it. */
#pragma once

#include "db/read/profile.h"

/*
 * The gaps, in the chosen processes, that could hide more than `room` bytes. An stb_ds array that
 * the caller frees; the texts stay the profile's.
 */
struct caveat *gaps_find(const struct profile *profile, int64_t room);
