#include "db/analysis/replacing.h"

#include <math.h>
#include <string.h>

#include "common/containers.h"
#include "db/analysis/tails.h"
#include "db/read/folding.h"

enum { PAGE = 4096, RSS_NOISE = 256 * 1024, MOST_STREAMS = 256, NEAR_FRAMES = 3, FEW_BLOCKS = 8 };
enum { BITS_FOR_EACH_FREE = 20, LEAST_BIT_ORDER = 12, MOST_BIT_ORDER = 30 };

/* How much each sign counts. A site needs ENOUGH_SIGNS before it gets any of the frees. */
enum {
    SIGN_SAME_PACE = 1,     /* as a stream of frees */
    SIGN_SAME_PLACES = 2,   /* at that pace, its blocks lie where older ones were freed */
    SIGN_SAME_FUNCTION = 3, /* frees them; one less for each call between the two */
    SIGN_TURNS_OVER = 3,    /* it has begun to free its own oldest blocks */
    SIGN_OUTGROWS_RSS = 3,
    SIGN_BESIDE_REPLACER = 2, /* its function makes other blocks that replace, as for one entry */
    SIGN_EXPLAINS_RSS = -4,   /* nothing else can have made RSS grow as it did */
    ENOUGH_SIGNS = 2,
};

/* The unmatched frees, in the second half of a process's time, from one place in its code. */
struct stream {
    struct stream_key {
        int64_t process_id;
        uint32_t tail, frame; /* of the folded stack, and the innermost frame of the whole one */
    } key;
    uint32_t link; /* folded */
    double frees;
};

struct replacing {
    const struct profile *profile;
    const struct history *spans;
    double *late_frees; /* for each process: those that no site has been given yet */
    struct stack_frees {
        struct stack_key {
            int64_t process_id, link;
        } key;
        double value;
    } * by_stack;
    struct stream *streams; /* an stb_ds array, the largest first */
    uint64_t *freed;        /* a bit for each hash of an address; NULL if there are no frees */
    int bit_order;
};

static uint64_t bit_of(const struct replacing *replacing, int64_t process_id, uint64_t address)
{
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = (address + ((uint64_t)process_id << 48)) * golden;
    return (hash ^ hash >> 32) * golden >> (64 - replacing->bit_order);
}

bool replacing_has_frees(const struct replacing *replacing)
{
    return replacing->freed;
}

bool replacing_was_freed(const struct replacing *replacing, int64_t process_id, uint64_t address)
{
    uint64_t bit = replacing->freed ? bit_of(replacing, process_id, address) : 0;
    return replacing->freed && replacing->freed[bit / 64] >> bit % 64 & 1;
}

static void add_free(void *context, const struct unmatched_free *free)
{
    struct replacing *replacing = context;
    const struct summary *summary = replacing->profile->summary;
    const struct summary_process *process = summary_find_process(summary, free->process_id);
    uint64_t bit = bit_of(replacing, free->process_id, free->address);
    replacing->freed[bit / 64] |= UINT64_C(1) << bit % 64;
    if (!process ||
        !history_is_late(&replacing->spans[process - summary->processes], free->time_ns))
        return;
    replacing->late_frees[process - summary->processes]++;
    struct stack_key key = {free->process_id, free->link};
    double frees = hmget(replacing->by_stack, key) + 1;
    hmput(replacing->by_stack, key, frees);
}

static int compare_streams(const void *left, const void *right)
{
    const struct stream *a = left, *b = right;
    return (a->frees < b->frees) - (a->frees > b->frees);
}

static void gather_streams(struct replacing *replacing)
{
    const struct profile *profile = replacing->profile;
    AUTO_FREE enum frame_role *roles = folding_roles(profile);
    struct tails tails = {.profile = profile, .frames = TAILS_USUAL_FRAMES};
    struct stream *found = NULL;
    for (ptrdiff_t i = 0; i < hmlen(replacing->by_stack); i++) {
        const struct stack_frees *stack = &replacing->by_stack[i];
        uint32_t link = folding_apply(profile, roles, (uint32_t)stack->key.link);
        struct stream_key key = {stack->key.process_id, tails_number(&tails, link),
                                 profile->links[stack->key.link].frame};
        if (hmgeti(found, key) < 0)
            hmputs(found, ((struct stream){.key = key, .link = link}));
        hmgetp(found, key)->frees += stack->value;
    }
    for (ptrdiff_t i = 0; i < hmlen(found); i++)
        arrput(replacing->streams, found[i]);
    if (replacing->streams)
        qsort(replacing->streams, arrlenu(replacing->streams), sizeof *found, compare_streams);
    if (arrlen(replacing->streams) > MOST_STREAMS)
        arrsetlen(replacing->streams, MOST_STREAMS);
    hmfree(found);
    tails_free(&tails);
}

struct replacing *replacing_load(const struct profile *profile, struct trace *trace,
                                 const struct history *spans, struct error *error)
{
    const struct summary *summary = profile->summary;
    struct replacing *replacing = xcalloc(1, sizeof *replacing);
    *replacing = (struct replacing){
        .profile = profile,
        .spans = spans,
        .late_frees = xcalloc(arrlenu(summary->processes), sizeof(double)),
        .bit_order = LEAST_BIT_ORDER,
    };
    if (summary->unmatched_frees <= 0 || profile->estimated)
        return replacing;
    while (replacing->bit_order < MOST_BIT_ORDER &&
           (INT64_C(1) << replacing->bit_order) / BITS_FOR_EACH_FREE < summary->unmatched_frees)
        replacing->bit_order++;
    replacing->freed = xcalloc((size_t)1 << (replacing->bit_order - 6), sizeof(uint64_t));
    if (!blocks_visit_unmatched(profile, trace, add_free, replacing, error)) {
        replacing_free(replacing);
        return NULL;
    }
    gather_streams(replacing);
    return replacing;
}

