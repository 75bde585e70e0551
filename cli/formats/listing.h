/* What `leaks` and `diff` share: their options for a list of sites, and how a site is written. */
#pragma once

#include <stddef.h>

#include "cli/option.h"
#include "common/json.h"
#include "db/analysis/tails.h"
#include "db/read/profile.h"

struct listing {
    bool json;
    int64_t top;    /* negative if not given */
    int64_t frames; /* as for `struct tails` */
};

#define LISTING_USUAL ((struct listing){.top = -1, .frames = TAILS_USUAL_FRAMES})

/* --top, --frames and --json. */
extern const struct command_option listing_options[];

/* How many sites to list. */
size_t listing_limit(const struct listing *listing);

/* Ends a line of text with `start` and the site's name, and writes its callers on another. */
void listing_print_site(const struct listing *listing, const struct profile *profile,
                        const char *start, uint32_t link);

/* Begins a site's JSON object with the members that name it, which are null for link 0. */
void listing_begin_json(struct json *json, const struct profile *profile, uint32_t link);
