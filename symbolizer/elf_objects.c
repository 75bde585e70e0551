#include "symbolizer/elf_objects.h"

#include <string.h>

#include "common/containers.h"
#include "symbolizer/elf_dynamic.h"

static void add_objects(const struct symbol_table *table, struct elf_object **objects)
{
    if (!table->symbols || !table->symbols->d_buf || !table->strings || !table->strings->d_buf)
        return;
    const char *strings = table->strings->d_buf;
    size_t terminated = table->strings->d_size;
    while (terminated > 0 && strings[terminated - 1])
        terminated--;
    for (size_t i = 0; i < table->symbols->d_size / sizeof(Elf64_Sym); i++) {
        Elf64_Sym symbol;
        memcpy(&symbol, (const char *)table->symbols->d_buf + i * sizeof symbol, sizeof symbol);
        int type = ELF64_ST_TYPE(symbol.st_info);
        if ((type != STT_OBJECT && type != STT_TLS) || symbol.st_shndx == SHN_UNDEF ||
            !symbol.st_size || symbol.st_name >= terminated || !strings[symbol.st_name])
            continue;
        struct elf_object object = {
            .name = strings + symbol.st_name,
            .address = symbol.st_value,
            .size = symbol.st_size,
            .per_thread = type == STT_TLS,
        };
        arrput(*objects, object);
    }
}

struct elf_object *elf_objects_read(struct elf_file *file)
{
    Elf *elf = elf_file_handle(file);
    struct elf_object *objects = NULL;
    struct symbol_table table;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (!header || (header->sh_type != SHT_SYMTAB && header->sh_type != SHT_DYNSYM))
            continue;
        table.symbols = elf_getdata(section, NULL);
        table.strings = elf_getdata(elf_getscn(elf, header->sh_link), NULL);
        add_objects(&table, &objects);
    }
    if (!objects && elf_dynamic_symbols(elf, 0, &table))
        add_objects(&table, &objects);
    return objects;
}
