#include "symbolizer/dwarf_file.h"

#include <string.h>

#include "symbolizer/elf_sections.h"

/* libdw 0.188 cannot unpack zstd, and would read past a table of strings that has no end. */
static bool prepare_section(struct elf_file *file, Elf_Scn *section)
{
    const char *name = elf_sections_name(elf_file_handle(file), section);
    const char *kind = strstr(name, "debug_");
    const Elf64_Shdr *header = elf64_getshdr(section);
    if (!kind || header->sh_type == SHT_NOBITS || header->sh_size == 0)
        return true;
    const Elf_Data *data = elf_file_unpack(file, section);
    bool holds_strings = strcmp(kind, "debug_str") == 0 || strcmp(kind, "debug_line_str") == 0;
    return data && (!holds_strings || !data->d_size || !((char *)data->d_buf)[data->d_size - 1]);
}

Dwarf *dwarf_file_begin(struct elf_file *file)
{
    Elf *elf = elf_file_handle(file);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (!prepare_section(file, section))
            return NULL;
    return dwarf_begin_elf(elf, DWARF_C_READ, NULL);
}
