#include "tracer/holder/fast/core.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/memory.h"
#include "tracer/holder/seccomp.h"
#include "tracer/linux/proc.h"
#include "tracer/protocol/probe.h"

EMBED_FILE(probe_code, "probe.bin");

const uint8_t *core_landing_code(void)
{
    return (const uint8_t *)probe_code + PROBE_CODE_LANDING;
}

static size_t code_size(void)
{
    return (size_t)(probe_code_end - probe_code);
}

bool core_may_run(const struct task *task, struct error *error)
{
    static const struct seccomp_data calls[] = {
        {.nr = SYS_futex, .args = {0, FUTEX_WAIT}},
        {.nr = SYS_futex, .args = {0, FUTEX_WAKE}},
        {.nr = SYS_rt_sigprocmask, .args = {UINT64_MAX}},
    };
    struct proc_status status;
    if (task->space->holder->options->ignore_seccomp || !proc_status(task->tid, &status) ||
        !status.seccomp_mode)
        return true;
    bool forbidden = status.seccomp_mode != SECCOMP_MODE_FILTER ||
                     seccomp_judge(task->tid, calls, COUNT_OF(calls)) == VERDICT_FORBIDDEN;
    return !forbidden ||
           FAIL(error, "its seccomp filter forbids futex or rt_sigprocmask, which a probe calls; "
                       "record without --fast and --sample");
}

static bool map_code(struct space *space, struct remote *remote, struct core *core,
                     struct error *error)
{
    enum { ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };
    uint64_t code_room = cpu_page_up(code_size());
    uint64_t size = sizeof(struct probe_state) + code_room + cpu_page_up(sizeof(struct channel));
    long result = REMOTE_CALL(remote, SYS_mmap, 0, size, PROT_READ | PROT_WRITE,
                              ANONYMOUS | MAP_NORESERVE, UINT64_MAX, 0);
    if (remote_failed(result))
        return remote_explain(remote, "map memory", result, error);
    core->state = (uint64_t)result;
    core->code = core->state + sizeof(struct probe_state);
    core->channel = core->code + code_room;
    /* Not by mprotect, which MemoryDenyWriteExecute forbids. */
    result = REMOTE_CALL(remote, SYS_mmap, core->code, code_room, PROT_READ | PROT_EXEC,
                         ANONYMOUS | MAP_FIXED, UINT64_MAX, 0);
    if (remote_failed(result) || !proc_poke(space->memory, core->code, probe_code, code_size())) {
        REMOTE_CALL(remote, SYS_munmap, core->state, size);
        return remote_explain(remote, "map memory for code", remote_failed(result) ? result : -EIO,
                              error);
    }
    space->journal.log = core->state + offsetof(struct probe_state, log);
    space->journal.log_room = PROBE_LOG_SIZE / sizeof(struct change);
    journal_add(&space->journal, space->memory,
                (struct change){.type = CHANGE_CORE, .address = core->state, .size = size});
    proc_poke(space->memory, core->code, &(uint64_t){PROBE_MAGIC_CORE}, sizeof(uint64_t));
    /* The tables are sparse, and huge pages would make megabytes of them resident. */
    REMOTE_CALL(remote, SYS_madvise, core->state, sizeof(struct probe_state), MADV_NOHUGEPAGE);
    result = REMOTE_CALL(remote, SYS_madvise, core->state, CPU_PAGE, MADV_WIPEONFORK);
    return result == 0 || remote_explain(remote, "mark a page as wiped on fork", result, error);
}

static long attach_segment(struct remote *remote, int segment, uint64_t address)
{
    AUTO_CLOSE int namespace = proc_open(remote->task->tid, "ns/ipc", O_RDONLY);
    struct stat theirs, ours;
    struct proc_status status;
    struct shmid_ds owner = {.shm_perm.mode = 0600};
    /* In another namespace the number would mean another segment. */
    if (fstat(namespace, &theirs) != 0 || stat("/proc/self/ns/ipc", &ours) != 0 ||
        theirs.st_ino != ours.st_ino || !proc_status(remote->task->tid, &status))
        return -EFBIG;
    owner.shm_perm.uid = status.effective_uid;
    shmctl(segment, IPC_SET, &owner);
    return REMOTE_CALL(remote, SYS_shmat, (uint64_t)segment, address, SHM_REMAP);
}

/* The target makes the file, so that nothing has to be visible in its file system. */
static bool map_channel(struct space *space, struct remote *remote, const struct core *core,
                        struct channel_memory *memory, struct error *error)
{
    static const char name[] = "alloctrace";
    long theirs = REMOTE_CALL(remote, SYS_memfd_create, remote_put(remote, name, sizeof name),
                              MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (remote_failed(theirs))
        return remote_explain(remote, "open a descriptor", theirs, error);
    AUTO_FREE char *path = xformat("fd/%ld", theirs);
    memory->fd = proc_open(remote->task->tid, path, O_RDWR);
    bool ok = channel_create(&space->view, memory, space->holder->options, error);
    long result = 0;
    if (ok && memory->segment >= 0)
        result = attach_segment(remote, memory->segment, core->channel);
    else if (ok)
        result = REMOTE_CALL(remote, SYS_mmap, core->channel, sizeof(struct channel),
                             PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, (uint64_t)theirs, 0);
    REMOTE_CALL(remote, SYS_close, (uint64_t)theirs);
    /* Or a core dump would allocate and write all of it. */
    REMOTE_CALL(remote, SYS_madvise, core->channel, sizeof(struct channel), MADV_DONTDUMP);
    return ok &&
           (!remote_failed(result) || remote_explain(remote, "map shared memory", result, error));
}

bool core_create(struct space *space, struct remote *remote, struct core *core,
                 struct channel_memory *memory, struct error *error)
{
    if (!map_code(space, remote, core, error) || !map_channel(space, remote, core, memory, error))
        return false;
    struct probe_settings settings = {
        .view = space->view,
        .sample_bytes = (uint64_t)space->holder->options->sample_bytes,
        .has_thread_pointer_instruction = registers_can_read_thread_pointer()};
    settings.view.shared = (struct channel *)core->channel;
    proc_poke(space->memory, core->state + offsetof(struct probe_state, settings), &settings,
              sizeof settings);
    proc_poke(space->memory, core->state + offsetof(struct probe_state, enabled), "\1", 1);
    return true;
}
