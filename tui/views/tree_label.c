#include "tui/views/tree_label.h"

#include "common/memory.h"
#include "db/analysis/outline.h"
#include "db/describe/describe.h"

enum { SEPARATOR_WIDTH = 3, GAP_WIDTH = 1 };

struct part {
    const char *name;
    int width;
    bool shown;
};

struct chain {
    struct part *first, *last;
};

/* A gap at either end is one glyph, and one in the middle stands in for the separator. */
static int chain_width(struct chain chain)
{
    int width = -SEPARATOR_WIDTH;
    for (const struct part *part = chain.first; part <= chain.last; part++)
        width += part->shown ? part->width + SEPARATOR_WIDTH : 0;
    return width + (!chain.first->shown + !chain.last->shown) * (GAP_WIDTH + 1);
}

static bool show_if_room(struct chain chain, struct part *part, int room)
{
    bool was_shown = part->shown;
    part->shown = true;
    return part->shown = was_shown || chain_width(chain) <= room;
}

static void choose(struct chain chain, struct part *subject, enum direction direction, int room)
{
    show_if_room(chain, chain.first, room);
    if (direction == TOP_DOWN)
        show_if_room(chain, chain.last, room);
    for (struct part *part = subject; part > chain.first && show_if_room(chain, part - 1, room);)
        part--;
    for (struct part *part = subject; part < chain.last && show_if_room(chain, part + 1, room);)
        part++;
}

static void draw_chain(struct pen *pen, enum style style, struct chain chain,
                       enum direction direction)
{
    const char *calls = draw_glyph(direction == TOP_DOWN ? GLYPH_CALLS : GLYPH_CALLED_BY);
    bool any = false;
    for (const struct part *part = chain.first; part <= chain.last; part++) {
        if (!part->shown)
            continue;
        if (part > chain.first)
            draw_format(pen, style, "%s%s ", any ? " " : "",
                        part[-1].shown ? calls : draw_glyph(GLYPH_GAP));
        draw_name(pen, style, part->name);
        any = true;
    }
    if (!chain.last->shown)
        draw_format(pen, style, " %s", draw_glyph(GLYPH_GAP));
}

static bool enters_module(const struct tree_row *row, const struct call_node *subject)
{
    return row->level == 0 || subject->frame->module != row->first->parent->frame->module;
}

void tree_label_draw(struct browser *browser, struct pen *pen, const struct tree_row *row,
                     const struct call_node *subject, bool selected)
{
    const struct selection *selection = view_selection(browser);
    const struct call_node *node = row->last;
    if (selection->direction == BOTTOM_UP && !node->has_children)
        while (node != subject && outline_is_startup(node->frame))
            node = node->parent;

    ptrdiff_t count = node->depth - row->first->depth + 1;
    AUTO_FREE struct part *parts = xcalloc((size_t)count, sizeof *parts);
    struct chain chain = {parts, parts + count - 1};
    for (; node != row->first->parent; node = node->parent) {
        const char *name = describe_name(node->frame, selection->grouping, browser->whole_names);
        parts[node->depth - row->first->depth] = (struct part){name, draw_width(name), false};
    }
    ptrdiff_t index = subject->depth - row->first->depth;
    struct place_text place = describe_place(subject, selection->grouping);
    int room = pen->end - pen->x, place_width = draw_width(place.text) + 1;
    parts[index].shown = true;
    /* A line is worth more than other names of the chain, and a module is worth less. */
    bool is_line = subject->frame->line || selection->grouping == GROUP_LINE;
    bool fits = chain_width(chain) + place_width <= room;
    choose(chain, &parts[index], selection->direction, room - (is_line && fits ? place_width : 0));
    if (chain_width(chain) + place_width <= room && (is_line || enters_module(row, subject)))
        draw_at_right(pen, selected ? STYLE_SELECTED : STYLE_PLACE, place.text);
    draw_chain(pen, selected ? STYLE_SELECTED : STYLE_PLAIN, chain, selection->direction);
}
