#include "cli/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "common/clock.h"

static bool show(void *context, double done)
{
    struct progress_line *line = context;
    int64_t now = clock_now();
    if (now < line->next_at)
        return true;
    line->next_at = now + 100 * MILLISECOND;
    line->shown = true;
    if (done < 0)
        fprintf(stderr, "\ralloctrace: %s...    ", line->doing);
    else
        fprintf(stderr, "\ralloctrace: %s... %2d%%", line->doing, (int)(done * 100));
    return true;
}

struct progress progress_of(struct progress_line *line, const char *doing)
{
    line->doing = doing;
    return (struct progress){isatty(STDERR_FILENO) ? show : NULL, line};
}

void progress_start(struct progress_line *line, struct trace *trace)
{
    *line = (struct progress_line){.next_at = clock_now() + 300 * MILLISECOND};
    trace_set_progress(trace, progress_of(line, "reading"));
}

void progress_clear(struct progress_line *line)
{
    if (line->shown)
        fprintf(stderr, "\r%30s\r", "");
    line->shown = false;
}
