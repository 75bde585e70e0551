/* All about the selected node: its stack and source, and pages on its blocks. */
#include <string.h>

#include "common/containers.h"
#include "db/describe/describe.h"
#include "tui/views/block_pages.h"
#include "tui/views/source.h"
#include "tui/views/view.h"

enum { PAGE_STACK = BLOCK_PAGES, PAGES, HEADER_HEIGHT = 3, LEAST_FOR_SOURCE = 8 };

static const struct {
    int page;
    const char *title;
} tabs[PAGES] = {{PAGE_STACK, " Stack "},
                 {PAGE_SIZES, " Sizes "},
                 {PAGE_LIFETIMES, " Lifetimes "},
                 {PAGE_FREERS, " Freed by "},
                 {PAGE_BLOCKS, " Blocks "}};

struct details {
    int tab;
    struct pager pagers[PAGES];
    uint32_t *links[PAGES];      /* stb_ds arrays: the link that each line is about, or 0 */
    uint64_t generations[PAGES]; /* of the profile that each page is from; 0 for none */
    enum metric metric;
    bool whole_names;
};

static struct pager *pager_of(void *state)
{
    struct details *details = state;
    return &details->pagers[tabs[details->tab].page];
}

static void clear_page(struct details *details, int page)
{
    pager_clear(&details->pagers[page]);
    arrfree(details->links[page]);
}

static void free_details(void *details)
{
    for (int page = 0; page < PAGES; page++)
        clear_page(details, page);
}

static void enter(struct browser *browser, void *state)
{
    struct details *details = state;
    free_details(details);
    *details = (struct details){0};
    details->pagers[PAGE_STACK].has_cursor = details->pagers[PAGE_FREERS].has_cursor = true;
    details->pagers[PAGE_BLOCKS].has_heading = true;
    view_selection(browser)->is_users = true;
}

/* The heaviest stack through the node, with its wrappers. The cursor starts on the node. */
static void list_stack(struct browser *browser, struct details *details)
{
    const struct profile *profile = browser->model.profile;
    const struct selection *selection = view_selection(browser);
    const struct site *site = calltree_heaviest_site(selection->tree, selection->node);
    struct pager *pager = &details->pagers[PAGE_STACK];
    ptrdiff_t wrappers = 0;
    clear_page(details, PAGE_STACK);
    for (uint32_t link = site ? site->unfolded_link : 0; link; link = profile->links[link].caller) {
        const struct frame *frame = profile_frame(profile, link);
        wrappers += link > site->link;
        pager_add(pager, link > site->link ? STYLE_PLACE : STYLE_PLAIN,
                  xformat("%3td  %s  %s%s", arrlen(pager->lines),
                          browser->whole_names ? frame->name : frame->short_name,
                          describe_frame_place(frame).text, frame->inlined ? "  (inlined)" : ""));
        arrput(details->links[PAGE_STACK], link);
    }
    ptrdiff_t depth = selection->node->depth;
    if (!details->generations[PAGE_STACK])
        pager->list.selected =
            selection->direction == TOP_DOWN ? arrlen(pager->lines) - depth : wrappers + depth - 1;
    list_fit(&pager->list, arrlen(pager->lines),
             pager->list.height ? pager->list.height : INT16_MAX);
    details->generations[PAGE_STACK] = browser->model.generation;
}

static struct inspection *inspect_node(struct browser *browser, struct error *error)
{
    const struct model *model = &browser->model;
    const struct selection *selection = view_selection(browser);
    if (model->profile->is_difference) {
        error_set(error, "a difference has no blocks%s", model->mark ? "; m drops the mark" : "");
        return NULL;
    }
    if (model->profile->filter.holders) {
        error_set(error, "a scan keeps groups of blocks and no single ones; see Holders");
        return NULL;
    }
    AUTO_FREE bool *sites = xcalloc(arrlenu(model->profile->sites), sizeof *sites);
    for (size_t i = 0; i < calltree_site_count(selection->node); i++)
        sites[calltree_site(selection->tree, selection->node, i) - model->profile->sites] = true;
    return inspect_blocks(model->profile, model->traces[DIFF_NEW], sites, error);
}

/* One pass over the blocks fills all their pages. If a key stops a refresh, the old text stays. */
static void list_blocks(struct browser *browser, struct details *details)
{
    struct error error;
    struct inspection *inspection = inspect_node(browser, &error);
    for (enum block_page page = 0; page < BLOCK_PAGES; page++) {
        details->generations[page] = browser->model.generation;
        arrfree(details->links[page]);
        if (browser->busy.unasked && browser->busy.cancelled)
            continue;
        pager_clear(&details->pagers[page]);
        if (inspection)
            block_pages_add(&details->pagers[page], page, browser->model.profile, inspection);
        else
            pager_add(&details->pagers[page], STYLE_PLAIN,
                      xformat("Not shown: %s.", error.message));
    }
    if (inspection) {
        arrput(details->links[PAGE_FREERS], 0);
        FOR_EACH (freer, inspection->freers)
            arrput(details->links[PAGE_FREERS], freer->link);
    }
    struct list *cursor = &details->pagers[PAGE_FREERS].list;
    cursor->selected += cursor->selected == 0;
    inspect_free(inspection);
}

