#include "tui/widgets/draw.h"

#include <langinfo.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "common/memory.h"
#include "common/text.h"
#include "tui/terminal.h"

enum { DEFAULT = -1, STYLES = STYLE_FLAME + FLAME_STYLES };

/* Like curses' own screen, these are set once. */
static bool unicode, coloured;

struct colours {
    short foreground, background;
};

/* Of 256 colours, those for text are mid-tones, with a contrast near 4.5 on white and on black. */
static const struct look {
    struct colours of_8, of_256;
    attr_t with_colour, without;
} looks[STYLES] = {
    [STYLE_PLAIN] = {{DEFAULT, DEFAULT}, {DEFAULT, DEFAULT}, A_NORMAL, A_NORMAL},
    [STYLE_STRONG] = {{DEFAULT, DEFAULT}, {DEFAULT, DEFAULT}, A_BOLD, A_BOLD},
    [STYLE_PLACE] = {{COLOR_CYAN, DEFAULT}, {30, DEFAULT}, A_NORMAL, A_NORMAL},
    [STYLE_BAR] = {{COLOR_GREEN, DEFAULT}, {28, DEFAULT}, A_NORMAL, A_NORMAL},
    [STYLE_WARNING] = {{COLOR_RED, DEFAULT}, {161, DEFAULT}, A_BOLD, A_BOLD},
    [STYLE_HEADING] = {{COLOR_BLACK, COLOR_CYAN}, {16, 152}, A_NORMAL, A_UNDERLINE},
    [STYLE_SORTED] = {{COLOR_BLACK, COLOR_GREEN}, {16, 114}, A_NORMAL, A_REVERSE},
    [STYLE_SELECTED] = {{DEFAULT, DEFAULT}, {DEFAULT, DEFAULT}, A_REVERSE, A_REVERSE},
    [STYLE_GROWN] = {{COLOR_BLACK, COLOR_RED}, {16, 210}, A_NORMAL, A_UNDERLINE},
    [STYLE_SHRUNK] = {{COLOR_BLACK, COLOR_GREEN}, {16, 114}, A_NORMAL, A_NORMAL},
    [STYLE_FLAME] = {{COLOR_BLACK, COLOR_YELLOW}, {16, 214}, A_NORMAL, A_UNDERLINE},
    {{COLOR_BLACK, COLOR_GREEN}, {16, 209}, A_NORMAL, A_UNDERLINE},
    {{COLOR_BLACK, COLOR_YELLOW}, {16, 221}, A_NORMAL, A_UNDERLINE},
    {{COLOR_BLACK, COLOR_CYAN}, {16, 216}, A_NORMAL, A_UNDERLINE},
    {{COLOR_BLACK, COLOR_YELLOW}, {16, 179}, A_NORMAL, A_UNDERLINE},
};

void draw_start(bool ascii)
{
    const char *no_colour = getenv("NO_COLOR");
    unicode = !ascii && strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    coloured = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
               use_default_colors() == OK;
    for (short style = 0; coloured && style < STYLES; style++) {
        struct colours colours = COLORS == 256 ? looks[style].of_256 : looks[style].of_8;
        init_pair((short)(style + 1), colours.foreground, colours.background);
    }
}

const char *draw_glyph(enum glyph glyph)
{
    static const char *const glyphs[][2] = {
        [GLYPH_CLOSED] = {"+", "▸"}, [GLYPH_OPEN] = {"-", "▾"},      [GLYPH_LEAF] = {".", "·"},
        [GLYPH_CALLS] = {">", "›"},  [GLYPH_CALLED_BY] = {"<", "‹"}, [GLYPH_MORE] = {"$", "…"},
        [GLYPH_GAP] = {"~", "…"},    [GLYPH_ABOVE] = {"^", "▴"},     [GLYPH_PEAK] = {"v", "▼"},
        [GLYPH_CURSOR] = {"|", "│"}, [GLYPH_EDGE] = {"|", "▏"},
    };
    return glyphs[glyph][unicode];
}

