#include "tracer/scan/image/core.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/containers.h"
#include "symbolizer/target_file.h"
#include "tracer/arch/arch.h"
#include "tracer/scan/image/core_notes.h"

enum { MOST_SEGMENTS = 1 << 20, LARGEST_NOTES = 1 << 30, MOST_READ_FROM_FILES = 64 << 20 };

/* An image's bitmaps take a bit for each page, whether or not the core has it. */
static const uint64_t MOST_MEMORY = (uint64_t)1 << 42;

struct core {
    int fd, root_fd;
    uint64_t size;
    uint64_t memory; /* the size of the mappings with bytes so far */
};

static bool read_exactly(const struct core *core, uint64_t offset, void *bytes, uint64_t size)
{
    for (uint64_t done = 0; done < size;) {
        ssize_t got = pread(core->fd, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got <= 0)
            return false;
        done += (uint64_t)got;
    }
    return true;
}

static bool has_range(const struct core *core, uint64_t offset, uint64_t size)
{
    return offset <= core->size && size <= core->size - offset;
}

static const char *compression_of(const unsigned char *start)
{
    static const struct {
        const char *magic, *program;
    } formats[] = {{"\x28\xb5\x2f\xfd", "zstd"},
                   {"\x04\x22\x4d\x18", "lz4"},
                   {"\x1f\x8b", "gzip"},
                   {"\xfd\x37\x7a\x58", "xz"},
                   {"BZh", "bzip2"}};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (memcmp(start, formats[i].magic, strlen(formats[i].magic)) == 0)
            return formats[i].program;
    return NULL;
}

/* Fills `*segments`, an stb_ds array. */
static bool read_segments(const struct core *core, Elf64_Phdr **segments, struct error *error)
{
    Elf64_Ehdr header = {0};
    bool whole = read_exactly(core, 0, &header, sizeof header);
    if (compression_of(header.e_ident))
        return FAIL(error, "it is compressed; unpack it first with %s -d",
                    compression_of(header.e_ident));
    if (!whole || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return FAIL(error, "it is not a core file; gcore PID makes one");
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64)
        return FAIL(error, "it is not of an x86-64 process, the only kind that can be scanned");
    if (header.e_type != ET_CORE)
        return FAIL(error, "it is a program or a library, not a core file; gcore PID makes one");
    uint64_t count = header.e_phnum;
    Elf64_Shdr first_section;
    if (count == PN_XNUM &&
        read_exactly(core, header.e_shoff, &first_section, sizeof first_section))
        count = first_section.sh_info;
    if (!count || count > MOST_SEGMENTS || header.e_phentsize != sizeof **segments ||
        !has_range(core, header.e_phoff, count * sizeof **segments) ||
        !read_exactly(core, header.e_phoff, arraddnptr(*segments, count),
                      count * sizeof **segments))
        return FAIL(error, "its table of segments is damaged or cut off");
    return true;
}

static bool read_notes(const struct core *core, const Elf64_Phdr *segment, struct core_notes *notes,
                       struct error *error)
{
    if (segment->p_filesz > LARGEST_NOTES || !has_range(core, segment->p_offset, segment->p_filesz))
        return FAIL(error, "its list of threads is cut off, as by a full disk or a limit on the "
                           "size of cores (ulimit -c)");
    AUTO_FREE uint8_t *bytes = xcalloc(segment->p_filesz, 1);
    if (!read_exactly(core, segment->p_offset, bytes, segment->p_filesz) ||
        !core_notes_parse(notes, bytes, segment->p_filesz))
        return FAIL(error, "its notes on threads and files are damaged");
    return true;
}

static bool is_zeros(const uint8_t *page)
{
    static const uint8_t zeros[IMAGE_PAGE];
    return memcmp(page, zeros, sizeof zeros) == 0;
}

