#include "tracer/recorder/hooks/binary.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/containers.h"
#include "symbolizer/target_file.h"

enum { MOST_SEGMENTS = 64, COMPARED_BYTES = 1024, LARGEST_COPY = 64 << 20, NOBODY = 65534 };
#define MOST_IMAGE_SIZE (UINT64_C(1) << 31)

static const char deleted[] = " (deleted)";

static size_t path_length(const char *path)
{
    size_t length = strlen(path), suffix = sizeof deleted - 1;
    return length > suffix && strcmp(path + length - suffix, deleted) == 0 ? length - suffix
                                                                           : length;
}

/* The mapping of the same file that holds its ELF header. */
static const struct mapping *first_mapping(const struct mapping *maps,
                                           const struct mapping *mapping)
{
    const struct mapping *first = NULL;
    for (ptrdiff_t i = mapping - maps; i >= 0 && !first; i--)
        if (maps[i].inode == mapping->inode && maps[i].offset == 0)
            first = &maps[i];
    return first;
}

/* An overlay file system may give other inode numbers in stat than in the maps. */
static bool is_mapped_file(int fd, int memory, const struct mapping *first)
{
    struct stat status;
    if (fd < 0 || !first || fstat(fd, &status) != 0)
        return false;
    char ours[COMPARED_BYTES], theirs[COMPARED_BYTES];
    return (status.st_ino == first->inode || path_length(first->path) == strlen(first->path)) &&
           proc_peek(fd, 0, ours, sizeof ours) &&
           proc_peek(memory, first->start, theirs, sizeof theirs) &&
           memcmp(ours, theirs, sizeof ours) == 0;
}

static int open_file(pid_t tid, int memory, const struct mapping *first,
                     const struct mapping *mapping, const struct debuginfo_source *source)
{
    if (!mapping->inode)
        return -1;
    AUTO_FREE char *by_range =
        xformat("/proc/%d/map_files/%lx-%lx", tid, mapping->start, mapping->end);
    int fd = target_file_open(-1, by_range);
    if (fd >= 0)
        return fd;

    AUTO_FREE char *exe = xformat("/proc/%d/exe", tid);
    char exe_path[PATH_MAX] = "";
    if (readlink(exe, exe_path, sizeof exe_path - 1) > 0 && strcmp(exe_path, mapping->path) == 0 &&
        (fd = target_file_open(-1, exe)) >= 0)
        return fd;

    /* The path is under the target's root if it has its own mounts, and under ours in a chroot. */
    for (int ours = 0; ours < 2; ours++) {
        fd = target_file_open(ours ? -1 : source->root_fd, source->path);
        if (is_mapped_file(fd, memory, first))
            return fd;
        memory_close_at(&fd);
    }
    return -1;
}

static struct elf_file *rebuild_from_memory(int memory, const struct mapping *first,
                                            struct debuginfo_source *source)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS];
    if (!first || !proc_peek(memory, first->start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > MOST_SEGMENTS ||
        !proc_peek(memory, first->start + header.e_phoff, segments,
                   header.e_phnum * sizeof *segments))
        return NULL;
    char *image = NULL;
    size_t size = 0;
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
        uint64_t end = segment->p_offset + segment->p_filesz;
        if (segment->p_type != PT_LOAD ||
            (segment->p_offset | segment->p_filesz) >= MOST_IMAGE_SIZE)
            continue;
        if (!image)
            source->image_bias = first->start - (segment->p_vaddr - segment->p_offset);
        if (end > size) {
            image = xrealloc(image, end);
            memset(image + size, 0, end - size);
            size = end;
        }
        proc_peek(memory, source->image_bias + segment->p_vaddr, image + segment->p_offset,
                  segment->p_filesz);
    }
    source->image = image;
    source->image_size = size;
    return elf_file_from_image(image, size, source->image_bias);
}

static void free_binary(struct binary *binary)
{
    debuginfo_free(binary->names.info);
    memory_close_at(&(int){binary->unloaded_copy});
    free(binary->landing);
    cfi_free(binary->cfi);
    elf_file_free(binary->elf);
    memory_close_at(&binary->source.fd);
    memory_close_at(&binary->source.root_fd);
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
    source->path = xformat("%.*s", (int)path_length(mapping->path), mapping->path);
    source->root_fd = proc_open(tid, "root", O_PATH | O_DIRECTORY);
    source->catalog = binaries->options->debug_files;
    source->debuginfod = binaries->options->debuginfod;
    const struct mapping *first = first_mapping(maps, mapping);
    source->fd = open_file(tid, memory, first, mapping, source);
    binary->stamp = file_stamp_take(source->fd);
    binary->elf =
        source->fd >= 0 ? elf_file_open(source->fd) : rebuild_from_memory(memory, first, source);
    if (!binary->elf) {
        free_binary(binary);
        return NULL;
    }
    source->build_id = elf_file_build_id(binary->elf);
    binary->cfi = cfi_new(binary->elf);
    arrput(binaries->all, binary);
    return binary;
}

void binaries_destroy(struct binaries *binaries)
{
    FOR_EACH (binary, binaries->all)
        free_binary(*binary);
    arrfree(binaries->all);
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

static const Elf64_Phdr *find_code(const struct binary *binary, bool by_offset, uint64_t start,
                                   uint64_t size)
{
    Elf *elf = elf_file_handle(binary->elf);
    const Elf64_Phdr *segments = elf64_getphdr(elf);
    size_t count;
    for (size_t i = 0; segments && elf_getphdrnum(elf, &count) == 0 && i < count; i++) {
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

const Elf64_Phdr *binary_code_in(const struct binary *binary, uint64_t offset, uint64_t size)
{
    return find_code(binary, true, offset, size);
}

struct code_span binary_read_code(const struct binary *binary, uint64_t address, uint64_t reach)
{
    const Elf64_Phdr *segment = binary_code_at(binary, address);
    if (!segment || segment->p_filesz >= MOST_IMAGE_SIZE)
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
