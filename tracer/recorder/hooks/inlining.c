#include "tracer/recorder/hooks/inlining.h"

#include <dwarf.h>
#include <string.h>

#include "common/containers.h"
#include "symbolizer/dwarf_file.h"
#include "symbolizer/elf_sections.h"

/* The target may be waiting, so more DWARF than this is not read. */
enum { MOST_DWARF_BYTES = 16 << 20, MOST_NESTING = 128, MOST_SEARCHED_CODE = 64 << 20 };

struct search {
    const struct families *families;
    bool has_internals; /* it is a whole library, in which one function inlines another */
    char *finding;
};

/* operator new and delete are left out: they mostly call malloc and free, which are then seen. */
static bool is_allocator(const char *symbol, const struct families *families)
{
    struct allocator_match match;
    return symbol && allocators_match(symbol, families, &match) && !match.api &&
           match.hook.role == ROLE_ALLOCATOR && match.hook.kind == KIND_HEAP &&
           !hook_handles_pools(match.hook);
}

static const char *attribute_text(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *symbol_of(Dwarf_Die *function)
{
    const char *symbol = attribute_text(function, DW_AT_linkage_name);
    return symbol ? symbol : attribute_text(function, DW_AT_name);
}

/* Whether the function is a part of the allocator, so that some hooked call has led to it. */
static bool is_internal(const struct search *search, Dwarf_Die *function, Dwarf_Die *inlined)
{
    const char *symbol = symbol_of(function);
    struct allocator_match match;
    if (!symbol || allocators_match(symbol, search->families, &match))
        return true;
    if (!search->has_internals)
        return false;
    for (unsigned i = 0; i < search->families->count; i++) {
        const char *prefix = search->families->present[i].prefix;
        if (*prefix &&
            strncmp(symbol + (*symbol == '_' && *prefix != '_'), prefix, strlen(prefix)) == 0)
            return true;
    }
    const char *file = dwarf_decl_file(function), *inlined_file = dwarf_decl_file(inlined);
    return file && inlined_file && strcmp(file, inlined_file) == 0;
}

/* `function` is the one whose code `parent` describes a part of, or NULL. */
static void search_below(struct search *search, Dwarf_Die *parent, Dwarf_Die *function, int depth)
{
    Dwarf_Die die;
    for (int end = depth > MOST_NESTING || dwarf_child(parent, &die); !end && !search->finding;
         end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine && function &&
            is_allocator(symbol_of(&die), search->families) &&
            dwarf_hasattr_integrate(&die, DW_AT_external)) {
            if (!is_internal(search, function, &die))
                search->finding = xformat("the compiler has inlined %.100s into %.100s",
                                          symbol_of(&die), attribute_text(function, DW_AT_name));
        } else if (tag == DW_TAG_subprogram) {
            search_below(search, &die, &die, depth + 1);
        } else if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
                   tag == DW_TAG_namespace) {
            search_below(search, &die, function, depth + 1);
        }
    }
}

/* Returns false if there is no DWARF to go by. */
static bool search_dwarf(struct search *search, struct elf_file *file)
{
    Elf_Scn *section = elf_sections_next(elf_file_handle(file), NULL, ".debug_info");
    const Elf64_Shdr *header = section ? elf64_getshdr(section) : NULL;
    uint64_t most =
        header && header->sh_flags & SHF_COMPRESSED ? MOST_DWARF_BYTES / 4 : MOST_DWARF_BYTES;
    /* With a link to shared data, libdw would open whatever file that names. */
    if (!header || header->sh_size > most || elf_file_shared_link(file).path)
        return false;
    Dwarf *dwarf = dwarf_file_begin(file);
    Dwarf_Die unit;
    uint8_t type;
    bool whole = dwarf;
    for (Dwarf_CU *next = NULL;
         dwarf && !search->finding &&
         dwarf_get_units(dwarf, next, &next, NULL, &type, &unit, NULL) == 0;) {
        whole &= type != DW_UT_skeleton;
        search_below(search, &unit, NULL, 0);
    }
    dwarf_end(dwarf);
    return whole || search->finding;
}

static bool is_called(const struct binary *binary, uint64_t address)
{
    struct code_span text = binary_read_code(binary, address, MOST_SEARCHED_CODE);
    bool called = code_next_call(text, 0, address);
    free((void *)text.bytes);
    return called;
}

static bool shows_link_time_optimization(const struct elf_function *functions, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(functions[i].name, ".lto_priv.") || strstr(functions[i].name, ".llvm."))
            return true;
    return false;
}

/*
 * A clone such as malloc.constprop.0 has other parameters than its original, so it is not hooked.
 */
static char *find_clone(const struct search *search, const struct elf_function *function)
{
    const char *suffix = strchr(function->name, '.');
    if (!suffix || strstr(suffix, ".cold") || is_allocator(function->name, search->families))
        return NULL;
    AUTO_FREE char *original = xformat("%.*s", (int)(suffix - function->name), function->name);
    return is_allocator(original, search->families)
               ? xformat("the compiler has copied %.100s as %.100s", original, function->name)
               : NULL;
}

static char *find_uncalled(const struct binary *binary, const struct elf_function *function)
{
    static const char *const basic[] = {"malloc", "free", "mi_free", "rpfree"};
    for (size_t i = 0; i < COUNT_OF(basic); i++)
        if (strcmp(function->name, basic[i]) == 0 && !is_called(binary, function->address))
            return xformat("nothing in it calls its %s, which may have been inlined", basic[i]);
    return NULL;
}

char *inlining_explain(struct binary *binary, struct elf_file *symbols,
                       const struct families *families, bool is_libc)
{
    /* A library's callers are in other files, and glibc cannot be optimized at link time. */
    if (strstr(binary_name(binary), ".so") || (families->glibc && !families->all) ||
        (!families->all && !families->has_malloc))
        return NULL;
    struct search search = {.families = families, .has_internals = families->all || is_libc};
    bool has_dwarf = search_dwarf(&search, symbols);
    const struct elf_function *functions;
    size_t count = elf_file_functions(symbols, &functions);
    if (search.has_internals && !shows_link_time_optimization(functions, count))
        return search.finding;
    for (size_t i = 0; i < count && !search.finding; i++) {
        search.finding = find_clone(&search, &functions[i]);
        if (!search.finding && !has_dwarf)
            search.finding = find_uncalled(binary, &functions[i]);
    }
    return search.finding;
}
