/* The folder that `watch` writes into, and what it deletes there. */
#pragma once

#include <stdint.h>

#include "common/error.h"

/*
 * Makes the folder if it is missing, and locks it against a second watcher. Returns the descriptor
 * that holds the lock, or -1.
 */
int folder_claim(const char *path, struct error *error);

/*
 * Deletes files of `watch`, the oldest first, until they take at most `aim` bytes. The last file of
 * a process tells how it ended, so those go only when no other is left, and only to get under
 * `limit`. Files that are being recorded stay. Returns the bytes that are left.
 */
int64_t folder_prune(const char *path, int64_t aim, int64_t limit);
