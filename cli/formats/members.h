/* Members that the JSON of several commands has. */
#pragma once

#include "common/json.h"
#include "db/read/profile.h"

/* "notes": a sentence for each caveat. */
void members_notes(struct json *json, const struct profile *profile);

/* "gaps": those of the notes that could hide more than `room` bytes. */
void members_gaps(struct json *json, const struct profile *profile, int64_t room);

/* "rss": for each chosen process, its RSS at both ends and how much of it the trace explains. */
void members_rss(struct json *json, const struct profile *profile);

/* "stack": the frames from `link` outwards. */
void members_stack(struct json *json, const struct profile *profile, uint32_t link);

/* One for each amount, which is null if `profile` cannot know it. NULL knows them all. */
void members_amounts(struct json *json, const struct profile *profile,
                     const struct figures *figures);
