/* The call tree as a flame graph that hangs from the top. It shares the tree's selection. */
#include "common/containers.h"
#include "db/analysis/outline.h"
#include "db/describe/describe.h"
#include "tui/views/view.h"

struct cell {
    struct call_node *node;
    double left, width; /* in columns */
    int level;
    ptrdiff_t parent, child; /* the cell above, and the first one below; -1 for none */
};

struct flame {
    struct cell *cells; /* an stb_ds array, level by level and from the left */
    ptrdiff_t selected;
    uint32_t zoom; /* the depth of that caller of the selected node which has the full width */
    struct list levels;
};

static int first_column(const struct cell *cell)
{
    return (int)(cell->left + 0.5);
}

static int end_column(const struct cell *cell)
{
    return (int)(cell->left + cell->width + 0.5);
}

/* In a difference, growth and shrinking cancel, so children can outweigh their parent. */
static void add_children(struct browser *browser, struct flame *flame, ptrdiff_t index)
{
    struct cell parent = flame->cells[index];
    enum metric metric = browser->model.metric;
    struct call_node **children =
        outline_children(view_selection(browser)->tree, parent.node, !browser->unfolded);
    double sum = 0, whole = (double)figures_weight(&parent.node->figures, metric);
    FOR_EACH (child, children)
        sum += (double)figures_weight(&(*child)->figures, metric);
    struct cell cell = {
        .left = parent.left, .level = parent.level + 1, .parent = index, .child = -1};
    for (ptrdiff_t i = 0; i < arrlen(children) && sum > 0; i++, cell.left += cell.width) {
        cell.node = children[i];
        cell.width = parent.width * (double)figures_weight(&cell.node->figures, metric) /
                     (sum > whole ? sum : whole);
        if (cell.width < 0.5 || end_column(&cell) == first_column(&cell))
            continue;
        if (flame->cells[index].child < 0)
            flame->cells[index].child = arrlen(flame->cells);
        arrput(flame->cells, cell);
    }
    arrfree(children);
}

/* Lays out the levels down to a screen below the selected node. Returns whether that has a cell. */
static bool lay_out(struct browser *browser, struct flame *flame)
{
    struct call_node *selected = view_selection(browser)->node, *top = selected;
    struct progress progress = busy_progress(&browser->busy);
    while (top->depth > flame->zoom)
        top = top->parent;
    flame->zoom = top->depth;
    arrfree(flame->cells);
    arrput(flame->cells, ((struct cell){top, 0, browser->area.width, 0, -1, -1}));
    flame->selected = -1;
    int levels = (int)(selected->depth - top->depth) + browser->area.height;
    for (ptrdiff_t i = 0; i < arrlen(flame->cells); i++) {
        if (flame->cells[i].node == selected)
            flame->selected = i;
        if (flame->cells[i].level < levels && (flame->selected < 0 || progress_goes_on(progress)))
            add_children(browser, flame, i);
    }
    return flame->selected >= 0;
}

/* Zooms in as far as it takes to see the selected node. */
static void prepare(struct browser *browser, void *state)
{
    struct flame *flame = state;
    while (!lay_out(browser, flame))
        flame->zoom++;
    flame->levels.selected = flame->cells[flame->selected].level;
    list_fit(&flame->levels, arrlast(flame->cells).level + 1,
             browser->area.height - view_heading_height(browser));
}

static void enter(struct browser *browser, void *flame)
{
    (void)browser;
    ((struct flame *)flame)->zoom = 0;
}

/* By name, so that a function keeps its colour through zooms and refreshes. */
static enum style style_of(const struct model *model, const struct call_node *node)
{
    if (model->profile->is_difference)
        return figures_get(&node->figures, model->metric) > 0 ? STYLE_GROWN : STYLE_SHRUNK;
    unsigned hash = 0;
    for (const char *letter = node->frame->short_name; *letter; letter++)
        hash = hash * 31 + (unsigned char)*letter;
    return STYLE_FLAME + hash % FLAME_STYLES;
}

