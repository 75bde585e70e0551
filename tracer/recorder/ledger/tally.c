#include "tracer/recorder/ledger/tally.h"

#include "common/containers.h"

struct site_entry {
    uint64_t key;
    uint64_t index; /* plus 1 */
};

uint32_t tally_site(struct tally *tally, uint32_t stack, int64_t time, uint32_t *site_count)
{
    struct site_entry *entry = hash_get(&tally->site_of_stack, sizeof *entry, stack + UINT64_C(1));
    if (__builtin_expect(!entry->index, 0)) {
        arrput(tally->sites,
               ((struct tally_site){.id = ++*site_count, .stack = stack, .first_ns = time}));
        entry->index = arrlenu(tally->sites);
    }
    return (uint32_t)entry->index - 1;
}

/* A site that has not changed since the last peak still holds its share of it, which is now kept.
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
    WRITER_ADD(writer, ROW_TOTAL, tally->id, tally->process,
               writer_text(schema_kind_name(tally->kind)), whole(f->all.count), f->all.bytes,
               whole(f->live.count), f->live.bytes, f->peak_bytes, tally->peak_ns,
               whole(f->temporary), tally->unmatched_frees, f->peak_epoch);
    /* In the order of their ids, SQLite visits each page once. */
    bool most = arrlen(tally->changed_sites) > arrlen(tally->sites) / 16;
    size_t count = most ? arrlenu(tally->sites) : arrlenu(tally->changed_sites);
    for (size_t i = 0; i < count; i++) {
        struct tally_site *site = &tally->sites[most ? i : tally->changed_sites[i]];
        f = &site->figures;
        if (site->changed)
            WRITER_ADD(writer, ROW_SITE, site->id, tally->id, writer_id_or_null(site->stack),
                       whole(f->all.count), f->all.bytes, whole(f->live.count), f->live.bytes,
                       f->peak_bytes, site->max_bytes, whole(f->temporary), site->first_ns,
                       f->peak_epoch);
        site->changed = false;
    }
    arrfree(tally->changed_sites);
}

void tally_destroy(struct tally *tally)
{
    arrfree(tally->sites);
    arrfree(tally->changed_sites);
    hash_clear(&tally->site_of_stack);
}
