#include "symbolizer/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "common/containers.h"
#include "symbolizer/elf_dynamic.h"
#include "symbolizer/ranges.h"

enum { LONGEST_BUILD_ID = 64 };

struct elf_file {
    Elf *elf;
    int fd;
    void *image;
    uint64_t bias;
    char *build_id;
    bool functions_read;
    struct elf_function *functions;
    char **unversioned_names;
    struct range *extents; /* values index `functions` */
};

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

static struct elf_file *begin(int fd, void *image, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);

    struct elf_file *file = xcalloc(1, sizeof *file);
    file->fd = fd;
    file->image = image;
    /* Not mapped: a library that is overwritten in place would raise SIGBUS. */
    file->elf = image ? elf_memory(image, size) : elf_begin(fd, ELF_C_READ, NULL);
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || !elf64_getehdr(file->elf)) {
        elf_file_free(file);
        return NULL;
    }
    const void *id = NULL;
    ssize_t id_size = dwelf_elf_gnu_build_id(file->elf, &id);
    file->build_id = elf_file_format_build_id(id, id_size);
    return file;
}

struct elf_file *elf_file_open(int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return copy < 0 ? NULL : begin(copy, NULL, 0);
}

struct elf_file *elf_file_from_image(void *image, size_t size, uint64_t bias)
{
    if (!image || size < sizeof(Elf64_Ehdr)) {
        free(image);
        return NULL;
    }
    Elf64_Ehdr *header = image;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    struct elf_file *file = begin(-1, image, size);
    if (file)
        file->bias = bias;
    return file;
}

void elf_file_free(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    memory_close_at(&file->fd);
    FOR_EACH (name, file->unversioned_names)
        free(*name);
    arrfree(file->unversioned_names);
    arrfree(file->functions);
    arrfree(file->extents);
    free(file->build_id);
    free(file->image);
    free(file);
}

Elf *elf_file_handle(struct elf_file *file)
{
    return file->elf;
}

const char *elf_file_build_id(struct elf_file *file)
{
    return file->build_id;
}

char *elf_file_format_build_id(const void *bytes, ssize_t size)
{
    if (size < 2 || size > LONGEST_BUILD_ID)
        return NULL;
    char *hex = xcalloc((size_t)size * 2 + 1, 1);
    for (ssize_t i = 0; i < size; i++)
        sprintf(hex + 2 * i, "%02x", ((const unsigned char *)bytes)[i]);
    return hex;
}

/* The next section with contents that is named .WANTED, or if compressed the older way .zWANTED. */
static Elf_Scn *next_dwarf_section(Elf *elf, Elf_Scn *section, const char *wanted)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    while ((section = elf_nextscn(elf, section))) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        const char *name = header ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (!name || name[0] != '.' || header->sh_type == SHT_NOBITS)
            continue;
        if (strcmp(name + 1 + (name[1] == 'z'), wanted) == 0)
            return section;
    }
    return NULL;
}

bool elf_file_has_dwarf(struct elf_file *file)
{
    return next_dwarf_section(file->elf, NULL, "debug_info") != NULL;
}

bool elf_file_has_whole_strings(struct elf_file *file)
{
    static const char *const parts[] = {"debug_str", "debug_line_str"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        for (Elf_Scn *at = NULL; (at = next_dwarf_section(file->elf, at, parts[i]));) {
            const Elf_Data *data = elf_getdata(at, NULL);
            if (data && data->d_buf && data->d_size && ((char *)data->d_buf)[data->d_size - 1])
                return false;
        }
    }
    return true;
}

static Elf_Scn *find_section(Elf *elf, uint32_t type)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && header->sh_type == type)
            return section;
    }
    return NULL;
}

bool elf_file_has_symtab(struct elf_file *file)
{
    return find_section(file->elf, SHT_SYMTAB) != NULL;
}

int elf_file_worth(struct elf_file *file)
{
    return (elf_file_has_dwarf(file) ? WORTH_DWARF : 0) +
           (elf_file_has_symtab(file) ? WORTH_SYMBOLS : 0);
}

static bool read_section_table(Elf *elf, Elf_Scn *section, struct symbol_table *table)
{
    if (!section)
        return false;
    table->symbols = elf_getdata(section, NULL);
    table->strings = elf_getdata(elf_getscn(elf, elf64_getshdr(section)->sh_link), NULL);
    return table->symbols && table->strings;
}

