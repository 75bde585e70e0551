#include "tui/widgets/prompt.h"

#include <limits.h>
#include <string.h>

#include "common/containers.h"
#include "common/lines.h"
#include "tui/terminal.h"

void prompt_free(struct prompt *prompt)
{
    lines_free(prompt->history);
}

void prompt_set(struct prompt *prompt, const char *text)
{
    snprintf(prompt->text, sizeof prompt->text, "%s", text);
    prompt->cursor = strlen(prompt->text);
}

void prompt_suggest(struct prompt *prompt, const char *text)
{
    prompt_set(prompt, text);
    prompt->is_suggestion = true;
    prompt->recalled = 0;
}

void prompt_remember(struct prompt *prompt)
{
    if (*prompt->text && (!prompt->history || strcmp(arrlast(prompt->history), prompt->text) != 0))
        arrput(prompt->history, xstrdup(prompt->text));
    prompt->recalled = 0;
}

static void recall(struct prompt *prompt, ptrdiff_t step)
{
    ptrdiff_t back = prompt->recalled + step, count = arrlen(prompt->history);
    if (back < 0 || back > count)
        return;
    prompt->recalled = back;
    prompt_set(prompt, back ? prompt->history[count - back] : "");
}

/* The start of the character before the cursor, or of the one after it. */
static size_t beside_cursor(const struct prompt *prompt, bool after)
{
    size_t at = prompt->cursor;
    while (after ? prompt->text[at] : at > 0) {
        at = after ? at + 1 : at - 1;
        if ((prompt->text[at] & 0xc0) != 0x80)
            break;
    }
    return at;
}

static size_t word_before_cursor(const struct prompt *prompt)
{
    size_t at = prompt->cursor;
    while (at > 0 && prompt->text[at - 1] == ' ')
        at--;
    while (at > 0 && prompt->text[at - 1] != ' ')
        at--;
    return at;
}

static void replace(struct prompt *prompt, size_t from, size_t to, const char *text)
{
    size_t length = strlen(text), rest = strlen(prompt->text + to) + 1;
    if (from + length + rest > sizeof prompt->text) {
        beep();
        return;
    }
    memmove(prompt->text + from + length, prompt->text + to, rest);
    prompt->cursor = (size_t)((char *)mempcpy(prompt->text + from, text, length) - prompt->text);
}

bool prompt_key(struct prompt *prompt, int key)
{
    if (prompt->is_suggestion && (key >= ' ' || key == SPECIAL(KEY_BACKSPACE)))
        prompt_set(prompt, "");
    prompt->is_suggestion = false;
    size_t cursor = prompt->cursor, end = strlen(prompt->text);
    char typed[MB_LEN_MAX + 1] = "";
    if (key == SPECIAL(KEY_LEFT) || key == SPECIAL(KEY_RIGHT))
        prompt->cursor = beside_cursor(prompt, key == SPECIAL(KEY_RIGHT));
    else if (key == SPECIAL(KEY_HOME) || key == CONTROL('a'))
        prompt->cursor = 0;
    else if (key == SPECIAL(KEY_END) || key == CONTROL('e'))
        prompt->cursor = end;
    else if (key == SPECIAL(KEY_UP) || key == SPECIAL(KEY_DOWN))
        recall(prompt, key == SPECIAL(KEY_UP) ? 1 : -1);
    else if (key == SPECIAL(KEY_BACKSPACE))
        replace(prompt, beside_cursor(prompt, false), cursor, "");
    else if (key == SPECIAL(KEY_DC) || key == CONTROL('d'))
        replace(prompt, cursor, beside_cursor(prompt, true), "");
    else if (key == CONTROL('w'))
        replace(prompt, word_before_cursor(prompt), cursor, "");
    else if (key == CONTROL('u'))
        replace(prompt, 0, cursor, "");
    else if (key == CONTROL('k'))
        replace(prompt, cursor, end, "");
    else if (key >= ' ' && wctomb(typed, (wchar_t)key) > 0)
        replace(prompt, cursor, cursor, typed);
    else
        return false;
    return true;
}

void prompt_draw(const struct prompt *prompt, struct pen pen, const char *label)
{
    size_t next = beside_cursor(prompt, true);
    AUTO_FREE char *before = xformat("%.*s", (int)prompt->cursor, prompt->text);
    AUTO_FREE char *under =
        xformat("%.*s", (int)(next - prompt->cursor), prompt->text + prompt->cursor);
    draw_text(&pen, STYLE_STRONG, label);
    draw_text_from(&pen, prompt->is_suggestion ? STYLE_SELECTED : STYLE_PLAIN, before,
                   draw_width(before) - (pen.end - pen.x - 2));
    draw_text(&pen, STYLE_SELECTED, *under ? under : " ");
    draw_text(&pen, STYLE_PLAIN, prompt->text + next);
}
