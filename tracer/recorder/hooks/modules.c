#include "tracer/recorder/hooks/modules.h"

#include <string.h>

#include "common/containers.h"

enum { COMPARED_BYTES = 64 };

/* Of the modules in `list`, which is in order, one that overlaps the range; or NULL. */
static struct module *find_overlap(struct module *list, uint64_t start, uint64_t end)
{
    for (size_t low = 0, high = arrlenu(list); low < high;) {
        size_t middle = (low + high) / 2;
        if (list[middle].end <= start)
            low = middle + 1;
        else if (list[middle].start >= end)
            high = middle;
        else
            return &list[middle];
    }
    return NULL;
}

static struct module *find_same(struct module *list, const struct module *module)
{
    struct module *other = find_overlap(list, module->start, module->start + 1);
    return other && other->binary == module->binary && other->start == module->start ? other : NULL;
}

/* Code that has stayed mapped is the same code, even if its file has been touched since. */
static struct binary *binary_of(const struct modules *modules, pid_t tid,
                                const struct mapping *mapping)
{
    const struct module *old = find_overlap(modules->loaded, mapping->start, mapping->end);
    if (old && mapping->inode && mapping->inode == old->binary->inode &&
        mapping->device == old->binary->device)
        return old->binary;
    return binaries_open(modules->binaries, tid, modules->memory, modules->maps, mapping);
}

static struct module module_at(struct binary *binary, const Elf64_Phdr *segment, uint64_t bias)
{
    uint64_t start = bias + segment->p_vaddr;
    return (struct module){
        .binary = binary, .start = start, .end = start + segment->p_memsz, .bias = bias};
}

static bool begins_as_in_file(const struct modules *modules, const struct module *module)
{
    uint8_t bytes[COMPARED_BYTES];
    struct code_span code =
        binary_read_code(module->binary, module->start - module->bias, sizeof bytes);
    bool same = code.size && proc_peek(modules->memory, module->start, bytes, code.size) &&
                memcmp(bytes, code.bytes, code.size) == 0;
    free((void *)code.bytes);
    return same;
}

/*
 * To get huge pages, a program may replace its code by a copy that belongs to no file. Its data is
 * then still mapped from the file, in the `neighbour` of that copy, and tells where the code is.
 */
static struct module find_copied_code(const struct modules *modules, pid_t tid,
                                      const struct mapping *copy, const struct mapping *neighbour)
{
    struct binary *binary = neighbour->inode && !neighbour->executable && !copy->shared
                                ? binary_of(modules, tid, neighbour)
                                : NULL;
    size_t count = 0;
    const Elf64_Phdr *segments = binary ? binary_segments(binary, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        const Elf64_Phdr *data = &segments[i];
        if (data->p_type != PT_LOAD || neighbour->offset >= data->p_offset + data->p_filesz ||
            neighbour->offset + CPU_PAGE <= data->p_offset)
            continue;
        uint64_t bias = neighbour->start - neighbour->offset + data->p_offset - data->p_vaddr;
        const Elf64_Phdr *code =
            binary_code_near(binary, copy->start - bias, copy->end - copy->start);
        struct module module = code ? module_at(binary, code, bias) : (struct module){0};
        if (code && begins_as_in_file(modules, &module))
            return module;
    }
    return (struct module){0};
}

/* Its binary is NULL if the executable mapping holds no code from a file. */
static struct module module_in(const struct modules *modules, pid_t tid,
                               const struct mapping *mapping)
{
    struct binary *binary = binary_of(modules, tid, mapping);
    const Elf64_Phdr *segment =
        binary ? binary_code_in(binary, mapping->offset, mapping->end - mapping->start) : NULL;
    if (segment)
        return module_at(binary, segment,
                         mapping->start - mapping->offset + segment->p_offset - segment->p_vaddr);
    struct module module = {0};
    if (mapping < &arrlast(modules->maps))
        module = find_copied_code(modules, tid, mapping, mapping + 1);
    if (!module.binary && mapping > modules->maps)
        module = find_copied_code(modules, tid, mapping, mapping - 1);
    return module;
}

/* Those that begin below `limit`, in order. Each holds its binary. */
static struct module *read_modules(const struct modules *modules, pid_t tid, uint64_t limit)
{
    struct module *list = NULL;
    FOR_EACH (mapping, modules->maps) {
        if (mapping->start >= limit)
            break;
        struct module module =
            mapping->executable ? module_in(modules, tid, mapping) : (struct module){0};
        /* mprotect may have split one segment into several mappings. */
        if (!module.binary || (list && module.start < arrlast(list).end))
            continue;
        binary_hold(module.binary);
        arrput(list, module);
    }
    return list;
}

