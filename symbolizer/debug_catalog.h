/* The ELF files under some directories, by build-id, whatever their names and layout. */
#pragma once

#include "common/error.h"

struct debug_catalog *debug_catalog_new(void);
void debug_catalog_free(struct debug_catalog *catalog);

/* Adds every ELF file under `path`, or the one file that it names. */
bool debug_catalog_add(struct debug_catalog *catalog, const char *path, struct error *error);

/* The path of the most informative file with this build-id, or NULL. */
const char *debug_catalog_find(struct debug_catalog *catalog, const char *build_id);
