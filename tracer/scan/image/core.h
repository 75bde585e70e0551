/* Fills an image from an ELF core file, as the kernel and gcore write them. */
#pragma once

#include "common/error.h"
#include "tracer/scan/image/image.h"

/* What a core says about its process, besides the image. */
struct core_process {
    char command[81]; /* the start of its command line */
    int64_t time_ns;  /* when the file was written, since 1970 */
};

/*
 * `root` is the directory under which the process's programs and libraries are found, or NULL for
 * ours. On success the caller ends the image with image_destroy.
 */
bool core_open(const char *path, const char *root, struct image *image,
               struct core_process *process, struct error *error);
