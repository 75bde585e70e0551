#include "tracer/linux/proc.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "common/containers.h"

bool proc_is_ours(void)
{
    char link[16] = "";
    return readlink("/proc/self", link, sizeof link - 1) > 0 && atoi(link) == getpid();
}

int proc_open(pid_t pid, const char *name, int flags)
{
    AUTO_FREE char *path = xformat("/proc/%d/%s", pid, name);
    return open(path, flags | O_CLOEXEC);
}

/* The whole file and a NUL, for the caller to free; or NULL. `size` may be NULL. */
static char *proc_read(pid_t pid, const char *name, size_t *size)
{
    AUTO_CLOSE int fd = proc_open(pid, name, O_RDONLY);
    if (fd < 0)
        return NULL;
    size_t used = 0, room = 8192;
    char *text = xrealloc(NULL, room);
    ssize_t got;
    while ((got = read(fd, text + used, room - used - 1)) > 0) {
        used += (size_t)got;
        if (room - used < room / 2)
            text = xrealloc(text, room *= 2);
    }
    if (got < 0) {
        free(text);
        return NULL;
    }
    text[used] = 0;
    if (size)
        *size = used;
    return text;
}

/* What follows `key`, which starts with a newline; or "". */
static const char *field(const char *text, const char *key)
{
    const char *line = strstr(text, key);
    return line ? line + strlen(key) + strspn(line + strlen(key), " \t") : "";
}

static int last_number(const char *line)
{
    const char *end = strchrnul(line, '\n'), *tab = memrchr(line, '\t', (size_t)(end - line));
    return atoi(tab ? tab : line);
}

bool proc_status(pid_t tid, struct proc_status *status)
{
    AUTO_FREE char *text = proc_read(tid, "status", NULL);
    if (!text || !*text)
        return false;
    char *second_uid;
    *status = (struct proc_status){
        .state = *field(text, "\nState:"),
        .tgid = atoi(field(text, "\nTgid:")),
        .parent = atoi(field(text, "\nPPid:")),
        .tracer = atoi(field(text, "\nTracerPid:")),
        .inner_tgid = last_number(field(text, "\nNStgid:")),
        .inner_tid = last_number(field(text, "\nNSpid:")),
        .mapped_bytes = atoll(field(text, "\nVmSize:")) * 1024,
        .data_bytes = atoll(field(text, "\nVmData:")) * 1024,
        .locked_bytes = atoll(field(text, "\nVmLck:")) * 1024,
        .uid = (uid_t)strtoul(field(text, "\nUid:"), &second_uid, 10),
        .seccomp_mode = atoi(field(text, "\nSeccomp:")),
        .seccomp_filters = atoi(field(text, "\nSeccomp_filters:")),
        .kernel_thread = atoi(field(text, "\nKthread:")),
        .shadow_stack = strncmp(field(text, "\nx86_Thread_features:"), "shstk", 5) == 0,
        .ignored = strtoull(field(text, "\nSigIgn:"), NULL, 16),
        .caught = strtoull(field(text, "\nSigCgt:"), NULL, 16),
        .capabilities = strtoull(field(text, "\nCapEff:"), NULL, 16),
        .voluntary_switches = strtoull(field(text, "\nvoluntary_ctxt_switches:"), NULL, 10),
    };
    status->effective_uid = (uid_t)strtoul(second_uid, NULL, 10);
    const char *gids = field(text, "\nGid:");
    status->effective_gid = (gid_t)strtoul(gids + strcspn(gids, "\t"), NULL, 10);
    const char *name = field(text, "Name:");
    snprintf(status->name, sizeof status->name, "%.*s", (int)strcspn(name, "\n"), name);
    return true;
}

static int64_t soft_limit(const char *limits, const char *name)
{
    long long limit;
    return limits && sscanf(field(limits, name), "%lld", &limit) == 1 ? limit : INT64_MAX;
}

struct memory_limits proc_memory_limits(pid_t pid)
{
    AUTO_FREE char *text = proc_read(pid, "limits", NULL);
    return (struct memory_limits){.addresses = soft_limit(text, "Max address space"),
                                  .data = soft_limit(text, "Max data size"),
                                  .locked = soft_limit(text, "Max locked memory")};
}

