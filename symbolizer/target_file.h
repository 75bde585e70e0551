/*
 * Opens files whose names or contents a target controls. The recorder is often root and the target
 * is not, so a name that the target has chosen must not reach a file that the target could not
 * read, nor a FIFO or a device.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* The user that a target runs as. All zero, it is root, and restricts nothing. */
struct target_user {
    uid_t uid;
    gid_t gid;
};

/*
 * Opens `path` for reading if it is a regular file, or returns -1 and sets errno. Unless `root_fd`
 * is -1, the path and its symbolic links are resolved as if that directory were the root.
 */
int target_file_open(int root_fd, const char *path);

/* As target_file_open, but with no more rights than `user` has. */
int target_file_open_as(struct target_user user, int root_fd, const char *path);

/* As target_file_open_as, but fails with ELOOP if `path` ends in a link of either kind. */
int target_file_open_unlinked(struct target_user user, int root_fd, const char *path);

/*
 * How many bytes it is reasonable to read or unpack from this file. A sparse or highly compressed
 * file costs its owner nothing, so the budget follows the room that the file really takes.
 */
uint64_t target_file_budget(int fd);

/* The budget for `stored` bytes that are in memory already. */
uint64_t target_file_budget_for(uint64_t stored);
