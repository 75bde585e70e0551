/*
 * What /proc says about a process or thread. A thread that has vanished makes each of these fail.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct proc_status {
    char name[64];
    char state;
    pid_t tgid, parent, tracer;
    pid_t inner_tgid, inner_tid; /* in its own PID namespace */
    uid_t uid, effective_uid;
    gid_t effective_gid;
    int seccomp_mode, seccomp_filters;
    bool kernel_thread, shadow_stack;
    uint64_t ignored, caught, capabilities, voluntary_switches;
    int64_t mapped_bytes, data_bytes, locked_bytes;
};

struct mapping {
    uint64_t start, end, offset;
    uint64_t device, inode;
    bool readable, executable, writable, shared;
    char *path; /* "" if anonymous */
};

/* Whether /proc is mounted, and for our own PID namespace. */
bool proc_is_ours(void);

/* Opens /proc/PID/NAME with O_CLOEXEC, or returns -1. */
int proc_open(pid_t pid, const char *name, int flags);

bool proc_status(pid_t tid, struct proc_status *status);

/* The command line, or the first environment, joined by spaces, for the caller to free. */
char *proc_command(pid_t pid);
char *proc_environment(pid_t pid);

/* Clock ticks from the boot to its start, which tell it from others with its number; or -1. */
int64_t proc_start_ticks(pid_t pid);

/* By the wall clock as it is set now; or 0. */
time_t proc_start_time(pid_t pid);

/* Fills `name`, padded with NULs. */
bool proc_thread_name(pid_t pid, pid_t tid, char name[16]);

/* A value from the auxiliary vector, or 0. */
uint64_t proc_auxv(pid_t pid, uint64_t type);

/* In bytes; both are -1 if they are unknown. */
struct memory_use {
    int64_t resident;
    int64_t anonymous; /* private memory that no file backs, in RAM or in swap */
};

struct memory_use proc_memory_use(pid_t pid);

/* Its soft limits in bytes, or INT64_MAX. Unlike prlimit, this works for any user's process. */
struct memory_limits {
    int64_t addresses, data, locked;
};

struct memory_limits proc_memory_limits(pid_t pid);

/* Resident bytes, or -1. */
int64_t proc_rss(pid_t pid);

/* stb_ds arrays, for the caller to free. */
pid_t *proc_threads(pid_t pid);
pid_t *proc_children(pid_t pid);
int *proc_descriptors(pid_t pid);

/* A thread that has not exited, since an exited leader has no memory to show; or 0. */
pid_t proc_live_thread(pid_t pid);

/* Whether two tasks have one address space, as a child of vfork and its parent do. */
bool proc_share_memory(pid_t a, pid_t b);

/* An stb_ds array in address order, never a part of one; or NULL. */
struct mapping *proc_maps(pid_t pid);

/*
 * Likewise, but it stops after the mappings of the file that is at `address`. It has all that begin
 * below `*limit`.
 */
struct mapping *proc_maps_through(pid_t pid, uint64_t address, uint64_t *limit);
void proc_maps_free(struct mapping *maps);
const struct mapping *proc_maps_find(const struct mapping *maps, uint64_t address);

/* Whole reads and writes through an open /proc/PID/mem. */
bool proc_peek(int memory, uint64_t address, void *bytes, size_t size);
bool proc_poke(int memory, uint64_t address, const void *bytes, size_t size);
