/* Creating a trace's file, in a folder that others may be able to write to. */
#pragma once

#include "common/error.h"

/* Fails if writer_file_create is bound to, and changes nothing. */
bool writer_file_check(const char *path, bool force, struct error *error);

/*
 * Returns a descriptor, or -1. The file is new, private, locked as being recorded, and under sudo
 * belongs to the user who asked. No link at `path` is followed. `*real_path`, which the caller
 * frees, has no links in its folders either.
 */
int writer_file_create(const char *path, bool force, char **real_path, struct error *error);

/* Under sudo, makes the user who ran it the owner. Returns whether it did. */
bool writer_file_give_to_sudo_user(int fd);
