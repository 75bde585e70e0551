#include "tracer/scan/image/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/containers.h"

/* A program's data is read by its shape, so pages that it has not written are copied too. */
#define LARGEST_DATA_SEGMENT (UINT64_C(16) << 20)
/* Shared memory of more than this is a cache of data, and no place for one process's pointers. */
#define MOST_SHARED_BYTES (UINT64_C(1) << 30)
#define BYTES_IN_A_READ (UINT64_C(16) << 20)

/* What an image from a draft owns. */
struct live_source {
    struct mirror mirror;
    struct mapped_files files;
};

bool memory_files_open(struct memory_files *files, pid_t tid, struct error *error)
{
    files->memory = proc_open(tid, "mem", O_RDONLY);
    files->pagemap = files->memory < 0 ? -1 : proc_open(tid, "pagemap", O_RDONLY);
    if (files->pagemap >= 0)
        return true;
    if (errno == ENOENT || errno == ESRCH)
        return FAIL(error, DRAFT_TARGET_GONE);
    return FAIL(error, "its memory cannot be opened: %s; run alloctrace with sudo",
                strerror(errno));
}

void memory_files_close(struct memory_files *files)
{
    memory_close_at(&files->memory);
    memory_close_at(&files->pagemap);
    *files = (struct memory_files){-1, -1};
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Reading a device's memory can have effects. */
static bool is_device(const char *path)
{
    return starts_with(path, "[vvar") || starts_with(path, "[vsyscall") ||
           (starts_with(path, "/dev/") && !starts_with(path, "/dev/zero") &&
            !starts_with(path, "/dev/shm/") && !starts_with(path, "/dev/hugepages/"));
}

static void add_area(struct image_draft *draft, struct mapping mapping, uint64_t start,
                     uint64_t end, bool ours)
{
    struct area area = {.mapping = mapping,
                        .ours = ours || starts_with(mapping.path, "/memfd:alloctrace")};
    area.mapping.start = start;
    area.mapping.end = end;
    area.mapping.offset += mapping.inode ? start - mapping.start : 0;
    area.mapping.path = xstrdup(mapping.path);
    bool is_code = mapping.executable && mapping.inode && !mapping.writable;
    area.wanted =
        !area.ours && !is_code && !is_device(mapping.path) && (mapping.writable || !mapping.shared);
    arrput(draft->areas, area);
}

/* The kernel shows our anonymous memory and the target's as one mapping, where they touch. */
static void add_split_areas(struct image_draft *draft, const struct mapping *mapping)
{
    for (uint64_t start = mapping->start, end; start < mapping->end; start = end) {
        bool ours = false;
        end = mapping->end;
        FOR_EACH (region, draft->own_regions) {
            bool inside = start >= region->start && start < region->end;
            uint64_t edge = inside ? cpu_page_up(region->end) : cpu_page_down(region->start);
            ours |= inside;
            if (edge > start && edge < end)
                end = edge;
        }
        add_area(draft, *mapping, start, end, ours);
    }
}

static void forget_areas(struct image_draft *draft)
{
    FOR_EACH (area, draft->areas) {
        free(area->mapping.path);
        arrfree(area->runs);
    }
    arrfree(draft->areas);
}

bool draft_read_maps(struct image_draft *draft, pid_t tid, struct error *error)
{
    forget_areas(draft);
    struct mapping *maps = proc_maps(tid);
    FOR_EACH (mapping, maps) {
        /* A process that is running can change its maps between two reads of ours. */
        bool in_order = !draft->areas || mapping->start >= arrlast(draft->areas).mapping.end;
        if (in_order && mapping->start < CPU_ADDRESS_LIMIT)
            add_split_areas(draft, mapping);
    }
    proc_maps_free(maps);
    return draft->areas || FAIL(error, DRAFT_TARGET_GONE);
}

bool draft_cover(struct image_draft *draft, struct error *error)
{
    FOR_EACH (area, draft->areas)
        if (area->wanted &&
            !mirror_cover(&draft->mirror, area->mapping.start, area->mapping.end, error))
            return false;
    return true;
}

void draft_survey(struct area *area, const struct memory_files *files, uint64_t start, uint64_t end)
{
    arrfree(area->runs);
    pages_list(files->pagemap, &area->mapping, start, end, &area->runs);
    area->surveyed = true;
    if (area->mapping.shared && draft_needed_bytes(area) > MOST_SHARED_BYTES)
        area->wanted = false;
}

static bool is_needed(const struct area *area, const struct page_run *run)
{
    const struct mapping *mapping = &area->mapping;
    return area->wanted &&
           (!(run->flags & PAGES_OF_FILE) || mapping->shared ||
            (mapping->writable && mapping->end - mapping->start <= LARGEST_DATA_SEGMENT));
}

uint64_t draft_needed_bytes(const struct area *area)
{
    uint64_t bytes = 0;
    FOR_EACH (run, area->runs)
        bytes += is_needed(area, run) ? run->end - run->start : 0;
    return bytes;
}

uint64_t draft_stale_bytes(const struct image_draft *draft, const struct area *area)
{
    const struct window *window = mirror_window(&draft->mirror, area->mapping.start);
    uint64_t bytes = 0;
    FOR_EACH (run, area->runs) {
        if (!is_needed(area, run))
            continue;
        if (!(run->flags & PAGES_UNCHANGED))
            bytes += run->end - run->start;
        else
            for (uint64_t start, end = run->start;
                 mirror_next_stale(window, run->end, &start, &end);)
                bytes += end - start;
    }
    return bytes;
}

/*
 * Returns false if the process is gone. process_vm_readv would be faster, but it gives the target
 * its own copy of each page that it shares with a parent or a child since a fork.
 */
static bool read_pages(struct window *window, int memory, uint64_t start, uint64_t end,
                       bool *failed)
{
    while (start < end) {
        uint64_t size = end - start < BYTES_IN_A_READ ? end - start : BYTES_IN_A_READ;
        ssize_t got = pread(memory, mirror_place(window, start), size, (off_t)start);
        if (got == 0)
            return false;
        if (got > 0)
            mirror_mark_copied(window, start, start + (uint64_t)got);
        else
            mirror_clear(window, start, start + IMAGE_PAGE);
        *failed |= got < 0;
        start += got > 0 ? (uint64_t)got : IMAGE_PAGE;
    }
    return true;
}

bool draft_copy(struct image_draft *draft, struct area *area, const struct memory_files *files,
                struct error *error)
{
    struct window *window = mirror_window(&draft->mirror, area->mapping.start);
    FOR_EACH (run, area->runs) {
        if (!is_needed(area, run))
            continue;
        if (!(run->flags & PAGES_UNCHANGED))
            mirror_mark_changed(window, run->start, run->end);
        bool failed = false;
        for (uint64_t start, end = run->start; mirror_next_stale(window, run->end, &start, &end);) {
            if (!mirror_prepare(&draft->mirror, window, start, end, error))
                return false;
            if (!read_pages(window, files->memory, start, end, &failed))
                return FAIL(error, DRAFT_TARGET_GONE);
        }
        /* A guard page looks like one in swap, and some kinds of shared memory are unreadable. */
        area->lost |= failed && run->flags & PAGES_RESIDENT && !area->mapping.shared;
    }
    return true;
}

static void set_pages(uint64_t **bitmap, const struct image_mapping *mapping,
                      const struct page_run *run)
{
    if (!*bitmap)
        *bitmap = image_new_bitmap(mapping);
    for (uint64_t address = run->start; address < run->end; address += IMAGE_PAGE)
        image_set_bit(*bitmap, (address - mapping->start) / IMAGE_PAGE);
}

static struct image_mapping finish_area(const struct image_draft *draft, const struct area *area)
{
    const struct mapping *from = &area->mapping;
    struct image_mapping mapping = {.start = from->start,
                                    .end = from->end,
                                    .offset = from->offset,
                                    .readable = from->readable,
                                    .writable = from->writable,
                                    .executable = from->executable,
                                    .shared = from->shared,
                                    .ours = area->ours,
                                    .lost = area->lost,
                                    .path = xstrdup(from->path)};
    struct window *window = area->wanted ? mirror_window(&draft->mirror, from->start) : NULL;
    uint64_t copied_to = from->start;
    FOR_EACH (run, area->runs) {
        if (run->flags & PAGES_RESIDENT)
            set_pages(&mapping.resident, &mapping, run);
        if (!is_needed(area, run))
            continue;
        set_pages(&mapping.copied, &mapping, run);
        /* The process may have given up pages since they were copied. */
        mirror_clear(window, copied_to, run->start);
        copied_to = run->end;
    }
    if (window && (mapping.copied || from->writable)) {
        mirror_clear(window, copied_to, from->end);
        mapping.bytes = mirror_place(window, from->start);
        mapping.copied = mapping.copied ? mapping.copied : image_new_bitmap(&mapping);
    }
    return mapping;
}

static void add_thread(struct image *image, const struct pause_thread *from)
{
    struct image_thread thread = {
        .tid = from->tid, .registers = from->registers.raw, .vector_state_size = from->vector_size};
    if (from->name[0])
        memcpy(thread.name, from->name, sizeof thread.name);
    else
        proc_thread_name(image->pid, from->tid, thread.name);
    if (from->vector_size)
        thread.vector_state =
            memcpy(xrealloc(NULL, from->vector_size), from->vectors, from->vector_size);
    arrput(image->threads, thread);
}

static int open_file(const struct image *image, const struct image_mapping *mapping)
{
    const struct live_source *source = image->source;
    return mapped_files_open(&source->files, mapping->path);
}

static void release(struct image *image)
{
    struct live_source *source = image->source;
    mirror_destroy(&source->mirror);
    mapped_files_destroy(&source->files);
    free(source);
}

void draft_finish(struct image_draft *draft, struct image *image)
{
    struct live_source *source = xcalloc(1, sizeof *source);
    *image = (struct image){
        .pid = draft->pid, .open_file = open_file, .release = release, .source = source};
    FOR_EACH (area, draft->areas)
        arrput(image->mappings, finish_area(draft, area));
    FOR_EACH (thread, draft->threads)
        if (thread->tid == draft->pid)
            add_thread(image, thread);
    FOR_EACH (thread, draft->threads)
        if (thread->tid != draft->pid)
            add_thread(image, thread);
    source->mirror = draft->mirror;
    source->files = draft->files;
    draft->mirror = (struct mirror){.file = -1};
    draft->files = (struct mapped_files){0};
}

void draft_destroy(struct image_draft *draft)
{
    forget_areas(draft);
    mirror_destroy(&draft->mirror);
    mapped_files_destroy(&draft->files);
    arrfree(draft->threads);
    arrfree(draft->own_regions);
}