static char *read_joined(pid_t pid, const char *name)
{
    size_t size;
    char *text = proc_read(pid, name, &size);
    if (!text)
        return xstrdup("");
    while (size > 0 && !text[size - 1])
        size--;
    for (size_t i = 0; i < size; i++)
        if (!text[i])
            text[i] = ' ';
    return text;
}

char *proc_command(pid_t pid)
{
    return read_joined(pid, "cmdline");
}

char *proc_environment(pid_t pid)
{
    return read_joined(pid, "environ");
}

int64_t proc_start_ticks(pid_t pid)
{
    /* Field 2 is the name, which may hold anything, and field 22 the ticks from boot to start. */
    AUTO_FREE char *text = proc_read(pid, "stat", NULL);
    const char *at = text ? strrchr(text, ')') : NULL;
    for (int number = 2; at && number < 22; number++)
        at = strchr(at + 1, ' ');
    return at ? atoll(at) : -1;
}

time_t proc_start_time(pid_t pid)
{
    int64_t ticks = proc_start_ticks(pid);
    struct timespec since_boot;
    if (ticks < 0 || clock_gettime(CLOCK_BOOTTIME, &since_boot) != 0)
        return 0;
    return time(NULL) - since_boot.tv_sec + ticks / sysconf(_SC_CLK_TCK);
}

bool proc_thread_name(pid_t pid, pid_t tid, char name[16])
{
    AUTO_FREE char *file = xformat("task/%d/comm", tid);
    AUTO_CLOSE int fd = proc_open(pid, file, O_RDONLY);
    memset(name, 0, 16);
    ssize_t got = read(fd, name, 16);
    if (got > 0)
        name[got - 1] = 0;
    return got > 0;
}

uint64_t proc_auxv(pid_t pid, uint64_t type)
{
    size_t size;
    AUTO_FREE uint64_t *words = (uint64_t *)proc_read(pid, "auxv", &size);
    for (size_t i = 0; words && i + 1 < size / sizeof *words; i += 2)
        if (words[i] == type)
            return words[i + 1];
    return 0;
}

struct memory_use proc_memory_use(pid_t pid)
{
    enum { KIB = 1024 };
    AUTO_FREE char *text = proc_read(pid, "status", NULL);
    int64_t resident = text ? atoll(field(text, "\nVmRSS:")) : 0;
    if (resident <= 0)
        return (struct memory_use){-1, -1};
    int64_t anonymous = atoll(field(text, "\nRssAnon:")) + atoll(field(text, "\nVmSwap:"));
    return (struct memory_use){resident * KIB, anonymous * KIB};
}

int64_t proc_rss(pid_t pid)
{
    AUTO_FREE char *text = proc_read(pid, "statm", NULL);
    const char *second = text ? strchr(text, ' ') : NULL;
    int64_t pages = second ? atoll(second) : 0;
    return pages > 0 ? pages * getpagesize() : -1;
}

static pid_t *numbered_entries(const char *path)
{
    pid_t *numbers = NULL;
    DIR *directory = opendir(path);
    if (!directory)
        return NULL;
    for (struct dirent *entry; (entry = readdir(directory));)
        if (isdigit((unsigned char)entry->d_name[0]))
            arrput(numbers, atoi(entry->d_name));
    closedir(directory);
    return numbers;
}

pid_t *proc_threads(pid_t pid)
{
    AUTO_FREE char *path = xformat("/proc/%d/task", pid);
    return numbered_entries(path);
}

int *proc_descriptors(pid_t pid)
{
    AUTO_FREE char *path = xformat("/proc/%d/fd", pid);
    return numbered_entries(path);
}

/* For a kernel built without the children files. */
static pid_t *children_by_search(pid_t pid)
{
    pid_t *children = NULL, *all = numbered_entries("/proc");
    struct proc_status status;
    FOR_EACH (other, all)
        if (proc_status(*other, &status) && status.parent == pid)
            arrput(children, *other);
    arrfree(all);
    return children;
}

