/*
 * The holders of each scan as an outline, from the roots down. An open holder shows its own groups
 * of blocks and then its children, and an open group shows the path from its root, and its stack.
 */
#include <string.h>

#include "common/containers.h"
#include "common/lines.h"
#include "db/analysis/holder_paths.h"
#include "db/describe/scan_words.h"
#include "tui/views/scanned.h"

enum { MOST_GROUPS = 20, MOST_LEVELS_INDENTED = 16, CHAINS_OPEN_AT_FIRST = 7 };

/* An entry's number is a holder's id, or a group's id with this bit. */
#define GROUP_BIT (UINT32_C(1) << 31)

struct holders_view {
    struct entries entries;
    bool has_opened; /* the largest holders, which happens once */
};

/* Lists by id, in the order of the scan's arrays. The first child of 0 is the largest root. */
struct outline {
    struct entries *entries;
    const struct scan *scan;
    struct origins *origins;
    uint64_t all_bytes;
    struct holder_links {
        uint32_t first_child, next_sibling, first_group;
    } * holders;
    uint32_t *next_groups;
};

static void link_outline(struct outline *outline)
{
    const struct scan_result *result = &outline->scan->result;
    outline->holders = xcalloc(arrlenu(result->holders) + 1, sizeof *outline->holders);
    outline->next_groups = xcalloc(arrlenu(result->groups) + 1, sizeof *outline->next_groups);
    for (uint32_t id = (uint32_t)arrlenu(result->holders); id; id--) {
        struct holder_links *parent = &outline->holders[result->holders[id - 1].parent];
        outline->holders[id].next_sibling = parent->first_child;
        parent->first_child = id;
    }
    for (uint32_t id = (uint32_t)arrlenu(result->groups); id; id--) {
        struct holder_links *holder = &outline->holders[result->groups[id - 1].holder];
        outline->next_groups[id] = holder->first_group;
        holder->first_group = id;
    }
}

static char *columns(const char *share, const char *bytes, const char *blocks, const char *retained)
{
    return xformat("%5s %6s %6s %8s ", share, bytes, blocks, retained);
}

static char *begin_row(const struct outline *outline, struct scan_amount amount,
                       const char *retained, int level, enum glyph glyph)
{
    double share = outline->all_bytes ? (double)amount.bytes / (double)outline->all_bytes : 0;
    char *row = columns(describe_share(share).text, describe_briefly(amount.bytes, true).text,
                        describe_briefly(amount.count, false).text, retained);
    lines_extend(&row, "%*s%s ", (int)clamp(level, 0, MOST_LEVELS_INDENTED), "", draw_glyph(glyph));
    return row;
}

static void add_path(const struct outline *outline, uint32_t holder)
{
    const struct scan_result *result = &outline->scan->result;
    uint32_t *path = holder_paths_between(result, 0, holder);
    FOR_EACH (id, path)
        entries_add_detail(outline->entries, xformat("%s %s", id == path ? "root" : "   >",
                                                     result->holders[*id - 1].name));
    arrfree(path);
}

static void add_group(const struct outline *outline, uint32_t id, int level)
{
    struct entries *entries = outline->entries;
    const struct scan_group *group = &outline->scan->result.groups[id - 1];
    const struct site *site = origins_site(outline->origins, group);
    char *row =
        begin_row(outline, (struct scan_amount){group->count, group->bytes}, "", level, GLYPH_LEAF);
    AUTO_FREE char *what =
        site ? scan_words_origin(profile_frame(entries->profile, site->link), group->inferred)
             : scan_words_group(group);
    lines_extend(&row, "%s", what);
    if (!entries_add(entries, scanned_key(outline->scan, id | GROUP_BIT), STYLE_PLACE, row,
                     site ? site->link : 0))
        return;
    add_path(outline, group->holder);
    entries_add_detail(entries, scan_words_group(group));
    for (size_t i = 0; i < group->sample_count; i++)
        entries_add_detail(entries, scan_words_sample(&group->samples[i]));
    if (site)
        entries_add_stack(entries, site->unfolded_link);
}

static void add_groups(const struct outline *outline, uint32_t holder, int level)
{
    struct scan_amount rest = {0};
    size_t listed = 0;
    for (uint32_t id = outline->holders[holder].first_group; id; id = outline->next_groups[id]) {
        if (listed++ < MOST_GROUPS) {
            add_group(outline, id, level);
        } else {
            rest.count += outline->scan->result.groups[id - 1].count;
            rest.bytes += outline->scan->result.groups[id - 1].bytes;
        }
    }
    if (listed > MOST_GROUPS) {
        char *row = begin_row(outline, rest, "", level, GLYPH_LEAF);
        lines_extend(&row, "(%zu smaller groups)", listed - MOST_GROUPS);
        entries_add_text(outline->entries, STYLE_PLACE, row);
    }
}

/* Returns whether it is open. */
static bool add_holder(const struct outline *outline, uint32_t id, int level)
{
    const struct scan_holder *holder = &outline->scan->result.holders[id - 1];
    int64_t key = scanned_key(outline->scan, id);
    char *row = begin_row(outline, (struct scan_amount){holder->count, holder->bytes},
                          describe_briefly(holder->retained_bytes, true).text, level,
                          entries_is_open(outline->entries, key) ? GLYPH_OPEN : GLYPH_CLOSED);
    lines_extend(&row, "%s", holder->name);
    return entries_add(outline->entries, key, STYLE_PLAIN, row, 0);
}