/* Copies symbol `i`, which need not be aligned, and returns whether it defines a function. */
static bool read_function(const Elf_Data *symbols, size_t i, Elf64_Sym *symbol)
{
    memcpy(symbol, (const char *)symbols->d_buf + i * sizeof *symbol, sizeof *symbol);
    int type = ELF64_ST_TYPE(symbol->st_info);
    return (type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_shndx != SHN_UNDEF &&
           symbol->st_value;
}

static size_t count_symbols(const Elf_Data *symbols)
{
    return symbols && symbols->d_buf ? symbols->d_size / sizeof(Elf64_Sym) : 0;
}

/* Tells two tables apart by their global functions, without reading any names. */
static uint64_t fingerprint(Elf_Scn *section)
{
    const Elf_Data *symbols = elf_getdata(section, NULL);
    uint64_t sum = 0;
    Elf64_Sym symbol;
    for (size_t i = 0; i < count_symbols(symbols); i++)
        if (read_function(symbols, i, &symbol) && ELF64_ST_BIND(symbol.st_info) != STB_LOCAL)
            sum += symbol.st_value;
    return sum;
}

static const char *without_version(struct elf_file *file, const char *name)
{
    const char *at = strchr(name, '@');
    if (!at)
        return name;
    arrput(file->unversioned_names, xformat("%.*s", (int)(at - name), name));
    return arrlast(file->unversioned_names);
}

static void add_functions(struct elf_file *file, const struct symbol_table *table)
{
    const char *strings = table->strings->d_buf;
    size_t terminated = strings ? table->strings->d_size : 0;
    while (terminated > 0 && strings[terminated - 1])
        terminated--;
    for (size_t i = 0; i < count_symbols(table->symbols); i++) {
        Elf64_Sym symbol;
        if (!read_function(table->symbols, i, &symbol) || symbol.st_name >= terminated ||
            !strings[symbol.st_name])
            continue;
        struct elf_function function = {
            .name = without_version(file, strings + symbol.st_name),
            .address = symbol.st_value,
            .size = symbol.st_size,
            .global = ELF64_ST_BIND(symbol.st_info) != STB_LOCAL,
            .indirect = ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC,
        };
        arrput(file->functions, function);
    }
}

static void read_functions(struct elf_file *file)
{
    Elf_Scn *full = find_section(file->elf, SHT_SYMTAB);
    Elf_Scn *dynamic = find_section(file->elf, SHT_DYNSYM);
    struct symbol_table table;
    if (read_section_table(file->elf, full, &table))
        add_functions(file, &table);
    /* A program that exports everything, as node does, repeats megabytes of names. */
    if (file->functions && (!dynamic || fingerprint(dynamic) == fingerprint(full)))
        return;
    if (read_section_table(file->elf, dynamic, &table) ||
        elf_dynamic_symbols(file->elf, file->bias, &table))
        add_functions(file, &table);
}

size_t elf_file_functions(struct elf_file *file, const struct elf_function **functions)
{
    if (!file->functions_read)
        read_functions(file);
    file->functions_read = true;
    *functions = file->functions;
    return arrlenu(file->functions);
}

/* malloc before __libc_malloc, and fopen before fopen64. */
static bool is_better_known(const struct elf_function *a, const struct elf_function *b)
{
    if (a->indirect != b->indirect)
        return b->indirect;
    if (a->global != b->global)
        return a->global;
    size_t a_marks = strspn(a->name, "_"), b_marks = strspn(b->name, "_");
    if (a_marks != b_marks)
        return a_marks < b_marks;
    size_t a_length = strlen(a->name), b_length = strlen(b->name);
    return a_length != b_length ? a_length < b_length : strcmp(a->name, b->name) < 0;
}

const struct elf_function *elf_file_function_at(struct elf_file *file, uint64_t address)
{
    const struct elf_function *functions, *best = NULL;
    size_t count = elf_file_functions(file, &functions);
    if (!file->extents) {
        for (size_t i = 0; i < count; i++)
            ranges_add(&file->extents, functions[i].address,
                       functions[i].address + functions[i].size, i);
        ranges_sort(file->extents);
    }
    for (const struct range *extent = NULL;
         (extent = ranges_find(file->extents, address, extent));) {
        if (best && extent->start != best->address)
            break;
        if (!best || is_better_known(&functions[extent->value], best))
            best = &functions[extent->value];
    }
    return best;
}
