#include "tracer/recorder/hooks/binary_file.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/containers.h"

enum { MOST_SEGMENTS = 64, COMPARED_BYTES = 1024 };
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

char *binary_file_path(const struct mapping *mapping)
{
    return xformat("%.*s", (int)path_length(mapping->path), mapping->path);
}

int binary_file_open(const struct mapped_file *file, const struct debuginfo_source *source)
{
    const struct mapping *mapping = file->mapping;
    if (!mapping->inode)
        return -1;
    AUTO_FREE char *by_range =
        xformat("/proc/%d/map_files/%lx-%lx", file->tid, mapping->start, mapping->end);
    int fd = target_file_open(-1, by_range);
    if (fd >= 0)
        return fd;

    AUTO_FREE char *exe = xformat("/proc/%d/exe", file->tid);
    char exe_path[PATH_MAX] = "";
    if (readlink(exe, exe_path, sizeof exe_path - 1) > 0 && strcmp(exe_path, mapping->path) == 0 &&
        (fd = target_file_open(-1, exe)) >= 0)
        return fd;

    /* The path is under the target's root if it has its own mounts, and under ours in a chroot. */
    for (int ours = 0; ours < 2; ours++) {
        fd = target_file_open(ours ? -1 : source->root_fd, source->path);
        if (is_mapped_file(fd, file->memory, first_mapping(file->maps, mapping)))
            return fd;
        memory_close_at(&fd);
    }
    return -1;
}

struct elf_file *binary_file_rebuild(const struct mapped_file *file,
                                     struct debuginfo_source *source)
{
    const struct mapping *first = first_mapping(file->maps, file->mapping);
    int memory = file->memory;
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
