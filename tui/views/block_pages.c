#include "tui/views/block_pages.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "common/containers.h"
#include "db/describe/describe.h"
#include "db/describe/table.h"

enum { BAR_WIDTH = 14 };

static void add_headings(struct table *table, const char *const *headings, size_t count)
{
    *table = (struct table){.columns = count};
    for (size_t i = 0; i < count; i++)
        table_add(table, headings[i], false);
}

static void finish(struct pager *pager, struct table *table)
{
    char **lines = NULL;
    table_drain(table, &lines);
    table_free(table);
    pager_add_table(pager, lines);
}

static void add_amount(struct table *table, const struct profile *profile, double amount,
                       enum metric metric)
{
    struct figures figures = {.bytes = llround(amount), .count = llround(amount)};
    struct profile plain = {.estimated = profile->estimated};
    table_add(table, describe_figure(&plain, &figures, metric).text, true);
}

static void add_bar(struct table *table, double part, double whole)
{
    AUTO_FREE char *bar = draw_bar_text(whole > 0 ? part / whole : 0, BAR_WIDTH);
    table_add(table, bar, false);
}

struct histogram {
    struct table table;
    const struct profile *profile;
    struct tally most;
};

static struct histogram begin_histogram(const struct profile *profile, const char *what,
                                        const struct tally *buckets, int count, struct tally extra)
{
    struct histogram histogram = {.profile = profile, .most = extra};
    add_headings(&histogram.table, (const char *[]){what, "COUNT", "", "BYTES", ""}, 5);
    for (int i = 0; i < count; i++) {
        histogram.most.count = fmax(histogram.most.count, buckets[i].count);
        histogram.most.bytes = fmax(histogram.most.bytes, buckets[i].bytes);
    }
    return histogram;
}

static void add_bucket(struct histogram *histogram, const char *prefix, const char *limit,
                       struct tally tally)
{
    AUTO_FREE char *label = xformat("%s %s", prefix, limit);
    table_add(&histogram->table, label, false);
    add_amount(&histogram->table, histogram->profile, tally.count, METRIC_COUNT);
    add_bar(&histogram->table, tally.count, histogram->most.count);
    add_amount(&histogram->table, histogram->profile, tally.bytes, METRIC_BYTES);
    add_bar(&histogram->table, tally.bytes, histogram->most.bytes);
}

static void add_sizes(struct pager *pager, const struct profile *profile,
                      const struct inspection *inspection)
{
    const struct tally *sizes = inspection->sizes;
    struct histogram histogram =
        begin_histogram(profile, "SIZE", sizes, INSPECT_SIZES, (struct tally){0});
    int first = 0, last = INSPECT_SIZES - 1;
    while (first < last && sizes[first].count == 0)
        first++;
    while (last > first && sizes[last].count == 0)
        last--;
    for (int i = first; i <= last; i++)
        add_bucket(&histogram, "up to", units_size(i < 63 ? INT64_C(1) << i : INT64_MAX).text,
                   sizes[i]);
    finish(pager, &histogram.table);
}

static void add_lifetimes(struct pager *pager, const struct profile *profile,
                          const struct inspection *inspection)
{
    struct histogram histogram = begin_histogram(profile, "LIFETIME", inspection->lifetimes,
                                                 INSPECT_LIFETIMES, inspection->live);
    for (int i = 0; i < INSPECT_LIFETIMES; i++) {
        bool is_last = i == INSPECT_LIFETIMES - 1;
        add_bucket(&histogram, is_last ? "at least" : "under",
                   units_time(inspect_lifetime_limit(i - is_last)).text, inspection->lifetimes[i]);
    }
    add_bucket(&histogram, "still", "live", inspection->live);
    finish(pager, &histogram.table);
}

static char *name_freer(const struct profile *profile, uint32_t link)
{
    if (!link)
        return xstrdup("(not recorded: --fast keeps no stack for a free)");
    const struct frame *frame = profile_frame(profile, link);
    uint32_t caller = profile->links[link].caller;
    return xformat("%s  %s%s%s", frame->short_name, describe_frame_place(frame).text,
                   caller ? "  from " : "",
                   caller ? profile_frame(profile, caller)->short_name : "");
}

static void add_freer(struct table *table, const struct profile *profile, struct tally tally,
                      const char *name)
{
    add_amount(table, profile, tally.count, METRIC_COUNT);
    add_amount(table, profile, tally.bytes, METRIC_BYTES);
    table_add(table, name, false);
}

static void add_freers(struct pager *pager, const struct profile *profile,
                       const struct inspection *inspection)
{
    struct table table;
    add_headings(&table, (const char *[]){"COUNT", "BYTES", "FREED BY"}, 3);
    FOR_EACH (freer, inspection->freers) {
        AUTO_FREE char *name = name_freer(profile, freer->link);
        add_freer(&table, profile, freer->tally, name);
    }
    if (inspection->live.count > 0)
        add_freer(&table, profile, inspection->live, "(nobody: still live)");
    finish(pager, &table);
}

static void add_blocks(struct pager *pager, const struct profile *profile,
                       const struct inspection *inspection)
{
    static const char *const headings[] = {"ID",       "ADDRESS", "SIZE",  "ALLOCATED",
                                           "LIFETIME", "THREAD",  "WEIGHT"};
    struct table table;
    add_headings(&table, headings, COUNT_OF(headings) - !profile->estimated);
    FOR_EACH (block, inspection->blocks) {
        bool is_live = block->free_ns == BLOCK_LIVE;
        struct units_text cells[COUNT_OF(headings)] = {
            [2] = units_count(block->size),
            units_time(block->alloc_ns),
            is_live ? (struct units_text){"live"} : units_time(block->free_ns - block->alloc_ns),
        };
        snprintf(cells[0].text, sizeof cells->text, "%" PRId64, block->id);
        snprintf(cells[1].text, sizeof cells->text, "0x%" PRIx64, block->address);
        snprintf(cells[5].text, sizeof cells->text, "%" PRId64, block->tid);
        snprintf(cells[6].text, sizeof cells->text, "%.6g", block->weight);
        for (size_t i = 0; i < table.columns; i++)
            table_add(&table, cells[i].text, true);
    }
    finish(pager, &table);
    if (inspection->rows > arrlen(inspection->blocks))
        pager_add(pager, STYLE_PLACE,
                  xformat("These are %s of %s, live and large ones first; SQL has them all.",
                          units_count(arrlen(inspection->blocks)).text,
                          units_count(inspection->rows).text));
}

void block_pages_add(struct pager *pager, enum block_page page, const struct profile *profile,
                     const struct inspection *inspection)
{
    static void (*const adders[BLOCK_PAGES])(struct pager *, const struct profile *,
                                             const struct inspection *) = {add_sizes, add_lifetimes,
                                                                           add_freers, add_blocks};
    if (inspection->rows)
        adders[page](pager, profile, inspection);
    else
        pager_add(pager, STYLE_PLAIN, xstrdup("The trace has no rows for these blocks."));
    if (profile->summary->min_lifetime_ns)
        pager_add(pager, STYLE_PLACE,
                  xformat("Blocks that lived under %s are left out (--min-lifetime).",
                          units_time(profile->summary->min_lifetime_ns).text));
}
