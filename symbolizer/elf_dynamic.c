#include "symbolizer/elf_dynamic.h"

#include <gelf.h>
#include <stddef.h>

enum { LARGEST_TABLE = 128 << 20 };

struct layout {
    Elf *elf;
    uint64_t bias;
    uint64_t symbols, strings, strings_size, hash, gnu_hash;
};

static bool find_segment(Elf *elf, uint32_t type, const uint64_t *address, GElf_Phdr *segment)
{
    for (int i = 0; gelf_getphdr(elf, i, segment); i++)
        if (segment->p_type == type &&
            (!address || *address - segment->p_vaddr < segment->p_filesz))
            return true;
    return false;
}

/* glibc's loader relocates these addresses in place; musl's does not, nor does any for the vdso. */
static const Elf_Data *read_at(const struct layout *layout, uint64_t address, uint64_t size,
                               Elf_Type type)
{
    GElf_Phdr segment;
    uint64_t unbiased = address - layout->bias;
    if (find_segment(layout->elf, PT_LOAD, &unbiased, &segment))
        address = unbiased;
    else if (!find_segment(layout->elf, PT_LOAD, &address, &segment))
        return NULL;
    if (size > LARGEST_TABLE)
        return NULL;
    uint64_t skipped = address - segment.p_vaddr, left = segment.p_filesz - skipped;
    return elf_getdata_rawchunk(layout->elf, (int64_t)(segment.p_offset + skipped),
                                size < left ? size : left, type);
}

static const uint32_t *read_words(const struct layout *layout, uint64_t address, uint64_t count)
{
    const Elf_Data *data = read_at(layout, address, count * sizeof(uint32_t), ELF_T_WORD);
    return data && data->d_size == count * sizeof(uint32_t) ? data->d_buf : NULL;
}

/* The GNU table gives no count: the last symbol is the one that ends the last chain. */
static uint64_t count_by_gnu_hash(const struct layout *layout)
{
    enum { BUCKETS, FIRST_HASHED, BLOOM_WORDS, SHIFT, HEADER_WORDS };
    enum { LONGEST_CHAIN = 4096 };
    const uint32_t *header = read_words(layout, layout->gnu_hash, HEADER_WORDS);
    if (!header)
        return 0;
    uint64_t at =
        layout->gnu_hash + HEADER_WORDS * sizeof(uint32_t) + header[BLOOM_WORDS] * sizeof(uint64_t);
    const uint32_t *buckets = read_words(layout, at, header[BUCKETS]);
    uint64_t last = 0;
    for (uint32_t i = 0; buckets && i < header[BUCKETS]; i++)
        last = buckets[i] > last ? buckets[i] : last;
    if (last < header[FIRST_HASHED])
        return 0;
    at += (header[BUCKETS] + last - header[FIRST_HASHED]) * sizeof(uint32_t);
    const Elf_Data *chain = read_at(layout, at, LONGEST_CHAIN * sizeof(uint32_t), ELF_T_WORD);
    for (size_t i = 0; chain && i < chain->d_size / sizeof(uint32_t); i++)
        if (((const uint32_t *)chain->d_buf)[i] & 1)
            return last + i + 1;
    return 0;
}

static uint64_t count_symbols(const struct layout *layout)
{
    const uint32_t *header = layout->hash ? read_words(layout, layout->hash, 2) : NULL;
    return header ? header[1] : layout->gnu_hash ? count_by_gnu_hash(layout) : 0;
}

bool elf_dynamic_symbols(Elf *elf, uint64_t bias, struct symbol_table *table)
{
    GElf_Phdr segment;
    if (!find_segment(elf, PT_DYNAMIC, NULL, &segment))
        return false;
    Elf_Data *entries =
        elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_DYN);
    struct layout layout = {.elf = elf, .bias = bias};
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++) {
        if (entry.d_tag == DT_SYMTAB)
            layout.symbols = entry.d_un.d_ptr;
        else if (entry.d_tag == DT_STRTAB)
            layout.strings = entry.d_un.d_ptr;
        else if (entry.d_tag == DT_STRSZ)
            layout.strings_size = entry.d_un.d_val;
        else if (entry.d_tag == DT_HASH)
            layout.hash = entry.d_un.d_ptr;
        else if (entry.d_tag == DT_GNU_HASH)
            layout.gnu_hash = entry.d_un.d_ptr;
    }
    if (!layout.symbols || !layout.strings)
        return false;
    table->symbols =
        read_at(&layout, layout.symbols, count_symbols(&layout) * sizeof(Elf64_Sym), ELF_T_SYM);
    table->strings = read_at(&layout, layout.strings, layout.strings_size, ELF_T_BYTE);
    return table->symbols && table->strings;
}
