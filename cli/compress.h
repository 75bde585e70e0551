/* Compresses what is written to a file, for readers that go by the end of its name. */
#pragma once

#include <stdio.h>

/*
 * A stream into `file`: gzip if `name` ends with .gz, and zstd if with .zst. Closing it leaves
 * `file` open. For any other name, and for NULL, it is `file` itself. Returns NULL on failure.
 */
FILE *compress_by_name(FILE *file, const char *name);
