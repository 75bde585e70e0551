/* Debug files from the debuginfod servers in DEBUGINFOD_URLS. */
#pragma once

#include "common/error.h"

/* Whether a server is named, and the client library is installed. Asks no server. */
bool debug_server_check(struct error *error);

/* Downloads a debug file into the user's cache, and opens it. Returns a negative errno if not. */
int debug_server_fetch(const char *build_id);
