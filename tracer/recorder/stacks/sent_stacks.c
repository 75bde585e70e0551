#include "tracer/recorder/stacks/sent_stacks.h"

#include "common/containers.h"
#include "tracer/protocol/map.h"

enum { USUAL_LIST_WORDS = 120, MOST_LISTS = 1 << 16, STACKS_KEPT_OVER_UNLOADS = 1 << 16 };

struct list {
    uint64_t name;
    uint64_t *words; /* an stb_ds array */
};

static void resize_cache(struct sent_stacks *stacks, uint32_t mask)
{
    const struct channel_view *view = stacks->view;
    stacks->known_mask = mask & view->most_known_mask;
    channel_charge(view, view->known_stacks, (stacks->known_mask + 1) * sizeof *view->known_stacks);
    SHARED_STORE(view->shared->known_mask, stacks->known_mask);
}

void sent_stacks_init(struct sent_stacks *stacks, const struct channel_view *view)
{
    *stacks = (struct sent_stacks){.view = view};
    resize_cache(stacks, CHANNEL_FIRST_MASK);
}

static void drop_lists(struct sent_stacks *stacks)
{
    uint64_t cursor = 0;
    for (struct list *list; (list = hash_next(&stacks->lists, sizeof *list, &cursor));)
        arrfree(list->words);
    hash_clear(&stacks->lists);
}

void sent_stacks_destroy(struct sent_stacks *stacks)
{
    drop_lists(stacks);
    hash_clear(&stacks->current);
    hash_clear(&stacks->older);
    for (size_t i = 0; i < LAST_WALKS_MOST; i++)
        call_path_destroy(&stacks->paths[i]);
}

/* Two threads may send the same list at once. They send the same words, each in order. */
void sent_stacks_add_part(struct sent_stacks *stacks, const struct event *event)
{
    uint64_t name = event->part.list;
    int offset = event->part_index * EVENT_PART_WORDS;
    if (!name || offset >= CHANNEL_MOST_DEPTH)
        return;
    if (offset == 0 && hash_count(&stacks->lists) >= MOST_LISTS)
        drop_lists(stacks);
    struct list *list = offset ? hash_find(&stacks->lists, sizeof *list, name)
                               : hash_get(&stacks->lists, sizeof *list, name);
    if (list && arrlen(list->words) == offset) {
        if (!list->words)
            arrsetcap(list->words, USUAL_LIST_WORDS);
        memcpy(arraddnptr(list->words, EVENT_PART_WORDS), event->part.words,
               sizeof event->part.words);
    }
}

uint64_t *sent_stacks_take_list(struct sent_stacks *stacks, uint64_t name)
{
    struct list *list = hash_find(&stacks->lists, sizeof *list, name);
    uint64_t *words = list ? list->words : NULL;
    if (list)
        hash_remove(&stacks->lists, sizeof *list, list);
    return words;
}

static void begin_generation(struct sent_stacks *stacks)
{
    hash_clear(&stacks->older);
    stacks->older = stacks->current;
    stacks->current = (struct hash_table){0};
    stacks->count = 0;
}

void sent_stacks_change_hashes(struct sent_stacks *stacks)
{
    SHARED_ADD(stacks->view->shared->seed, 1);
    begin_generation(stacks);
}

/*
 * Unloading a library changes the seed, and with it every hash. Events that are under way may still
 * use the old hashes, so those are dropped only a generation later, and only once there are many.
 */
static void retire_old_hashes(struct sent_stacks *stacks)
{
    uint64_t seed = SHARED_LOAD(stacks->view->shared->seed);
    if (seed != stacks->seed && stacks->count > STACKS_KEPT_OVER_UNLOADS)
        begin_generation(stacks);
    stacks->seed = seed;
}

/* Growing the channel's cache moves its entries, so writers send those stacks once more. */
static void keep_cache_roomy(struct sent_stacks *stacks)
{
    if (stacks->count > stacks->known_mask / 8 &&
        stacks->known_mask < stacks->view->most_known_mask)
        resize_cache(stacks, stacks->known_mask << 2 | 3);
}

struct sent_stack *sent_stacks_begin(struct sent_stacks *stacks, uint64_t hash)
{
    if (!hash || hash_find(&stacks->current, sizeof(struct sent_stack), hash))
        return NULL;
    retire_old_hashes(stacks);
    stacks->count++;
    keep_cache_roomy(stacks);
    return hash_get(&stacks->current, sizeof(struct sent_stack), hash);
}

uint64_t sent_stacks_name(struct sent_stacks *stacks, uint32_t id)
{
    uint64_t hash = channel_mix(channel_mix(SHARED_LOAD(stacks->view->shared->seed), id), 1) | 1;
    struct sent_stack *stack = sent_stacks_begin(stacks, hash);
    if (stack)
        stack->id = id;
    return hash;
}

void sent_stacks_add_frames(struct sent_stacks *stacks, const struct event *event)
{
    if (event->first_frame > CHANNEL_MOST_DEPTH)
        return;
    struct call_path *path = &stacks->paths[event->walk % LAST_WALKS_MOST];
    for (size_t i = 0; i < EVENT_FRAMES; i++)
        call_path_set(path, event->first_frame + i, event->frames[i]);
}

void sent_stacks_add(struct sent_stacks *stacks, struct unwinder *unwinder,
                     const struct event *event)
{
    size_t count = event->frame_count;
    if (count > CHANNEL_MOST_DEPTH)
        return;
    struct call_path *path = &stacks->paths[event->walk % LAST_WALKS_MOST];
    for (size_t i = 0; i < EVENT_STACK_FRAMES && i < count; i++)
        call_path_set(path, count - 1 - i, event->stack.innermost[i]);
    struct sent_stack *stack = sent_stacks_begin(stacks, event->stack.hash);
    if (stack)
        stack->id = unwinder_take(unwinder, path, count, (enum walk_end)event->flags);
}
