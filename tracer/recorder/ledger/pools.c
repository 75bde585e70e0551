#include "tracer/recorder/ledger/pools.h"

#include "common/containers.h"

struct pool {
    uint64_t name;
    uint64_t *blocks, *handles; /* stb_ds arrays */
};

struct name_entry {
    uint64_t name;
    struct pool *pool;
};

struct member {
    uint64_t address;
    struct pool *pool;
    size_t index; /* in its `blocks` */
};

static struct pool *find(struct pools *pools, uint64_t name)
{
    const struct name_entry *entry = hash_find(&pools->by_name, sizeof *entry, name);
    return entry ? entry->pool : NULL;
}

static struct pool *get(struct pools *pools, uint64_t name)
{
    struct name_entry *entry = hash_get(&pools->by_name, sizeof *entry, name);
    if (!entry->pool) {
        entry->pool = xcalloc(1, sizeof *entry->pool);
        entry->pool->name = name;
    }
    return entry->pool;
}

void pools_add(struct pools *pools, uint64_t name, uint64_t address)
{
    struct pool *pool = get(pools, name);
    struct member *member = hash_get(&pools->members, sizeof *member, address);
    *member = (struct member){address, pool, arrlenu(pool->blocks)};
    arrput(pool->blocks, address);
}

void pools_remove(struct pools *pools, uint64_t address)
{
    struct member *member = hash_find(&pools->members, sizeof *member, address);
    if (!member)
        return;
    struct pool *pool = member->pool;
    size_t index = member->index;
    hash_remove(&pools->members, sizeof *member, member);
    uint64_t last = arrpop(pool->blocks);
    if (last != address) {
        pool->blocks[index] = last;
        ((struct member *)hash_get(&pools->members, sizeof *member, last))->index = index;
    }
}

uint64_t pools_of(struct pools *pools, uint64_t address)
{
    const struct member *member = hash_find(&pools->members, sizeof *member, address);
    return member ? member->pool->name : 0;
}

void pools_add_handle(struct pools *pools, uint64_t name, uint64_t handle)
{
    struct pool *pool = get(pools, name), *other = find(pools, handle);
    if (other == pool)
        return;
    /* If blocks were made through the handle before it was known for one, they move. */
    if (other && other->name == handle) {
        for (uint64_t block; (block = pools_any_member(pools, handle));) {
            pools_remove(pools, block);
            pools_add(pools, name, block);
        }
        pools_forget(pools, handle);
    }
    ((struct name_entry *)hash_get(&pools->by_name, sizeof(struct name_entry), handle))->pool =
        pool;
    arrput(pool->handles, handle);
}

bool pools_are_same(struct pools *pools, uint64_t a, uint64_t b)
{
    return a == b || (find(pools, a) && find(pools, a) == find(pools, b));
}

uint64_t pools_any_member(struct pools *pools, uint64_t name)
{
    const struct pool *pool = find(pools, name);
    return pool && arrlen(pool->blocks) ? arrlast(pool->blocks) : 0;
}

static void drop_name(struct pools *pools, uint64_t name, const struct pool *pool)
{
    struct name_entry *entry = hash_find(&pools->by_name, sizeof *entry, name);
    if (entry && entry->pool == pool)
        hash_remove(&pools->by_name, sizeof *entry, entry);
}

static void free_pool(struct pool *pool)
{
    arrfree(pool->blocks);
    arrfree(pool->handles);
    free(pool);
}

void pools_forget(struct pools *pools, uint64_t name)
{
    struct pool *pool = find(pools, name);
    if (!pool)
        return;
    FOR_EACH (handle, pool->handles)
        drop_name(pools, *handle, pool);
    drop_name(pools, pool->name, pool);
    free_pool(pool);
}

void pools_destroy(struct pools *pools)
{
    struct pool **all = NULL;
    uint64_t cursor = 0;
    for (struct name_entry *entry; (entry = hash_next(&pools->by_name, sizeof *entry, &cursor));)
        if (entry->name == entry->pool->name)
            arrput(all, entry->pool);
    FOR_EACH (pool, all)
        free_pool(*pool);
    arrfree(all);
    hash_clear(&pools->by_name);
    hash_clear(&pools->members);
}