pid_t *proc_children(pid_t pid)
{
    if (access("/proc/thread-self/children", F_OK) != 0)
        return children_by_search(pid);
    pid_t *children = NULL, *threads = proc_threads(pid);
    FOR_EACH (tid, threads) {
        AUTO_FREE char *name = xformat("task/%d/children", *tid);
        AUTO_FREE char *text = proc_read(pid, name, NULL);
        long child;
        for (char *next = text; next && (child = strtol(next, &next, 10)) > 0;)
            arrput(children, (pid_t)child);
    }
    arrfree(threads);
    return children;
}

static bool is_live(pid_t tid)
{
    struct proc_status status;
    return proc_status(tid, &status) && status.state != 'Z' && status.state != 'X';
}

bool proc_share_memory(pid_t a, pid_t b)
{
    return syscall(SYS_kcmp, a, b, KCMP_VM, 0, 0) == 0;
}

pid_t proc_live_thread(pid_t pid)
{
    if (is_live(pid))
        return pid;
    pid_t found = 0, *threads = proc_threads(pid);
    FOR_EACH (tid, threads)
        if (!found && is_live(*tid))
            found = *tid;
    arrfree(threads);
    return found;
}

static bool parse_mapping(char *line, struct mapping *mapping)
{
    mapping->start = strtoull(line, &line, 16);
    mapping->end = strtoull(line + (*line == '-'), &line, 16);
    if (strlen(line) < sizeof " rwxp 0 0:0 0")
        return false;
    mapping->readable = line[1] == 'r';
    mapping->writable = line[2] == 'w';
    mapping->executable = line[3] == 'x';
    mapping->shared = line[4] == 's';
    mapping->offset = strtoull(line + 5, &line, 16);
    unsigned major = (unsigned)strtoul(line, &line, 16);
    unsigned minor = (unsigned)strtoul(line + (*line == ':'), &line, 16);
    mapping->device = makedev(major, minor);
    mapping->inode = strtoull(line, &line, 10);
    mapping->path = xstrdup(line + strspn(line, " "));
    return true;
}

/*
 * The maps of a thread that exits or calls exec between two reads just end early. After that the
 * file is empty, which tells it from a whole one.
 */
static bool was_cut_short(FILE *maps)
{
    return ferror(maps) || (feof(maps) && pread(fileno(maps), &(char){0}, 1, 0) != 1);
}

struct mapping *proc_maps_through(pid_t pid, uint64_t address, uint64_t *limit)
{
    AUTO_FREE char *path = xformat("/proc/%d/maps", pid);
    AUTO_FREE char *line = NULL;
    FILE *file = fopen(path, "re");
    struct mapping *maps = NULL, mapping;
    uint64_t inode = 0;
    *limit = UINT64_MAX;
    for (size_t room = 0; file && getline(&line, &room, file) > 0;) {
        *strchrnul(line, '\n') = 0;
        if (!parse_mapping(line, &mapping))
            continue;
        if (mapping.start > address && mapping.inode && mapping.inode != inode) {
            *limit = mapping.start;
            free(mapping.path);
            break;
        }
        inode = mapping.inode ? mapping.inode : inode;
        arrput(maps, mapping);
    }
    if (file && was_cut_short(file)) {
        proc_maps_free(maps);
        maps = NULL;
    }
    if (file)
        fclose(file);
    return maps;
}

struct mapping *proc_maps(pid_t pid)
{
    return proc_maps_through(pid, UINT64_MAX, &(uint64_t){0});
}

void proc_maps_free(struct mapping *maps)
{
    FOR_EACH (mapping, maps)
        free(mapping->path);
    arrfree(maps);
}

static int compare_with_mapping(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct mapping *mapping = element;
    return address < mapping->start ? -1 : address >= mapping->end;
}

const struct mapping *proc_maps_find(const struct mapping *maps, uint64_t address)
{
    return maps ? bsearch(&address, maps, arrlenu(maps), sizeof *maps, compare_with_mapping) : NULL;
}

bool proc_peek(int memory, uint64_t address, void *bytes, size_t size)
{
    return pread(memory, bytes, size, (off_t)address) == (ssize_t)size;
}

bool proc_poke(int memory, uint64_t address, const void *bytes, size_t size)
{
    return pwrite(memory, bytes, size, (off_t)address) == (ssize_t)size;
}
