#include "tracer/protocol/map.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

/*
 * How many entries each table can have, as a power of two. A target's RSS includes the tables, and
 * with the probe's own memory they must stay under 16 MiB.
 */
struct table_bits {
    unsigned slots, rules, known_stacks, tiers[SAMPLED_TIERS];
};

static const struct table_bits for_breakpoints = {.slots = 13, .rules = 19, .known_stacks = 22},
                               for_every_call = {.slots = 17, .rules = 17, .known_stacks = 17},
                               for_samples = {.slots = 15,
                                              .rules = 17,
                                              .known_stacks = 16,
                                              .tiers = {9, 13, 15}};

enum { LEAST_SLOT_BITS = 12, LEAST_RULE_BITS = 14, LEAST_KNOWN_BITS = 12, LEAST_TIER_BITS = 9 };

static unsigned halved(unsigned bits, unsigned halvings, unsigned least)
{
    return bits > least + halvings ? bits - halvings : least;
}

/* Hands out whole pages from `*next`. */
static void *take(uint64_t *next, size_t count, size_t size)
{
    uint64_t start = *next;
    *next += cpu_page_up(count * size);
    return (void *)start;
}

struct channel_view channel_lay_out(uint64_t address, struct channel_memory memory,
                                    const struct trace_options *options)
{
    const struct table_bits *bits = !options->fast          ? &for_breakpoints
                                    : options->sample_bytes ? &for_samples
                                                            : &for_every_call;
    unsigned walks = last_walks_count(options->depth) >> memory.halvings / 2;
    struct channel_view view = {
        .slot_bits = halved(bits->slots, memory.halvings, LEAST_SLOT_BITS),
        .most_rule_mask = (1u << halved(bits->rules, memory.halvings, LEAST_RULE_BITS)) - 1,
        .most_known_mask =
            (1u << halved(bits->known_stacks, memory.halvings, LEAST_KNOWN_BITS)) - 1,
        .depth = options->depth,
        .walk_mask = walks > 1 ? walks - 1 : 1,
        .python = options->python,
        .unattended = options->unattended && options->fast,
        .charged_to_us = memory.charged_to_us};
    uint64_t next = address;
    view.shared = take(&next, 1, sizeof *view.shared);
    view.slots = take(&next, channel_slot_count(&view), sizeof *view.slots);
    view.retired = take(&next, channel_slot_count(&view), sizeof *view.retired);
    view.rules = take(&next, view.most_rule_mask + 1 + CHANNEL_RULE_PROBES, sizeof *view.rules);
    view.known_stacks = take(&next, view.most_known_mask + 1, sizeof *view.known_stacks);
    if (bits == &for_samples)
        view.sampled.filter = take(&next, PROBE_FILTER_SIZE, 1);
    for (int tier = 0; bits == &for_samples && tier < SAMPLED_TIERS; tier++) {
        uint32_t buckets = 1u << halved(bits->tiers[tier], memory.halvings, LEAST_TIER_BITS);
        view.sampled.tiers[tier] = take(&next, buckets, sizeof(struct sampled_bucket));
        view.sampled.masks[tier] = buckets - 1;
    }
    view.size = next - address;
    return view;
}

static void charge_first_parts(const struct channel_view *view)
{
    channel_charge(view, view->shared,
                   view->python ? sizeof *view->shared : offsetof(struct channel, python.codes));
    channel_charge(view, view->slots, channel_slot_count(view) * sizeof *view->slots);
    if (view->sampled.filter)
        channel_charge(view, view->sampled.filter, PROBE_FILTER_SIZE);
}

bool channel_create(struct channel_view *view, struct channel_memory *memory,
                    const struct trace_options *options, struct error *error)
{
    size_t size = channel_lay_out(0, *memory, options).size;
    /* If the target could shrink it, the recorder would get SIGBUS. */
    bool ok = memory->fd >= 0 && ftruncate(memory->fd, (off_t)size) == 0 &&
              fcntl(memory->fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0;
    memory->segment = !ok && errno == EFBIG ? shmget(IPC_PRIVATE, size, SHM_NORESERVE | 0600) : -1;
    ok = ((ok || memory->segment >= 0) && channel_map(view, *memory, options)) ||
         FAIL(error, "cannot make %zu MiB of shared memory: %s", size >> 20, strerror(errno));
    if (memory->segment >= 0)
        shmctl(memory->segment, IPC_RMID, NULL);
    if (ok)
        charge_first_parts(view);
    return ok;
}

bool channel_map(struct channel_view *view, struct channel_memory memory,
                 const struct trace_options *options)
{
    size_t size = channel_lay_out(0, memory, options).size;
    void *shared = memory.segment >= 0
                       ? shmat(memory.segment, NULL, 0)
                       : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory.fd, 0);
    *view = shared == MAP_FAILED ? (struct channel_view){0}
                                 : channel_lay_out((uintptr_t)shared, memory, options);
    return view->shared;
}

void channel_charge(const struct channel_view *view, const void *part, size_t size)
{
    const volatile char *bytes = part;
    for (size_t offset = 0; view->charged_to_us && offset < size; offset += CPU_PAGE)
        (void)bytes[offset];
}

void channel_unmap(struct channel_view *view)
{
    if (view->shared)
        munmap(view->shared, view->size);
    view->shared = NULL;
}
