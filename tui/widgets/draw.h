/* Text and bars, clipped to the screen. All text is escaped here, so callers need not. */
#pragma once

#include <stdbool.h>

/* Only colours that read on both light and dark backgrounds. Each has a look without colour too. */
enum style {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_PLACE,
    STYLE_BAR,
    STYLE_WARNING,
    STYLE_HEADING,
    STYLE_SORTED,
    STYLE_SELECTED,
    STYLE_GROWN,
    STYLE_SHRUNK,
    STYLE_FLAME, /* and the next FLAME_STYLES - 1 */
    FLAME_STYLES = 5,
};

enum glyph {
    GLYPH_CLOSED,
    GLYPH_OPEN,
    GLYPH_LEAF,
    GLYPH_CALLS,
    GLYPH_CALLED_BY,
    GLYPH_MORE,
    GLYPH_GAP,
    GLYPH_ABOVE,
    GLYPH_PEAK,
    GLYPH_CURSOR,
    GLYPH_EDGE
};

/* Rows of the screen, at its full width. */
struct area {
    int top, height, width;
};

/* Where the next text goes on a row, and the column that it must stop before. */
struct pen {
    int y, x, end;
};

/* Call once, after terminal_start. Uses ASCII if asked to, or if the locale is not UTF-8. */
void draw_start(bool ascii);

const char *draw_glyph(enum glyph glyph);

/* A cell that is filled from below, from 0 to 8 eighths. */
const char *draw_column_glyph(int eighths);

/* A pen for a row of an area, which is first painted in `style`. It draws nothing outside. */
struct pen draw_row(struct area area, int row, enum style style);

/* The number of columns that text takes. */
int draw_width(const char *text);

/* Text that does not fit ends in GLYPH_MORE. */
void draw_text(struct pen *pen, enum style style, const char *text);

/* The same, without its first `skipped` columns. */
void draw_text_from(struct pen *pen, enum style style, const char *text, int skipped);

/* The same, but text that does not fit just stops. */
void draw_piece(struct pen *pen, enum style style, const char *text, int skipped);

/* Of a qualified name that does not fit, draws the end, which says most. */
void draw_name(struct pen *pen, enum style style, const char *name);

/* Paints the rest of the pen's room. */
void draw_fill(struct pen *pen, enum style style);

__attribute__((format(printf, 3, 4))) void draw_format(struct pen *pen, enum style style,
                                                       const char *format, ...);

/* Draws at the row's right end, and leaves the pen the rest. */
void draw_at_right(struct pen *pen, enum style style, const char *text);

/* A bar of `width` columns that is filled to `share`. The caller frees it. */
char *draw_bar_text(double share, int width);
void draw_bar(struct pen *pen, enum style style, double share, int width);
