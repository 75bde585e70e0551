#include "cli/formats/export.h"

#include <string.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/text.h"

bool export_keep_going(const struct export_job *job, size_t done, size_t all)
{
    if (done % 1024 == 0 && job->progress.keep_going)
        job->progress.keep_going(job->progress.context, (double)done / (double)all);
    return !ferror(job->out);
}

int64_t export_start_time(const struct summary *summary)
{
    struct tm time = {0};
    time_t seconds = strptime(summary->started, "%Y-%m-%dT%H:%M:%S", &time) ? timegm(&time) : 0;
    return seconds > 0 && seconds < INT64_MAX / SECOND ? seconds * SECOND : 0;
}

char *export_escape(const char *text, const char *reserved)
{
    AUTO_FREE char *printable = text_printable(text);
    char *escaped = xcalloc(strlen(printable) * 4 + 1, 1), *next = escaped;
    for (const char *at = printable; *at; at++) {
        if (strchr(reserved, *at))
            next += sprintf(next, "\\x%02x", (unsigned char)*at);
        else
            *next++ = *at;
    }
    return xrealloc(escaped, (size_t)(next - escaped) + 1);
}

void export_line(const struct export_job *job, const char *prefix, const char *text,
                 const char *reserved)
{
    AUTO_FREE char *escaped = export_escape(text, reserved);
    fprintf(job->out, "%s%s\n", prefix, escaped);
}
