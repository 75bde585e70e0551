#include "tracer/holder/fast/core.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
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
        CPU_THREAD_POINTER_CALL,
    };
    size_t count = COUNT_OF(calls) - registers_can_read_thread_pointer();
    struct proc_status status;
    if (task->space->holder->options->ignore_seccomp || !proc_status(task->tid, &status) ||
        !status.seccomp_mode)
        return true;
    enum verdict verdict = status.seccomp_mode == SECCOMP_MODE_FILTER
                               ? seccomp_judge(task->tid, calls, count)
                               : VERDICT_FORBIDDEN;
    if (verdict == VERDICT_UNKNOWN)
        return FAIL(error,
                    "its thread %d has a seccomp filter that we cannot read; run alloctrace with "
                    "sudo, outside any sandbox, or at the risk of killing it use --ignore-seccomp",
                    task->tid);
    return verdict == VERDICT_ALLOWED ||
           FAIL(error, "its seccomp filter forbids futex, rt_sigprocmask or arch_prctl, which a "
                       "probe calls; record without --fast and --sample");
}

/* Linux says it only to the thread itself. `word` is memory of ours that it can write to. */
static bool may_read_ticks(struct remote *remote, uint64_t word, struct error *error)
{
    int memory = remote->task->space->memory, setting = PR_TSC_ENABLE;
    const struct seccomp_data call = {.nr = SYS_prctl, .args = {PR_GET_TSC, word}};
    /* A filter that does not let it ask has not let it change the setting either. */
    if (remote->shares_filter && seccomp_would_kill_us(&call))
        return true;
    if (REMOTE_CALL(remote, SYS_prctl, PR_GET_TSC, word) == 0)
        proc_peek(memory, word, &setting, sizeof setting);
    proc_poke(memory, word, &(int){0}, sizeof(int));
    return setting == PR_TSC_ENABLE ||
           FAIL(error, "it has forbidden itself the processor's time stamp counter, which a probe "
                       "reads; record without --fast and --sample");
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

static uint64_t core_size(const struct core *core)
{
    return core->budget.channel_size + cpu_page_up(code_size()) + core->budget.state_size;
}

/*
 * After mlockall a new mapping is locked, and all of it is made resident as soon as it may be
 * accessed. So ours are mapped with no access, unlocked, and only then opened.
 */
static void unlock(struct remote *remote, uint64_t address, size_t size)
{
    REMOTE_CALL(remote, SYS_munlock, address, size);
}

/* Takes the addresses of the whole core, and writes its header before the target can see that. */
static bool reserve(struct space *space, struct remote *remote, long file, struct core *core,
                    struct error *error)
{
    long result =
        REMOTE_CALL(remote, SYS_mmap, 0, core_size(core), PROT_NONE, MAP_SHARED, (uint64_t)file, 0);
    if (remote_failed(result))
        return remote_explain(remote, "map memory", result, error);
    core->channel = (uint64_t)result;
    unlock(remote, core->channel, core_size(core));
    core->code = core->channel + core->budget.channel_size;
    core->state = core->code + cpu_page_up(code_size());
    space->view.shared->header =
        (struct probe_header){.version = PROBE_VERSION,
                              .start = core->channel,
                              .size = core_size(core),
                              .enabled = core->state + offsetof(struct probe_state, enabled),
                              .log = core->state + offsetof(struct probe_state, log),
                              .log_size = PROBE_LOG_SIZE,
                              .frames = core->state + offsetof(struct probe_state, frames),
                              .frame_count = sizeof(struct probe_frames) / sizeof(uint64_t)};
    __atomic_store_n(&space->view.shared->header.magic, PROBE_MAGIC_HEADER, __ATOMIC_RELEASE);
    return true;
}

static bool map_channel(struct remote *remote, int segment, const struct core *core,
                        struct error *error)
{
    long result = segment >= 0 ? attach_segment(remote, segment, core->channel)
                               : REMOTE_CALL(remote, SYS_mprotect, core->channel,
                                             core->budget.channel_size, PROT_READ | PROT_WRITE);
    if (remote_failed(result))
        return remote_explain(remote, "map shared memory", result, error);
    /* Or a core dump would allocate and write all of it. */
    REMOTE_CALL(remote, SYS_madvise, core->channel, core->budget.channel_size, MADV_DONTDUMP);
    return true;
}

enum { OVER_RESERVED = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED };

static bool map_code(struct space *space, struct remote *remote, const struct core *core,
                     struct error *error)
{
    /* Not by mprotect, which MemoryDenyWriteExecute forbids. */
    long result = REMOTE_CALL(remote, SYS_mmap, core->code, code_size(), PROT_READ | PROT_EXEC,
                              OVER_RESERVED, UINT64_MAX, 0);
    if (remote_failed(result))
        return remote_explain(remote, "map memory for code", result, error);
    if (!proc_poke(space->memory, core->code, probe_code, code_size()))
        return FAIL(error, JOURNAL_UNWRITABLE);
    proc_poke(space->memory, core->code, &(uint64_t){PROBE_MAGIC_CODE}, sizeof(uint64_t));
    return true;
}

static bool map_state(struct remote *remote, const struct core *core, struct error *error)
{
    size_t size = core->budget.state_size;
    long result = REMOTE_CALL(remote, SYS_mmap, core->state, size, PROT_NONE,
                              OVER_RESERVED | MAP_NORESERVE, UINT64_MAX, 0);
    if (!remote_failed(result)) {
        unlock(remote, core->state, size);
        /* The tables are sparse, and huge pages would make megabytes of them resident. */
        REMOTE_CALL(remote, SYS_madvise, core->state, size, MADV_NOHUGEPAGE);
        result = REMOTE_CALL(remote, SYS_mprotect, core->state, size, PROT_READ | PROT_WRITE);
    }
    if (remote_failed(result))
        return remote_explain(remote, "map memory", result, error);
    result = REMOTE_CALL(remote, SYS_madvise, core->state, CPU_PAGE, MADV_WIPEONFORK);
    return result == 0 || remote_explain(remote, "mark a page as wiped on fork", result, error);
}

/* The target makes the file, so that nothing has to be visible in its file system. */
static bool map_core(struct space *space, struct remote *remote, struct core *core,
                     struct channel_memory *memory, struct error *error)
{
    static const char name[] = PROBE_FILE_NAME;
    remote_undo_next(remote, SYS_close);
    long file = REMOTE_CALL(remote, SYS_memfd_create, remote_put(remote, name, sizeof name),
                            MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (remote_failed(file))
        return remote_explain(remote, "open a descriptor", file, error);
    AUTO_FREE char *path = xformat("fd/%ld", file);
    memory->fd = proc_open(remote->task->tid, path, O_RDWR);
    bool reserved = channel_create(&space->view, memory, space->holder->options, error) &&
                    reserve(space, remote, file, core, error);
    bool mapped = reserved && map_channel(remote, memory->segment, core, error) &&
                  map_state(remote, core, error) && may_read_ticks(remote, core->state, error) &&
                  map_code(space, remote, core, error);
    remote_undo_now(remote);
    if (reserved && !mapped)
        REMOTE_CALL(remote, SYS_munmap, core->channel, core_size(core));
    return mapped;
}

struct channel_view core_view(const struct space *space, const struct core *core)
{
    struct channel_view view =
        channel_lay_out(core->channel, core->budget.channel, space->holder->options);
    view.walks = (struct last_walks *)(core->state + offsetof(struct probe_state, walks));
    return view;
}

bool core_create(struct space *space, struct remote *remote, struct core *core,
                 struct channel_memory *memory, struct error *error)
{
    if (!budget_choose(remote->task, &core->budget, error))
        return false;
    *memory = core->budget.channel;
    if (!map_core(space, remote, core, memory, error))
        return false;
    space->journal.log = core->state + offsetof(struct probe_state, log);
    space->journal.log_room = PROBE_LOG_SIZE / sizeof(struct change);
    journal_add(
        &space->journal, space->memory,
        (struct change){.type = CHANGE_CORE, .address = core->channel, .size = core_size(core)});
    struct probe_settings settings = {
        .view = core_view(space, core),
        .thread_mask = core->budget.thread_mask,
        .sample_bytes = (uint64_t)space->holder->options->sample_bytes,
        .has_thread_pointer_instruction = registers_can_read_thread_pointer()};
    proc_poke(space->memory, core->state + offsetof(struct probe_state, settings), &settings,
              sizeof settings);
    proc_poke(space->memory, core->state + offsetof(struct probe_state, enabled), "\1", 1);
    return true;
}
