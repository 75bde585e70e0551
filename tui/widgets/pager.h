/* Lines of text that scroll both ways and can be searched. */
#pragma once

#include "tui/widgets/draw.h"
#include "tui/widgets/list.h"

struct pager_line {
    char *text;
    enum style style;
};

/* Starts as all zeros, but for the first two. */
struct pager {
    bool has_cursor;  /* without one, a move scrolls, and only a match is marked */
    bool has_heading; /* the first line, which stays in sight */
    bool on_match;
    struct pager_line *lines; /* an stb_ds array */
    struct list list;
    int y;    /* where it was last drawn */
    int left; /* columns scrolled past */
};

/* Frees the lines, and keeps the position. */
void pager_clear(struct pager *pager);

/* Takes `text`, which is from malloc. */
void pager_add(struct pager *pager, enum style style, char *text);

/* Copies `text` over as many lines of `width` columns as it needs, indented after the first. */
void pager_add_wrapped(struct pager *pager, enum style style, const char *text, int width,
                       int hanging);

/* Takes an stb_ds array of lines, of which the first is a heading. */
void pager_add_table(struct pager *pager, char **lines);

void pager_draw(struct pager *pager, struct area area);
bool pager_act(struct pager *pager, enum action action);
bool pager_search(struct pager *pager, const char *text, bool forward);

/* Moves the cursor to this row of the screen. Returns whether it was there already. */
bool pager_click(struct pager *pager, int y);
