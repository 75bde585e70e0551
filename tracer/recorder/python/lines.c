/* CPython describes the formats in Objects/lnotab_notes.txt and InternalDocs/code_objects.md. */
#include "tracer/recorder/python/lines.h"

#include <limits.h>

/* 3.9: pairs of a step in the code and the step in lines that is taken there. */
static int64_t find_in_lnotab(const struct line_table *table, int64_t offset)
{
    int64_t line = table->first_line, start = 0;
    for (size_t i = 0; i + 1 < table->size && (start += table->bytes[i]) <= offset; i += 2)
        line += (int8_t)table->bytes[i + 1];
    return line;
}

/* 3.10: pairs of the length of a range of code and the step to its line. */
static int64_t find_in_ranges(const struct line_table *table, int64_t offset)
{
    enum { NO_LINE = -128 };
    int64_t line = table->first_line, end = 0;
    for (size_t i = 0; i + 1 < table->size; i += 2) {
        int step = table->bytes[i + 1] < 128 ? table->bytes[i + 1] : table->bytes[i + 1] - 256;
        line += step == NO_LINE ? 0 : step;
        end += table->bytes[i];
        if (offset < end)
            return step == NO_LINE ? 0 : line;
    }
    return 0;
}

/* Six bits a byte, lowest first, with the sign in the lowest bit of the number. */
static int64_t read_signed_varint(const struct line_table *table, size_t at)
{
    enum { MORE = 64, MOST_BITS = 36 };
    uint64_t value = 0;
    for (int shift = 0; at < table->size && shift < MOST_BITS; shift += 6, at++) {
        value |= (uint64_t)(table->bytes[at] % MORE) << shift;
        if (!(table->bytes[at] & MORE))
            break;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* From 3.11 on: entries of any length, whose first byte alone has its top bit set. */
static int64_t find_in_locations(const struct line_table *table, int64_t offset)
{
    enum { FIRST_BYTE = 128, SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, NO_LINE = 15 };
    int64_t line = table->first_line, end = 0;
    for (size_t i = 0; i < table->size; i++) {
        if (!(table->bytes[i] & FIRST_BYTE))
            continue;
        int form = table->bytes[i] >> 3 & 15, units = (table->bytes[i] & 7) + 1;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += read_signed_varint(table, i + 1);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            line += form - SAME_LINE;
        end += (int64_t)units * 2;
        if (offset < end)
            return form == NO_LINE ? 0 : line;
    }
    return 0;
}

int line_table_find(const struct line_table *table, int64_t offset)
{
    int64_t line = offset < 0                      ? table->first_line
                   : table->format == LINES_LNOTAB ? find_in_lnotab(table, offset)
                   : table->format == LINES_RANGES ? find_in_ranges(table, offset)
                                                   : find_in_locations(table, offset);
    return line > 0 && line <= INT_MAX ? (int)line : 0;
}
