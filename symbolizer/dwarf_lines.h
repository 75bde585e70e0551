/*
 * A unit's line table. libdw sorts all rows by address, and so mixes the rows of real code with
 * those of functions that the linker dropped, which stay behind at address 0 and up. Here each
 * sequence of rows is kept apart, and a dropped one is left out whole.
 */
#pragma once

#include <libelf.h>
#include <stdint.h>

#include "symbolizer/ranges.h"

struct line_row {
    uint64_t address;
    uint32_t file; /* a number for dwarf_filesrc */
    uint32_t line;
};

/* Starts zeroed. All three are stb_ds arrays. */
struct line_table {
    struct line_row *rows;
    struct range *sequences; /* values index `bounds` */
    size_t *bounds;          /* the rows of sequence N are from bounds[N] up to bounds[N + 1] */
};

/*
 * Reads the table at `offset` of `section`, which is .debug_line, as far as it is intact. A
 * sequence that starts below `lowest_code` is taken for dropped.
 */
void dwarf_lines_read(struct line_table *table, const Elf_Data *section, uint64_t offset,
                      uint64_t lowest_code);
void dwarf_lines_destroy(struct line_table *table);

/* The row that covers `address`, or NULL. */
const struct line_row *dwarf_lines_find(const struct line_table *table, uint64_t address);
