/* What the holder and the recorder do to their own processes, once the command has been forked. */
#pragma once

#include <stddef.h>

/*
 * Closes every other descriptor, so that a pipe ends when the command closes it. The standard three
 * become /dev/null.
 */
void self_keep_descriptors(const int *kept, size_t count);

/* Each process and each library takes descriptors. */
void self_raise_limits(void);

/* If memory runs out, the kernel is to kill us, and neither the target nor an existing holder. */
void self_volunteer_for_oom_killer(void);
