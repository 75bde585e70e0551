/* The ELF files under the directories of --debug-dir, whatever their names and layout. */
#pragma once

#include "common/error.h"

/* Once all is added, any number of threads may search it. */
struct debug_catalog *debug_catalog_new(void);
void debug_catalog_free(struct debug_catalog *catalog);

/* Adds every ELF file under `path`, or the one file that it names. */
bool debug_catalog_add(struct debug_catalog *catalog, const char *path, struct error *error);

/*
 * Each returns absolute paths, for lines_free. `catalog` may be NULL. A build-id also gives the
 * places where its file would be in a .build-id tree, since one may have been put there since.
 */
char **debug_catalog_by_build_id(const struct debug_catalog *catalog, const char *build_id);
char **debug_catalog_by_name(const struct debug_catalog *catalog, const char *base_name);

/* Where a .build-id tree under `directory` keeps this debug file. The caller frees the result. */
char *debug_catalog_build_id_path(const char *directory, const char *build_id);
