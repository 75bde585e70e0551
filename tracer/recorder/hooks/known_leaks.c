#include "tracer/recorder/hooks/known_leaks.h"

#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/memory.h"

enum { LONGEST_FUNCTION = 64, LONGEST_TEXT = 1024 * 1024 };

static uint64_t find_function(struct binary *binary, const char *name)
{
    const struct elf_function *functions;
    size_t count = elf_file_functions(binary->elf, &functions);
    for (size_t i = 0; i < count; i++)
        if (strcmp(functions[i].name, name) == 0)
            return functions[i].address;
    return 0;
}

/* The file's address that the loader will store at `place`, or 0 if no relocation says so. */
static uint64_t relocated_at(Elf *elf, uint64_t place)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Rela relocation;
        for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
            if (relocation.r_offset != place)
                continue;
            GElf_Sym symbol = {0};
            gelf_getsym(elf_getdata(elf_getscn(elf, header.sh_link), NULL),
                        (int)GELF_R_SYM(relocation.r_info), &symbol);
            return symbol.st_value + (uint64_t)relocation.r_addend;
        }
    }
    return 0;
}

/* The loader may not have relocated the module yet. Returns an address in the process, or 0. */
static uint64_t find_text(const struct modules *modules, const struct module *module,
                          uint64_t function)
{
    struct code_span code = binary_read_code(module->binary, function, LONGEST_FUNCTION);
    struct code_result result = code_fixed_result(code_from(code, function));
    free((void *)code.bytes);
    uint64_t address = result.address;
    if (address && result.is_stored &&
        !(address = relocated_at(elf_file_handle(module->binary->elf), result.address)))
        proc_peek(modules->memory, module->bias + result.address, &address, sizeof address);
    return !address || (result.is_stored && address >= module->bias) ? address
                                                                     : module->bias + address;
}

void known_leaks_store(struct recorder *recorder, const struct modules *modules,
                       const struct module *module)
{
    struct binary *binary = module->binary;
    if (binary->known_leaks_read)
        return;
    binary->known_leaks_read = true;
    uint64_t function = find_function(binary, "__lsan_default_suppressions");
    if (!function)
        return;
    uint64_t address = find_text(modules, module, function);
    AUTO_FREE char *text = xcalloc(LONGEST_TEXT + 1, 1);
    /* The read is cut short where the mapping ends. */
    if (address && pread(modules->memory, text, LONGEST_TEXT, (off_t)address) > 0)
        WRITER_PUT(recorder->writer, suppression_row, .module = binary_name(binary), .text = text);
    else
        recorder_note(recorder, 0,
                      "the suppressions in __lsan_default_suppressions of %s could not be read "
                      "without calling it; give them to 'leaks --suppressions'",
                      binary_name(binary));
}