static void draw_heading(struct browser *browser, const struct flame *flame)
{
    const struct model *model = &browser->model;
    const struct selection *selection = view_selection(browser);
    enum metric metric = model->metric == METRIC_FIRST ? METRIC_BYTES : model->metric;
    struct pen pen = draw_row(browser->area, 0, STYLE_HEADING);
    draw_format(
        &pen, STYLE_SORTED, " %s %s, %s ", metric_table[metric].heading,
        describe_figure(model->profile, &selection->node->figures, metric).text,
        describe_share(profile_share(model->profile, &selection->node->figures, metric)).text);
    draw_format(&pen, STYLE_HEADING, "  %s by %s",
                selection->direction == TOP_DOWN ? "top-down" : "bottom-up",
                describe_grouping(selection->grouping));
    if (flame->zoom)
        draw_format(&pen, STYLE_HEADING, ", zoomed to %s", flame->cells[0].node->frame->short_name);
}

static void draw(struct browser *browser, void *state)
{
    const struct flame *flame = state;
    enum grouping grouping = view_selection(browser)->grouping;
    int top = view_heading_height(browser);
    if (top)
        draw_heading(browser, flame);
    if (!flame->cells[0].node->has_children && !flame->zoom) {
        view_draw_empty(browser, top);
        return;
    }
    FOR_EACH (cell, flame->cells) {
        ptrdiff_t row = cell->level - flame->levels.top;
        if (row < 0 || row >= flame->levels.height)
            continue;
        enum style style = cell - flame->cells == flame->selected
                               ? STYLE_SELECTED
                               : style_of(&browser->model, cell->node);
        struct pen pen = {browser->area.top + top + (int)row, first_column(cell), end_column(cell)};
        draw_text(&pen, style, draw_glyph(GLYPH_EDGE));
        draw_name(&pen, style, describe_name(cell->node->frame, grouping, browser->whole_names));
        draw_fill(&pen, style);
    }
}

static bool act(struct browser *browser, void *state, enum action action)
{
    struct flame *flame = state;
    struct selection *selection = view_selection(browser);
    const struct cell *cell = &flame->cells[flame->selected];
    ptrdiff_t beside = flame->selected + (action == ACTION_LEFT ? -1 : 1);
    struct call_node *node = cell->node;
    if (action == ACTION_LEFT || action == ACTION_RIGHT) {
        if (beside >= 0 && beside < arrlen(flame->cells) &&
            flame->cells[beside].level == cell->level)
            node = flame->cells[beside].node;
    } else if (action == ACTION_UP) {
        node = cell->parent >= 0 ? flame->cells[cell->parent].node
               : node->parent    ? node->parent
                                 : node;
    } else if (action == ACTION_DOWN && cell->child >= 0) {
        node = flame->cells[cell->child].node;
    } else if (action == ACTION_DOWN && node->has_children) {
        node = calltree_children(selection->tree, node)[0];
    } else if (action == ACTION_HOME || action == ACTION_PAGE_UP) {
        node = flame->cells[0].node;
    } else if (action == ACTION_END || action == ACTION_PAGE_DOWN) {
        node = outline_heaviest_path(selection->tree, node, busy_progress(&browser->busy));
    } else if (action == ACTION_ENTER || action == ACTION_TOGGLE || action == ACTION_BACK) {
        flame->zoom = action == ACTION_BACK || flame->selected == 0 ? 0 : node->depth;
    } else {
        return false;
    }
    selection_move(selection, node);
    return true;
}

/* A cell is selected, and if it was already, zoomed to. */
static bool click(struct browser *browser, void *state, int row, int column)
{
    struct flame *flame = state;
    FOR_EACH (cell, flame->cells) {
        if (cell->level != flame->levels.top + row - view_heading_height(browser) ||
            column < first_column(cell) || column >= end_column(cell))
            continue;
        if (cell - flame->cells == flame->selected)
            return act(browser, state, ACTION_ENTER);
        selection_move(view_selection(browser), cell->node);
    }
    return true;
}

static bool search(struct browser *browser, void *flame, const char *text, bool forward)
{
    enter(browser, flame);
    return view_search_tree(browser, flame, text, forward);
}

static void free_flame(void *flame)
{
    arrfree(((struct flame *)flame)->cells);
}

const struct view flame_view = {
    .title = "Flame",
    .hints = (const struct hint[]){{ACTION_ENTER, "zoom"},
                                   {ACTION_BACK, "out"},
                                   {ACTION_DETAILS, "details"},
                                   {ACTION_SORT, "figure"},
                                   {ACTION_INVERT, "invert"},
                                   {ACTION_SEARCH, "search"},
                                   {0}},
    .state_size = sizeof(struct flame),
    .free = free_flame,
    .enter = enter,
    .prepare = prepare,
    .draw = draw,
    .act = act,
    .click = click,
    .search = search,
    .frame = view_selected_frame,
};
