#include "db/analysis/merge.h"

#include "common/containers.h"
#include "db/read/names.h"

/* Its strings are interned, so that it can be hashed as bytes. */
struct frame_key {
    const char *name, *file;
    uint64_t position;
};

struct step {
    uint32_t caller, key;
};

/* The links of `into` are numbered as the entries of `steps` are, from 1. */
struct merge {
    struct profile *into;
    struct {
        struct frame_key key;
        bool value;
    } * keys;
    struct {
        struct step key;
        bool value;
    } * steps;
};

/* What a frame of the profile being added has become. */
struct copy {
    uint32_t key;
    uint32_t frame, lineless_frame; /* 0 until needed */
};

struct merge *merge_new(struct profile *into)
{
    struct merge *merge = xcalloc(1, sizeof *merge);
    merge->into = into;
    return merge;
}

void merge_free(struct merge *merge)
{
    hmfree(merge->keys);
    hmfree(merge->steps);
    free(merge);
}

static struct frame intern_frame(struct profile *into, struct frame frame)
{
    const char **texts[] = {&frame.function, &frame.file,       &frame.module,     &frame.build_id,
                            &frame.name,     &frame.short_name, &frame.stable_name};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = profile_intern(into, *texts[i]);
    return frame;
}

static uint32_t add_frame(struct profile *into, struct frame frame)
{
    arrput(into->frames, frame);
    return (uint32_t)arrlen(into->frames) - 1;
}

static struct copy copy_frame(struct merge *merge, const struct frame *original,
                              enum identity identity)
{
    struct frame frame = intern_frame(merge->into, *original);
    if (identity == IDENTITY_MODULE) {
        AUTO_FREE char *name = xformat("[%s]", frame.module ? names_base(frame.module) : "unknown");
        frame.name = frame.short_name = profile_intern(merge->into, name);
        frame.offset = 0;
    }
    struct frame_key key = {.name = frame.name};
    if (identity == IDENTITY_LINE && !frame.function && frame.build_id)
        key = (struct frame_key){.file = frame.build_id, .position = frame.offset};
    else if (identity == IDENTITY_LINE)
        key = (struct frame_key){frame.name, frame.file, (uint64_t)frame.line};
    hmput(merge->keys, key, true);
    return (struct copy){(uint32_t)hmgeti(merge->keys, key), add_frame(merge->into, frame), 0};
}

static void drop_line_if_other(struct profile *into, struct link *link, struct copy *copy)
{
    struct frame frame = into->frames[copy->frame];
    const struct frame *present = &into->frames[link->frame];
    if (!present->line || (present->line == frame.line && present->file == frame.file))
        return;
    frame.line = 0;
    if (!copy->lineless_frame)
        copy->lineless_frame = add_frame(into, frame);
    link->frame = copy->lineless_frame;
}

uint32_t *merge_add(struct merge *merge, const struct profile *from, struct merge_rule rule)
{
    struct profile *into = merge->into;
    uint32_t count = (uint32_t)arrlen(from->links), first_own = (uint32_t)arrlen(into->links);
    /* Until its turn comes, a link's entry only says whether a site uses it. */
    uint32_t *merged = xcalloc(count, sizeof *merged);
    FOR_EACH (site, from->sites)
        for (uint32_t link = site->link; link && !merged[link]; link = from->links[link].caller)
            merged[link] = true;

    AUTO_FREE struct copy *copies = xcalloc(arrlenu(from->frames), sizeof *copies);
    for (uint32_t link = 1; link < count; link++) {
        if (!merged[link])
            continue;
        const struct frame *frame = profile_frame(from, link);
        struct copy *copy = &copies[from->links[link].frame];
        if (!copy->frame)
            *copy = copy_frame(merge, frame, rule.identity(rule.context, frame));
        struct step step = {merged[from->links[link].caller], copy->key};
        merged[link] = (uint32_t)(hmgeti(merge->steps, step) + 1);
        if (!merged[link]) {
            merged[link] = (uint32_t)arrlen(into->links);
            hmput(merge->steps, step, true);
            arrput(into->links, ((struct link){step.caller, copy->frame}));
        } else if (merged[link] >= first_own) {
            drop_line_if_other(into, &into->links[merged[link]], copy);
        }
    }
    return merged;
}

static enum identity always(void *identity, const struct frame *frame)
{
    (void)frame;
    return *(enum identity *)identity;
}

struct profile *merge_alone(const struct profile *from, enum identity identity, uint32_t **links)
{
    struct profile *into = profile_new();
    struct merge *merge = merge_new(into);
    *links = merge_add(merge, from, (struct merge_rule){always, &identity});
    merge_free(merge);
    return into;
}
