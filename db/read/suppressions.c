#include "db/read/suppressions.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/containers.h"
#include "db/read/query.h"
#include "db/read/sql.h"

enum { LARGEST_FILE = 1024 * 1024 };

/*
 * With the no-break and zero-width spaces of pasted text, a byte order mark, and DOS's last byte.
 */
static const char *const blanks[] = {" ",        "\t",           "\f",           "\v",
                                     "\xc2\xa0", "\xe2\x80\x8b", "\xef\xbb\xbf", "\x1a"};

/* Returns NULL if the bytes hold a NUL character, as no text does. The caller frees the text. */
static char *to_utf8(const char *bytes, size_t size)
{
    if (size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0))
        return sql_decode_utf16(bytes, size);
    return memchr(bytes, '\0', size) ? NULL : xformat("%.*s", (int)size, bytes);
}

static size_t blank_at(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(blanks); i++)
        if (strncmp(text, blanks[i], strlen(blanks[i])) == 0)
            return strlen(blanks[i]);
    return 0;
}

static char *skip_blanks(char *text)
{
    for (size_t length; (length = blank_at(text));)
        text += length;
    return text;
}

/* Cuts off blanks and a comment. A # within a word is part of it, as in {lambda()#1}. */
static char *trim(char *line)
{
    char *start = skip_blanks(line), *end = start;
    for (char *word = start; *word && *word != '#'; word = skip_blanks(end))
        for (end = word; *end && !blank_at(end);)
            end++;
    *end = '\0';
    return start;
}

static bool parse_line(char *line, char ***patterns, struct error *error)
{
    line = trim(line);
    if (!*line)
        return true;
    if (*line == '{')
        return FAIL(error, "this is valgrind's format; write one leak:FUNCTION a line instead");
    char *colon = strncasecmp(line, "leak", 4) == 0 ? skip_blanks(line + 4) : NULL;
    if (!colon || *colon != ':')
        return FAIL(error, "'%.60s' is not a suppression; write leak:PATTERN, or # for a comment",
                    line);
    const char *pattern = skip_blanks(colon + 1);
    if (!pattern[strspn(pattern, "^$")])
        return FAIL(error, "the pattern is empty; name a function, source file or library");
    FOR_EACH (known, *patterns)
        if (strcmp(*known, pattern) == 0)
            return true;
    arrput(*patterns, xstrdup(pattern));
    return true;
}

bool suppressions_parse(const char *name, const char *bytes, size_t size, char ***patterns,
                        struct error *error)
{
    AUTO_FREE char *text = to_utf8(bytes, size);
    bool ok =
        text ||
        FAIL(error, "cannot read suppressions from %s: it is not text; save it as UTF-8", name);
    char *line = text;
    for (unsigned number = 1; ok && *line; number++) {
        char *end = line + strcspn(line, "\r\n");
        char *next = end + (*end == '\r');
        next += *next == '\n';
        *end = '\0';
        ok = parse_line(line, patterns, error) ||
             FAIL(error, "%s, line %u: %s", name, number, error->message);
        line = next;
    }
    return ok;
}

bool suppressions_read(const char *path, char ***patterns, struct error *error)
{
    AUTO_FREE char *bytes = xrealloc(NULL, LARGEST_FILE + 1);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    size_t size = 0;
    ssize_t got = -1;
    while (fd >= 0 && (got = read(fd, bytes + size, LARGEST_FILE + 1 - size)) > 0)
        size += (size_t)got;
    if (got < 0)
        return FAIL(error, "cannot read suppressions from %s: %s", path, strerror(errno));
    if (size > LARGEST_FILE)
        return FAIL(error, "cannot read suppressions from %s: it is over 1 MiB", path);
    return suppressions_parse(path, bytes, size, patterns, error);
}

bool suppressions_load(struct trace *trace, char ***patterns, struct error *error)
{
    struct query query =
        query_start(trace, "SELECT DISTINCT text FROM suppressions WHERE text NOT NULL", error);
    while (query_next(&query)) {
        AUTO_FREE char *text = xstrdup(query_text(&query, 0));
        /* The user cannot mend a bad line here, so it only suppresses nothing. */
        struct error ignored;
        for (char *rest = text, *line; (line = strsep(&rest, "\r\n"));)
            parse_line(line, patterns, &ignored);
    }
    return query_finish(&query);
}
