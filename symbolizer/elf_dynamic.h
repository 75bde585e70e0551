/* The dynamic symbol table as the loader finds it, for a file that has no section headers. */
#pragma once

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

/* Both belong to the Elf that they were read from. */
struct symbol_table {
    const Elf_Data *symbols, *strings;
};

/* `bias` is what the loader may have added to the addresses in PT_DYNAMIC. */
bool elf_dynamic_symbols(Elf *elf, uint64_t bias, struct symbol_table *table);
