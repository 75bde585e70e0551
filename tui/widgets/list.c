#include "tui/widgets/list.h"

bool list_act(struct list *list, enum action action, ptrdiff_t count)
{
    ptrdiff_t page = list->height > 1 ? list->height - 1 : 1;
    const ptrdiff_t steps[ACTIONS] = {
        [ACTION_UP] = -1,          [ACTION_DOWN] = 1,          [ACTION_PAGE_UP] = -page,
        [ACTION_PAGE_DOWN] = page, [ACTION_HOME] = -count - 1, [ACTION_END] = count + 1,
    };
    if (action == ACTION_PAGE_UP || action == ACTION_PAGE_DOWN)
        list->top += steps[action];
    list->selected = clamp(list->selected + steps[action], 0, count - 1);
    return steps[action];
}

void list_fit(struct list *list, ptrdiff_t count, int height)
{
    list->height = height > 1 ? height : 1;
    list->selected = clamp(list->selected, 0, count - 1);
    list->top = clamp(list->top, list->selected - list->height + 1, list->selected);
    list->top = clamp(list->top, 0, count - list->height);
}

bool list_search(struct list *list, ptrdiff_t count, bool forward,
                 bool (*matches)(const void *context, ptrdiff_t index, const char *text),
                 const void *context, const char *text)
{
    for (ptrdiff_t step = 1; step <= count; step++) {
        ptrdiff_t index = (list->selected + (forward ? step : count - step)) % count;
        if (matches(context, index, text)) {
            list->selected = index;
            return true;
        }
    }
    return false;
}
