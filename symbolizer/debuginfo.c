#include "symbolizer/debuginfo.h"

#include <elfutils/libdwelf.h>
#include <string.h>

#include "common/containers.h"
#include "symbolizer/debug_file.h"
#include "symbolizer/demangle.h"
#include "symbolizer/dwarf_index.h"

/* Any of the files may be NULL. */
struct debuginfo {
    struct elf_file *program, *separate, *shared;
    Dwarf *dwarf, *shared_dwarf;
    struct dwarf_index *index;
    /* The result of the last lookup. */
    struct source_frame *frames;
    char *symbol_name;
};

static struct elf_file *open_program(const struct debuginfo_source *source)
{
    if (source->fd >= 0)
        return elf_file_open(source->fd);
    if (!source->image)
        return NULL;
    void *copy = memcpy(xrealloc(NULL, source->image_size), source->image, source->image_size);
    return elf_file_from_image(copy, source->image_size, source->image_bias);
}

static Dwarf *begin_dwarf(struct elf_file *file)
{
    Dwarf *dwarf = file ? dwarf_begin_elf(elf_file_handle(file), DWARF_C_READ, NULL) : NULL;
    if (!dwarf || elf_file_has_whole_strings(file))
        return dwarf;
    /* libdw 0.188 would read past the end of the table. */
    dwarf_end(dwarf);
    return NULL;
}

static void open_dwarf(struct debuginfo *info, const struct debuginfo_source *source,
                       struct elf_file *file, const char *path)
{
    if (!(info->dwarf = begin_dwarf(file)))
        return;
    const char *link;
    const void *id;
    if (dwelf_dwarf_gnu_debugaltlink(info->dwarf, &link, &id) > 0) {
        AUTO_CLOSE int fd = debug_file_find_shared(source, info->dwarf, path);
        info->shared = elf_file_open(fd);
        /* Left to itself, libdw would take names from any file that it finds at that path. */
        if (!(info->shared_dwarf = begin_dwarf(info->shared)))
            return;
        dwarf_setalt(info->dwarf, info->shared_dwarf);
    }
    info->index = dwarf_index_new(info->dwarf);
}

struct debuginfo *debuginfo_new(const struct debuginfo_source *source)
{
    struct debuginfo *info = xcalloc(1, sizeof *info);
    info->program = open_program(source);
    if (info->program && elf_file_has_dwarf(info->program)) {
        open_dwarf(info, source, info->program, source->path);
        return info;
    }
    AUTO_FREE char *path = NULL;
    AUTO_CLOSE int fd = debug_file_find(source, info->program, &path);
    info->separate = elf_file_open(fd);
    open_dwarf(info, source, info->separate, path);
    return info;
}

void debuginfo_free(struct debuginfo *info)
{
    if (!info)
        return;
    dwarf_index_free(info->index);
    dwarf_end(info->dwarf);
    dwarf_end(info->shared_dwarf);
    elf_file_free(info->program);
    elf_file_free(info->separate);
    elf_file_free(info->shared);
    arrfree(info->frames);
    free(info->symbol_name);
    free(info);
}

bool debuginfo_found(const struct debuginfo *info)
{
    return info->separate || (info->program && elf_file_worth(info->program) > 0);
}

size_t debuginfo_lookup(struct debuginfo *info, uint64_t address,
                        const struct source_frame **frames)
{
    /* The symbol table names the outermost frame, because only it knows the public alias. */
    const struct elf_function *symbol =
        info->separate ? elf_file_function_at(info->separate, address) : NULL;
    if (!symbol && info->program)
        symbol = elf_file_function_at(info->program, address);

    arrfree(info->frames);
    if (info->index)
        dwarf_index_lookup(info->index, address, !symbol, &info->frames);
    if (!info->frames)
        arrput(info->frames, (struct source_frame){0});
    if (symbol) {
        free(info->symbol_name);
        arrlast(info->frames).function = info->symbol_name = demangle(symbol->name);
    }
    *frames = info->frames;
    return arrlenu(info->frames);
}

int debuginfo_open_separate(const struct debuginfo_source *source)
{
    struct elf_file *program = open_program(source);
    AUTO_FREE char *path = NULL;
    int fd = debug_file_find(source, program, &path);
    elf_file_free(program);
    return fd;
}