const char *draw_column_glyph(int eighths)
{
    static const char *const glyphs[][9] = {{" ", "_", "_", ".", ".", ":", ":", "#", "#"},
                                            {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}};
    return glyphs[unicode][eighths < 0 ? 0 : eighths > 8 ? 8 : eighths];
}

static void use_style(enum style style)
{
    attr_set(coloured ? looks[style].with_colour : looks[style].without,
             (short)(coloured ? style + 1 : 0), NULL);
}

void draw_fill(struct pen *pen, enum style style)
{
    use_style(style);
    for (; pen->x < pen->end; pen->x++)
        mvaddch(pen->y, pen->x, ' ');
}

struct pen draw_row(struct area area, int row, enum style style)
{
    struct pen pen = {area.top + row, 0, row >= 0 && row < area.height ? area.width : 0};
    struct pen painter = pen;
    draw_fill(&painter, style);
    return pen;
}

int draw_width(const char *text)
{
    AUTO_FREE char *escaped = text_printable(text);
    return text_width(escaped);
}

/* Draws as much as fits before the column `end`. */
static void put(struct pen *pen, const char *text, int end)
{
    for (uint32_t code; *text;) {
        int width = text_step(&text, &code);
        wchar_t character = (wchar_t)code;
        if (pen->x + width > end)
            return;
        if (code < 0x80)
            mvaddch(pen->y, pen->x, code);
        else if (unicode && wcwidth(character) > 0)
            mvaddnwstr(pen->y, pen->x, &character, 1);
        else
            mvaddnstr(pen->y, pen->x, "??", width);
        pen->x += width;
    }
}

static void put_from(struct pen *pen, enum style style, const char *text, int skipped,
                     bool marks_cut)
{
    if (pen->x >= pen->end)
        return;
    AUTO_FREE char *escaped = text_printable(text);
    const char *rest = escaped;
    for (uint32_t code; skipped > 0 && *rest;)
        skipped -= text_step(&rest, &code);
    bool fits = !marks_cut || pen->x + text_width(rest) <= pen->end;
    use_style(style);
    put(pen, rest, fits ? pen->end : pen->end - 1);
    if (!fits) {
        put(pen, draw_glyph(GLYPH_MORE), pen->end);
        pen->x = pen->end;
    }
}

void draw_text_from(struct pen *pen, enum style style, const char *text, int skipped)
{
    put_from(pen, style, text, skipped, true);
}

void draw_piece(struct pen *pen, enum style style, const char *text, int skipped)
{
    put_from(pen, style, text, skipped, false);
}

void draw_text(struct pen *pen, enum style style, const char *text)
{
    draw_text_from(pen, style, text, 0);
}

void draw_name(struct pen *pen, enum style style, const char *name)
{
    int excess = draw_width(name) - (pen->end - pen->x);
    bool cuts_start = excess > 0 && strstr(name, "::") && !strchr(name, '(');
    if (cuts_start)
        draw_piece(pen, style, draw_glyph(GLYPH_MORE), 0);
    draw_text_from(pen, style, name, cuts_start ? excess + 1 : 0);
}

void draw_format(struct pen *pen, enum style style, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    draw_text(pen, style, text);
}

void draw_at_right(struct pen *pen, enum style style, const char *text)
{
    int start = pen->end - draw_width(text);
    struct pen right = {pen->y, start > pen->x ? start : pen->x, pen->end};
    pen->end = right.x - (*text != '\0');
    draw_text(&right, style, text);
}

char *draw_bar_text(double share, int width)
{
    static const char *const glyphs[][9] = {{" ", ".", ".", ".", ":", ":", ":", ":", "#"},
                                            {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"}};
    char *text = xcalloc((size_t)width * 3 + 1, 1), *next = text;
    int eighths = share > 0 ? (int)((share < 1 ? share : 1) * width * 8 + 0.5) : 0;
    for (int i = 0; i < width; i++, eighths -= 8)
        next = stpcpy(next, glyphs[unicode][eighths < 0 ? 0 : eighths > 8 ? 8 : eighths]);
    return text;
}

void draw_bar(struct pen *pen, enum style style, double share, int width)
{
    AUTO_FREE char *bar = draw_bar_text(share, width);
    draw_text(pen, style, bar);
}
