#include "tracer/recorder/hooks/entry_points.h"

#include <string.h>

#include "common/containers.h"
#include "symbolizer/demangle.h"
#include "tracer/protocol/engines.h"
#include "tracer/recorder/hooks/allocators.h"
#include "tracer/recorder/hooks/inlining.h"
#include "tracer/recorder/hooks/near_names.h"
#include "tracer/recorder/hooks/signal_calls.h"
#include "tracer/recorder/python/interpreter.h"

struct elf_file *entry_points_symbols(const struct binary *binary)
{
    struct elf_file *debug_file = binary->entry_points->debug_file;
    return debug_file ? debug_file : binary->elf;
}

static size_t functions_of(struct binary *binary, const struct elf_function **functions)
{
    return elf_file_functions(entry_points_symbols(binary), functions);
}

/* A library exports its allocator, but a program may keep its own hidden. */
static struct elf_file *open_debug_file(const struct binary *binary, bool has_custom_hooks)
{
    if (elf_file_has_symtab(binary->elf) ||
        (strstr(binary_name(binary), ".so") && !has_custom_hooks))
        return NULL;
    struct debuginfo_source source = binary->source;
    source.debuginfod = false; /* the target may be waiting */
    AUTO_CLOSE int fd = debuginfo_open_separate(&source);
    struct elf_file *file = fd < 0 ? NULL : elf_file_open(fd);
    if (file && elf_file_has_symtab(file))
        return file;
    elf_file_free(file);
    return NULL;
}

static bool is_go(struct binary *binary)
{
    Elf *elf = elf_file_handle(binary->elf);
    size_t names;
    for (Elf_Scn *section = NULL;
         elf_getshdrstrndx(elf, &names) == 0 && (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        const char *name = header ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (name && strcmp(name, ".go.buildinfo") == 0)
            return true;
    }
    return false;
}

static void add(struct binary *binary, struct entry_point point, const char *symbol)
{
    struct entry_points *points = binary->entry_points;
    point.name = demangle(symbol);
    bool known = !binary_code_at(binary, point.address);
    FOR_EACH (other, points->all)
        known |= other->address == point.address && other->custom == point.custom &&
                 strcmp(other->name, point.name) == 0;
    if (known)
        free(point.name);
    else
        arrput(points->all, point);
}

static bool may_wrap(const struct binary *binary, const struct families *families,
                     const struct allocator_match *match)
{
    const char *name = binary_name(binary);
    if (match->hook.role != ROLE_ALLOCATOR || match->hook.kind != KIND_HEAP)
        return false;
    /* A program may define operator new beside an allocator that is linked into it. */
    if (!strstr(name, ".so"))
        return match->api || !(families->all || families->glibc);
    return !families->all && !families->glibc && strncmp(name, "libstdc++.", 10) != 0 &&
           strncmp(name, "libc++", 6) != 0 && !strstr(name, "musl") && strcmp(name, "libc.so") != 0;
}

static void add_allocators(struct binary *binary)
{
    const struct elf_function *functions;
    size_t count = functions_of(binary, &functions);
    struct families families = families_find(functions, count);
    struct entry_points *points = binary->entry_points;
    points->is_glibc_malloc = families.glibc && !families.all;
    bool is_library = strstr(binary_name(binary), ".so");
    /* glibc's loader has a private malloc and mmap, which pass on to the real ones or serve it. */
    bool is_loader = strncmp(binary_name(binary), "ld-linux", 8) == 0 ||
                     strncmp(binary_name(binary), "ld-2.", 5) == 0;
    for (const struct elf_function *function = functions; function < functions + count;
         function++) {
        points->is_libc |= strcmp(function->name, "__libc_start_main") == 0;
        struct allocator_match match;
        if (function->indirect || !allocators_match(function->name, &families, &match) ||
            (is_loader && match.hook.role != ROLE_LOADER))
            continue;
        if (!is_library && match.hook.kind == KIND_HEAP && match.hook.role == ROLE_ALLOCATOR)
            match.hook.flags |= HOOK_IS_LOCAL;
        add(binary,
            (struct entry_point){.address = function->address,
                                 .hook = match.hook,
                                 .rank = match.rank,
                                 .api = match.api ? match.api : function->name,
                                 .custom = -1,
                                 .may_wrap = may_wrap(binary, &families, &match)},
            function->name);
    }
    points->inlined =
        inlining_explain(binary, entry_points_symbols(binary), &families, points->is_libc);
}

static void add_python(struct binary *binary, const struct trace_options *options)
{
    const struct interpreter *interpreter = interpreter_of(binary, options);
    if (!options->python)
        return;
    for (int i = 0; interpreter && !*interpreter->refusal.message && i < PYTHON_FUNCTIONS; i++)
        if (interpreter->functions[i])
            add(binary,
                (struct entry_point){.address = interpreter->functions[i],
                                     .hook = python_hooks[i].hook,
                                     .api = python_hooks[i].api,
                                     /* Under -X dev, malloc's blocks get a header. */
                                     .may_wrap = i == PYTHON_FREE,
                                     .custom = -1},
                python_hooks[i].name);
    if (!engine_traits(options)->patches_jumps || !binary->entry_points->is_libc)
        return;
    const struct elf_function *functions;
    for (size_t i = 0, count = functions_of(binary, &functions); i < count; i++)
        if (strcmp(functions[i].name, "mprotect") == 0)
            add(binary,
                (struct entry_point){.address = functions[i].address,
                                     .hook.role = ROLE_PROTECT,
                                     .api = functions[i].name,
                                     .custom = -1},
                functions[i].name);
}

/* Only runtimes make these calls without libc, and a runtime has an allocator or is Go's. */
static void add_signal_calls(struct binary *binary)
{
    const struct entry_points *points = binary->entry_points;
    if (!points->all && !points->is_libc && !points->is_go &&
        strncmp(binary_name(binary), "libpthread", strlen("libpthread")) != 0)
        return;
    struct signal_call_site *calls = signal_calls_find(binary);
    FOR_EACH (call, calls)
        add(binary,
            (struct entry_point){.address = call->address,
                                 .hook.role = call->is_clone ? ROLE_CLONE_CALL : ROLE_SIGNAL_CALL,
                                 .rank = UINT32_MAX,
                                 .api = call->is_clone ? "clone3" : "rt_sigprocmask",
                                 .custom = -1},
            "a call that changes signals");
    arrfree(calls);
}

/* `wanted` may be a symbol, or a demangled name with or without its parameters. */
static bool is_named(const char *symbol, const char *wanted, const char *last_word)
{
    if (strcmp(symbol, wanted) == 0)
        return true;
    if (!demangle_applies(symbol) || !strstr(symbol, last_word) || strchr(symbol, '.'))
        return false;
    AUTO_FREE char *name = demangle(symbol);
    size_t length = strlen(wanted);
    return strncmp(name, wanted, length) == 0 && (!name[length] || name[length] == '(');
}

/* A program that uses cgo has C functions too, outside these bounds, which only symbols give. */
bool entry_points_is_go_code(struct binary *binary, uint64_t address)
{
    if (!binary->entry_points->is_go)
        return false;
    const struct elf_function *functions;
    size_t count = functions_of(binary, &functions);
    uint64_t start = 0, end = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(functions[i].name, "runtime.text") == 0)
            start = functions[i].address;
        if (strcmp(functions[i].name, "runtime.etext") == 0)
            end = functions[i].address;
    }
    return address >= start && address < end;
}

