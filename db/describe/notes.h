/* The sentences that say what a trace or an answer lacks. */
#pragma once

#include "db/read/profile.h"

/* The caller frees it. */
char *notes_sentence(const struct caveat *caveat);

/* Adds those of the profile's summary, and then its own, to an stb_ds array for lines_free. */
void notes_add(const struct profile *profile, char ***notes);

/* The same, as a new array. */
char **notes_of(const struct profile *profile);

/* Those that gaps_find gives, as a new array. */
char **notes_of_gaps(const struct profile *profile, int64_t room);
