#include "tracer/channel/map.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

bool channel_create(struct channel_view *view, int fd, const struct trace_options *options,
                    struct error *error)
{
    if (fd < 0)
        return FAIL(error, "cannot open shared memory: %s", strerror(errno));
    /* The limit on file size is meant for disks, but holds for this memory too. */
    struct rlimit limit;
    if (setrlimit(RLIMIT_FSIZE, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}) != 0 &&
        getrlimit(RLIMIT_FSIZE, &limit) == 0)
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    /* If the target could shrink it, the recorder would get SIGBUS. */
    return (ftruncate(fd, sizeof(struct channel)) == 0 &&
            fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0 && channel_map(view, fd, options)) ||
           FAIL(error, "cannot make %zu MiB of shared memory: %s; see ulimit -f and -v",
                sizeof(struct channel) >> 20, strerror(errno));
}

bool channel_map(struct channel_view *view, int fd, const struct trace_options *options)
{
    void *shared = mmap(NULL, sizeof *view->shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    *view = (struct channel_view){shared == MAP_FAILED ? NULL : shared, options_slot_bits(options),
                                  options->depth};
    return view->shared;
}

void channel_unmap(struct channel_view *view)
{
    if (view->shared)
        munmap(view->shared, sizeof *view->shared);
    view->shared = NULL;
}
