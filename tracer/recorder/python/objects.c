#include "tracer/recorder/python/objects.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "tracer/linux/proc.h"

enum { MOST_CHARACTERS = 4096, MOST_BYTES = 16 << 20 };

/* The bits of a string's state. */
enum { KIND_SHIFT = 2, KIND_MASK = 7, IS_COMPACT = 0x20, IS_ASCII = 0x40 };

uint64_t object_word(const struct object_reader *reader, uint64_t address)
{
    uint64_t word;
    return proc_peek(reader->memory, address, &word, sizeof word) ? word : 0;
}

/* Writes up to four bytes, and returns their end. */
static char *put_character(char *out, uint32_t code)
{
    /* Python keeps each byte of a file's name that is not UTF-8 as one of these surrogates. */
    bool is_raw_byte = code >= 0xdc80 && code <= 0xdcff;
    if (is_raw_byte || (code && code < 0x80)) {
        *out++ = (char)code;
        return out;
    }
    if (!code || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        code = 0xfffd;
    int following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    *out++ = (char)(0xff80u >> following | code >> 6 * following);
    while (following--)
        *out++ = (char)(0x80 | (code >> 6 * following & 0x3f));
    return out;
}

char *object_string(const struct object_reader *reader, uint64_t address)
{
    uint64_t header[STRING_STATE / 8 + 1];
    if (!proc_peek(reader->memory, address, header, sizeof header))
        return NULL;
    uint64_t state = header[STRING_STATE / 8], length = header[OBJECT_LENGTH / 8];
    size_t width = state >> KIND_SHIFT & KIND_MASK;
    if (width != 1 && width != 2 && width != 4)
        return NULL;
    /* An instance of a subclass of str has a pointer where the characters would be. */
    uint64_t start = !(state & IS_COMPACT)
                         ? object_word(reader, address + reader->offsets->other_text)
                     : state & IS_ASCII ? address + reader->offsets->ascii_text
                                        : address + reader->offsets->other_text;
    length = length < MOST_CHARACTERS ? length : MOST_CHARACTERS;
    AUTO_FREE char *characters = xcalloc(length + 1, width);
    if (length && !proc_peek(reader->memory, start, characters, length * width))
        return NULL;

    char *text = xcalloc(length * 4 + 1, 1), *end = text;
    for (size_t i = 0; i < length; i++) {
        uint32_t code = 0;
        memcpy(&code, characters + i * width, width);
        end = put_character(end, code);
    }
    return xrealloc(text, (size_t)(end - text) + 1);
}

uint8_t *object_bytes(const struct object_reader *reader, uint64_t address, size_t *size)
{
    *size = object_word(reader, address + OBJECT_LENGTH);
    if (*size > MOST_BYTES)
        return NULL;
    /* A bytes object has a NUL after its contents. */
    uint8_t *bytes = xcalloc(*size + 1, 1);
    if (proc_peek(reader->memory, address + BYTES_CONTENTS, bytes, *size + 1))
        return bytes;
    free(bytes);
    return NULL;
}
