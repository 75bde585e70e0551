#include "common/pattern.h"

#include <string.h>

struct glob {
    const char *start, *end;
    bool open_start, open_end; /* as if a * stood there */
    char any_byte;             /* '?', or NUL if there is no such wildcard */
};

/* After a mismatch, only the latest star need take one byte more. */
static bool fits(struct glob glob, const char *text)
{
    const char *at = glob.start, *after_star = glob.open_start ? at : NULL, *retry = text;
    while (*text && !(at == glob.end && glob.open_end)) {
        if (at < glob.end && *at == '*') {
            after_star = ++at;
            retry = text;
        } else if (at < glob.end && (*at == *text || *at == glob.any_byte)) {
            at++, text++;
        } else if (after_star) {
            at = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    return at + strspn(at, "*") >= glob.end;
}

bool pattern_match(const char *pattern, const char *text)
{
    return fits((struct glob){.start = pattern, .end = strchr(pattern, '\0'), .any_byte = '?'},
                text);
}

bool pattern_find(const char *pattern, const char *text)
{
    struct glob glob = {.open_start = *pattern != '^', .end = strchr(pattern, '\0')};
    glob.start = pattern + !glob.open_start;
    glob.open_end = glob.end == glob.start || glob.end[-1] != '$';
    glob.end -= !glob.open_end;
    return fits(glob, text);
}