/* Reads the pages that have data, which leaves those of a hole or of zeros without memory. */
static bool read_contents(const struct core *core, const Elf64_Phdr *segment,
                          struct image_mapping *mapping, uint8_t *bytes)
{
    enum { PIECE = 64 * IMAGE_PAGE };
    for (uint64_t at = 0; at < segment->p_filesz; at += PIECE) {
        off_t data = lseek(core->fd, (off_t)(segment->p_offset + at), SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            break;
        if (data >= 0)
            at = cpu_page_down((uint64_t)data - segment->p_offset);
        if (at >= segment->p_filesz)
            break;
        uint64_t size = segment->p_filesz - at < PIECE ? segment->p_filesz - at : PIECE;
        if (!read_exactly(core, segment->p_offset + at, bytes + at, size))
            return false;
        bool any = false;
        for (uint64_t page = at; page < at + size; page += IMAGE_PAGE)
            if (!is_zeros(bytes + page)) {
                any = true;
                image_set_bit(mapping->copied, page / IMAGE_PAGE);
                image_set_bit(mapping->resident, page / IMAGE_PAGE);
            }
        if (!any)
            madvise(bytes + at, size, MADV_DONTNEED);
    }
    /* Otherwise a page of zeros would be read from the file that it once came from. */
    for (uint64_t page = 0; image_is_file(mapping) && page * IMAGE_PAGE < segment->p_filesz; page++)
        image_set_bit(mapping->copied, page);
    return true;
}

static bool fill_mapping(struct core *core, const Elf64_Phdr *segment,
                         struct image_mapping *mapping, struct error *error)
{
    uint64_t size = mapping->end - mapping->start;
    if (!segment->p_filesz)
        return true;
    if (!has_range(core, segment->p_offset, segment->p_filesz))
        return FAIL(error, "it is cut off, as by a full disk or a limit on the size of cores "
                           "(ulimit -c), and a part of a heap cannot be judged");
    if ((core->memory += size) > MOST_MEMORY)
        return FAIL(error, "it claims more than 4 TiB of memory, which is the limit");
    uint8_t *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return FAIL(error, "there is no room for its memory: %s", strerror(errno));
    mapping->bytes = bytes;
    mapping->copied = image_new_bitmap(mapping);
    mapping->resident = image_new_bitmap(mapping);
    if (!read_contents(core, segment, mapping, bytes))
        return FAIL(error, "it changed or failed while it was being read");
    return true;
}

static int compare_segments(const void *left, const void *right)
{
    const Elf64_Phdr *a = left, *b = right;
    return (a->p_vaddr > b->p_vaddr) - (a->p_vaddr < b->p_vaddr);
}

static int compare_mappings(const void *left, const void *right)
{
    const struct image_mapping *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static bool add_segment(struct core *core, const struct core_notes *notes,
                        const Elf64_Phdr *segment, struct image *image, struct error *error)
{
    uint64_t start = segment->p_vaddr, size = segment->p_memsz;
    /* Above the limit is only the kernel's vsyscall page. */
    if (segment->p_type != PT_LOAD || !size || start >= CPU_ADDRESS_LIMIT)
        return true;
    if (start % IMAGE_PAGE || size % IMAGE_PAGE || size > CPU_ADDRESS_LIMIT - start ||
        segment->p_filesz > size || (image->mappings && arrlast(image->mappings).end > start))
        return FAIL(error, "its table of segments is damaged");
    const struct range *file = ranges_find(notes->files, start, NULL);
    const struct core_file *about = file ? &notes->file_names[file->value] : NULL;
    bool is_stack = notes->stack_address - start < size;
    struct image_mapping mapping = {
        .start = start,
        .end = start + size,
        .offset = file ? about->offset + (start - file->start) : 0,
        .readable = segment->p_flags & PF_R,
        .writable = segment->p_flags & PF_W,
        .executable = segment->p_flags & PF_X,
        .path = xstrdup(file       ? about->path
                        : is_stack ? "[stack]"
                                   : ""),
    };
    mapping.shared = core_notes_is_shared_memory(mapping.path);
    /*
     * The kernel leaves out all of an anonymous mapping or none of it. One that was never written
     * cannot be told from one with MADV_DONTDUMP.
     */
    mapping.lost = !file && segment->p_filesz && segment->p_filesz < size;
    arrput(image->mappings, mapping);
    return fill_mapping(core, segment, &arrlast(image->mappings), error);
}

/* gcore has no segments for the parts of files that are shared or were not changed. */
static void add_omitted_files(const struct core_notes *notes, struct image *image)
{
    struct image_mapping *more = NULL;
    FOR_EACH (file, notes->files) {
        const struct image_mapping *next = image_find_from(image, file->start);
        if ((next && next->start < file->end) || (more && arrlast(more).end > file->start))
            continue;
        struct image_mapping mapping = {
            .start = file->start,
            .end = file->end,
            .offset = notes->file_names[file->value].offset,
            .readable = true,
            .executable = true, /* as it may have been */
            .permissions_guessed = true,
            .shared = core_notes_is_shared_memory(notes->file_names[file->value].path),
            .path = xstrdup(notes->file_names[file->value].path),
        };
        arrput(more, mapping);
    }
    FOR_EACH (mapping, more)
        arrput(image->mappings, *mapping);
    arrfree(more);
    if (image->mappings)
        qsort(image->mappings, arrlenu(image->mappings), sizeof *more, compare_mappings);
}

/* A core has the first page of each program, with its build-id. Another build has wrong names. */
static bool is_same_file(const struct image *image, const struct image_mapping *mapping, int fd)
{
    const struct image_mapping *first = mapping;
    while (first->offset && first > image->mappings && strcmp(first[-1].path, mapping->path) == 0)
        first--;
    if (first->offset || !first->bytes || first->writable)
        return true;
    uint8_t page[IMAGE_PAGE] = {0};
    /* Stripping a file changes where its sections are, and nothing that is loaded. */
    return pread(fd, page, sizeof page, 0) > 0 &&
           memcmp(page + sizeof(Elf64_Ehdr), first->bytes + sizeof(Elf64_Ehdr),
                  1024 - sizeof(Elf64_Ehdr)) == 0;
}

static int open_file(const struct image *image, const struct image_mapping *mapping)
{
    const struct core *core = image->source;
    const char *deleted = strstr(mapping->path, " (deleted)");
    AUTO_FREE char *path =
        xformat("%.*s", (int)(deleted ? (size_t)(deleted - mapping->path) : strlen(mapping->path)),
                mapping->path);
    int fd = target_file_open(core->root_fd, path);
    if (fd < 0 || is_same_file(image, mapping, fd))
        return fd;
    close(fd);
    return -1;
}

/* Fills a mapping from its file as that is now. It stays empty if the file cannot be read. */
static void fill_from_file(const struct image *image, struct image_mapping *mapping)
{
    AUTO_CLOSE int fd = open_file(image, mapping);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || (uint64_t)status.st_size <= mapping->offset)
        return;
    struct core file = {.fd = fd, .size = (uint64_t)status.st_size};
    uint64_t size = mapping->end - mapping->start, rest = file.size - mapping->offset;
    Elf64_Phdr segment = {.p_offset = mapping->offset, .p_filesz = size < rest ? size : rest};
    struct error ignored;
    fill_mapping(&file, &segment, mapping, &ignored);
    free(mapping->resident);
    mapping->resident = NULL;
}

/* A live scan reads neither devices nor the memory of a recording. */
static bool may_hold_roots(const struct image_mapping *mapping)
{
    if (mapping->shared)
        return !strstr(mapping->path, "/memfd:alloctrace");
    return image_is_file(mapping) && strncmp(mapping->path, "/dev/", strlen("/dev/")) != 0;
}

static bool is_of_program(const struct image_mapping *mapping)
{
    return (mapping->bytes && !mapping->offset && memcmp(mapping->bytes, ELFMAG, SELFMAG) == 0) ||
           (mapping->executable && !mapping->permissions_guessed);
}

/*
 * By default a core has no shared mapping of a file, though one may hold the only pointer to a
 * block. The parts of programs that it leaves out were never changed.
 */
static void judge_omitted_files(struct image *image)
{
    struct {
        char *key;
        bool value;
    } *programs = NULL;
    FOR_EACH (mapping, image->mappings)
        if (is_of_program(mapping))
            shput(programs, mapping->path, true);
    uint64_t room = MOST_READ_FROM_FILES;
    FOR_EACH (mapping, image->mappings) {
        if (mapping->bytes || !may_hold_roots(mapping) || shgeti(programs, mapping->path) >= 0)
            continue;
        uint64_t size = mapping->end - mapping->start;
        mapping->lost = mapping->writable || (mapping->permissions_guessed && mapping->shared);
        /* Most such files are only read, as locales are, so a doubt would be in nearly every scan.
         */
        if (!mapping->lost && mapping->permissions_guessed && size <= room) {
            room -= size;
            fill_from_file(image, mapping);
        }
    }
    shfree(programs);
}

static void release(struct image *image)
{
    struct core *core = image->source;
    FOR_EACH (mapping, image->mappings)
        if (mapping->bytes)
            munmap((void *)mapping->bytes, mapping->end - mapping->start);
    memory_close_at(&core->fd);
    memory_close_at(&core->root_fd);
    free(core);
}

static bool read_core(struct core *core, struct image *image, struct core_process *process,
                      struct error *error)
{
    Elf64_Phdr *segments = NULL;
    struct core_notes notes = {.image = image};
    bool ok = read_segments(core, &segments, error);
    FOR_EACH (segment, segments)
        ok = ok && (segment->p_type != PT_NOTE || read_notes(core, segment, &notes, error));
    if (ok && !image->threads)
        ok = FAIL(error, "it has no threads, and so is damaged or not the core of a process");
    if (ok) {
        core_notes_finish(&notes);
        memcpy(process->command, notes.command, sizeof process->command);
        qsort(segments, arrlenu(segments), sizeof *segments, compare_segments);
    }
    FOR_EACH (segment, segments)
        ok = ok && add_segment(core, &notes, segment, image, error);
    if (ok) {
        add_omitted_files(&notes, image);
        judge_omitted_files(image);
    }
    if (ok && !image_at(image, notes.stack_address, 1) &&
        !image_at(image, image->threads[0].registers.rsp, 1))
        ok = FAIL(error, "it has no private memory; /proc/PID/coredump_filter must have its "
                         "lowest bit set when the core is made");
    core_notes_destroy(&notes);
    arrfree(segments);
    return ok;
}

bool core_open(const char *path, const char *root, struct image *image,
               struct core_process *process, struct error *error)
{
    struct core *core = xcalloc(1, sizeof *core);
    *core = (struct core){.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), .root_fd = -1};
    *image = (struct image){
        .residency_guessed = true,
        .open_file = open_file,
        .release = release,
        .source = core,
    };
    *process = (struct core_process){0};
    struct stat status;
    bool ok = false;
    if (core->fd < 0 || fstat(core->fd, &status) != 0) {
        error_set(error, "%s", strerror(errno));
    } else if (!S_ISREG(status.st_mode)) {
        error_set(error, "it is not a regular file; save the core to one first");
    } else if (root && (core->root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0) {
        error_set(error, "cannot open the root directory %s: %s", root, strerror(errno));
    } else {
        core->size = (uint64_t)status.st_size;
        process->time_ns = (int64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec;
        ok = read_core(core, image, process, error);
    }
    if (ok)
        return true;
    image_destroy(image);
    return FAIL(error, "cannot read the core %s: %s", path, error->message);
}
