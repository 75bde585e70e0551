#include "tracer/recorder/hooks/hook_table.h"

#include "common/containers.h"

static void write_row(const struct hook_table *table, const struct process_hook *hook)
{
    WRITER_PUT(table->recorder->writer, hook_row, .id = hook->row, .process_id = table->process,
               .function = hook->point->name, .module = hook->binary->source.path,
               .calls = hook->point->alias ? ROW_UNKNOWN : hook->calls);
}

/*
 * If every block has been seen, a free of an unknown address can only be at another layer. If not,
 * it may be of an older block nearby, but glibc's blocks are at least 32 bytes apart.
 */
static uint16_t most_header_of(const struct hook_table *table, const struct module *module,
                               const struct entry_point *point)
{
    enum { LARGEST_HEADER = 4096, SMALL_HEADER = 24 };
    if (point->hook.kind != KIND_HEAP)
        return 0;
    if (table->sees_every_block)
        return LARGEST_HEADER;
    return point->may_wrap || module->binary->entry_points->is_glibc_malloc ? SMALL_HEADER : 0;
}

struct process_hook *hook_table_get(struct hook_table *table, const struct module *module,
                                    const struct entry_point *point)
{
    uint64_t address = module->bias + point->address;
    FOR_EACH (hook, table->all)
        if (hook->point == point && (!hook->address || hook->address == address))
            return hook;
    if (arrlen(table->all) == HOOK_LIMIT)
        return NULL;
    struct process_hook hook = {.kind = point->hook.kind,
                                .api = recorder_api(table->recorder, point->api),
                                .may_wrap = point->may_wrap,
                                .most_header = most_header_of(table, module, point),
                                .point = point,
                                .binary = module->binary};
    if (point->hook.role == ROLE_ALLOCATOR) {
        hook.row = ++table->recorder->hook_count;
        write_row(table, &hook);
    }
    binary_hold(module->binary);
    arrput(table->all, hook);
    return &arrlast(table->all);
}

void hook_table_unload(struct hook_table *table, const struct module *module)
{
    FOR_EACH (hook, table->all)
        if (hook->address >= module->start && hook->address < module->end)
            hook->address = 0;
}

void hook_table_flush(struct hook_table *table)
{
    FOR_EACH (hook, table->all) {
        if (hook->row && hook->calls != hook->calls_written)
            write_row(table, hook);
        hook->calls_written = hook->calls;
    }
}

void hook_table_destroy(struct hook_table *table)
{
    FOR_EACH (hook, table->all)
        binary_release(&table->recorder->binaries, hook->binary);
    arrfree(table->all);
}
