/* Finds separate debug files, and checks that they belong to the program. */
#pragma once

#include "symbolizer/elf_file.h"
#include "symbolizer/source.h"

#define DEBUG_FILE_DIRECTORY "/usr/lib/debug"

/* The caller closes `fd` and frees both strings. */
struct debug_file {
    int fd;          /* -1 if there is none */
    char *path;      /* NULL too if it came from a server */
    char *complaint; /* why a file that was in the right place was not used, or NULL */
};

void debug_file_destroy(struct debug_file *file);

/* Whether it has DWARF or a symbol table, and not just the dynamic symbols. */
bool debug_file_has_names(struct elf_file *file);

/* The debug file for `source`, whose own contents are `program` or NULL. */
struct debug_file debug_file_find(const struct debuginfo_source *source, struct elf_file *program);

/* The file that dwz has moved entries to, from the file at `path`, which may be NULL. */
struct debug_file debug_file_find_shared(const struct debuginfo_source *source,
                                         const struct shared_link *link, const char *path);

/*
 * Opens, once each, the ELF files at `paths`, an stb_ds array, under the target's root and ours,
 * and those of the same base names in the catalog. The caller frees the array and the files.
 */
struct elf_file **debug_file_open_all(const struct debuginfo_source *source, char **paths);

/* The caller frees the result. */
char *debug_file_directory_of(const char *path);
