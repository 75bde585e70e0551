#include "tracer/recorder/hooks/binary.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/containers.h"
#include "tracer/recorder/hooks/binary_file.h"

enum { LARGEST_COPY = 64 << 20, NOBODY = 65534 };
#define MOST_CODE_SIZE (UINT64_C(1) << 31)

enum {
    RECENT_RELEASES = 32, /* those binaries are kept, since a script runs the same programs again */
    SPARE_DESCRIPTORS = 96, /* for new processes, debug files and the trace itself */
};

/* The row of a binary that has been let go, which it gets back if it is mapped again. */
struct old_row {
    uint64_t key;
    int64_t row;
};

static uint64_t key_of(const struct binary *binary)
{
    const struct stat *status = &binary->stamp.status;
    const uint64_t parts[] = {binary->device,
                              binary->inode,
                              (uint64_t)status->st_size,
                              (uint64_t)status->st_ctim.tv_sec,
                              (uint64_t)status->st_ctim.tv_nsec,
                              binary->stamp.checksum};
    uint64_t key = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        key = hash_scramble(key ^ parts[i]);
    return key | 1;
}

static void free_binary(struct binaries *binaries, struct binary *binary)
{
    if (binary->entry_points)
        binary->free_entry_points(binary);
    debuginfo_free(binary->names.info);
    memory_close_at(&(int){binary->unloaded_copy});
    free(binary->landing);
    cfi_free(binary->cfi);
    elf_file_free(binary->elf);
    memory_close_at(&binary->source.fd);
    roots_release(&binaries->roots, binary->source.root_fd);
    free((char *)binary->source.path);
    free(binary);
}

static bool is_same(const struct binary *binary, const struct mapping *mapping)
{
    if (binary->inode != mapping->inode || binary->device != mapping->device)
        return false;
    return binary->was_unloaded ? file_stamp_is_untouched(&binary->stamp, binary->source.fd)
                                : file_stamp_is_unmodified(&binary->stamp, binary->source.fd);
}

/* If the process has vanished, nobody's rights are the safe choice. */
static struct target_user user_of(pid_t tid)
{
    struct proc_status status = {.effective_uid = NOBODY, .effective_gid = NOBODY};
    proc_status(tid, &status);
    return (struct target_user){status.effective_uid, status.effective_gid};
}

/* Descriptors are handed out lowest first, so a high one shows that few are left. */
static bool is_one_of_the_last(int fd)
{
    struct rlimit limit;
    return fd >= 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           (rlim_t)fd + MIN(SPARE_DESCRIPTORS, limit.rlim_cur / 4) >= limit.rlim_cur;
}

static void open_elf(struct binaries *binaries, struct binary *binary,
                     const struct mapped_file *file)
{
    struct debuginfo_source *source = &binary->source;
    source->fd = binary_file_open(file, source);
    if (is_one_of_the_last(source->fd)) {
        close(source->fd);
        binaries_trim(binaries);
        source->fd = binary_file_open(file, source);
    }
    bool crowded = is_one_of_the_last(source->fd);
    if (crowded) {
        close(source->fd);
        source->fd = -1;
    }
    source->fd_stays_open = true;
    binary->stamp = file_stamp_take(source->fd);
    binary->elf = source->fd >= 0 ? elf_file_borrow(source->fd) : binary_file_rebuild(file, source);
    binaries->without_descriptor += crowded && binary->elf;
}

static int64_t count_writable_bytes(const struct binary *binary)
{
    size_t count;
    const Elf64_Phdr *segments = binary_segments(binary, &count);
    int64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == PT_LOAD && segments[i].p_flags & PF_W)
            bytes += (int64_t)MIN(segments[i].p_memsz, UINT64_C(1) << 40);
    return bytes;
}

struct binary *binaries_open(struct binaries *binaries, pid_t tid, int memory,
                             const struct mapping *maps, const struct mapping *mapping)
{
    /* A JIT compiler's shared memory has a path too. */
    if (mapping->shared || (!mapping->inode && strcmp(mapping->path, "[vdso]") != 0))
        return NULL;
    FOR_EACH (known, binaries->all)
        if (is_same(*known, mapping))
            return *known;

    struct binary *binary = xcalloc(1, sizeof *binary);
    struct debuginfo_source *source = &binary->source;
    binary->device = mapping->device;
    binary->inode = mapping->inode;
    binary->unloaded_copy = -1;
    source->user = user_of(tid);
    source->path = binary_file_path(mapping);
    source->root_fd = roots_open(&binaries->roots, tid);
    source->catalog = binaries->options->debug_files;
    source->debuginfod = binaries->options->debuginfod;
    open_elf(binaries, binary, &(struct mapped_file){tid, memory, maps, mapping});
    if (!binary->elf) {
        free_binary(binaries, binary);
        return NULL;
    }
    source->build_id = elf_file_build_id(binary->elf);
    binary->cfi = cfi_new(binary->elf);
    binary->writable_bytes = count_writable_bytes(binary);
    const struct old_row *old = hash_find(&binaries->old_rows, sizeof *old, key_of(binary));
    binary->row = old ? old->row : 0;
    binary->released_at = ++binaries->releases;
    arrput(binaries->all, binary);
    return binary;
}

