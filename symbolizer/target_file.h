/* Opens files whose names or contents a target controls. */
#pragma once

/*
 * Opens `path` for reading if it is a regular file, or returns -1. Unless `root_fd` is -1, the path
 * and its symbolic links are resolved as if that directory were the root.
 */
int target_file_open(int root_fd, const char *path);
