#include "db/analysis/scan_evidence.h"

#include "common/containers.h"
#include "db/analysis/holder_paths.h"

/* The recorded blocks that one subject has in one group. */
struct share {
    struct scan_subject *subject;
    const struct scan_group *group;
};

/* Under sampling the recorded blocks are few, so they only say how the gain is spread. */
static double part_of_subject(const struct share *share)
{
    uint64_t whole = share->subject->evidence.bytes;
    return whole ? (double)share->group->bytes / (double)whole : 0;
}

/* Several sites may fill one holder, so its growth is set against all that they gained there. */
static void compare(struct scan_pair pair, const struct share *shares)
{
    const struct scan_result *later = &pair.later->result;
    AUTO_FREE int64_t *growth = holder_paths_growth(&pair.earlier->result, later);
    AUTO_FREE double *gained = xcalloc(arrlenu(later->holders) + 1, sizeof *gained);
    FOR_EACH (share, shares)
        gained[share->group->holder] += share->subject->gained_bytes * part_of_subject(share);
    FOR_EACH (share, shares) {
        struct scan_evidence *evidence = &share->subject->evidence;
        uint32_t holder = share->group->holder;
        evidence->is_compared = true;
        evidence->holder_growth = growth[evidence->holder];
        if (!holder)
            evidence->growth_share += part_of_subject(share);
        else if (gained[holder] > 0)
            evidence->growth_share +=
                part_of_subject(share) * (double)growth[holder] / gained[holder];
    }
}

void scan_evidence_gather(struct scan_pair pair, scan_subject_finder *find, void *context)
{
    struct share *shares = NULL;
    FOR_EACH (group, pair.later->result.groups) {
        struct scan_subject *subject =
            group->stack && !group->inferred ? find(context, group) : NULL;
        if (!subject)
            continue;
        arrput(shares, ((struct share){subject, group}));
        struct scan_evidence *evidence = &subject->evidence;
        evidence->scan = pair.later;
        evidence->bytes += group->bytes;
        if (!group->holder) {
            evidence->lost.count += group->count;
            evidence->lost.bytes += group->bytes;
        } else if (!evidence->holder) { /* groups come by falling size */
            evidence->holder = group->holder;
        }
    }
    if (pair.earlier)
        compare(pair, shares);
    arrfree(shares);
}
