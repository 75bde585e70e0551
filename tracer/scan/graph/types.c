#include "tracer/scan/graph/types.h"

#include <ctype.h>
#include <string.h>

#include "common/containers.h"
#include "symbolizer/demangle.h"

enum {
    LONGEST_NAME = 2048,
    MOST_VTABLES = 200000, /* candidates, each of which may need reads from a file */
    SHORTEST_TEXT = 5,
    TEXT_EXAMINED = 128,
    LOOK_AHEAD = 16,
};

static bool read_mangled_name(const struct image *image, uint64_t address, char name[LONGEST_NAME])
{
    for (size_t length = 0, part; length < LONGEST_NAME; length += part) {
        part = CPU_PAGE - (address + length) % CPU_PAGE;
        part = part < LONGEST_NAME - length ? part : LONGEST_NAME - length;
        if (!image_read(image, address + length, name + length, part))
            return false;
        if (memchr(name + length, 0, part))
            return true;
    }
    return false;
}

/*
 * Returns what follows `prefix` in the readable form of `symbol`, for the caller to free; or NULL.
 */
static char *class_in_symbol(const char *symbol, const char *prefix)
{
    AUTO_FREE char *readable = demangle(symbol);
    return strncmp(readable, prefix, strlen(prefix)) == 0 ? xstrdup(readable + strlen(prefix))
                                                          : NULL;
}

/* Before a vtable come the offset of the whole object, and a std::type_info with a name. */
static char *class_of_vtable(const struct census *census, uint64_t vtable)
{
    uint64_t before[2], info[2];
    if (!image_read(census->image, vtable - sizeof before, before, sizeof before) || before[0])
        return NULL;
    if (!before[1]) {
        const struct elf_object *symbol = scan_modules_global_at(census->modules, vtable);
        return symbol ? class_in_symbol(symbol->name, "vtable for ") : NULL;
    }
    char name[LONGEST_NAME];
    if (!scan_modules_find(census->modules, before[1]) ||
        !image_read(census->image, before[1], info, sizeof info) ||
        !scan_modules_find(census->modules, info[0]) ||
        !scan_modules_find(census->modules, info[1]) ||
        !read_mangled_name(census->image, info[1], name))
        return NULL;
    /* A star marks a class that is local to one file. Anything else would be a built-in type. */
    const char *mangled = name + (name[0] == '*');
    if (!isdigit((unsigned char)*mangled) && (!*mangled || !strchr("NSZ", *mangled)))
        return NULL;
    AUTO_FREE char *symbol = xformat("_ZTS%s", mangled);
    return class_in_symbol(symbol, "typeinfo name for ");
}

/* The block of make_shared has the vtable of its counter, whose first argument is the class. */
static char *shorten(const char *name)
{
    static const char *const counters[] = {"std::_Sp_counted_ptr_inplace<",
                                           "std::__1::__shared_ptr_emplace<"};
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        if (strncmp(name, counters[i], strlen(counters[i])) != 0)
            continue;
        const char *start = name + strlen(counters[i]), *end = start;
        for (int depth = 0; *end && (depth || *end != ','); end++)
            depth += (*end == '<' || *end == '(') - (*end == '>' || *end == ')');
        return xformat("std::make_shared<%.*s>", (int)(end - start), start);
    }
    return xstrdup(name);
}

static uint32_t type_of_vtable(struct census *census, struct key_table *seen, uint64_t vtable)
{
    uint64_t known = key_table_get(seen, vtable, 0);
    if (known)
        return (uint32_t)(known - 1);
    if (seen->count >= MOST_VTABLES || !scan_modules_find(census->modules, vtable))
        return 0;
    AUTO_FREE char *name = class_of_vtable(census, vtable);
    AUTO_FREE char *shorter = name ? shorten(name) : NULL;
    uint32_t type = shorter ? census_type(census, shorter) : 0;
    key_table_put(seen, vtable, 0, type + 1);
    return type;
}

static size_t printable_length(const uint8_t *bytes, size_t size)
{
    size_t length = 0;
    while (length < size) {
        uint8_t byte = bytes[length];
        size_t more = byte >= 0xf5 ? 0 : byte >= 0xf0 ? 3 : byte >= 0xe0 ? 2 : byte >= 0xc2;
        if (!more && (byte >= 0x7f || (byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r')))
            break;
        for (size_t i = 1; i <= more; i++)
            if (length + i < size && (bytes[length + i] & 0xc0) != 0x80)
                return length;
        length += 1 + more;
    }
    return length;
}

/* Text fills about half of its block or more. It may follow a short header, as redis's does. */
static bool is_text(const struct image *image, const uint8_t *bytes, size_t size)
{
    static const size_t headers[] = {0, 1, 3, 5};
    /* Most blocks begin with a pointer or a small number, and so end their first word with 0. */
    if (size > 32 && !bytes[7])
        return false;
    for (size_t i = 0; i < COUNT_OF(headers) && headers[i] < size; i++) {
        size_t length = printable_length(bytes + headers[i], size - headers[i]);
        if (length < (i ? 8 : SHORTEST_TEXT) || length + 8 < size / 2)
            continue;
        /* The six bytes of a pointer can all be printable. */
        uint64_t first = 0;
        memcpy(&first, bytes, size < sizeof first ? size : sizeof first);
        return length >= 8 || !image_find(image, first);
    }
    return false;
}

void types_name(struct graph *graph)
{
    struct census *census = graph->census;
    struct key_table seen = {0};
    graph->text_type = census_type(census, "text");
    for (struct block *block = census->blocks; block < census->blocks + graph->count; block++) {
        const uint8_t *bytes = block->type ? NULL : cursor_at(&graph->cursor, block->address);
        if (!bytes)
            continue;
        uint64_t room = graph->cursor.start + graph->cursor.size - block->address;
        if (block + LOOK_AHEAD < census->blocks + graph->count &&
            block[LOOK_AHEAD].address - block->address < room)
            __builtin_prefetch(bytes + (block[LOOK_AHEAD].address - block->address));
        uint64_t first = block->size >= 8 ? cursor_word(&graph->cursor, block->address) : 0;
        uint32_t type = 0;
        if (first >= CPU_PAGE && first < CPU_ADDRESS_LIMIT && first % 8 == 0)
            type = type_of_vtable(census, &seen, first);
        room = room < TEXT_EXAMINED ? room : TEXT_EXAMINED;
        if (!type && is_text(census->image, bytes, block->size < room ? block->size : room))
            type = graph->text_type;
        block->type = type & 0xfffff;
    }
    key_table_destroy(&seen);
}
