/* Tells whether an open file has been overwritten in place, as cp does it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

struct file_stamp {
    struct stat status;
    uint32_t checksum; /* of the first page, which has the headers and the build-id */
    bool fresh;        /* it had only just changed, so another change may leave the same times */
};

/* `fd` may be -1, for a file that never changes. */
struct file_stamp file_stamp_take(int fd);

/* Whether its size and first page are as they were. */
bool file_stamp_looks_same(const struct file_stamp *stamp, int fd);

/* Whether it has not been written to, as far as its time of modification tells. */
bool file_stamp_is_unmodified(const struct file_stamp *stamp, int fd);

/* Whether it certainly has not been. A file that was only renamed or linked fails this too. */
bool file_stamp_is_untouched(const struct file_stamp *stamp, int fd);
