#include "db/write/pages.h"

#include <endian.h>
#include <string.h>

enum { INTERIOR = 0x05, LEAF = 0x0d, INTERIOR_HEADER = 12, LEAF_HEADER = 8 };
enum { AT_CELL_COUNT = 3, AT_CONTENT = 5, AT_LAST_CHILD = 8, AT_PAGE_COUNT = 28 };
enum { TYPE_NULL = 0, TYPE_REAL = 7, TYPE_ZERO = 8, TYPE_EMPTY_TEXT = 13 };

/* With these, a record's header and each of its types take one byte. */
enum { LONGEST_TEXT = 57, LONGEST_RECORD = TABLE_MOST_COLUMNS * (1 + LONGEST_TEXT) + 16 };

static uint8_t *page_at(const struct pages *pages, uint32_t number)
{
    return pages->bytes + (size_t)(number - 1) * PAGES_SIZE;
}

static size_t get_short(const uint8_t *at)
{
    return (size_t)at[0] << 8 | at[1];
}

static void put_short(uint8_t *at, size_t value)
{
    memcpy(at, &(uint16_t){htobe16((uint16_t)value)}, sizeof(uint16_t));
}

static void put_page_number(uint8_t *at, uint32_t number)
{
    memcpy(at, &(uint32_t){htobe32(number)}, sizeof number);
}

