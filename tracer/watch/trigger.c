#include "tracer/watch/trigger.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/clock.h"

#define LEAST_PAUSE (10 * SECOND)
#define LIMIT_AGE (10 * SECOND)

bool trigger_wants_limit(const struct trigger *trigger, int64_t rss, int64_t now)
{
    int64_t change = llabs(rss - trigger->read_rss);
    return trigger->level.percent && (!trigger->limit || change > trigger->limit / 50 ||
                                      (change && now - trigger->read_at > LIMIT_AGE));
}

void trigger_note_limit(struct trigger *trigger, int64_t limit, int64_t used, int64_t rss,
                        int64_t now)
{
    trigger->limit = limit;
    /* A small helper in a full cgroup is not what fills it. */
    trigger->others = used > rss && rss > used / 10 ? used - rss : 0;
    trigger->read_rss = rss;
    trigger->read_at = now;
}

/* The next scan comes after a quarter more, or halfway to the limit if that is sooner. */
static int64_t mark_after(const struct trigger *trigger, int64_t use)
{
    int64_t step = use / 4;
    if (trigger->limit > 0)
        step = MIN(step, MAX((trigger->limit - use) / 2, trigger->limit / 25));
    return use + step;
}

bool trigger_fires(struct trigger *trigger, int64_t rss, int64_t now)
{
    const struct trigger_level *level = &trigger->level;
    int64_t mark = level->percent ? trigger->limit / 100 * level->percent : level->bytes;
    int64_t use = rss + trigger->others;
    if (mark <= 0 || rss <= 0)
        return false;
    if (use < mark - mark / 5)
        trigger->next_mark = 0;
    if (use < MAX(mark, trigger->next_mark) ||
        (trigger->fired_at && now - trigger->fired_at < LEAST_PAUSE))
        return false;
    trigger->next_mark = mark_after(trigger, use);
    trigger->fired_at = now;
    return true;
}
