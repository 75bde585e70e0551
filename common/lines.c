#include "common/lines.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/containers.h"

void lines_extend(char **line, const char *format, ...)
{
    AUTO_FREE char *old = *line;
    AUTO_FREE char *more = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&more, format, arguments) < 0)
        abort();
    va_end(arguments);
    *line = xformat("%s%s", old ? old : "", more);
}

void lines_free(char **lines)
{
    FOR_EACH (line, lines)
        free(*line);
    arrfree(lines);
}
