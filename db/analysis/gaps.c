#include "db/analysis/gaps.h"

#include "common/containers.h"

static bool could_hide(const struct profile *profile, const struct caveat *caveat, int64_t room)
{
    switch (caveat->kind) {
    case CAVEAT_SAMPLED: /* less than the bytes between two samples is mostly not seen at all */
        return profile->estimated && caveat->amount > room;
    case CAVEAT_GROWTH_IN_MAPPINGS:
    case CAVEAT_GROWTH_IN_FRAGMENTS:
    case CAVEAT_GROWTH_UNSEEN:
    case CAVEAT_SCAN_UNKNOWN:
    case CAVEAT_SUPPRESSED_BY_GUESS:
        return caveat->is_gap && caveat->amount > room;
    default:
        return caveat->is_gap;
    }
}

static bool is_chosen(const struct profile *profile, const struct caveat *caveat)
{
    const struct summary_process *process =
        summary_find_process(profile->summary, caveat->process_id);
    return !process || caveat->of_old ||
           filter_has_process(&profile->filter, profile->summary, process);
}

struct caveat *gaps_find(const struct profile *profile, int64_t room)
{
    const struct caveat *lists[] = {profile->summary->caveats, profile->caveats};
    struct caveat *gaps = NULL;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        FOR_EACH (caveat, lists[i])
            if (could_hide(profile, caveat, room) && is_chosen(profile, caveat))
                arrput(gaps, *caveat);
    return gaps;
}
