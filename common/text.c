#include "common/text.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#include "common/memory.h"

size_t text_decode(const char *text, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (*code < 0x80)
        return 1;
    if (*code < 0xc0 || *code > 0xf4)
        return 0;
    size_t length = *code < 0xe0 ? 2 : *code < 0xf0 ? 3 : 4;
    *code &= 0x7fu >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fu);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < least[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

/* C0, DEL, C1, and the marks that break lines or reorder the text around them. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

char *text_printable(const char *text)
{
    char *copy = xcalloc(strlen(text) * 4 + 1, 1), *next = copy;
    while (*text) {
        uint32_t code;
        size_t length = text_decode(text, &code);
        if (length == 0 || is_control(code)) {
            next += sprintf(next, "\\x%02x", (unsigned char)*text++);
        } else {
            next = mempcpy(next, text, length);
            text += length;
        }
    }
    return xrealloc(copy, (size_t)(next - copy) + 1);
}

int text_step(const char **printable, uint32_t *code)
{
    *printable += text_decode(*printable, code);
    return *code >= 0x80 && wcwidth((wchar_t)*code) == 2 ? 2 : 1;
}

int text_width(const char *printable)
{
    int width = 0;
    for (uint32_t code; *printable;)
        width += text_step(&printable, &code);
    return width;
}

char *text_quoted_for_shell(const char *path)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./@:,";
    const char *prefix = *path == '-' ? "./" : "";
    if (!path[strspn(path, plain)])
        return xformat("%s%s", prefix, path);
    char *text = xcalloc(strlen(path) * 4 + 5, 1), *next = stpcpy(stpcpy(text, "'"), prefix);
    for (; *path; path++)
        next = *path == '\'' ? stpcpy(next, "'\\''") : mempcpy(next, path, 1);
    *next = '\'';
    return text;
}
