#include "symbolizer/dwarf_lines.h"

#include <dwarf.h>

#include "common/containers.h"
#include "symbolizer/reader.h"

/* The state machine of section 6.2 of the DWARF 5 standard, less what names do not need. */
struct machine {
    struct line_table *table;
    uint64_t lowest_code;
    struct reader program;
    uint64_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    const uint8_t *operand_counts; /* of the standard opcodes, from opcode 1 */
    struct line_row row;
};

static const struct line_row first_row = {.file = 1, .line = 1};

static bool read_header(struct machine *machine, struct reader *section)
{
    size_t offset_size;
    machine->program = reader_take_table(section, &offset_size);
    uint64_t version = reader_number(&machine->program, 2);
    if (version >= 5)
        reader_take(&machine->program, 2); /* the sizes of an address and of a segment selector */
    struct reader header =
        reader_take(&machine->program, reader_number(&machine->program, offset_size));
    machine->instruction_size = reader_number(&header, 1);
    if (version >= 4)
        reader_take(&header, 1); /* operations in an instruction */
    reader_take(&header, 1);     /* whether a row starts a statement */
    machine->line_base = (int8_t)reader_number(&header, 1);
    machine->line_range = reader_number(&header, 1);
    machine->opcode_base = reader_number(&header, 1);
    machine->operand_counts = reader_take(&header, machine->opcode_base - 1).next;
    return !header.failed && version >= 2 && version <= 5 && machine->line_range > 0;
}

/* Of several rows for one address, the last describes the instruction. */
static void add_row(struct machine *machine)
{
    struct line_table *table = machine->table;
    if (arrlenu(table->rows) > arrlast(table->bounds) &&
        arrlast(table->rows).address == machine->row.address)
        arrlast(table->rows) = machine->row;
    else
        arrput(table->rows, machine->row);
}

static void end_sequence(struct machine *machine)
{
    struct line_table *table = machine->table;
    size_t first = arrlast(table->bounds);
    if (first < arrlenu(table->rows) && table->rows[first].address >= machine->lowest_code) {
        ranges_add(&table->sequences, table->rows[first].address, machine->row.address,
                   arrlenu(table->bounds) - 1);
        arrput(table->bounds, arrlenu(table->rows));
    } else {
        arrsetlen(table->rows, first);
    }
    machine->row = first_row;
}

static void run_extended(struct machine *machine)
{
    struct reader operation =
        reader_take(&machine->program, reader_leb128(&machine->program, false));
    uint64_t opcode = reader_number(&operation, 1);
    if (opcode == DW_LNE_end_sequence)
        end_sequence(machine);
    else if (opcode == DW_LNE_set_address)
        machine->row.address = reader_number(&operation, operation.left);
}

static void advance_address(struct machine *machine, uint64_t instructions)
{
    machine->row.address += instructions * machine->instruction_size;
}

static void run_standard(struct machine *machine, uint64_t opcode)
{
    struct reader *program = &machine->program;
    switch (opcode) {
    case DW_LNS_copy:
        add_row(machine);
        break;
    case DW_LNS_advance_pc:
        advance_address(machine, reader_leb128(program, false));
        break;
    case DW_LNS_advance_line:
        machine->row.line += (uint32_t)reader_leb128(program, true);
        break;
    case DW_LNS_set_file:
        machine->row.file = (uint32_t)reader_leb128(program, false);
        break;
    case DW_LNS_const_add_pc:
        advance_address(machine, (UINT8_MAX - machine->opcode_base) / machine->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        machine->row.address += reader_number(program, 2);
        break;
    default:
        for (int i = 0; i < machine->operand_counts[opcode - 1]; i++)
            reader_leb128(program, false);
    }
}

/* A special opcode advances both address and line, and adds a row. */
static void run_special(struct machine *machine, uint64_t opcode)
{
    uint64_t number = opcode - machine->opcode_base;
    advance_address(machine, number / machine->line_range);
    machine->row.line += (uint32_t)(machine->line_base + (int)(number % machine->line_range));
    add_row(machine);
}

void dwarf_lines_read(struct line_table *table, const Elf_Data *section, uint64_t offset,
                      uint64_t lowest_code)
{
    struct machine machine = {.table = table, .lowest_code = lowest_code, .row = first_row};
    struct reader reader = {.next = section->d_buf, .left = section->d_size};
    reader_take(&reader, offset);
    if (!read_header(&machine, &reader))
        return;
    arrput(table->bounds, 0);
    while (machine.program.left > 0) {
        uint64_t opcode = reader_number(&machine.program, 1);
        if (opcode >= machine.opcode_base)
            run_special(&machine, opcode);
        else if (opcode == 0)
            run_extended(&machine);
        else
            run_standard(&machine, opcode);
    }
    ranges_sort(table->sequences);
}

void dwarf_lines_destroy(struct line_table *table)
{
    arrfree(table->rows);
    arrfree(table->sequences);
    arrfree(table->bounds);
}

const struct line_row *dwarf_lines_find(const struct line_table *table, uint64_t address)
{
    const struct range *sequence = ranges_find(table->sequences, address, NULL);
    if (!sequence)
        return NULL;
    size_t low = table->bounds[sequence->value], high = table->bounds[sequence->value + 1];
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (table->rows[middle].address <= address)
            low = middle;
        else
            high = middle;
    }
    return &table->rows[low];
}
