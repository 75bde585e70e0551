#include "tracer/recorder/ledger/tally.h"

#include <sys/param.h>

#include "common/containers.h"

/* New stacks have neighbouring ids, so they mostly find their entry in the CPU's cache. */
enum { STACKS_PER_ENTRY = 14 };

struct site_entry {
    uint64_t key;
    uint32_t indexes[STACKS_PER_ENTRY]; /* plus 1 */
};

static inline struct site_entry *entry_of(struct tally *tally, uint32_t stack)
{
    return hash_get(&tally->site_of_stack, sizeof(struct site_entry),
                    stack / STACKS_PER_ENTRY + UINT64_C(1));
}

uint32_t tally_site(struct tally *tally, uint32_t stack, int64_t time, uint32_t *site_count)
{
    struct site_entry *entry = entry_of(tally, stack);
    uint32_t *index = &entry->indexes[stack % STACKS_PER_ENTRY];
    if (__builtin_expect(!*index, 0)) {
        if (arrlen(tally->unused_sites) > 0) {
            *index = arrpop(tally->unused_sites) + 1;
        } else {
            arrput(tally->sites, (struct tally_site){0});
            *index = (uint32_t)arrlenu(tally->sites);
        }
        tally->sites[*index - 1] =
            (struct tally_site){.id = ++*site_count, .stack = stack, .first_ns = time};
    }
    return *index - 1;
}

/*
 * A new peak does not visit the sites; it only counts up the total's peak_epoch. A site with an
 * older epoch has not changed since that peak, so its live bytes are still its share of it. That
 * share is saved here, just before they change.
 */
static inline struct tally_site *about_to_change(struct tally *tally, uint32_t index)
{
    struct tally_site *site = &tally->sites[index];
    if (site->figures.peak_epoch != tally->total.peak_epoch) {
        site->figures.peak_epoch = tally->total.peak_epoch;
        site->figures.peak_bytes = site->figures.live.bytes;
    }
    if (__builtin_expect(!site->changed, 0)) {
        site->changed = tally->changed = true;
        arrput(tally->changed_sites, index);
    }
    return site;
}

/* A --hook on the wrong argument can make any sizes, which may wrap but must do no worse. */
static inline void add(struct amount *sum, struct amount part)
{
    sum->count = (int64_t)((uint64_t)sum->count + (uint64_t)part.count);
    sum->bytes = (int64_t)((uint64_t)sum->bytes + (uint64_t)part.bytes);
}

void tally_add(struct tally *tally, uint32_t site, struct amount amount, int64_t time)
{
    struct tally_site *own = about_to_change(tally, site);
    add(&own->figures.all, amount);
    add(&own->figures.live, amount);
    if (own->figures.live.bytes > own->max_bytes)
        own->max_bytes = own->figures.live.bytes;

    struct tally_figures *total = &tally->total;
    add(&total->all, amount);
    add(&total->live, amount);
    if (total->live.bytes > total->peak_bytes) {
        total->peak_bytes = total->live.bytes;
        total->peak_epoch++;
        tally->peak_ns = time;
    }
}

void tally_subtract(struct tally *tally, uint32_t site, struct amount amount, bool temporary)
{
    struct tally_site *own = about_to_change(tally, site);
    struct amount negative = {-amount.count, -amount.bytes};
    add(&own->figures.live, negative);
    add(&tally->total.live, negative);
    own->figures.temporary += temporary ? amount.count : 0;
    tally->total.temporary += temporary ? amount.count : 0;
}

bool tally_site_holds_memory(const struct tally *tally, const struct tally_site *site)
{
    const struct tally_figures *figures = &site->figures;
    return figures->live.count || figures->live.bytes ||
           (figures->peak_bytes && figures->peak_epoch == tally->total.peak_epoch);
}

struct tally_site tally_remove_site(struct tally *tally, uint32_t site)
{
    struct tally_site removed = tally->sites[site];
    static const struct site_entry empty;
    struct site_entry *entry = entry_of(tally, removed.stack);
    entry->indexes[removed.stack % STACKS_PER_ENTRY] = 0;
    if (memcmp(entry->indexes, empty.indexes, sizeof empty.indexes) == 0)
        hash_remove(&tally->site_of_stack, sizeof *entry, entry);
    tally->sites[site] = (struct tally_site){0};
    arrput(tally->unused_sites, site);
    return removed;
}

void tally_absorb(struct tally *tally, uint32_t site, const struct tally_site *removed)
{
    struct tally_site *own = about_to_change(tally, site);
    add(&own->figures.all, removed->figures.all);
    own->figures.temporary += removed->figures.temporary;
    own->max_bytes = MAX(own->max_bytes, removed->max_bytes);
    own->first_ns = MIN(own->first_ns, removed->first_ns);
}

static int64_t whole(int64_t count)
{
    return (count + TALLY_ONE / 2) / TALLY_ONE;
}

void tally_flush(struct tally *tally, struct writer *writer)
{
    if (!tally->changed)
        return;
    tally->changed = false;
    const struct tally_figures *f = &tally->total;
    WRITER_PUT(writer, total_row, .id = tally->id, .process_id = tally->process,
               .kind = schema_kind_name(tally->kind), .count = whole(f->all.count),
               .bytes = f->all.bytes, .live_count = whole(f->live.count),
               .live_bytes = f->live.bytes, .peak_bytes = f->peak_bytes, .peak_ns = tally->peak_ns,
               .temporary = whole(f->temporary), .unmatched_frees = tally->unmatched_frees,
               .peak_epoch = f->peak_epoch);
    /* If many have changed, all are looked at in order, so that SQLite visits each page once. */
    bool in_order = arrlen(tally->changed_sites) > arrlen(tally->sites) / 16;
    size_t count = in_order ? arrlenu(tally->sites) : arrlenu(tally->changed_sites);
    for (size_t i = 0; i < count; i++) {
        struct tally_site *site = &tally->sites[in_order ? i : tally->changed_sites[i]];
        f = &site->figures;
        if (site->changed)
            WRITER_PUT(writer, site_row, .id = site->id, .total_id = tally->id,
                       .stack_id = site->stack, .count = whole(f->all.count), .bytes = f->all.bytes,
                       .live_count = whole(f->live.count), .live_bytes = f->live.bytes,
                       .peak_bytes = f->peak_bytes, .max_bytes = site->max_bytes,
                       .temporary = whole(f->temporary), .first_ns = site->first_ns,
                       .peak_epoch = f->peak_epoch);
        site->changed = false;
    }
    arrfree(tally->changed_sites);
}

void tally_destroy(struct tally *tally)
{
    arrfree(tally->sites);
    arrfree(tally->changed_sites);
    arrfree(tally->unused_sites);
    hash_clear(&tally->site_of_stack);
}
