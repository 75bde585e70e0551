#include "tracer/scan/modules.h"

#include <elf.h>
#include <string.h>

#include "common/containers.h"
#include "symbolizer/debuginfo.h"
#include "symbolizer/demangle.h"
#include "tracer/arch/arch.h"

enum { MOST_SEGMENTS = 64, LARGEST_TLS = 1 << 28 };

static size_t read_segments(const struct image *image, const struct image_mapping *mapping,
                            Elf64_Ehdr *header, Elf64_Phdr segments[MOST_SEGMENTS])
{
    bool readable = image_read(image, mapping->start, header, sizeof *header) &&
                    memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
                    header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_phnum <= MOST_SEGMENTS &&
                    image_read(image, mapping->start + header->e_phoff, segments,
                               header->e_phnum * sizeof *segments);
    return readable ? header->e_phnum : 0;
}

/* A file that a program has mapped only to read it has no code where its headers say. */
static bool is_loaded(const struct image *image, const Elf64_Phdr *segment, uint64_t bias)
{
    const struct image_mapping *mapping = image_find(image, bias + segment->p_vaddr);
    return mapping && (mapping->executable || !(segment->p_flags & PF_X)) &&
           segment->p_memsz < CPU_ADDRESS_LIMIT;
}

static char *short_name(const char *path)
{
    const char *name = strrchr(path, '/') + 1;
    const char *deleted = strstr(name, " (deleted)");
    return xformat("%.*s", (int)(deleted ? (size_t)(deleted - name) : strlen(name)), name);
}

static void add_module(struct scan_modules *modules, const struct image_mapping *mapping)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS];
    size_t count = read_segments(modules->image, mapping, &header, segments);
    struct scan_module module = {.mapping = mapping};
    uint64_t end = 0;
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type == PT_TLS && segment->p_memsz < LARGEST_TLS &&
            segment->p_align < LARGEST_TLS)
            module.tls_size =
                segment->p_memsz + (segment->p_align ? -segment->p_memsz % segment->p_align : 0);
        /* libc can be run too, and so it has an interpreter. */
        if (header.e_type == ET_EXEC ||
            (segment->p_type == PT_INTERP && !strstr(mapping->path, ".so")))
            module.is_program = true;
        if (segment->p_type != PT_LOAD)
            continue;
        if (!end)
            module.bias = mapping->start - cpu_page_down(segment->p_vaddr);
        uint64_t start = module.bias + segment->p_vaddr;
        if (!is_loaded(modules->image, segment, module.bias) || start < end ||
            start < mapping->start)
            return;
        end = start + segment->p_memsz;
    }
    /* In a tiny file the data's page is the first one too, mapped again. */
    if (!end || (modules->data && arrlast(modules->data).end > mapping->start &&
                 cpu_page_down(arrlast(modules->data).start) <= mapping->start))
        return;
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++)
        if (segment->p_type == PT_LOAD) {
            uint64_t start = module.bias + segment->p_vaddr;
            ranges_add(&modules->segments, start, start + segment->p_memsz, arrlenu(modules->list));
            if (segment->p_flags & PF_W)
                ranges_add(&modules->data, start & ~(uint64_t)7,
                           (start + segment->p_memsz + 7) & ~(uint64_t)7, arrlenu(modules->list));
        }
    module.name = short_name(mapping->path);
    arrput(modules->list, module);
}

void scan_modules_init(struct scan_modules *modules, const struct image *image,
                       const struct debuginfo_source *debug_files)
{
    *modules = (struct scan_modules){.image = image, .debug_files = debug_files};
    FOR_EACH (mapping, image->mappings)
        if (image_is_file(mapping) && !mapping->offset && !mapping->shared && !mapping->ours)
            add_module(modules, mapping);
    ranges_sort(modules->segments);
    ranges_sort(modules->data);
}

void scan_modules_destroy(struct scan_modules *modules)
{
    FOR_EACH (module, modules->list) {
        free(module->name);
        cfi_free(module->cfi);
        elf_file_free(module->file);
        elf_file_free(module->separate);
        arrfree(module->objects);
        arrfree(module->globals);
        arrfree(module->thread_locals);
    }
    arrfree(modules->list);
    arrfree(modules->segments);
    arrfree(modules->data);
}

struct scan_module *scan_modules_find(const struct scan_modules *modules, uint64_t address)
{
    const struct range *segment = ranges_find(modules->segments, address, NULL);
    return segment ? &modules->list[segment->value] : NULL;
}

static struct elf_file *open_separate(const struct scan_modules *modules,
                                      const struct scan_module *module, int fd)
{
    struct debuginfo_source source = {.root_fd = -1};
    if (modules->debug_files)
        source = *modules->debug_files;
    source.fd = fd;
    source.path = module->mapping->path;
    source.build_id = elf_file_build_id(module->file);
    AUTO_CLOSE int separate = debuginfo_open_separate(&source);
    return elf_file_open(separate);
}

void scan_modules_open(const struct scan_modules *modules, struct scan_module *module)
{
    if (module->opened || !modules->image->open_file)
        return;
    module->opened = true;
    AUTO_CLOSE int fd = modules->image->open_file(modules->image, module->mapping);
    if (!(module->file = elf_file_open(fd)))
        return;
    module->cfi = cfi_new(module->file);
    if (!elf_file_has_symtab(module->file))
        module->separate = open_separate(modules, module, fd);
    if (module->separate)
        module->objects = elf_objects_read(module->separate);
    if (!module->objects)
        module->objects = elf_objects_read(module->file);
    FOR_EACH (object, module->objects)
        ranges_add(object->per_thread ? &module->thread_locals : &module->globals, object->address,
                   object->address + object->size, (size_t)(object - module->objects));
    ranges_sort(module->globals);
    ranges_sort(module->thread_locals);
}

const struct elf_object *scan_modules_global_at(const struct scan_modules *modules,
                                                uint64_t address)
{
    struct scan_module *module = scan_modules_find(modules, address);
    if (!module)
        return NULL;
    scan_modules_open(modules, module);
    const struct range *range = ranges_find(module->globals, address - module->bias, NULL);
    return range ? &module->objects[range->value] : NULL;
}

uint64_t scan_modules_symbol(const struct scan_modules *modules, const char *name)
{
    FOR_EACH (module, modules->list) {
        scan_modules_open(modules, module);
        FOR_EACH (object, module->objects)
            if (!object->per_thread && strcmp(object->name, name) == 0)
                return module->bias + object->address;
    }
    return 0;
}

char *scan_modules_function_at(const struct scan_modules *modules, uint64_t address)
{
    struct scan_module *module = scan_modules_find(modules, address);
    if (!module)
        return xstrdup("generated code");
    scan_modules_open(modules, module);
    struct elf_file *files[] = {module->separate, module->file};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const struct elf_function *function =
            files[i] ? elf_file_function_at(files[i], address - module->bias) : NULL;
        if (function)
            return demangle(function->name);
    }
    return xformat("code in %s", module->name);
}

void scan_modules_each_word(const struct scan_modules *modules,
                            void (*visit)(void *context, uint64_t address, uint64_t word),
                            void *context)
{
    FOR_EACH (data, modules->data) {
        struct image_span span = {.end = data->start};
        while (image_next_span(modules->image, data->end, &span))
            for (uint64_t i = 0; i < (span.end - span.start) / 8; i++)
                if (span.words[i])
                    visit(context, span.start + i * 8, span.words[i]);
    }
}
