/* The programs and libraries of an image: where their globals are, and what things are called. */
#pragma once

#include "symbolizer/cfi.h"
#include "symbolizer/elf_objects.h"
#include "symbolizer/ranges.h"
#include "symbolizer/source.h"
#include "tracer/scan/image/image.h"

struct scan_module {
    const struct image_mapping *mapping; /* the one with its ELF header */
    char *name;                          /* without its directory */
    uint64_t bias;
    uint64_t tls_size; /* rounded up to its alignment */
    bool is_program;

    /* Opened when a name is first wanted. Any of these may be NULL. */
    bool opened;
    struct elf_file *file, *separate;
    struct cfi *cfi;
    struct elf_object *objects;
    struct range *globals, *thread_locals; /* their values index `objects` */
};

/* The arrays are stb_ds arrays, in address order. */
struct scan_modules {
    const struct image *image;
    const struct debuginfo_source *debug_files;
    struct scan_module *list;
    /* Their values index `list`. One module may lie in a gap between another's segments. */
    struct range *segments;
    struct range *data; /* .data and .bss */
};

/* `image` and `debug_files`, which may be NULL, must outlive `modules`. */
void scan_modules_init(struct scan_modules *modules, const struct image *image,
                       const struct debuginfo_source *debug_files);
void scan_modules_destroy(struct scan_modules *modules);

/* The module whose code or data holds `address`, or NULL. */
struct scan_module *scan_modules_find(const struct scan_modules *modules, uint64_t address);

/* Reads the module's symbols and unwind tables, if that has not been tried yet. */
void scan_modules_open(const struct scan_modules *modules, struct scan_module *module);

/* The global that holds `address`, or NULL. Its own address is the module's, without the bias. */
const struct elf_object *scan_modules_global_at(const struct scan_modules *modules,
                                                uint64_t address);

/* The address of the first global of this name, or 0. It opens every module until one has it. */
uint64_t scan_modules_symbol(const struct scan_modules *modules, const char *name);

/* The readable name of the code at `address`, or else its module's, for the caller to free. */
char *scan_modules_function_at(const struct scan_modules *modules, uint64_t address);

/* Calls `visit` for each word of the modules' data that is not 0. */
void scan_modules_each_word(const struct scan_modules *modules,
                            void (*visit)(void *context, uint64_t address, uint64_t word),
                            void *context);