static void add_outline(const struct outline *outline)
{
    int level = 0;
    for (uint32_t id = outline->holders[0].first_child; id;) {
        bool is_open = add_holder(outline, id, level);
        if (is_open)
            add_groups(outline, id, level + 1);
        if (is_open && outline->holders[id].first_child) {
            id = outline->holders[id].first_child;
            level++;
            continue;
        }
        for (; id && !outline->holders[id].next_sibling; level--)
            id = outline->scan->result.holders[id - 1].parent;
        id = outline->holders[id].next_sibling;
    }
}

static void open_path(struct entries *entries, const struct scan *scan, uint32_t holder)
{
    for (uint32_t id = holder; id; id = scan->result.holders[id - 1].parent)
        entries_set_open(entries, scanned_key(scan, id), true);
}

static void open_largest(struct entries *entries, const struct scan *scan)
{
    struct holder_chain *chains = holder_paths_outline(&scan->result, CHAINS_OPEN_AT_FIRST);
    FOR_EACH (chain, chains)
        open_path(entries, scan, chain->last);
    arrfree(chains);
}

static void add_lost(struct entries *entries, const struct scan_result *result)
{
    struct scan_amount lost = scan_amount_of(result, SCAN_LOST);
    struct scan_amount indirect = scan_amount_of(result, SCAN_INDIRECT);
    lost = (struct scan_amount){lost.count + indirect.count, lost.bytes + indirect.bytes};
    if (lost.count)
        entries_add_text(entries, STYLE_WARNING,
                         xformat("Nothing holds %s; see Lost.", scan_words_amount(lost).text));
}

static void list(struct browser *browser, void *state)
{
    struct holders_view *view = state;
    struct entries *entries = &view->entries;
    AUTO_ORIGINS struct origins origins = origins_new(entries->profile);
    if (!view->has_opened)
        open_largest(entries, &entries->profile->scans[0]);
    view->has_opened = true;
    char *heading = columns("SHARE", "BYTES", "BLOCKS", "RETAINED");
    lines_extend(&heading, "  HOLDER");
    entries_add_text(entries, STYLE_STRONG, heading);
    FOR_EACH (scan, entries->profile->scans) {
        struct outline outline = {.entries = entries,
                                  .scan = scan,
                                  .origins = &origins,
                                  .all_bytes = scan_amount_in_use(&scan->result).bytes};
        link_outline(&outline);
        scanned_add_heading(entries, scan);
        add_lost(entries, &scan->result);
        add_outline(&outline);
        free(outline.holders);
        free(outline.next_groups);
    }
    entries_add_notes(entries, browser->area.width);
}

static void prepare(struct browser *browser, void *state)
{
    entries_prepare(browser, state, scanned_load, list);
}

/* The scan of the entry under the cursor, or NULL. */
static const struct scan *selected_scan(const struct entries *entries)
{
    int64_t key = entries_selected(entries);
    for (ptrdiff_t i = 0; key != NO_ENTRY && i < arrlen(entries->profile->scans); i++)
        if (scanned_key(&entries->profile->scans[i], (uint32_t)key) == key)
            return &entries->profile->scans[i];
    return NULL;
}

/* The holder that an entry is listed under, or 0. */
static uint32_t holder_above(const struct scan_result *result, uint32_t number)
{
    return number & GROUP_BIT ? result->groups[(number & ~GROUP_BIT) - 1].holder
                              : result->holders[number - 1].parent;
}

/* Where these two keys have nothing to open or close, they scroll sideways. */
static bool act(struct browser *browser, void *state, enum action action)
{
    struct entries *entries = state;
    const struct scan *scan = selected_scan(entries);
    if (!scan || (action != ACTION_LEFT && action != ACTION_RIGHT))
        return entries_act(browser, state, action);
    int64_t key = entries_selected(entries);
    bool is_open = entries_is_open(entries, key);
    if (action == ACTION_LEFT ? entries->pager.left > 0 : is_open)
        return false;
    if (action == ACTION_RIGHT || is_open)
        return entries_act(browser, state, ACTION_TOGGLE);
    uint32_t above = holder_above(&scan->result, (uint32_t)key);
    if (above)
        entries_select(entries, scanned_key(scan, above));
    return true;
}

/* Opens the way to each holder that matches, so that the pager can find it. */
static bool search(struct browser *browser, void *state, const char *text, bool forward)
{
    struct entries *entries = state;
    if (!entries->profile)
        return false;
    FOR_EACH (scan, entries->profile->scans)
        FOR_EACH (holder, scan->result.holders)
            if (strcasestr(holder->name, text))
                open_path(entries, scan, holder->parent);
    prepare(browser, state);
    return pager_search(&entries->pager, text, forward);
}

static void free_view(void *state)
{
    entries_free(state);
}

const struct view holders_view = {
    .title = "Holders",
    .hints = (const struct hint[]){{ACTION_ENTER, "open, or show the path"},
                                   {ACTION_SEARCH, "search"},
                                   {ACTION_EDIT, "edit"},
                                   {ACTION_PROCESS, "process"},
                                   {0}},
    .state_size = sizeof(struct holders_view),
    .free = free_view,
    .prepare = prepare,
    .pager = entries_pager,
    .act = act,
    .search = search,
    .frame = entries_frame,
};
