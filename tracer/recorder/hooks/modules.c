#include "tracer/recorder/hooks/modules.h"

#include "common/containers.h"

static struct module *find_same(struct module *list, const struct module *module)
{
    FOR_EACH (other, list)
        if (other->binary == module->binary && other->start == module->start)
            return other;
    return NULL;
}

/* Code that has stayed mapped is the same code, even if its file has been touched since. */
static struct binary *binary_of(const struct modules *modules, pid_t tid,
                                const struct mapping *mapping)
{
    FOR_EACH (old, modules->loaded)
        if (mapping->inode && mapping->inode == old->binary->inode &&
            mapping->device == old->binary->device && old->start < mapping->end &&
            mapping->start < old->end)
            return old->binary;
    return binaries_open(modules->binaries, tid, modules->memory, modules->maps, mapping);
}

static struct module *read_modules(const struct modules *modules, pid_t tid)
{
    struct module *list = NULL;
    FOR_EACH (mapping, modules->maps) {
        struct binary *binary = mapping->executable ? binary_of(modules, tid, mapping) : NULL;
        const Elf64_Phdr *segment =
            binary ? binary_code_in(binary, mapping->offset, mapping->end - mapping->start) : NULL;
        if (!segment)
            continue;
        uint64_t start = mapping->start + segment->p_offset - mapping->offset;
        struct module module = {binary, start, start + segment->p_memsz, start - segment->p_vaddr,
                                false};
        /* mprotect may have split one segment into several mappings. */
        if (!find_same(list, &module))
            arrput(list, module);
    }
    return list;
}

/* It may be writable while it is patched, or have been moved to huge pages, hooks and all. */
static bool is_still_there(const struct modules *modules, struct module *now,
                           const struct module *old)
{
    const struct mapping *mapping = proc_maps_find(modules->maps, old->start);
    FOR_EACH (other, now)
        if (other->start < old->end && old->start < other->end)
            return false;
    return mapping &&
           (mapping->executable || (mapping->inode && mapping->inode == old->binary->inode));
}

static void report_change(const struct modules *modules, const struct module *module)
{
    if (modules->on_change)
        modules->on_change(modules->context, module->start, module->end);
}

void modules_scan(struct modules *modules)
{
    pid_t tid = modules->pid;
    struct mapping *maps = proc_maps(tid);
    if (!maps && (tid = proc_live_thread(modules->pid)))
        maps = proc_maps(tid);
    if (!maps)
        return;
    proc_maps_free(modules->maps);
    modules->maps = maps;

    struct module *now = read_modules(modules, tid);
    FOR_EACH (old, modules->loaded) {
        struct module *same = find_same(now, old);
        if (same) {
            same->planned = old->planned;
        } else if (is_still_there(modules, now, old)) {
            arrput(now, *old);
        } else {
            binary_unloaded(old->binary);
            report_change(modules, old);
            if (old->planned)
                arrput(modules->unloaded, *old);
        }
    }
    FOR_EACH (module, now)
        if (!find_same(modules->loaded, module))
            report_change(modules, module);
    arrfree(modules->loaded);
    modules->loaded = now;
}

const struct module *modules_find(const struct modules *modules, uint64_t address)
{
    FOR_EACH (module, modules->loaded)
        if (address >= module->start && address < module->end)
            return module;
    return NULL;
}

void modules_destroy(struct modules *modules)
{
    proc_maps_free(modules->maps);
    arrfree(modules->loaded);
    arrfree(modules->unloaded);
}