/* For values below 2^56, which need no ninth byte. */
static size_t varint_size(uint64_t value)
{
    return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

static uint8_t *put_varint(uint8_t *at, uint64_t value)
{
    for (size_t rest = varint_size(value) - 1; rest > 0; rest--)
        *at++ = (uint8_t)(value >> 7 * rest | 0x80);
    *at = value & 0x7f;
    return at + 1;
}

/* Always writes eight bytes, so that no branch depends on the value. */
static uint8_t *put_integer(uint8_t *at, uint8_t *type, int64_t value)
{
    static const uint8_t types[] = {1, 2, 3, 4, 5, 5, 6, 6}, sizes[] = {1, 2, 3, 4, 6, 6, 8, 8};
    unsigned more_bytes = (unsigned)(63 - __builtin_clrsbll(value)) / 8;
    unsigned size = sizes[more_bytes];
    memcpy(at, &(uint64_t){htobe64((uint64_t)value << (64 - 8 * size))}, sizeof value);
    bool is_bit = (uint64_t)value <= 1;
    *type = is_bit ? (uint8_t)(TYPE_ZERO + value) : types[more_bytes];
    return at + (is_bit ? 0 : size);
}

/* As a NUMERIC column would, this stores a whole number as an integer. */
static uint8_t *put_real(uint8_t *at, uint8_t *type, double value)
{
    if (value >= 0 && value < 0x1p53 && value == (double)(int64_t)value)
        return put_integer(at, type, (int64_t)value);
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    memcpy(at, &(uint64_t){htobe64(bits)}, sizeof bits);
    *type = TYPE_REAL;
    return at + sizeof bits;
}

static uint8_t *put_text(uint8_t *at, uint8_t *type, const char *text)
{
    size_t length = strlen(text);
    if (length > LONGEST_TEXT)
        return NULL;
    *type = (uint8_t)(TYPE_EMPTY_TEXT + 2 * length);
    return mempcpy(at, text, length);
}

/* Returns the end of the value, or NULL. */
static uint8_t *put_value(uint8_t *at, uint8_t *type, const struct column *column, const char *row)
{
    const void *field = row + column->offset;
    int64_t number = *(const int64_t *)field;
    if (column->type == COLUMN_INTEGER || (column->type == COLUMN_ID && number))
        return put_integer(at, type, number);
    if (column->type == COLUMN_REAL)
        return put_real(at, type, *(const double *)field);
    if (column->type == COLUMN_LASTING_TEXT && number)
        return put_text(at, type, *(const char *const *)field);
    *type = TYPE_NULL;
    return column->type == COLUMN_ID || column->type == COLUMN_LASTING_TEXT ? at : NULL;
}

/* Returns its size, or 0. A column that stands for the rowid is stored as NULL. */
static size_t put_record(uint8_t *record, const struct table *table, const char *row)
{
    const struct column *first = &table->columns[1], *end = first;
    while (end->name)
        end++;
    uint8_t *type = record + 1;
    if (!table->has_bare_rowid)
        *type++ = TYPE_NULL;
    uint8_t *at = type + (end - first);
    record[0] = (uint8_t)(at - record);
    for (const struct column *column = first; at && column < end; column++)
        at = put_value(at, type++, column, row);
    return at ? (size_t)(at - record) : 0;
}

static void begin_page(uint8_t *page, uint8_t type)
{
    memset(page, 0, INTERIOR_HEADER);
    page[0] = type;
    put_short(page + AT_CONTENT, PAGES_SIZE);
}

/* Cells fill a page from its end, and their offsets follow its header. */
static bool leaf_has_room(const uint8_t *page, size_t size)
{
    size_t offsets_end = LEAF_HEADER + 2 * (get_short(page + AT_CELL_COUNT) + 1);
    return offsets_end + size <= get_short(page + AT_CONTENT);
}

static uint8_t *add_cell(uint8_t *page, size_t header, size_t size)
{
    size_t count = get_short(page + AT_CELL_COUNT), content = get_short(page + AT_CONTENT);
    put_short(page + header + 2 * count, content - size);
    put_short(page + AT_CELL_COUNT, count + 1);
    put_short(page + AT_CONTENT, content - size);
    return page + content - size;
}

static void begin_leaf(struct pages *pages, struct page_tree *tree)
{
    _Static_assert(INTERIOR_HEADER + PAGES_MOST * 14 < PAGES_SIZE, "a root can list every page");
    uint8_t *root = page_at(pages, tree->root);
    if (tree->leaf) {
        uint64_t id = (uint64_t)tree->last_id;
        uint8_t *cell = add_cell(root, INTERIOR_HEADER, sizeof tree->leaf + varint_size(id));
        put_page_number(cell, tree->leaf);
        put_varint(cell + sizeof tree->leaf, id);
    } else {
        begin_page(root, INTERIOR);
    }
    tree->leaf = ++pages->count;
    begin_page(page_at(pages, tree->leaf), LEAF);
}

bool pages_add_row(struct pages *pages, struct page_tree *tree, const struct table *table,
                   const char *row)
{
    _Static_assert(LEAF_HEADER + LONGEST_RECORD + 20 < PAGES_SIZE, "any row fits a new leaf");
    uint8_t record[LONGEST_RECORD];
    uint64_t id = *(const uint64_t *)row;
    size_t size = put_record(record, table, row);
    size_t cell_size = varint_size(size) + varint_size(id) + size;
    if (!size)
        return false;
    if (!tree->leaf || !leaf_has_room(page_at(pages, tree->leaf), cell_size)) {
        if (pages->count == PAGES_MOST)
            return false;
        begin_leaf(pages, tree);
    }
    uint8_t *cell = add_cell(page_at(pages, tree->leaf), LEAF_HEADER, cell_size);
    memcpy(put_varint(put_varint(cell, size), id), record, size);
    tree->last_id = (int64_t)id;
    return true;
}

/* A root may not have just one child, so a single leaf takes its place. */
void pages_finish(struct pages *pages, const struct page_tree *tree)
{
    uint8_t *root = page_at(pages, tree->root);
    if (get_short(root + AT_CELL_COUNT))
        put_page_number(root + AT_LAST_CHILD, tree->leaf);
    else
        memcpy(root, page_at(pages, tree->leaf), PAGES_SIZE);
    put_page_number(pages->bytes + AT_PAGE_COUNT, pages->count);
}