void replacing_free(struct replacing *replacing)
{
    if (!replacing)
        return;
    hmfree(replacing->by_stack);
    arrfree(replacing->streams);
    free(replacing->late_frees);
    free(replacing->freed);
    free(replacing);
}

/* How many calls lie between the innermost functions of two stacks; at most NEAR_FRAMES. */
static int calls_between(const struct profile *profile, uint32_t first, uint32_t second)
{
    int least = NEAR_FRAMES;
    for (int up = 0; first && up < least; up++, first = profile->links[first].caller) {
        uint32_t link = second;
        for (int down = 0; link && up + down < least; down++, link = profile->links[link].caller)
            if (profile_frame(profile, first)->name == profile_frame(profile, link)->name)
                least = up + down;
    }
    return least;
}

/* Memory that is never written is not resident, so only the first page of a block is sure to be. */
static bool outgrows_rss(const struct grower *grower)
{
    const struct summary_rss *rss = &grower->site->total->process->rss;
    return grower->bytes < (double)rss->first &&
           fmin(grower->bytes, grower->blocks * PAGE) >
               2 * fmax((double)rss->own_growth, 0) + RSS_NOISE;
}

static bool explains_rss(const struct grower *grower)
{
    const struct summary_total *total = grower->site->total;
    double growth = (double)total->process->rss.own_growth,
           others = (double)total->figures.live_bytes - grower->bytes;
    return growth > RSS_NOISE && others < growth / 2 && grower->bytes < growth * 1.25;
}

static bool has_same_pace(const struct grower *grower, double frees)
{
    double gained = (double)grower->history->late_blocks;
    return fabs(frees - gained) <= gained / 10 + 2;
}

static bool lies_where_older_did(const struct grower *grower)
{
    return grower->reused_blocks > grower->new_blocks / 2;
}

static int count_signs(const struct replacing *replacing, const struct grower *grower)
{
    double gained = (double)grower->history->late_blocks;
    int calls = NEAR_FRAMES;
    bool same_pace = false;
    FOR_EACH (stream, replacing->streams) {
        if (stream->key.process_id != grower->site->total->process->id ||
            stream->frees < gained / 2)
            continue;
        same_pace |= has_same_pace(grower, stream->frees);
        int between = calls_between(replacing->profile, grower->site->link, stream->link);
        calls = between < calls ? between : calls;
    }
    return SIGN_SAME_FUNCTION - calls + same_pace * SIGN_SAME_PACE +
           (same_pace && lies_where_older_did(grower)) * SIGN_SAME_PLACES +
           grower->turns_over * SIGN_TURNS_OVER + outgrows_rss(grower) * SIGN_OUTGROWS_RSS +
           explains_rss(grower) * SIGN_EXPLAINS_RSS;
}

struct claim {
    struct grower *grower;
    int signs;
};

static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;
    if (a->signs != b->signs)
        return a->signs > b->signs ? -1 : 1;
    return (a->grower->bytes < b->grower->bytes) - (a->grower->bytes > b->grower->bytes);
}

/* Probes take no stack for a free, so the frees of an entry's parts are one stream. */
static int count_later_signs(const struct replacing *replacing, const struct claim *claims,
                             const struct claim *claim, double frees_left)
{
    const struct grower *grower = claim->grower;
    for (const struct claim *earlier = claims; earlier < claim; earlier++)
        if (earlier->grower->replaces &&
            !calls_between(replacing->profile, earlier->grower->site->link, grower->site->link))
            return SIGN_BESIDE_REPLACER;
    return has_same_pace(grower, frees_left) && lies_where_older_did(grower) ? SIGN_SAME_PLACES : 0;
}

/* Blocks carry over into the next file of `watch`, but of unmatched frees only the number does. */
static bool may_have_replaced_earlier(const struct summary *summary, const struct grower *grower)
{
    const struct summary_total *total = grower->site->total;
    return summary->from_ns && total->process->start_ns < summary->from_ns &&
           grower->history->late_blocks < FEW_BLOCKS &&
           (double)total->unmatched_frees >= grower->blocks * 0.8;
}

void replacing_judge(struct replacing *replacing, struct grower *growers)
{
    const struct summary *summary = replacing->profile->summary;
    struct claim *claims = NULL;
    FOR_EACH (grower, growers) {
        /* Sampling counts no unmatched frees, which leaves only RSS to go by. */
        if (replacing->profile->estimated) {
            grower->replaces = strcmp(summary->mode, "attach") == 0 && outgrows_rss(grower);
        } else if (may_have_replaced_earlier(summary, grower)) {
            grower->replaces = outgrows_rss(grower);
            grower->is_in_doubt =
                !explains_rss(grower) && (grower->new_blocks < 2 || lies_where_older_did(grower));
        } else if (replacing->freed && grower->history->late_blocks > 0) {
            arrput(claims, ((struct claim){grower, count_signs(replacing, grower)}));
        }
    }
    if (claims)
        qsort(claims, arrlenu(claims), sizeof *claims, compare_claims);
    FOR_EACH (claim, claims) {
        struct grower *grower = claim->grower;
        double *frees = &replacing->late_frees[grower->site->total->process - summary->processes];
        double gained = (double)grower->history->late_blocks;
        grower->replaces =
            *frees >= gained * 0.8 &&
            claim->signs + count_later_signs(replacing, claims, claim, *frees) >= ENOUGH_SIGNS;
        *frees -= grower->replaces ? gained : 0;
    }
    arrfree(claims);
}
