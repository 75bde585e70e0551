#include "tui/busy.h"

#include "common/clock.h"
#include "common/containers.h"
#include "db/describe/describe.h"
#include "tui/widgets/draw.h"

enum { ANSWER_MS = 10, QUIET_MS = 50, CHECK_EVERY_MS = 20, BAR_WIDTH = 20 };

void busy_free(struct busy *busy)
{
    arrfree(busy->typed);
}

void busy_begin(struct busy *busy, bool unasked)
{
    busy->began_at = clock_now();
    busy->next_check = busy->began_at + QUIET_MS * MILLISECOND;
    busy->unasked = unasked;
    busy->cancelled = busy->has_put_off = false;
}

static void show(int64_t elapsed, double done)
{
    struct pen pen = draw_row((struct area){LINES - 1, 1, COLS}, 0, STYLE_PLAIN);
    draw_format(&pen, STYLE_STRONG, "Working, %.1f s; Esc cancels  ", (double)elapsed / SECOND);
    if (done >= 0) {
        draw_bar(&pen, STYLE_BAR, done, BAR_WIDTH);
        draw_format(&pen, STYLE_PLAIN, " %s", describe_share(done).text);
    }
    refresh();
}

static bool keep_going(void *context, double done)
{
    struct busy *busy = context;
    int64_t now = clock_now();
    if (busy->cancelled || now < busy->next_check)
        return !busy->cancelled;
    busy->next_check = now + CHECK_EVERY_MS * MILLISECOND;
    if (!busy->unasked)
        show(now - busy->began_at, done);
    for (struct input input; !busy->cancelled && (input = terminal_read(0)).key != NO_KEY;) {
        bool only_cancels = !busy->unasked && (input.key == ESCAPE || input.key == CONTROL('c'));
        /* After other keys, a q may be a letter of a search or a query. */
        bool quits = input.key == HANGUP || (input.key == 'q' && arrlen(busy->typed) == 0);
        busy->cancelled = busy->unasked || only_cancels || quits;
        if (!only_cancels)
            arrput(busy->typed, input);
    }
    return !busy->cancelled;
}

struct progress busy_progress(struct busy *busy)
{
    return (struct progress){keep_going, busy};
}

bool busy_put_off(struct busy *busy)
{
    return busy->has_put_off = clock_now() - busy->began_at > ANSWER_MS * MILLISECOND;
}

struct input busy_read(struct busy *busy, int milliseconds)
{
    if (arrlen(busy->typed) == 0)
        return terminal_read(busy->has_put_off ? 0 : milliseconds);
    struct input input = busy->typed[0];
    arrdel(busy->typed, 0);
    return input;
}
