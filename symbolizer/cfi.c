#include "symbolizer/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "symbolizer/dwarf_file.h"

struct cfi {
    struct elf_file *file;
    Dwarf_CFI *eh_frame;
    Dwarf *dwarf; /* opened when .eh_frame first fails */
    bool dwarf_tried;
    Elf_Data *entries; /* the bytes of .eh_frame */
    uint64_t entries_address;
};

static void find_entries(struct cfi *cfi)
{
    Elf *elf = elf_file_handle(cfi->file);
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        const char *name = header ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (name && strcmp(name, ".eh_frame") == 0 && header->sh_type != SHT_NOBITS) {
            cfi->entries = elf_rawdata(section, NULL);
            cfi->entries_address = header->sh_addr;
        }
    }
}

struct cfi *cfi_new(struct elf_file *file)
{
    struct cfi *cfi = xcalloc(1, sizeof *cfi);
    cfi->file = file;
    cfi->eh_frame = dwarf_getcfi_elf(elf_file_handle(file));
    find_entries(cfi);
    return cfi;
}

void cfi_free(struct cfi *cfi)
{
    if (!cfi)
        return;
    dwarf_cfi_end(cfi->eh_frame);
    dwarf_end(cfi->dwarf);
    free(cfi);
}

static Dwarf_Frame *find_frame(struct cfi *cfi, uint64_t address)
{
    Dwarf_Frame *frame;
    if (cfi->eh_frame && dwarf_cfi_addrframe(cfi->eh_frame, address, &frame) == 0)
        return frame;
    if (!cfi->dwarf_tried && elf_file_has_dwarf(cfi->file))
        cfi->dwarf = dwarf_file_begin(cfi->file);
    cfi->dwarf_tried = true;
    Dwarf_CFI *debug_frame = cfi->dwarf ? dwarf_getcfi(cfi->dwarf) : NULL;
    return debug_frame && dwarf_cfi_addrframe(debug_frame, address, &frame) == 0 ? frame : NULL;
}

enum place { PLACE_SAME, PLACE_UNDEFINED, PLACE_IN_FRAME, PLACE_AT_ITSELF, PLACE_OTHER };

static enum place place_of(Dwarf_Frame *frame, int number, int64_t *offset)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
        return PLACE_OTHER;
    if (count == 0)
        return ops ? PLACE_UNDEFINED : PLACE_SAME;
    if (count != 2 || ops[0].atom != DW_OP_call_frame_cfa)
        return PLACE_OTHER;
    if (ops[1].atom == DW_OP_plus_uconst) {
        *offset = (int64_t)ops[1].number;
        return PLACE_IN_FRAME;
    }
    return ops[1].atom == DW_OP_breg0 + number && !ops[1].number ? PLACE_AT_ITSELF : PLACE_OTHER;
}

static bool read_constant(const Dwarf_Op *op, uint64_t *value)
{
    bool literal = op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31;
    *value = literal ? (uint64_t)op->atom - DW_OP_lit0 : op->number;
    return literal || (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts);
}

/* Adds up the operations from `op` on that only add a constant, and returns the first other one. */
static const Dwarf_Op *add_constants(const Dwarf_Op *op, const Dwarf_Op *end, uint64_t *sum)
{
    for (uint64_t value; op < end; op++) {
        if (op->atom == DW_OP_plus_uconst) {
            *sum += op->number;
        } else if (op + 1 < end && read_constant(op, &value) &&
                   (op[1].atom == DW_OP_plus || op[1].atom == DW_OP_minus)) {
            op++;
            *sum += op->atom == DW_OP_plus ? value : -value;
        } else {
            break;
        }
    }
    return op;
}

/*
 * A frame's end is a register plus a constant, however that is spelled. Or it is stored at such a
 * place, as in OpenSSL's assembly code, which aligns its frames.
 */
static enum cfi_form read_frame_end(const Dwarf_Op *op, const Dwarf_Op *end, struct cfi_rule *rule)
{
    bool extended = op->atom == DW_OP_bregx;
    if (!extended && (op->atom < DW_OP_breg0 || op->atom > DW_OP_breg31))
        return CFI_COMPLEX;
    rule->base = extended ? (unsigned)op->number : (unsigned)op->atom - DW_OP_breg0;
    uint64_t offset = extended ? op->number2 : op->number;
    op = add_constants(op + 1, end, &offset);
    rule->offset = (int64_t)offset;
    if (op == end)
        return CFI_PLAIN;
    bool stored = op->atom == DW_OP_deref && add_constants(op + 1, end, &rule->addend) == end;
    return stored ? CFI_STORED : CFI_COMPLEX;
}

static enum cfi_form read_rule(Dwarf_Frame *frame, struct cfi_rule *rule)
{
    bool signal;
    int64_t offset = 0;
    enum place return_address =
        place_of(frame, dwarf_frame_info(frame, NULL, NULL, &signal), &offset);
    if (return_address == PLACE_UNDEFINED)
        return CFI_OUTERMOST;
    Dwarf_Op *ops;
    size_t count;
    if (signal || return_address != PLACE_IN_FRAME || offset != CPU_RETURN_SLOT ||
        dwarf_frame_cfa(frame, &ops, &count) != 0 || !count)
        return CFI_COMPLEX;
    enum cfi_form form = read_frame_end(ops, ops + count, rule);
    enum place fp = place_of(frame, CPU_FP, &offset);
    if (form == CFI_STORED && rule->base == CPU_FP && !rule->addend && fp == PLACE_AT_ITSELF)
        return CFI_REALIGNED;
    if (fp > PLACE_IN_FRAME)
        return CFI_COMPLEX;
    for (int number = 0; number < CFI_REGISTERS; number++)
        rule->saves_elsewhere |=
            place_of(frame, number, &rule->saved[number]) > PLACE_IN_FRAME && number != CPU_SP;
    return form;
}

struct cfi_rule cfi_lookup(struct cfi *cfi, uint64_t address)
{
    struct cfi_rule rule = {.form = CFI_ABSENT};
    AUTO_FREE Dwarf_Frame *frame = find_frame(cfi, address);
    if (frame)
        rule.form = read_rule(frame, &rule);
    return rule;
}

bool cfi_next_plain_function(struct cfi *cfi, uint64_t *cursor, uint64_t *start, uint64_t *end)
{
    const unsigned char *ident = elf64_getehdr(elf_file_handle(cfi->file))->e_ident;
    Dwarf_CFI_Entry entry, common;
    Dwarf_Off next;
    while (cfi->entries && dwarf_next_cfi(ident, cfi->entries, true, *cursor, &next, &entry) == 0) {
        *cursor = next;
        int32_t range[2];
        if (dwarf_cfi_cie_p(&entry) || entry.fde.end - entry.fde.start < (ptrdiff_t)sizeof range ||
            dwarf_next_cfi(ident, cfi->entries, true, entry.fde.CIE_pointer, &next, &common) != 0 ||
            !dwarf_cfi_cie_p(&common) || strcmp(common.cie.augmentation, "zR") != 0 ||
            common.cie.augmentation_data_size != 1 ||
            common.cie.augmentation_data[0] != (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
            continue;
        memcpy(range, entry.fde.start, sizeof range);
        *start = cfi->entries_address +
                 (uint64_t)(entry.fde.start - (const uint8_t *)cfi->entries->d_buf + range[0]);
        *end = *start + (uint32_t)range[1];
        return true;
    }
    return false;
}
