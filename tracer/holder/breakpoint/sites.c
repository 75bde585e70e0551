#include "tracer/holder/breakpoint/sites.h"

#include "common/containers.h"
#include "tracer/holder/regions.h"
#include "tracer/linux/proc.h"

enum { COPY_SIZE = REGION_ALIGNMENT };

struct sites {
    struct {
        uint64_t key;
        struct site *value;
    } * by_address, *by_copy;
    struct mapping *maps; /* as last read */
};

struct sites *sites_new(void)
{
    return xcalloc(1, sizeof(struct sites));
}

void sites_free(struct sites *sites)
{
    if (!sites)
        return;
    for (ptrdiff_t i = 0; i < hmlen(sites->by_address); i++)
        free(sites->by_address[i].value);
    hmfree(sites->by_address);
    hmfree(sites->by_copy);
    proc_maps_free(sites->maps);
    free(sites);
}

struct site *sites_find(const struct space *space, uint64_t address)
{
    struct sites *sites = space->engine;
    struct site *site = sites ? hmget(sites->by_address, address) : NULL;
    return site && site->planted ? site : NULL;
}

/* With two bytes moved, no thread comes to stand just past the int3 without having run it. */
static bool move_instruction(const struct space *space, struct site *site, struct error *error)
{
    uint8_t bytes[CODE_WINDOW];
    size_t size = journal_read(&space->journal, space->memory, site->address, bytes, sizeof bytes);
    return code_move(bytes, size, site->address, 2, site->copy, &site->moved, error) ||
           code_move(bytes, size, site->address, 1, site->copy, &site->moved, error);
}

struct site *sites_plant(struct space *space, struct remote *remote, uint64_t address,
                         struct error *error)
{
    struct sites *sites = space->engine;
    struct site *site = hmget(sites->by_address, address);
    if (!site) {
        uint64_t copy = regions_take(space, remote, address, COPY_SIZE, error);
        if (!copy)
            return NULL;
        site = xcalloc(1, sizeof *site);
        *site = (struct site){.address = address, .copy = copy};
        hmput(sites->by_address, address, site);
        hmput(sites->by_copy, copy, site);
    }
    if (site->planted)
        return site;
    if (!move_instruction(space, site, error))
        return NULL;
    struct change trap = {.type = CHANGE_PATCH, .address = address, .size = 1, .new = {CODE_TRAP}};
    site->planted = proc_poke(space->memory, site->copy, site->moved.bytes, site->moved.size) &&
                    journal_patch(&space->journal, space->memory, trap);
    if (!site->planted)
        error_set(error, "its code cannot be written");
    return site->planted ? site : NULL;
}

void sites_unload(struct space *space, uint64_t start, uint64_t end)
{
    struct sites *sites = space->engine;
    for (ptrdiff_t i = 0; i < hmlen(sites->by_address); i++) {
        struct site *site = sites->by_address[i].value;
        if (site->address >= start && site->address < end)
            site->planted = site->is_entry = false;
    }
    proc_maps_free(sites->maps);
    sites->maps = NULL;
}

bool sites_plant_return(struct task *task, uint64_t address)
{
    struct sites *sites = task->space->engine;
    if (sites_find(task->space, address))
        return true;
    const struct mapping *mapping = proc_maps_find(sites->maps, address);
    if (!mapping || !mapping->executable) {
        proc_maps_free(sites->maps);
        sites->maps = proc_maps(task->tid);
        mapping = proc_maps_find(sites->maps, address);
    }
    if (!mapping || !mapping->inode || mapping->shared || mapping->writable)
        return false;
    struct remote remote = {.task = task};
    bool planted = sites_plant(task->space, &remote, address, &(struct error){""});
    remote_end(&remote);
    return planted;
}

const struct site *sites_vacate(const struct space *space, struct registers *registers)
{
    struct sites *sites = space->engine;
    uint64_t pc = REGISTERS_PC(registers), copy = pc - pc % COPY_SIZE;
    const struct site *site = sites ? hmget(sites->by_copy, copy) : NULL;
    if (!site || !code_leave_copy(&site->moved, copy, site->address, registers))
        return NULL;
    return REGISTERS_PC(registers) == site->address ? site : NULL;
}
