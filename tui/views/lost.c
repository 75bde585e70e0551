/* The blocks that nothing reaches. Enter shows a site's stack, and all that hangs from it. */
#include "common/containers.h"
#include "common/lines.h"
#include "db/analysis/tails.h"
#include "db/describe/loss_lines.h"
#include "db/describe/scan_words.h"
#include "tui/views/scanned.h"

enum { MOST_LOSSES = 1000, HELD_WHEN_CLOSED = 2, HELD_WHEN_OPEN = 100 };

struct lost_view {
    struct entries entries;
    struct loss *losses;
};

static bool load(struct browser *browser, void *state, struct profile **loaded, struct error *error)
{
    struct lost_view *view = state;
    if (!scanned_load(browser, state, loaded, error))
        return false;
    struct profile *profile = *loaded;
    struct suppressions suppressions = {0};
    AUTO_FREE uint32_t *rules =
        suppress_sites(&suppressions, profile, browser->model.traces[DIFF_NEW], error);
    if (rules) {
        AUTO_ORIGINS struct origins origins = origins_new(profile);
        losses_free(view->losses);
        view->losses = losses_find(profile->scans, arrlenu(profile->scans), &origins,
                                   &(struct loss_query){TAILS_USUAL_FRAMES, &suppressions, rules});
        losses_add_caveats(view->losses, profile);
    }
    lines_free(suppressions.patterns);
    return rules;
}

static void add_loss(struct entries *entries, const struct loss *loss, uint32_t number)
{
    const struct site *site = loss->site;
    bool is_open = entries_add(entries, scanned_key(loss->scan, number), STYLE_PLAIN,
                               loss_lines_first(entries->profile, loss), site ? site->link : 0);
    if (site && !is_open)
        entries_add_callers(entries, site->link);
    char **details =
        loss_lines_details(entries->profile, loss, is_open ? HELD_WHEN_OPEN : HELD_WHEN_CLOSED);
    FOR_EACH (detail, details)
        entries_add_detail(entries, *detail);
    arrfree(details);
    if (site && is_open)
        entries_add_stack(entries, site->unfolded_link);
}

static void list(struct browser *browser, void *state)
{
    struct lost_view *view = state;
    struct entries *entries = &view->entries;
    struct loss_sum suppressed = {0}, total = losses_total(view->losses);
    uint32_t listed = 0;
    entries_add_text(entries, STYLE_STRONG, loss_lines_heading());
    FOR_EACH (loss, view->losses) {
        if (loss->rule != SUPPRESS_NONE)
            losses_add(&suppressed, loss);
        else if (listed < MOST_LOSSES)
            add_loss(entries, loss, ++listed);
    }
    entries_add_text(entries, STYLE_STRONG, loss_lines_total(entries->profile, total));
    if (total.losses > listed)
        entries_add_text(
            entries, STYLE_PLAIN,
            xformat("Smaller sites, not listed: %s", units_count(total.losses - listed).text));
    if (suppressed.losses)
        entries_add_text(
            entries, STYLE_PLAIN,
            xformat("Suppressed by default: %s", scan_words_amount(suppressed.all).text));
    entries_add_notes(entries, browser->area.width);
}

static void prepare(struct browser *browser, void *state)
{
    entries_prepare(browser, state, load, list);
}

static void free_view(void *state)
{
    struct lost_view *view = state;
    losses_free(view->losses);
    entries_free(&view->entries);
}

const struct view lost_view = {
    .title = "Lost",
    .hints = (const struct hint[]){{ACTION_ENTER, "more"},
                                   {ACTION_SEARCH, "search"},
                                   {ACTION_FUNCTION, "filter"},
                                   {ACTION_EDIT, "edit"},
                                   {0}},
    .state_size = sizeof(struct lost_view),
    .free = free_view,
    .prepare = prepare,
    ENTRIES_OPERATIONS,
};
