#include "cli/formats/print.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/containers.h"
#include "common/lines.h"
#include "common/text.h"
#include "db/describe/notes.h"
#include "db/describe/overview.h"

void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *line = xvformat(format, arguments);
    va_end(arguments);
    size_t length = strlen(line);
    while (length > 0 && line[length - 1] == ' ')
        line[--length] = '\0';
    AUTO_FREE char *printable = text_printable(line);
    puts(printable);
}

void print_lines(char **lines)
{
    FOR_EACH (line, lines)
        print_line("%s", *line);
    lines_free(lines);
}

void print_notes(const struct profile *profile)
{
    char **notes = notes_of(profile);
    FOR_EACH (note, notes)
        print_line("Note      %s", *note);
    lines_free(notes);
}

static void print_overview(const struct profile *profile, bool with_scans)
{
    char **lines = NULL;
    overview_recording(profile->summary, &lines);
    overview_rss(profile->summary, &profile->filter, &lines);
    if (with_scans)
        overview_scans(profile, &lines);
    print_lines(lines);
    print_notes(profile);
    putchar('\n');
}

void print_recording(const struct profile *profile)
{
    print_overview(profile, false);
}

void print_scanned(const struct profile *profile)
{
    print_overview(profile, true);
}
