#include "tui/tree_label.h"

#include "common/containers.h"
#include "db/describe.h"
#include "db/outline.h"

enum { SEPARATOR_WIDTH = 3, GAP_WIDTH = 1 };

struct part {
    const char *name;
    int width;
    bool shown;
};

/* A gap at either end is one glyph, and one in the middle stands in for the separator. */
static int chain_width(const struct part *parts)
{
    int width = -SEPARATOR_WIDTH;
    FOR_EACH (part, parts)
        width += part->shown ? part->width + SEPARATOR_WIDTH : 0;
    return width + (!parts[0].shown + !arrlast(parts).shown) * (GAP_WIDTH + 1);
}

static bool show_if_room(struct part *parts, ptrdiff_t index, int room)
{
    if (index < 0 || index >= arrlen(parts))
        return false;
    bool was_shown = parts[index].shown;
    parts[index].shown = true;
    return parts[index].shown = was_shown || chain_width(parts) <= room;
}

static void choose(struct part *parts, ptrdiff_t subject, enum direction direction, int room)
{
    parts[subject].shown = true;
    show_if_room(parts, 0, room);
    if (direction == TOP_DOWN)
        show_if_room(parts, arrlen(parts) - 1, room);
    for (ptrdiff_t i = subject - 1; show_if_room(parts, i, room);)
        i--;
    for (ptrdiff_t i = subject + 1; show_if_room(parts, i, room);)
        i++;
}

static void draw_chain(struct pen *pen, enum style style, const struct part *parts,
                       enum direction direction)
{
    const char *calls = draw_glyph(direction == TOP_DOWN ? GLYPH_CALLS : GLYPH_CALLED_BY);
    bool any = false;
    FOR_EACH (part, parts) {
        if (!part->shown)
            continue;
        if (part > parts)
            draw_format(pen, style, "%s%s ", any ? " " : "",
                        part[-1].shown ? calls : draw_glyph(GLYPH_GAP));
        draw_text(pen, style, part->name);
        any = true;
    }
    if (!arrlast(parts).shown)
        draw_format(pen, style, " %s", draw_glyph(GLYPH_GAP));
}

void tree_label_draw(struct browser *browser, struct pen *pen, const struct tree_row *row,
                     const struct call_node *subject, bool selected)
{
    const struct selection *selection = view_selection(browser);
    const struct call_node *node = row->last;
    if (selection->direction == BOTTOM_UP && !node->has_children)
        while (node != subject && outline_is_startup(node->frame))
            node = node->parent;

    struct part *parts = NULL;
    arrsetlen(parts, node->depth - row->first->depth + 1);
    for (; node != row->first->parent; node = node->parent) {
        const char *name = describe_name(node->frame, selection->grouping, browser->whole_names);
        parts[node->depth - row->first->depth] = (struct part){name, draw_width(name), false};
    }
    ptrdiff_t index = subject->depth - row->first->depth;
    struct place_text place = describe_place(subject, selection->grouping);
    int room = pen->end - pen->x, place_width = draw_width(place.text) + 1;
    parts[index].shown = true;
    if (chain_width(parts) + place_width <= room)
        draw_at_right(pen, selected ? STYLE_SELECTED : STYLE_PLACE, place.text);
    choose(parts, index, selection->direction, pen->end - pen->x);
    draw_chain(pen, selected ? STYLE_SELECTED : STYLE_PLAIN, parts, selection->direction);
    arrfree(parts);
}
