#include "tui/views/source.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/memory.h"
#include "tui/terminal.h"

enum { MOST_MEBIBYTES = 32, MOST_LINE_BYTES = 1024, TAB_WIDTH = 4 };

/* The path comes from the trace, so it may name a pipe, a device or a file that never ends. */
static bool find(const struct frame *frame, struct error *error)
{
    struct stat status;
    if (!frame->file || frame->line <= 0)
        return FAIL(error, "No source line: this code has no debug information");
    if (stat(frame->file, &status) != 0)
        return FAIL(error, "No source (%s): %s", strerror(errno), frame->file);
    if (!S_ISREG(status.st_mode) || status.st_size == 0)
        return FAIL(error, "No source (empty, or not a regular file): %s", frame->file);
    return status.st_size <= MOST_MEBIBYTES << 20 ||
           FAIL(error, "No source (over %d MiB): %s", MOST_MEBIBYTES, frame->file);
}

/* Reads a line with its tabs expanded, and drops what does not fit. */
static bool read_line(FILE *file, char line[MOST_LINE_BYTES])
{
    int byte, length = 0;
    while ((byte = getc_unlocked(file)) != EOF && byte != '\n') {
        if (byte == '\r' || length >= MOST_LINE_BYTES - TAB_WIDTH - 1)
            continue;
        do
            line[length++] = (char)(byte == '\t' || !byte ? ' ' : byte);
        while (byte == '\t' && length % TAB_WIDTH);
    }
    line[length] = '\0';
    return byte != EOF || length > 0;
}

static bool draw_lines(const struct frame *frame, struct area area, struct error *error)
{
    FILE *file = fopen(frame->file, "re");
    if (!file)
        return FAIL(error, "No source (%s): %s", strerror(errno), frame->file);
    int first = frame->line > area.height / 2 ? frame->line - area.height / 2 : 1, number = 1;
    char line[MOST_LINE_BYTES];
    for (; number - first < area.height && read_line(file, line); number++) {
        if (number < first)
            continue;
        bool is_call = number == frame->line;
        struct pen pen = draw_row(area, number - first, STYLE_PLAIN);
        draw_format(&pen, is_call ? STYLE_WARNING : STYLE_PLACE, "%s%5d  ", is_call ? ">" : " ",
                    number);
        draw_text(&pen, is_call ? STYLE_STRONG : STYLE_PLAIN, line);
    }
    fclose(file);
    return number > frame->line ||
           FAIL(error, "The file has changed: it has no line %d", frame->line);
}

void source_draw(const struct frame *frame, struct area area)
{
    struct error error;
    if (!find(frame, &error) || !draw_lines(frame, area, &error)) {
        struct pen pen = draw_row(area, 0, STYLE_PLAIN);
        draw_text(&pen, STYLE_PLAIN, error.message);
    }
}

bool source_edit(const struct frame *frame, struct error *error)
{
    if (!find(frame, error))
        return false;
    const char *editor = "vi", *names[] = {"VISUAL", "EDITOR"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = getenv(names[i]);
        editor = value && *value ? value : editor;
    }
    /* The editor is a shell command, as for git. The path is neither that nor an option. */
    AUTO_FREE char *script = xformat("%s \"$@\"", editor), *line = xformat("+%d", frame->line);
    AUTO_FREE char *path = xformat("%s%s", *frame->file == '/' ? "" : "./", frame->file);
    int status = terminal_run((char *[]){"/bin/sh", "-c", script, "sh", line, path, NULL});
    return status == 0 ||
           FAIL(error, "The editor '%s' %s; set EDITOR", editor,
                status < 0 || WEXITSTATUS(status) >= 126 ? "cannot be run" : "failed");
}
