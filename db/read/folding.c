#include "db/read/folding.h"

#include <string.h>

#include "common/containers.h"
#include "common/pattern.h"
#include "db/read/names.h"

static bool is_named(const struct frame *frame, const char *pattern)
{
    const char *colon = strrchr(frame->short_name, ':');
    return pattern_match(pattern, frame->short_name) || strcmp(pattern, frame->name) == 0 ||
           (colon && pattern_match(pattern, colon + 1)) ||
           (frame->module && strstr(pattern, ".so") &&
            pattern_match(pattern, names_base(frame->module)));
}

bool folding_mark(const struct profile *profile, const char *pattern, bool *marks)
{
    AUTO_FREE char *part = xformat("*%s*", pattern);
    bool any = false;
    for (int loosely = 0; loosely < 2 && !any; loosely++)
        FOR_EACH (frame, profile->frames)
            if (loosely ? frame->function && pattern_match(part, frame->function)
                        : is_named(frame, pattern))
                any = marks[frame - profile->frames] = true;
    return any;
}

bool *folding_wrappers(const struct profile *profile)
{
    const struct filter *filter = &profile->filter;
    bool *wrappers = xcalloc(arrlenu(profile->frames), sizeof *wrappers);
    if (!filter->keep_wrappers)
        FOR_EACH (frame, profile->frames)
            wrappers[frame - profile->frames] =
                (frame->function && !frame->python && names_is_wrapper(frame->short_name)) ||
                (frame->module && names_is_wrapper_module(frame->module));
    for (size_t i = 0; i < FILTER_MAX_SKIPS && filter->skips[i]; i++)
        folding_mark(profile, filter->skips[i], wrappers);
    return wrappers;
}

uint32_t folding_apply(const struct profile *profile, const bool *wrappers, uint32_t link)
{
    for (uint32_t at = link; at && !profile_frame(profile, at)->artificial;) {
        const struct frame *frame = profile_frame(profile, at);
        uint32_t caller = profile->links[at].caller;
        /* In a stripped library, a wrapper's own static helper has no name to know it by. */
        bool helper = !frame->function && wrappers[profile->links[caller].frame] &&
                      frame->module == profile_frame(profile, caller)->module;
        if (!helper && !wrappers[profile->links[at].frame])
            return at;
        at = caller;
    }
    return link;
}
