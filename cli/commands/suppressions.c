#include "cli/commands/suppressions.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "common/containers.h"

enum { LARGEST_FILE = 1024 * 1024 };

/* With the no-break and zero-width spaces of pasted text, a byte order mark, and DOS's last byte.
 */
static const char *const blanks[] = {" ",        "\t",           "\f",           "\v",
                                     "\xc2\xa0", "\xe2\x80\x8b", "\xef\xbb\xbf", "\x1a"};

static void put_utf8(char **text, uint32_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    arrput(*text, (char)(leads[more] | code >> 6 * more));
    while (more-- > 0)
        arrput(*text, (char)(0x80 | (code >> 6 * more & 0x3f)));
}

/* Returns an stb_ds array that ends with a NUL. Not iconv, which a static program cannot load. */
static char *to_utf8(const unsigned char *bytes, size_t size)
{
    bool little = size >= 2 && bytes[0] == 0xff && bytes[1] == 0xfe;
    bool big = size >= 2 && bytes[0] == 0xfe && bytes[1] == 0xff;
    char *text = NULL;
    uint32_t high = 0;
    for (size_t i = 0; !little && !big && i < size; i++)
        arrput(text, (char)bytes[i]);
    for (size_t i = 2; (little || big) && i + 1 < size; i += 2) {
        uint32_t unit = (uint32_t)bytes[i + little] << 8 | bytes[i + big];
        if ((unit & 0xfc00) == 0xd800)
            high = 0x10000 + ((unit & 0x3ff) << 10);
        else
            put_utf8(&text, (unit & 0xfc00) == 0xdc00 ? high + (unit & 0x3ff) : unit);
    }
    arrput(text, '\0');
    return text;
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
    char *text = to_utf8((const unsigned char *)bytes, size);
    bool ok =
        strlen(text) + 1 == arrlenu(text) ||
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
    arrfree(text);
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

bool suppressions_match(const char *pattern, const char *text)
{
    bool at_start = *pattern == '^';
    pattern += at_start;
    const char *pattern_end = pattern + strlen(pattern), *text_end = text + strlen(text);
    bool at_end = pattern_end > pattern && pattern_end[-1] == '$';
    pattern_end -= at_end;

    for (;; at_start = false) {
        const char *star = memchr(pattern, '*', (size_t)(pattern_end - pattern));
        size_t length = (size_t)((star ? star : pattern_end) - pattern);
        if (length > (size_t)(text_end - text))
            return false;
        if (!star && at_end)
            return (!at_start || text + length == text_end) &&
                   memcmp(text_end - length, pattern, length) == 0;
        const char *found = memmem(text, (size_t)(text_end - text), pattern, length);
        if (!found || (at_start && found != text))
            return false;
        if (!star)
            return true;
        text = found + length;
        pattern = star + 1;
    }
}
