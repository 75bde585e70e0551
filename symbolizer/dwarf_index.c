#include "symbolizer/dwarf_index.h"

#include <dwarf.h>

#include "common/containers.h"
#include "symbolizer/dwarf_names.h"
#include "symbolizer/ranges.h"

struct unit {
    Dwarf_Die root;    /* has the ranges and the line table */
    Dwarf_Die entries; /* the same, or with -gsplit-dwarf the root in the .dwo file */
    bool read;
    Dwarf_Die *functions;
    struct range *extents; /* values index `functions` */
};

/* Keyed by where libdw keeps the entry or the string that a name was made from. */
struct known_name {
    const void *key;
    char *value;
};

struct dwarf_index {
    struct unit *units;
    struct range *extents; /* values index `units` */
    struct known_name *names;
};

/* Returns whether the entry has any code. */
static bool add_extents(struct range **extents, Dwarf_Die *entry, size_t value)
{
    size_t before = arrlenu(*extents);
    Dwarf_Addr base, start, end;
    /* Code that the linker dropped is left at 0 or 1, where it can overlap real code. */
    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;)
        if (start > 1)
            ranges_add(extents, start, end, value);
    return arrlenu(*extents) > before;
}

/* clang writes no .debug_aranges, and libdw finds no unit without them. */
struct dwarf_index *dwarf_index_new(Dwarf *dwarf)
{
    struct dwarf_index *index = xcalloc(1, sizeof *index);
    struct unit unit = {0};
    uint8_t type;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, &type, &unit.root, NULL) == 0;)
        if ((type == DW_UT_compile || type == DW_UT_skeleton) &&
            add_extents(&index->extents, &unit.root, arrlenu(index->units)))
            arrput(index->units, unit);
    ranges_sort(index->extents);
    return index;
}

void dwarf_index_free(struct dwarf_index *index)
{
    if (!index)
        return;
    FOR_EACH (unit, index->units) {
        arrfree(unit->functions);
        arrfree(unit->extents);
    }
    for (ptrdiff_t i = 0; i < hmlen(index->names); i++)
        free(index->names[i].value);
    hmfree(index->names);
    arrfree(index->units);
    arrfree(index->extents);
    free(index);
}

static bool is_block(int tag)
{
    return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
           tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type || tag == DW_TAG_subprogram || is_block(tag);
}

static void collect_functions(struct unit *unit, Dwarf_Die *scope, int depth)
{
    Dwarf_Die entry;
    if (depth > DWARF_MOST_NESTING || dwarf_child(scope, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_subprogram &&
            (dwarf_hasattr(&entry, DW_AT_low_pc) || dwarf_hasattr(&entry, DW_AT_ranges)) &&
            add_extents(&unit->extents, &entry, arrlenu(unit->functions)))
            arrput(unit->functions, entry);
        if (may_hold_functions(tag))
            collect_functions(unit, &entry, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

static void read_unit(struct unit *unit)
{
    unit->read = true;
    if (dwarf_cu_info(unit->root.cu, NULL, NULL, NULL, &unit->entries, NULL, NULL, NULL) != 0 ||
        !unit->entries.addr)
        unit->entries = unit->root;
    collect_functions(unit, &unit->entries, 0);
    ranges_sort(unit->extents);
}

/* Finds the call, inlined directly into `scope`, that holds `address`. */
static bool find_inlined(Dwarf_Die *scope, uint64_t address, int depth, Dwarf_Die *call)
{
    Dwarf_Die entry;
    if (depth > DWARF_MOST_NESTING || dwarf_child(scope, &entry) != 0)
        return false;
    do {
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&entry, address) > 0) {
            *call = entry;
            return true;
        }
        /* A block need not give its ranges, nor cover all that is in it. */
        if (is_block(tag) && find_inlined(&entry, address, depth + 1, call))
            return true;
    } while (dwarf_siblingof(&entry, &entry) == 0);
    return false;
}

static const char *function_name(struct dwarf_index *index, Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    if (dwarf_formref_die(dwarf_attr(entry, DW_AT_abstract_origin, &attribute), &origin))
        entry = &origin;
    const void *key = entry->addr;
    if (hmgeti(index->names, key) < 0) {
        char *name = dwarf_names_function(entry);
        hmput(index->names, key, name);
    }
    return hmget(index->names, key);
}

static const char *file_name(struct dwarf_index *index, struct unit *unit, const char *file)
{
    const void *key = file;
    if (file && hmgeti(index->names, key) < 0) {
        char *name = dwarf_names_file(&unit->root, file);
        hmput(index->names, key, name);
    }
    return file ? hmget(index->names, key) : NULL;
}

static struct source_frame place_of_address(struct dwarf_index *index, struct unit *unit,
                                            uint64_t address)
{
    struct source_frame place = {0};
    Dwarf_Line *line = dwarf_getsrc_die(&unit->root, address);
    if (line && dwarf_lineno(line, &place.line) == 0)
        place.file = file_name(index, unit, dwarf_linesrc(line, NULL, NULL));
    return place;
}

static struct source_frame place_of_call(struct dwarf_index *index, struct unit *unit,
                                         Dwarf_Die *call)
{
    struct source_frame place = {0};
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &number) == 0)
        place.line = (int)number;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &number) == 0 &&
        dwarf_getsrcfiles(&unit->root, &files, NULL) == 0)
        place.file = file_name(index, unit, dwarf_filesrc(files, number, NULL, NULL));
    return place;
}

void dwarf_index_lookup(struct dwarf_index *index, uint64_t address, bool name_outermost,
                        struct source_frame **frames)
{
    const struct range *extent = ranges_find(index->extents, address, NULL);
    if (!extent)
        return;
    struct unit *unit = &index->units[extent->value];
    if (!unit->read)
        read_unit(unit);

    Dwarf_Die chain[DWARF_MOST_NESTING];
    size_t count = 0;
    if ((extent = ranges_find(unit->extents, address, NULL))) {
        chain[count++] = unit->functions[extent->value];
        while (count < COUNT_OF(chain) &&
               find_inlined(&chain[count - 1], address, 0, &chain[count]))
            count++;
    }

    struct source_frame frame = place_of_address(index, unit, address);
    for (; count > 1; count--) {
        frame.function = function_name(index, &chain[count - 1]);
        frame.inlined = true;
        arrput(*frames, frame);
        frame = place_of_call(index, unit, &chain[count - 1]);
    }
    if (count > 0 && name_outermost)
        frame.function = function_name(index, &chain[0]);
    arrput(*frames, frame);
}
