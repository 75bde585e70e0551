/* A cursor in a list that scrolls. */
#pragma once

#include <stddef.h>

#include "tui/keys.h"

struct list {
    ptrdiff_t selected, top;
    int height; /* when it was last drawn */
};

/* Moves the cursor. Returns false if the action is not one that does. */
bool list_act(struct list *list, enum action action, ptrdiff_t count);

/* Scrolls so that the cursor is within `height` rows. Call it before drawing. */
void list_fit(struct list *list, ptrdiff_t count, int height);

/* Moves to the next or previous item that matches, around the ends. Returns whether one does. */
bool list_search(struct list *list, ptrdiff_t count, bool forward,
                 bool (*matches)(const void *context, ptrdiff_t index, const char *text),
                 const void *context, const char *text);

static inline ptrdiff_t clamp(ptrdiff_t value, ptrdiff_t least, ptrdiff_t most)
{
    value = value > most ? most : value;
    return value < least ? least : value;
}
