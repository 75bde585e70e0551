#include "tui/widgets/pager.h"

#include <string.h>

#include "common/containers.h"
#include "common/text.h"

enum { SIDEWAYS_STEP = 20 };

void pager_clear(struct pager *pager)
{
    FOR_EACH (line, pager->lines)
        free(line->text);
    arrfree(pager->lines);
}

void pager_add(struct pager *pager, enum style style, char *text)
{
    arrput(pager->lines, ((struct pager_line){text, style}));
}

void pager_add_wrapped(struct pager *pager, enum style style, const char *text, int width,
                       int hanging)
{
    AUTO_FREE char *escaped = text_printable(text);
    const char *rest = escaped;
    for (int indent = 0; *rest; indent = hanging) {
        const char *end = rest, *space = NULL;
        for (int room = width - indent > 20 ? width - indent : 20; *end && room > 0;) {
            uint32_t code;
            room -= text_step(&end, &code);
            space = *end == ' ' ? end : space;
        }
        if (*end && space && space - rest > (end - rest) / 2)
            end = space;
        pager_add(pager, style, xformat("%*s%.*s", indent, "", (int)(end - rest), rest));
        rest = end + (*end == ' ');
    }
}

void pager_add_table(struct pager *pager, char **lines)
{
    FOR_EACH (line, lines)
        pager_add(pager, line == lines ? STYLE_STRONG : STYLE_PLAIN, *line);
    arrfree(lines);
}

void pager_draw(struct pager *pager, struct area area)
{
    struct list *list = &pager->list;
    pager->y = area.top;
    list_fit(list, arrlen(pager->lines), area.height);
    for (int row = 0; row < area.height && list->top + row < arrlen(pager->lines); row++) {
        const struct pager_line *line = &pager->lines[list->top + row];
        bool selected = (pager->has_cursor || pager->on_match) && list->top + row == list->selected;
        if (row == 0 && pager->has_heading && !selected && area.height > 1)
            line = pager->lines;
        struct pen pen = draw_row(area, row, selected ? STYLE_SELECTED : STYLE_PLAIN);
        draw_text_from(&pen, selected ? STYLE_SELECTED : line->style, line->text, pager->left);
    }
}

static void scroll_sideways(struct pager *pager, int step)
{
    int widest = 0;
    for (ptrdiff_t i = pager->list.top;
         i < arrlen(pager->lines) && i < pager->list.top + pager->list.height; i++) {
        int width = draw_width(pager->lines[i].text);
        widest = width > widest ? width : widest;
    }
    pager->left = (int)clamp(pager->left + step, 0, (widest - 1) / SIDEWAYS_STEP * SIDEWAYS_STEP);
}

bool pager_act(struct pager *pager, enum action action)
{
    struct list *list = &pager->list;
    if (action == ACTION_LEFT || action == ACTION_RIGHT) {
        scroll_sideways(pager, action == ACTION_LEFT ? -SIDEWAYS_STEP : SIDEWAYS_STEP);
        return true;
    }
    if (pager->has_cursor)
        return list_act(list, action, arrlen(pager->lines));
    struct list top = {list->top, list->top, list->height};
    if (!list_act(&top, action, arrlen(pager->lines) - list->height + 1))
        return false;
    list->top = list->selected = top.selected;
    pager->on_match = false;
    return true;
}

static bool line_matches(const void *lines, ptrdiff_t index, const char *text)
{
    return strcasestr(((const struct pager_line *)lines)[index].text, text);
}

bool pager_search(struct pager *pager, const char *text, bool forward)
{
    pager->on_match =
        list_search(&pager->list, arrlen(pager->lines), forward, line_matches, pager->lines, text);
    return pager->on_match;
}

bool pager_click(struct pager *pager, int y)
{
    int row = y - pager->y;
    ptrdiff_t before = pager->list.selected, index = pager->list.top + row;
    if (row < 0 || row >= pager->list.height || index >= arrlen(pager->lines))
        return false;
    pager->list.selected = index;
    return index == before;
}