void binary_hold(struct binary *binary)
{
    binary->holders++;
}

void binary_release(struct binaries *binaries, struct binary *binary)
{
    if (--binary->holders == 0)
        binary->released_at = ++binaries->releases;
}

void binaries_trim(struct binaries *binaries)
{
    for (size_t i = arrlenu(binaries->all); i-- > 0;) {
        struct binary *binary = binaries->all[i];
        if (binary->holders || binary->unnamed ||
            binary->released_at + RECENT_RELEASES > binaries->releases)
            continue;
        if (binary->row) {
            struct old_row *old = hash_get(&binaries->old_rows, sizeof *old, key_of(binary));
            old->row = binary->row;
        }
        arrdelswap(binaries->all, i);
        free_binary(binaries, binary);
    }
}

void binaries_destroy(struct binaries *binaries)
{
    FOR_EACH (binary, binaries->all)
        free_binary(binaries, *binary);
    arrfree(binaries->all);
    hash_clear(&binaries->old_rows);
}

void binary_unloaded(struct binary *binary)
{
    binary->was_unloaded = true;
    off_t size = binary->stamp.status.st_size, copied = 0;
    if (binary->unnamed == 0 || binary->unloaded_copy >= 0 || binary->source.fd < 0 ||
        size > LARGEST_COPY)
        return;
    int copy = memfd_create("unloaded library", MFD_CLOEXEC);
    while (copied < size && sendfile(copy, binary->source.fd, &copied, LARGEST_COPY) > 0) {
    }
    if (copied != size || !file_stamp_looks_same(&binary->stamp, copy)) {
        memory_close_at(&copy);
        return;
    }
    binary->unloaded_copy = copy;
    if (binary->unnamed == 0) /* the namer has finished meanwhile */
        memory_close_at(&(int){atomic_exchange(&binary->unloaded_copy, -1)});
}

const char *binary_name(const struct binary *binary)
{
    return basename(binary->source.path);
}

const Elf64_Phdr *binary_segments(const struct binary *binary, size_t *count)
{
    Elf *elf = elf_file_handle(binary->elf);
    const Elf64_Phdr *segments = elf64_getphdr(elf);
    if (!segments || elf_getphdrnum(elf, count) != 0)
        *count = 0;
    return segments;
}

static const Elf64_Phdr *find_code(const struct binary *binary, bool by_offset, uint64_t start,
                                   uint64_t size)
{
    size_t count;
    const Elf64_Phdr *segments = binary_segments(binary, &count);
    for (size_t i = 0; i < count; i++) {
        uint64_t low = by_offset ? segments[i].p_offset : segments[i].p_vaddr;
        if (segments[i].p_type == PT_LOAD && segments[i].p_flags & PF_X && low < start + size &&
            start < low + segments[i].p_filesz)
            return &segments[i];
    }
    return NULL;
}

const Elf64_Phdr *binary_code_at(const struct binary *binary, uint64_t address)
{
    return find_code(binary, false, address, 1);
}

const Elf64_Phdr *binary_code_near(const struct binary *binary, uint64_t address, uint64_t size)
{
    return find_code(binary, false, address, size);
}

const Elf64_Phdr *binary_code_in(const struct binary *binary, uint64_t offset, uint64_t size)
{
    return find_code(binary, true, offset, size);
}

struct code_span binary_read_code(const struct binary *binary, uint64_t address, uint64_t reach)
{
    const Elf64_Phdr *segment = binary_code_at(binary, address);
    if (!segment || segment->p_filesz >= MOST_CODE_SIZE)
        return (struct code_span){NULL, address, 0};
    uint64_t before = address - segment->p_vaddr, after = segment->p_filesz - before;
    uint64_t start = address - (before < reach ? before : reach);
    uint64_t size = address + (after < reach ? after : reach) - start;
    uint64_t offset = segment->p_offset + (start - segment->p_vaddr);
    uint8_t *bytes = xrealloc(NULL, size);
    const struct debuginfo_source *source = &binary->source;
    if (source->image && offset < source->image_size && size <= source->image_size - offset)
        memcpy(bytes, (const char *)source->image + offset, size);
    else if (!proc_peek(source->fd, offset, bytes, size))
        size = 0;
    return (struct code_span){bytes, start, size};
}