static void add_custom(struct binary *binary, const struct custom_hook *custom, int index)
{
    struct entry_point point = {
        .hook = custom->hook, .rank = UINT32_MAX, .api = custom->name, .custom = index};
    if (custom->module) {
        point.address = custom->offset;
        if (strcmp(custom->module, binary_name(binary)) == 0 ||
            strcmp(custom->module, binary->source.path) == 0)
            add(binary, point, custom->name);
        return;
    }
    const struct elf_function *functions;
    size_t count = functions_of(binary, &functions);
    AUTO_FREE char *last_word = near_names_last_word(custom->name);
    for (size_t i = 0; i < count; i++) {
        point.address = functions[i].address;
        if (!functions[i].indirect && is_named(functions[i].name, custom->name, last_word))
            add(binary, point, functions[i].name);
    }
}

static int compare_points(const void *a, const void *b)
{
    const struct entry_point *first = a, *second = b;
    if (first->address != second->address)
        return first->address < second->address ? -1 : 1;
    if (first->rank != second->rank)
        return first->rank < second->rank ? -1 : 1;
    return strcmp(first->name, second->name);
}

/* In pieces, since a segment can have hundreds of megabytes. */
static void find_long_jumps(struct binary *binary, const Elf64_Phdr *segment)
{
    enum { REACH = 256 << 10, OVERLAP = 2 * CODE_RUN_UP };
    struct entry_point *points = binary->entry_points->all;
    size_t count = arrlenu(points);
    AUTO_FREE uint64_t *addresses = xcalloc(count, sizeof *addresses);
    AUTO_FREE bool *entered = xcalloc(count, sizeof *entered);
    for (size_t i = 0; i < count; i++)
        addresses[i] = points[i].address;
    for (uint64_t at = 0; at < segment->p_filesz + REACH; at += 2 * REACH - OVERLAP) {
        uint64_t middle = at < segment->p_filesz ? at : segment->p_filesz - 1;
        struct code_span text = binary_read_code(binary, segment->p_vaddr + middle, REACH);
        code_find_long_jumps(text, addresses, count, entered);
        free((void *)text.bytes);
        if (!text.size)
            break;
    }
    for (size_t i = 0; i < count; i++)
        points[i].entered |= entered[i];
}

