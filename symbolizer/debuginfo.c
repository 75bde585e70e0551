#include "symbolizer/debuginfo.h"

#include <string.h>

#include "common/containers.h"
#include "symbolizer/debug_file.h"
#include "symbolizer/demangle.h"
#include "symbolizer/dwarf_file.h"
#include "symbolizer/dwarf_index.h"
#include "symbolizer/elf_sections.h"

/* Any of the files may be NULL. */
struct debuginfo {
    struct debuginfo_source source;
    struct elf_file *program, *separate, *shared;
    Dwarf *dwarf, *shared_dwarf;
    struct dwarf_split *split;
    struct dwarf_index *index;
    char *problem; /* why there is no index, or NULL */
    /* The result of the last lookup. */
    struct source_frame *frames;
    char *symbol_name;
};

static struct elf_file *open_program(const struct debuginfo_source *source)
{
    if (source->fd >= 0)
        return source->fd_stays_open ? elf_file_borrow(source->fd) : elf_file_open(source->fd);
    if (!source->image)
        return NULL;
    void *copy = memcpy(xrealloc(NULL, source->image_size), source->image, source->image_size);
    return elf_file_from_image(copy, source->image_size, source->image_bias);
}

/* Left to itself, libdw would take names from any file that it finds at the link's path. */
static bool open_shared(struct debuginfo *info, struct elf_file *file, const char *path)
{
    struct shared_link link = elf_file_shared_link(file);
    if (!link.path)
        return true;
    struct debug_file found = debug_file_find_shared(&info->source, &link, path);
    info->shared = elf_file_open(found.fd);
    info->shared_dwarf = info->shared ? dwarf_file_begin(info->shared) : NULL;
    if (info->shared_dwarf)
        dwarf_setalt(info->dwarf, info->shared_dwarf);
    else if (found.complaint)
        info->problem = xformat("dwz moved part of its debug data, and %s", found.complaint);
    else
        info->problem = xformat("dwz moved part of its debug data to %s, which %s", link.path,
                                info->shared ? "cannot be read" : "was not found");
    debug_file_destroy(&found);
    return info->shared_dwarf;
}

static void open_dwarf(struct debuginfo *info, struct elf_file *file, const char *path)
{
    if (!(info->dwarf = dwarf_file_begin(file))) {
        info->problem = xstrdup("its DWARF is damaged, or compressed in an unknown way");
    } else if (open_shared(info, file, path)) {
        info->split = dwarf_split_new(&info->source, file, path);
        info->index = dwarf_index_new(info->dwarf, file, info->split);
    }
}

/* The name of a kind of debug data in the file that is not read, or NULL. */
static const char *other_format(struct elf_file *file)
{
    static const struct {
        const char *section, *name;
    } formats[] = {{".stab", "STABS"}, {".ctf", "CTF"}, {".BTF", "BTF"}};
    for (size_t i = 0; file && i < COUNT_OF(formats); i++)
        if (elf_sections_next(elf_file_handle(file), NULL, formats[i].section))
            return formats[i].name;
    return NULL;
}

static bool has_line_tables(struct elf_file *file)
{
    return file && elf_sections_next(elf_file_handle(file), NULL, ".debug_line");
}

static void open_separate(struct debuginfo *info)
{
    struct debug_file found = debug_file_find(&info->source, info->program);
    info->separate = elf_file_open(found.fd);
    if (has_line_tables(info->separate) || (info->separate && elf_file_has_dwarf(info->separate)))
        open_dwarf(info, info->separate, found.path);
    else if (has_line_tables(info->program))
        open_dwarf(info, info->program, info->source.path);
    else if (found.complaint)
        info->problem = xformat("the debug file %s", found.complaint);
    else if (other_format(info->program))
        info->problem = xformat("its debug data is in the %s format, and only DWARF is read",
                                other_format(info->program));
    else if (!info->separate && info->source.image && info->source.path &&
             info->source.path[0] == '/')
        info->problem = xstrdup("the file was deleted or could not be opened, so it was read from "
                                "memory, which has only the exported names");
    debug_file_destroy(&found);
}

struct debuginfo *debuginfo_new(const struct debuginfo_source *source)
{
    struct debuginfo *info = xcalloc(1, sizeof *info);
    info->source = *source;
    info->program = open_program(source);
    if (info->program && elf_file_has_dwarf(info->program))
        open_dwarf(info, info->program, source->path);
    else
        open_separate(info);
    return info;
}

void debuginfo_free(struct debuginfo *info)
{
    if (!info)
        return;
    dwarf_index_free(info->index);
    dwarf_split_free(info->split);
    dwarf_end(info->dwarf);
    dwarf_end(info->shared_dwarf);
    elf_file_free(info->program);
    elf_file_free(info->separate);
    elf_file_free(info->shared);
    arrfree(info->frames);
    free(info->symbol_name);
    free(info->problem);
    free(info);
}

bool debuginfo_found(const struct debuginfo *info)
{
    return info->separate || (info->program && debug_file_has_names(info->program));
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

char *debuginfo_problem(struct debuginfo *info)
{
    if (info->problem)
        return xstrdup(info->problem);
    if (info->separate && elf_file_flaw(info->separate))
        return xformat("it has a debug file, but %s", elf_file_flaw(info->separate));
    if (!info->separate && info->program && elf_file_flaw(info->program))
        return xstrdup(elf_file_flaw(info->program));
    if (info->index && dwarf_index_is_damaged(info->index))
        return xstrdup("part of its DWARF is damaged, or of an unknown version");
    if (info->split && dwarf_split_missing(info->split))
        return xformat("it was built with split DWARF, and neither a .dwp package nor %s of this "
                       "build was found, so inlined calls are not shown",
                       dwarf_split_missing(info->split));
    return NULL;
}

int debuginfo_open_separate(const struct debuginfo_source *source)
{
    struct elf_file *program = open_program(source);
    struct debug_file found = debug_file_find(source, program);
    elf_file_free(program);
    free(found.path);
    free(found.complaint);
    return found.fd;
}
