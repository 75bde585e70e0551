#include "symbolizer/dwarf_names.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "symbolizer/demangle.h"

enum { MOST_REFERENCES = 16, MOST_ENCLOSING_FUNCTIONS = 8 };

bool dwarf_names_follow(Dwarf_Die *entry, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    if (!dwarf_attr(entry, name, &attribute))
        return false;
    /* libdw follows the form that `dwz -5` writes into the wrong file, but knows its GNU twin. */
    if (attribute.form == DW_FORM_ref_sup4)
        attribute.form = DW_FORM_GNU_ref_alt;
    return attribute.form != DW_FORM_ref_sup8 && dwarf_formref_die(&attribute, target);
}

/* An inlined call or a definition refers to the declaration, which sits inside its scopes. */
static bool step_to_declaration(Dwarf_Die *entry)
{
    Dwarf_Die next;
    if (!dwarf_names_follow(entry, DW_AT_abstract_origin, &next) &&
        !dwarf_names_follow(entry, DW_AT_specification, &next))
        return false;
    *entry = next;
    return true;
}

static Dwarf_Die declaration_of(Dwarf_Die entry)
{
    for (int i = 0; i < MOST_REFERENCES && step_to_declaration(&entry); i++) {
    }
    return entry;
}

/* From the entry itself, or the first on the way to its declaration that has the attribute. */
static const char *text_of(const Dwarf_Die *start, unsigned name)
{
    Dwarf_Die entry = *start;
    Dwarf_Attribute attribute;
    for (int i = 0; i < MOST_REFERENCES && !dwarf_hasattr(&entry, name); i++)
        if (!step_to_declaration(&entry))
            break;
    return dwarf_formstring(dwarf_attr(&entry, name, &attribute));
}

/* Entries have no link to their parent, but they are laid out in order of a depth-first walk. */
static bool step_towards(Dwarf_Die *scope, Dwarf_Off target)
{
    Dwarf_Die next;
    if (dwarf_child(scope, &next) != 0)
        return false;
    do
        *scope = next;
    while (dwarf_siblingof(scope, &next) == 0 && dwarf_dieoffset(&next) <= target);
    return dwarf_dieoffset(scope) < target;
}

static bool is_c(Dwarf_Die *unit)
{
    int language = dwarf_srclang(unit);
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

static const char *scope_name(Dwarf_Die *scope, const char *function)
{
    const char *name = text_of(scope, DW_AT_name);
    switch (dwarf_tag(scope)) {
    case DW_TAG_namespace:
        return name ? name : "(anonymous namespace)";
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        return name ? name : strstr(function, "operator()") ? "{lambda}" : "{unnamed type}";
    default:
        return NULL;
    }
}

/* Takes over `prefix`, which may be NULL. */
static char *qualify(char *prefix, const char *name)
{
    char *joined = prefix ? xformat("%s::%s", prefix, name) : xstrdup(name);
    free(prefix);
    return joined;
}

static char *function_name(Dwarf_Die *function, int enclosing)
{
    /* In C a linkage name is an assembler label, such as glibc's __GI_ aliases. */
    const char *symbol = text_of(function, DW_AT_linkage_name);
    if (!symbol)
        symbol = text_of(function, DW_AT_MIPS_linkage_name);
    if (symbol && demangle_applies(symbol))
        return demangle(symbol);
    const char *name = text_of(function, DW_AT_name);
    if (!name)
        return symbol ? demangle(symbol) : NULL;

    /* gcc gives no linkage name to a lambda or to a function that is private to its file. */
    Dwarf_Die declaration = declaration_of(*function), scope;
    char *prefix = NULL;
    if (!dwarf_diecu(&declaration, &scope, NULL, NULL) || is_c(&scope))
        return xstrdup(name);
    Dwarf_Off target = dwarf_dieoffset(&declaration);
    for (int depth = 0; depth < DWARF_MOST_NESTING && step_towards(&scope, target); depth++) {
        const char *part = scope_name(&scope, name);
        if (part) {
            prefix = qualify(prefix, part);
        } else if (dwarf_tag(&scope) == DW_TAG_subprogram && enclosing > 0) {
            free(prefix);
            prefix = function_name(&scope, --enclosing);
        }
    }
    return qualify(prefix, name);
}

char *dwarf_names_function(Dwarf_Die *function)
{
    return function_name(function, MOST_ENCLOSING_FUNCTIONS);
}

/* Removes "//", "/./" and "/dir/.." from an absolute path, so that one file has one name. */
static void tidy_path(char *path)
{
    char *end = path;
    for (const char *part = path; *(part += strspn(part, "/"));) {
        size_t length = strcspn(part, "/");
        if (length == 2 && part[0] == '.' && part[1] == '.') {
            char *slash = memrchr(path, '/', (size_t)(end - path));
            end = slash ? slash : path;
        } else if (length != 1 || part[0] != '.') {
            *end++ = '/';
            end = (char *)memmove(end, part, length) + length;
        }
        part += length;
    }
    end[end == path] = '\0';
}

char *dwarf_names_file(Dwarf_Die *unit, const char *file)
{
    const char *directory = unit ? text_of(unit, DW_AT_comp_dir) : NULL;
    char *path = file[0] != '/' && directory && directory[0] == '/'
                     ? xformat("%s/%s", directory, file)
                     : xstrdup(file);
    if (path[0] == '/')
        tidy_path(path);
    return path;
}
