#include "tracer/recorder/python/redirections.h"

#include <gelf.h>
#include <string.h>

#include "common/containers.h"
#include "tracer/recorder/python/aliases.h"

enum { MOST_DATA = 64 << 20 };

static void add_once(uint64_t **tables, uint64_t address)
{
    FOR_EACH (table, *tables)
        if (*table == address)
            return;
    arrput(*tables, address);
}

/*
 * Finds the tables that a module's variables hold now, such as the copies that tracemalloc keeps.
 */
static void find_live_tables(uint64_t **tables, int memory, const struct module *module,
                             const uint64_t functions[PYTHON_TABLE_FUNCTIONS])
{
    enum { TABLE_SIZE = PYTHON_TABLE_FUNCTIONS * sizeof(uint64_t) };
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf_file_handle(module->binary->elf), i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_W) || segment.p_memsz > MOST_DATA)
            continue;
        uint64_t start = (module->bias + segment.p_vaddr) / 8 * 8;
        AUTO_FREE uint64_t *words = xcalloc(segment.p_memsz + 1, 1);
        if (!proc_peek(memory, start, words, segment.p_memsz))
            continue;
        for (size_t at = 0; at * 8 + TABLE_SIZE <= segment.p_memsz; at++)
            if (words[at] == functions[0] && memcmp(words + at, functions, TABLE_SIZE) == 0)
                add_once(tables, start + at * 8);
    }
}

/* The addresses of the tables with pymalloc's functions, as an stb_ds array. */
static uint64_t *find_tables(int memory, const struct interpreter_place *place)
{
    const struct module *module = place->module;
    const struct interpreter *interpreter = module->binary->interpreter;
    uint64_t *tables = NULL, functions[PYTHON_TABLE_FUNCTIONS];
    for (int i = 0; i < PYTHON_TABLE_FUNCTIONS; i++)
        functions[i] = module->bias + interpreter->functions[i];
    if (place->runtime_module != module)
        find_live_tables(&tables, memory, place->runtime_module, functions);
    FOR_EACH (table, interpreter->tables)
        add_once(&tables, module->bias + *table);
    find_live_tables(&tables, memory, module, functions);
    return tables;
}

bool redirections_find(struct redirection **redirections, int memory,
                       const struct interpreter_place *place, struct error *error)
{
    const struct module *module = place->module;
    const struct interpreter *interpreter = module->binary->interpreter;
    uint64_t *tables = interpreter->functions[PYTHON_MALLOC] ? find_tables(memory, place) : NULL;
    bool ok = true;
    for (enum python_function i = 0; ok && i < PYTHON_FUNCTIONS; i++) {
        uint64_t function = interpreter->functions[i];
        struct alias alias =
            function ? alias_find(module->binary, interpreter, i) : (struct alias){0};
        if (alias.address == function)
            continue;
        ok = alias.address ||
             FAIL(error, "its %s has no room for a way into its allocator", interpreter->name);
        struct redirection redirection = {.pointer = place->code_type + TYPE_DEALLOCATOR,
                                          .function = module->bias + function,
                                          .alias = module->bias + alias.address,
                                          .needs_jump = alias.is_new_jump};
        for (size_t t = 0; i != PYTHON_FREE_CODE && t < arrlenu(tables); t++) {
            redirection.pointer = tables[t] + i * sizeof(uint64_t);
            arrput(*redirections, redirection);
        }
        if (i == PYTHON_FREE_CODE)
            arrput(*redirections, redirection);
    }
    arrfree(tables);
    return ok;
}

/* A table is set as a whole, so one pointer of each is enough. */
void redirections_watch(const struct redirection *redirections, struct python_channel *shared)
{
    memset(shared->watched, 0, sizeof shared->watched);
    for (size_t i = 0; i < arrlenu(redirections) && i < PYTHON_WATCHED_POINTERS; i++)
        if (redirections[i].function == redirections[0].function)
            shared->watched[i] = redirections[i].pointer;
    SHARED_STORE(shared->bypassing_value, redirections ? redirections[0].function : 0);
}

void redirections_renew(const struct redirection *redirections, int memory,
                        struct python_channel *shared)
{
    FOR_EACH (redirection, redirections) {
        uint64_t now;
        if (proc_peek(memory, redirection->pointer, &now, sizeof now) &&
            now == redirection->function &&
            !proc_poke(memory, redirection->pointer, &redirection->alias, sizeof now))
            SHARED_STORE(shared->bypassing_value, 0);
    }
}
