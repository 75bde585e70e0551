#include "common/lines.h"

#include <stdarg.h>

#include "common/containers.h"

void lines_extend(char **line, const char *format, ...)
{
    AUTO_FREE char *old = *line;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *more = xvformat(format, arguments);
    va_end(arguments);
    *line = xformat("%s%s", old ? old : "", more);
}

void lines_free(char **lines)
{
    FOR_EACH (line, lines)
        free(*line);
    arrfree(lines);
}