static void prepare(struct browser *browser, void *state)
{
    struct details *details = state;
    const struct model *model = &browser->model;
    if (details->generations[PAGE_STACK] != model->generation || details->metric != model->metric ||
        details->whole_names != browser->whole_names)
        list_stack(browser, details);
    details->metric = model->metric;
    details->whole_names = browser->whole_names;
    if (details->generations[tabs[details->tab].page] != model->generation)
        list_blocks(browser, details);
}

static const struct frame *frame_at_cursor(struct browser *browser, void *state)
{
    struct details *details = state;
    int page = tabs[details->tab].page;
    ptrdiff_t line = details->pagers[page].list.selected;
    if (details->generations[page] != browser->model.generation ||
        line >= arrlen(details->links[page]) || !details->links[page][line])
        return NULL;
    return profile_frame(browser->model.profile, details->links[page][line]);
}

static int header_height(const struct browser *browser)
{
    return browser->area.height > 2 * HEADER_HEIGHT ? HEADER_HEIGHT : 0;
}

static void draw_header(struct browser *browser, const struct details *details)
{
    const struct profile *profile = browser->model.profile;
    const struct selection *selection = view_selection(browser);
    const struct call_node *node = selection->node;
    struct pen pen = draw_row(browser->area, 0, STYLE_HEADING);
    size_t stacks = calltree_site_count(node);
    AUTO_FREE char *count = xformat("heaviest of %s stacks ", units_count((int64_t)stacks).text);
    for (int tab = 0; tab < PAGES; tab++)
        draw_text(&pen, tab == details->tab ? STYLE_SORTED : STYLE_HEADING, tabs[tab].title);
    if (stacks > 1 && tabs[details->tab].page == PAGE_STACK)
        draw_at_right(&pen, STYLE_HEADING, count);

    pen = draw_row(browser->area, 1, STYLE_PLAIN);
    draw_format(&pen, STYLE_STRONG, "%s  ", describe_name(node->frame, selection->grouping, false));
    draw_text(&pen, STYLE_PLACE, describe_place(node, selection->grouping).text);
    pen = draw_row(browser->area, 2, STYLE_PLAIN);
    for (enum metric metric = 0; metric < METRICS; metric++) {
        AUTO_FREE char *figure = xformat("%s %s  ", metric_table[metric].name,
                                         describe_figure(profile, &node->figures, metric).text);
        if (pen.x + draw_width(figure) - 2 <= pen.end)
            draw_piece(&pen, STYLE_PLAIN, figure, 0);
    }
}

static void draw(struct browser *browser, void *state)
{
    struct pager *pager = pager_of(state);
    const struct frame *frame = frame_at_cursor(browser, state);
    int header = header_height(browser);
    struct area area = {browser->area.top + header, browser->area.height - header, COLS};
    if (header)
        draw_header(browser, state);
    if (frame && area.height >= LEAST_FOR_SOURCE) {
        int list = (int)clamp(arrlen(pager->lines), 1, area.height / 2);
        struct pen pen = draw_row(area, list, STYLE_HEADING);
        const char *path = frame->file ? frame->file : frame->module ? frame->module : "";
        draw_text_from(&pen, STYLE_HEADING, path, draw_width(path) - area.width);
        source_draw(frame, (struct area){area.top + list + 1, area.height - list - 1, area.width});
        area.height = list;
    }
    pager_draw(pager, area);
}

static bool act(struct browser *browser, void *state, enum action action)
{
    struct details *details = state;
    (void)browser;
    if (action == ACTION_RIGHT || action == ACTION_NEXT_VIEW)
        details->tab = (details->tab + 1) % PAGES;
    else if (action == ACTION_LEFT || action == ACTION_PREVIOUS_VIEW)
        details->tab = (details->tab + PAGES - 1) % PAGES;
    else
        return false;
    return true;
}

static bool click(struct browser *browser, void *state, int row, int column)
{
    for (int tab = 0, end = 0; row == 0 && header_height(browser) && tab < PAGES; tab++) {
        end += (int)strlen(tabs[tab].title);
        if (column < end) {
            ((struct details *)state)->tab = tab;
            return true;
        }
    }
    return false;
}

const struct view details_view = {
    .hints = (const struct hint[]){{ACTION_RIGHT, "next page"},
                                   {ACTION_EDIT, "edit"},
                                   {ACTION_NAMES, "whole names"},
                                   {ACTION_SEARCH, "search"},
                                   {0}},
    .state_size = sizeof(struct details),
    .free = free_details,
    .enter = enter,
    .prepare = prepare,
    .draw = draw,
    .pager = pager_of,
    .act = act,
    .click = click,
    .frame = frame_at_cursor,
};
