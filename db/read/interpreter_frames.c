#include "db/read/interpreter_frames.h"

#include "common/containers.h"
#include "db/read/query.h"

struct folded_link {
    uint32_t link; /* for the same callers, less the interpreter's; 0 if none is left */
    bool has_python;
};

/* A Python frame has its interpreter's file as its module. Returns NULL if there are none. */
static bool *mark_interpreter_frames(const struct profile *profile)
{
    struct {
        const char *key;
    } *modules = NULL, module;
    FOR_EACH (frame, profile->frames) {
        module.key = frame->module;
        if (frame->python && frame->module)
            hmputs(modules, module);
    }
    if (!modules)
        return NULL;
    bool *marks = xcalloc(arrlenu(profile->frames), sizeof *marks);
    FOR_EACH (frame, profile->frames)
        marks[frame - profile->frames] = !frame->python && hmgeti(modules, frame->module) >= 0;
    hmfree(modules);
    return marks;
}

void interpreter_frames_fold(struct profile *profile)
{
    AUTO_FREE bool *is_interpreter = mark_interpreter_frames(profile);
    size_t count = arrlenu(profile->links);
    if (!is_interpreter || count > INT32_MAX)
        return;
    AUTO_FREE struct folded_link *folded = xcalloc(count, sizeof *folded);
    struct {
        struct link key;
    } *added = NULL, entry;
    for (size_t i = 1; i < count; i++) {
        struct link link = profile->links[i];
        const struct frame *frame = &profile->frames[link.frame];
        folded[i] = folded[link.caller];
        folded[i].has_python |= frame->python;
        if (frame->artificial) {
            folded[i].link = (uint32_t)i;
        } else if (!is_interpreter[link.frame]) {
            entry.key = (struct link){folded[link.caller].link, link.frame};
            ptrdiff_t index = hmgeti(added, entry.key);
            if (index < 0) {
                index = hmlen(added);
                hmputs(added, entry);
                arrput(profile->links, entry.key);
            }
            folded[i].link = (uint32_t)(count + (size_t)index);
        }
    }
    hmfree(added);
    FOR_EACH (stack, profile->stack_links)
        if (folded[stack->value].has_python)
            stack->value = folded[stack->value].link;
}
