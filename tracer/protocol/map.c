#include "tracer/protocol/map.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

bool channel_create(struct channel_view *view, struct channel_memory *memory,
                    const struct trace_options *options, struct error *error)
{
    /* If the target could shrink it, the recorder would get SIGBUS. */
    bool ok = memory->fd >= 0 && ftruncate(memory->fd, sizeof(struct channel)) == 0 &&
              fcntl(memory->fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0;
    memory->segment = !ok && errno == EFBIG
                          ? shmget(IPC_PRIVATE, sizeof(struct channel), SHM_NORESERVE | 0600)
                          : -1;
    ok = ((ok || memory->segment >= 0) && channel_map(view, *memory, options)) ||
         FAIL(error, "cannot make %zu MiB of shared memory: %s", sizeof(struct channel) >> 20,
              strerror(errno));
    if (memory->segment >= 0)
        shmctl(memory->segment, IPC_RMID, NULL);
    return ok;
}

bool channel_map(struct channel_view *view, struct channel_memory memory,
                 const struct trace_options *options)
{
    void *shared = memory.segment >= 0 ? shmat(memory.segment, NULL, 0)
                                       : mmap(NULL, sizeof *view->shared, PROT_READ | PROT_WRITE,
                                              MAP_SHARED, memory.fd, 0);
    *view = (struct channel_view){.shared = shared == MAP_FAILED ? NULL : shared,
                                  .slot_bits = options_slot_bits(options),
                                  .depth = options->depth,
                                  .walk_mask = last_walks_count(options->depth) - 1,
                                  .python = options->python,
                                  .unattended = options->unattended && options->fast};
    return view->shared;
}

void channel_charge(const void *part, size_t size)
{
    const volatile char *bytes = part;
    for (size_t offset = 0; offset < size; offset += CPU_PAGE)
        (void)bytes[offset];
    (void)bytes[size - 1];
}

void channel_unmap(struct channel_view *view)
{
    if (view->shared)
        munmap(view->shared, sizeof *view->shared);
    view->shared = NULL;
}
