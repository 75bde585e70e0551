#include "tracer/recorder/python/merge.h"

#include "common/containers.h"

struct merged_frame {
    uint32_t location;
    bool is_interpreter; /* one of its own C frames */
};

struct merged_node {
    uint32_t location, node;
};

struct frame_location {
    uint64_t frame; /* a union python_frame */
    uint32_t location;
};

/* Returns 0 for a frame that tracebacks leave out as well. */
static uint32_t location_of(struct merger *merger, union python_frame frame)
{
    const struct code *code = codes_get(&merger->codes, frame.code);
    if (!code || (frame.offset < code->first_traceable && !frame.in_generator))
        return 0;
    union python_frame key = {.offset = frame.offset, .code = frame.code};
    struct frame_location *entry = hash_get(&merger->frame_locations, sizeof *entry, key.word);
    if (!entry->location) {
        struct source_frame place = {.function = code->name,
                                     .file = code->file,
                                     .line = line_table_find(&code->lines, frame.offset)};
        entry->location = stacks_python_location(merger->stacks, merger->module.binary, &place);
    }
    return entry->location;
}

/*
 * Moves the next group of frames from `python` to the stack, or with `all` every one that is left.
 */
static void take_python_frames(struct merger *merger, struct python_half *python, bool all)
{
    while (python->count) {
        union python_frame frame = {.word = *python->words++};
        python->count--;
        uint32_t location = location_of(merger, frame);
        if (location)
            arrput(merger->frames, ((struct merged_frame){location, false}));
        if (frame.ends_call && !all)
            return;
    }
}

static bool is_in_loop(const struct merger *merger, uint64_t return_address)
{
    uint64_t address = return_address - 1 - merger->module.bias;
    if (merger->codes.interpreter)
        FOR_EACH (part, merger->codes.interpreter->loop)
            if (address >= part->start && address < part->end)
                return true;
    return false;
}

/* Finds the draft's outermost call of the evaluation loop, if it has one, and returns its root. */
static enum stack_root survey(const struct merger *merger, int64_t id,
                              const struct draft **outermost_loop)
{
    for (const struct draft *frame; (frame = drafts_get(&merger->drafts, id)); id = frame->parent)
        if (is_in_loop(merger, frame->pc))
            *outermost_loop = frame;
    return id > 0 ? STACK_CUT_BY_UNWIND : (enum stack_root)id;
}

/* Fills `merger->frames`, and returns what is above them. */
static enum stack_root interleave(struct merger *merger, int64_t id, struct python_half python)
{
    const struct draft *outermost_loop = NULL;
    enum stack_root root = id ? survey(merger, id, &outermost_loop) : STACK_CUT_BY_UNWIND;
    for (const struct draft *frame; (frame = drafts_get(&merger->drafts, id)); id = frame->parent) {
        if (!is_in_loop(merger, frame->pc)) {
            bool is_interpreter =
                frame->pc > merger->module.start && frame->pc <= merger->module.end;
            arrput(merger->frames, ((struct merged_frame){frame->location, is_interpreter}));
        } else if (python.count) {
            /* While an exception is thrown into a generator, there are more groups than calls. */
            take_python_frames(merger, &python, frame == outermost_loop && root == STACK_WHOLE);
        } else if (python.end == WALK_WHOLE) {
            /* A greenlet's Python frames begin anew, above the C frames of its parent. */
            arrput(merger->frames, ((struct merged_frame){frame->location, true}));
        } else {
            break;
        }
    }
    /* The Python callers are known even where the C stack was cut. */
    take_python_frames(merger, &python, true);
    return python.end == WALK_TOO_DEEP ? STACK_CUT_BY_DEPTH
           : python.end != WALK_WHOLE  ? STACK_CUT_BY_UNWIND
                                       : root;
}

/* The interpreter's own frames make way first, outermost first, since readers fold them anyway. */
static void cut_to_depth(struct merger *merger)
{
    size_t count = arrlenu(merger->frames), others = 0, kept = 0;
    FOR_EACH (frame, merger->frames)
        others += !frame->is_interpreter;
    size_t room = merger->depth > others ? merger->depth - others : 0;
    for (size_t i = 0; i < count && kept < merger->depth; i++) {
        if (merger->frames[i].is_interpreter && !room)
            continue;
        room -= merger->frames[i].is_interpreter;
        merger->frames[kept++] = merger->frames[i];
    }
    arrsetlen(merger->frames, kept);
}

static uint32_t store(struct merger *merger, enum stack_root root)
{
    /* Most of its callers are those of the last stack, and need no looking up. */
    size_t count = arrlenu(merger->frames), same = 0;
    int64_t parent = root;
    while (root == merger->last_root && same + 1 < count && same < arrlenu(merger->last) &&
           merger->last[same].location == merger->frames[count - 1 - same].location)
        parent = merger->last[same++].node;
    merger->last_root = root;
    arrsetlen(merger->last, same);
    for (size_t i = count - 1 - same; i > 0; i--) {
        uint32_t location = merger->frames[i].location;
        parent = stacks_node(merger->stacks, parent, location);
        arrput(merger->last, ((struct merged_node){location, (uint32_t)parent}));
    }
    return stacks_add(merger->stacks, parent, merger->frames[0].location, root);
}

uint32_t merger_add(struct merger *merger, uint32_t draft, struct python_half python)
{
    if (merger->frames)
        arrdeln(merger->frames, 0, arrlenu(merger->frames));
    enum stack_root root = interleave(merger, draft, python);
    if (arrlenu(merger->frames) > merger->depth) {
        cut_to_depth(merger);
        root = STACK_CUT_BY_DEPTH;
    }
    return arrlen(merger->frames) ? store(merger, root) : 0;
}

void merger_forget_last_stack(struct merger *merger)
{
    arrfree(merger->last);
}

void merger_destroy(struct merger *merger)
{
    codes_destroy(&merger->codes);
    drafts_destroy(&merger->drafts);
    hash_clear(&merger->frame_locations);
    arrfree(merger->frames);
    arrfree(merger->last);
}