/* It may be writable while it is patched, or have been moved to huge pages, hooks and all. */
static bool is_still_there(const struct modules *modules, struct module *now,
                           const struct module *old)
{
    const struct mapping *mapping = proc_maps_find(modules->maps, old->start);
    return mapping && !find_overlap(now, old->start, old->end) &&
           (mapping->executable || (mapping->inode && mapping->inode == old->binary->inode));
}

static void report_change(const struct modules *modules, const struct module *module)
{
    if (modules->on_change)
        modules->on_change(modules->context, module->start, module->end);
}

static void unload(struct modules *modules, const struct module *module)
{
    binary_unloaded(module->binary);
    report_change(modules, module);
    if (module->planned)
        arrput(modules->unloaded, *module);
    else
        binary_release(modules->binaries, module->binary);
}

static int compare_starts(const void *a, const void *b)
{
    const struct module *first = a, *second = b;
    return (first->start > second->start) - (first->start < second->start);
}

/* Brings the modules below `limit` up to date with the maps. */
static void update(struct modules *modules, pid_t tid, uint64_t limit)
{
    struct module *now = read_modules(modules, tid, limit), *kept = NULL;
    size_t below = 0;
    for (; below < arrlenu(modules->loaded); below++) {
        const struct module *old = &modules->loaded[below];
        if (old->start >= limit && !find_overlap(now, old->start, old->end))
            break;
        struct module *same = find_same(now, old);
        if (same) {
            same->planned = old->planned;
            binary_release(modules->binaries, old->binary);
        } else if (is_still_there(modules, now, old)) {
            arrput(kept, *old);
        } else {
            unload(modules, old);
        }
    }
    FOR_EACH (module, now)
        if (!find_same(modules->loaded, module))
            report_change(modules, module);
    FOR_EACH (module, kept)
        arrput(now, *module);
    if (kept)
        qsort(now, arrlenu(now), sizeof *now, compare_starts);
    for (size_t i = below; i < arrlenu(modules->loaded); i++)
        arrput(now, modules->loaded[i]);
    arrfree(kept);
    arrfree(modules->loaded);
    modules->loaded = now;
}

/*
 * Reads the maps as far as the file that is mapped at `address`, and keeps the rest as they were.
 */
static void scan_through(struct modules *modules, uint64_t address)
{
    pid_t tid = modules->pid;
    uint64_t limit;
    struct mapping *maps = proc_maps_through(tid, address, &limit);
    if (!maps && (tid = proc_live_thread(modules->pid)))
        maps = proc_maps_through(tid, address, &limit);
    if (!maps)
        return;
    size_t below = 0;
    for (; below < arrlenu(modules->maps) && modules->maps[below].start < limit; below++)
        free(modules->maps[below].path);
    size_t rest = arrlenu(modules->maps) - below;
    if (rest)
        memcpy(arraddnptr(maps, rest), modules->maps + below, rest * sizeof *maps);
    arrfree(modules->maps);
    modules->maps = maps;
    update(modules, tid, limit);
}

void modules_scan(struct modules *modules)
{
    scan_through(modules, UINT64_MAX);
}

void modules_follow_loader(struct modules *modules)
{
    uint64_t highest;
    enum link_change change =
        link_map_read(&modules->link_map, modules->pid, modules->memory, &highest);
    /* Linux hands out addresses downwards, so a new library is mostly near the start of the maps.
     */
    if (change != LINK_UNDER_WAY)
        scan_through(modules, change == LINK_ADDED ? highest : UINT64_MAX);
}

const struct module *modules_find(const struct modules *modules, uint64_t address)
{
    return find_overlap(modules->loaded, address, address + 1);
}

int64_t modules_static_bytes(const struct modules *modules)
{
    int64_t bytes = 0;
    FOR_EACH (module, modules->loaded)
        if (module == modules->loaded || module->binary != module[-1].binary)
            bytes += module->binary->writable_bytes;
    return bytes;
}

void modules_forget_unloaded(struct modules *modules)
{
    FOR_EACH (module, modules->unloaded)
        binary_release(modules->binaries, module->binary);
    arrfree(modules->unloaded);
}

void modules_destroy(struct modules *modules)
{
    proc_maps_free(modules->maps);
    FOR_EACH (module, modules->loaded)
        binary_release(modules->binaries, module->binary);
    arrfree(modules->loaded);
    modules_forget_unloaded(modules);
}
