#include "symbolizer/elf_data.h"

#include <gelf.h>
#include <string.h>

#include "common/containers.h"
#include "symbolizer/elf_dynamic.h"

enum { LARGEST_SEGMENT = 256 << 20 };

static uint64_t find_in_table(const struct symbol_table *table, const char *name)
{
    if (!table->symbols || !table->symbols->d_buf || !table->strings || !table->strings->d_buf)
        return 0;
    size_t size = strlen(name) + 1;
    for (size_t i = 0; i < table->symbols->d_size / sizeof(Elf64_Sym); i++) {
        Elf64_Sym symbol;
        memcpy(&symbol, (const char *)table->symbols->d_buf + i * sizeof symbol, sizeof symbol);
        if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF &&
            symbol.st_name + size <= table->strings->d_size &&
            memcmp((const char *)table->strings->d_buf + symbol.st_name, name, size) == 0)
            return symbol.st_value;
    }
    return 0;
}

uint64_t elf_data_find(struct elf_file *file, uint64_t bias, const char *name)
{
    Elf *elf = elf_file_handle(file);
    struct symbol_table table;
    uint64_t address = elf_dynamic_symbols(elf, bias, &table) ? find_in_table(&table, name) : 0;
    for (Elf_Scn *section = NULL; !address && (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (!header || header->sh_type != SHT_SYMTAB)
            continue;
        table.symbols = elf_getdata(section, NULL);
        table.strings = elf_getdata(elf_getscn(elf, header->sh_link), NULL);
        address = find_in_table(&table, name);
    }
    return address;
}

uint64_t *elf_data_at(const struct elf_data *segments, uint64_t address, size_t count)
{
    FOR_EACH (segment, segments) {
        uint64_t index = (address - segment->address) / 8, length = arrlenu(segment->words);
        if (address % 8 == 0 && index < length && count <= length - index)
            return segment->words + index;
    }
    return NULL;
}

/* A linker need not store a pointer in place, since the loader takes it from the relocation. */
static void apply_relocations(Elf *elf, const struct elf_data *segments)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        Elf_Data *entries = header && header->sh_type == SHT_RELA && header->sh_flags & SHF_ALLOC
                                ? elf_getdata(section, NULL)
                                : NULL;
        GElf_Rela entry;
        for (int i = 0; entries && gelf_getrela(entries, i, &entry); i++) {
            uint64_t *word = elf_data_at(segments, entry.r_offset, 1);
            if (word && GELF_R_TYPE(entry.r_info) == R_X86_64_RELATIVE)
                *word = (uint64_t)entry.r_addend;
        }
    }
}

static bool read_segment(Elf *elf, const GElf_Phdr *header, uint64_t bias, struct elf_data *segment)
{
    uint64_t skipped = -header->p_vaddr % 8;
    if (header->p_filesz < skipped + 8 || header->p_filesz > LARGEST_SEGMENT)
        return false;
    size_t count = (header->p_filesz - skipped) / 8;
    const Elf_Data *data =
        elf_getdata_rawchunk(elf, (int64_t)(header->p_offset + skipped), count * 8, ELF_T_BYTE);
    if (!data)
        return false;
    *segment = (struct elf_data){.address = header->p_vaddr + skipped};
    memcpy(arraddnptr(segment->words, count), data->d_buf, count * 8);
    FOR_EACH (word, segment->words)
        *word -= *word >= bias ? bias : 0;
    return true;
}

struct elf_data *elf_data_read(struct elf_file *file, uint64_t bias)
{
    Elf *elf = elf_file_handle(file);
    struct elf_data *segments = NULL, segment;
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(elf, i, &header); i++)
        if (header.p_type == PT_LOAD && header.p_flags & PF_W &&
            read_segment(elf, &header, bias, &segment))
            arrput(segments, segment);
    apply_relocations(elf, segments);
    return segments;
}

void elf_data_free(struct elf_data *segments)
{
    FOR_EACH (segment, segments)
        arrfree(segment->words);
    arrfree(segments);
}
