#include "tracer/scan/allocators/python_types.h"

#include <string.h>

#include "common/containers.h"
#include "tracer/scan/image/cursor.h"

/* These offsets and flags are the same from 3.9 to 3.14. */
enum {
    OBJECT_TYPE = 8,
    TYPE_NAME = 24,
    TYPE_FLAGS = 168,
    LIST_ITEMS = 24,
    DICT_KEYS = 32,
    SET_TABLE = 40,
    BYTEARRAY_BYTES = 32,

    HAS_MANAGED_PARTS = 3 << 3, /* its weak references or its dict lie before the object */
    HAS_GC = 1 << 14,
    IS_LIST = 1 << 25,
    IS_DICT = 1 << 29,
    PREFIX_STEP = 16, /* the size of the collector's header, and of the managed parts */
    MOST_PREFIX = 2 * PREFIX_STEP,
};
#define IS_TYPE (UINT64_C(1) << 31)

struct python_type {
    uint32_t id;     /* from census_type; 0 if the address is no type */
    uint32_t prefix; /* the bytes of a block that come before the object */
    /* Where an object points to a block that holds its contents, and that block's type; or 0. */
    uint32_t contents, contents_id;
};

struct namer {
    struct census *census;
    struct image_cursor blocks;
    uint64_t type_of_types;
    struct {
        uint64_t key;
        struct python_type value;
    } * types;
};

bool python_types_are_there(const struct census *census)
{
    return scan_modules_symbol(census->modules, "_PyRuntime") != 0;
}

static bool read_name(const struct image *image, uint64_t address, char *name, size_t size)
{
    for (size_t i = 0; i + 1 < size; i++) {
        if (!image_read(image, address + i, name + i, 1))
            return false;
        if (!name[i])
            return i > 0;
    }
    name[size - 1] = '\0';
    return true;
}

/* A type is an object whose own type is `type`, or a metaclass. */
static bool is_type(const struct namer *namer, uint64_t address)
{
    enum { MOST_METACLASSES = 8 };
    const struct image *image = namer->census->image;
    for (int i = 0; i < MOST_METACLASSES; i++) {
        address = image_word(image, address + OBJECT_TYPE);
        if (address == namer->type_of_types)
            return true;
        if (!(image_word(image, address + TYPE_FLAGS) & IS_TYPE))
            break;
    }
    return false;
}

static void describe_contents(struct census *census, const char *name, uint64_t flags,
                              struct python_type *type)
{
    bool is_set = strcmp(name, "set") == 0 || strcmp(name, "frozenset") == 0;
    type->contents = flags & IS_LIST                  ? LIST_ITEMS
                     : flags & IS_DICT                ? DICT_KEYS
                     : is_set                         ? SET_TABLE
                     : strcmp(name, "bytearray") == 0 ? BYTEARRAY_BYTES
                                                      : 0;
    AUTO_FREE char *contents_name = xformat("%s (contents)", name);
    type->contents_id = type->contents ? census_type(census, contents_name) : 0;
}

static struct python_type type_at(struct namer *namer, uint64_t address)
{
    /* Most candidates are no types, and are not worth remembering. */
    if (!address || !is_type(namer, address))
        return (struct python_type){0};
    ptrdiff_t known = hmgeti(namer->types, address);
    if (known >= 0)
        return namer->types[known].value;
    const struct image *image = namer->census->image;
    struct python_type type = {0};
    char name[200];
    if (read_name(image, image_word(image, address + TYPE_NAME), name, sizeof name)) {
        uint64_t flags = image_word(image, address + TYPE_FLAGS);
        type.id = census_type(namer->census, name);
        type.prefix =
            (flags & HAS_GC ? PREFIX_STEP : 0u) + (flags & HAS_MANAGED_PARTS ? PREFIX_STEP : 0u);
        if (type.id && flags & HAS_GC) {
            namer->census->types[type.id - 1].links_end = (uint8_t)type.prefix;
            namer->census->has_collector = true;
        }
        describe_contents(namer->census, name, flags, &type);
    }
    hmput(namer->types, address, type);
    return type;
}

/* A table of pointers may have a type as its second, but then its first is no count. */
static bool is_reference_count(const struct namer *namer, uint64_t word)
{
    enum { LOWEST_MAPPING = 1 << 16 };
    return word && (word < LOWEST_MAPPING || !image_find(namer->census->image, word));
}

static void name_block(struct namer *namer, struct block *block)
{
    enum { ID_MASK = (1 << 20) - 1 };
    for (uint64_t prefix = 0; prefix <= MOST_PREFIX && prefix + PREFIX_STEP <= block->size;
         prefix += PREFIX_STEP) {
        uint64_t object = block->address + prefix;
        if (!is_reference_count(namer, cursor_word(&namer->blocks, object)))
            continue;
        struct python_type type = type_at(namer, cursor_word(&namer->blocks, object + OBJECT_TYPE));
        if (!type.id || type.prefix != prefix)
            continue;
        block->type = type.id & ID_MASK;
        uint64_t address = type.contents ? cursor_word(&namer->blocks, object + type.contents) : 0;
        struct block *contents = address ? census_find(namer->census, address) : NULL;
        if (contents && contents != block && contents->address == address)
            contents->type = type.contents_id & ID_MASK;
        return;
    }
}

void python_types_name(struct census *census)
{
    struct namer namer = {.census = census,
                          .blocks = {.image = census->image},
                          .type_of_types = scan_modules_symbol(census->modules, "PyType_Type")};
    if (namer.type_of_types)
        FOR_EACH (block, census->blocks)
            if (!block->type)
                name_block(&namer, block);
    hmfree(namer.types);
}
