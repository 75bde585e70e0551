#include "symbolizer/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/containers.h"
#include "symbolizer/elf_dynamic.h"
#include "symbolizer/elf_sections.h"
#include "symbolizer/ranges.h"
#include "symbolizer/target_file.h"

enum { LONGEST_BUILD_ID = 64, MOST_SECTIONS = 1 << 18 };

struct elf_file {
    Elf *elf;
    int own_fd; /* or -1 */
    void *image;
    uint64_t bias;
    uint64_t budget; /* for what is read or unpacked from it */
    const char *flaw;
    void **unpacked; /* an stb_ds array of memory that `elf` refers to */
    struct elf_file *packed_symbols;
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

static bool read_bytes(int fd, const void *image, size_t image_size, uint64_t offset, void *bytes,
                       size_t size)
{
    if (!image)
        return pread(fd, bytes, size, (off_t)offset) == (ssize_t)size;
    return offset < image_size && size <= image_size - offset &&
           memcpy(bytes, (const char *)image + offset, size);
}

/*
 * libelf sets memory aside for every section at once, and a sparse file can claim billions. A count
 * too large for the file's header is in the header of section 0.
 */
static bool has_too_many_headers(int fd, const void *image, size_t size)
{
    Elf64_Ehdr header;
    Elf64_Shdr first;
    return read_bytes(fd, image, size, 0, &header, sizeof header) && header.e_shoff &&
           read_bytes(fd, image, size, header.e_shoff, &first, sizeof first) &&
           ((!header.e_shnum && first.sh_size > MOST_SECTIONS) || header.e_phnum == PN_XNUM);
}

static char *read_build_id(struct elf_file *file)
{
    const void *id = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
    if (size > 0)
        return elf_file_format_build_id(id, size);
    struct shared_link link = shared_link_to_itself(file->elf, &file->unpacked);
    return elf_file_format_build_id(link.id, (ssize_t)link.id_size);
}

static struct elf_file *begin(int fd, void *image, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);

    struct elf_file *file = xcalloc(1, sizeof *file);
    file->own_fd = -1;
    file->image = image;
    /* Not mapped: a library that is overwritten in place would raise SIGBUS. */
    if (!has_too_many_headers(fd, image, size))
        file->elf = image ? elf_memory(image, size) : elf_begin(fd, ELF_C_READ, NULL);
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || !elf64_getehdr(file->elf)) {
        elf_file_free(file);
        return NULL;
    }
    file->budget = image ? target_file_budget_for(size) : target_file_budget(fd);
    if (!elf_sections_limit(file->elf, fd, file->budget))
        file->flaw = "it claims far more debug data than a file of its size can hold";
    else if (elf64_getehdr(file->elf)->e_shoff &&
             !*elf_sections_name(file->elf, elf_nextscn(file->elf, NULL)))
        file->flaw = "its table of sections is damaged or cut off";
    file->build_id = read_build_id(file);
    return file;
}

struct elf_file *elf_file_open(int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    struct elf_file *file = elf_file_borrow(copy);
    if (file)
        file->own_fd = copy;
    else
        memory_close_at(&copy);
    return file;
}

struct elf_file *elf_file_borrow(int fd)
{
    return fd < 0 ? NULL : begin(fd, NULL, 0);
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
    elf_file_free(file->packed_symbols);
    FOR_EACH (bytes, file->unpacked)
        free(*bytes);
    arrfree(file->unpacked);
    memory_close_at(&file->own_fd);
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

const char *elf_file_flaw(struct elf_file *file)
{
    return file->flaw;
}

Elf_Data *elf_file_unpack(struct elf_file *file, Elf_Scn *section)
{
    return elf_sections_unpack(file->elf, section, &file->unpacked);
}

struct shared_link elf_file_shared_link(struct elf_file *file)
{
    return shared_link_read(file->elf, &file->unpacked);
}

bool elf_file_has_dwarf(struct elf_file *file)
{
    return elf_sections_next(file->elf, NULL, ".debug_info") != NULL;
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

/* Fedora and RHEL keep the symbols that .dynsym lacks in a small ELF file, packed with xz. */
static void add_packed_functions(struct elf_file *file)
{
    Elf_Scn *section = elf_sections_next(file->elf, NULL, ".gnu_debugdata");
    if (!section)
        return;
    const Elf_Data *packed = elf_file_unpack(file, section);
    size_t size;
    void *image = packed ? elf_sections_unpack_xz(packed, file->budget, &size) : NULL;
    Elf *elf =
        image && (file->packed_symbols = begin(-1, image, size)) ? file->packed_symbols->elf : NULL;
    struct symbol_table table;
    if (read_section_table(elf, find_section(elf, SHT_SYMTAB), &table))
        add_functions(file, &table);
    else
        file->flaw = "its MiniDebugInfo (.gnu_debugdata) cannot be unpacked";
}

static void read_functions(struct elf_file *file)
{
    Elf_Scn *full = find_section(file->elf, SHT_SYMTAB);
    Elf_Scn *dynamic = find_section(file->elf, SHT_DYNSYM);
    struct symbol_table table;
    if (read_section_table(file->elf, full, &table))
        add_functions(file, &table);
    else if (full)
        file->flaw = "its symbol table is damaged or cut off";
    /* A program that exports everything, as node does, repeats megabytes of names. */
    if (file->functions && (!dynamic || fingerprint(dynamic) == fingerprint(full)))
        return;
    if (read_section_table(file->elf, dynamic, &table) ||
        elf_dynamic_symbols(file->elf, file->bias, &table))
        add_functions(file, &table);
    if (!full)
        add_packed_functions(file);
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