static bool counts_alike(struct hook a, struct hook b)
{
    a.flags |= HOOK_LEAF;
    b.flags |= HOOK_LEAF;
    return memcmp(&a, &b, sizeof a) == 0;
}

/*
 * A layout optimizer such as BOLT shrinks new[] to a two-byte jump to new, which counts for both.
 */
static bool is_forwarder(const struct binary *binary, const struct entry_point *point,
                         struct code_span code)
{
    uint64_t target = point->custom < 0 ? code_short_forward(code) : 0;
    FOR_EACH (other, binary->entry_points->all)
        if (other->address == target)
            return counts_alike(other->hook, point->hook);
    return false;
}

static void find_obstacles_to_jumps(struct binary *binary)
{
    enum { REACH = 256 };
    const Elf64_Phdr *segment = NULL;
    FOR_EACH (point, binary->entry_points->all) {
        struct code_span text = binary_read_code(binary, point->address, REACH);
        struct code_span function = code_from(text, point->address);
        point->alias |= is_forwarder(binary, point, function);
        point->entered |= code_branches_into_start(function);
        free((void *)text.bytes);
        if (segment != binary_code_at(binary, point->address))
            find_long_jumps(binary, segment = binary_code_at(binary, point->address));
    }
}

/*
 * When a thread ends, glibc passes the blocks in its cache to free a second time. In the shared
 * library, only such calls go there directly and not through the PLT.
 */
static void find_own_callers(struct binary *binary, struct entry_point *point)
{
    enum { REACH = 32768 };
    uint64_t first = 0, last = 0;
    const struct elf_function *functions;
    for (size_t i = 0, count = functions_of(binary, &functions); i < count; i++) {
        if (strcmp(functions[i].name, "__malloc_arena_thread_freeres") == 0) {
            first = functions[i].address;
            last = first + functions[i].size;
        }
    }
    if (!first && (strcmp(binary_name(binary), "libc.so.6") == 0 ||
                   strncmp(binary_name(binary), "libc-2.", 7) == 0)) {
        struct code_span text = binary_read_code(binary, point->address, REACH);
        for (uint64_t call; (call = code_next_call(text, last, point->address)); last = call)
            first = first ? first : call;
        free((void *)text.bytes);
    }
    point->own_callers_start = first;
    point->own_callers_end = first ? last + 1 : 0;
}

static void free_points(struct binary *binary)
{
    struct entry_points *points = binary->entry_points;
    interpreter_free(binary->interpreter);
    FOR_EACH (point, points->all)
        free(point->name);
    arrfree(points->all);
    elf_file_free(points->debug_file);
    free(points->inlined);
    free(points);
}

const struct entry_points *entry_points_of(struct binary *binary,
                                           const struct trace_options *options)
{
    if (binary->entry_points)
        return binary->entry_points;
    struct entry_points *points = binary->entry_points = xcalloc(1, sizeof *points);
    binary->free_entry_points = free_points;
    points->debug_file = open_debug_file(binary, options->hooks);
    points->is_go = is_go(binary);
    add_allocators(binary);
    add_python(binary, options);
    FOR_EACH (custom, options->hooks)
        add_custom(binary, custom, (int)(custom - options->hooks));
    if (engine_traits(options)->needs_signal_hooks)
        add_signal_calls(binary);
    if (!arrlen(points->all))
        return points;
    qsort(points->all, arrlenu(points->all), sizeof *points->all, compare_points);
    for (ptrdiff_t i = 1; i < arrlen(points->all); i++)
        points->all[i].alias = points->all[i].address == points->all[i - 1].address;
    FOR_EACH (point, points->all)
        if (points->is_libc && strcmp(point->name, "free") == 0)
            find_own_callers(binary, point);
    if (engine_traits(options)->patches_jumps)
        find_obstacles_to_jumps(binary);
    return points;
}
