#include "db/analysis/tails.h"

#include "common/containers.h"

struct tail_key {
    const char *name, *file;
    int line;
    uint32_t callee; /* the number of the frames within this one, or 0 */
};

struct tail_step {
    struct tail_key key;
    bool value;
};

uint32_t tails_number(struct tails *tails, uint32_t link)
{
    uint32_t number = 0;
    for (int64_t i = 0; link && i < tails->frames; i++, link = tails->profile->links[link].caller) {
        const struct frame *frame = profile_frame(tails->profile, link);
        struct tail_key key = {frame->name, frame->file, frame->line, number};
        number = (uint32_t)(hmgeti(tails->steps, key) + 1);
        if (!number) {
            hmput(tails->steps, key, true);
            number = (uint32_t)hmlen(tails->steps);
        }
    }
    return number;
}

void tails_free(struct tails *tails)
{
    hmfree(tails->steps);
}
