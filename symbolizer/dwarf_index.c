#include "symbolizer/dwarf_index.h"

#include <dwarf.h>

#include "common/containers.h"
#include "symbolizer/dwarf_lines.h"
#include "symbolizer/dwarf_names.h"
#include "symbolizer/elf_sections.h"
#include "symbolizer/ranges.h"
#include "symbolizer/reader.h"

struct unit {
    Dwarf_Die root;    /* has the ranges and the line table; zeroed for a table with no unit */
    Dwarf_Die entries; /* the same, or with -gsplit-dwarf the root in the .dwo file */
    bool is_skeleton, read;
    struct line_table lines;
    Dwarf_Files *files; /* of the line table, once they have been asked for */
    Dwarf_Die *functions;
    struct range *extents; /* values index `functions` */
};

/* Keyed by where libdw keeps the entry or the string that a name was made from. */
struct known_name {
    const void *key;
    char *value;
};

struct dwarf_index {
    Dwarf *dwarf;
    struct dwarf_split *split;
    const Elf_Data *line_section; /* or NULL */
    uint64_t lowest_code;
    bool damaged, has_sought_bare_tables;
    struct unit *units;
    struct range *extents; /* values index `units` */
    struct known_name *names;
};

/* Code that the linker dropped is left at 0 or a little above, where it can overlap real code. */
static uint64_t find_lowest_code(Elf *elf)
{
    uint64_t lowest = UINT64_MAX;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && header->sh_flags & SHF_EXECINSTR && header->sh_addr < lowest)
            lowest = header->sh_addr;
    }
    return lowest;
}

/* Returns whether the entry has any code. */
static bool add_extents(struct dwarf_index *index, struct range **extents, Dwarf_Die *entry,
                        size_t value)
{
    size_t before = arrlenu(*extents);
    Dwarf_Addr base, start, end;
    ptrdiff_t at = 0;
    while ((at = dwarf_ranges(entry, at, &base, &start, &end)) > 0)
        if (start >= index->lowest_code)
            ranges_add(extents, start, end, value);
    index->damaged |= at < 0;
    return arrlenu(*extents) > before;
}

/* clang writes no .debug_aranges, and libdw finds no unit without them. */
struct dwarf_index *dwarf_index_new(Dwarf *dwarf, struct elf_file *file, struct dwarf_split *split)
{
    struct dwarf_index *index = xcalloc(1, sizeof *index);
    Elf_Scn *lines = elf_sections_next(elf_file_handle(file), NULL, ".debug_line");
    index->dwarf = dwarf;
    index->split = split;
    index->line_section = lines ? elf_file_unpack(file, lines) : NULL;
    index->lowest_code = find_lowest_code(elf_file_handle(file));
    struct unit unit = {0};
    uint8_t type;
    Dwarf_CU *at = NULL;
    int result = 0;
    bool has_units = elf_sections_next(elf_file_handle(file), NULL, ".debug_info");
    while (has_units &&
           (result = dwarf_get_units(dwarf, at, &at, NULL, &type, &unit.root, NULL)) == 0) {
        /* libdw does not take a skeleton that has children for one, and rustc writes such. */
        unit.is_skeleton = type == DW_UT_skeleton || dwarf_hasattr(&unit.root, DW_AT_GNU_dwo_id);
        if ((type == DW_UT_compile || type == DW_UT_skeleton) &&
            add_extents(index, &index->extents, &unit.root, arrlenu(index->units)))
            arrput(index->units, unit);
        index->damaged |= type == 0;
    }
    index->damaged |= result < 0 || !index->line_section;
    ranges_sort(index->extents);
    return index;
}

bool dwarf_index_is_damaged(const struct dwarf_index *index)
{
    return index->damaged;
}

void dwarf_index_free(struct dwarf_index *index)
{
    if (!index)
        return;
    FOR_EACH (unit, index->units) {
        dwarf_lines_destroy(&unit->lines);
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

static void collect_functions(struct dwarf_index *index, struct unit *unit, Dwarf_Die *scope,
                              int depth)
{
    Dwarf_Die entry;
    if (depth > DWARF_MOST_NESTING || dwarf_child(scope, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_subprogram &&
            (dwarf_hasattr(&entry, DW_AT_low_pc) || dwarf_hasattr(&entry, DW_AT_ranges)) &&
            add_extents(index, &unit->extents, &entry, arrlenu(unit->functions)))
            arrput(unit->functions, entry);
        if (may_hold_functions(tag))
            collect_functions(index, unit, &entry, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

static bool find_line_offset(struct unit *unit, Dwarf_Word *offset)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(&unit->root, DW_AT_stmt_list, &attribute), offset) == 0;
}

static void read_unit(struct dwarf_index *index, struct unit *unit)
{
    unit->read = true;
    Dwarf_Word offset;
    if (index->line_section && find_line_offset(unit, &offset))
        dwarf_lines_read(&unit->lines, index->line_section, offset, index->lowest_code);
    if (!unit->is_skeleton || !dwarf_split_find(index->split, &unit->root, &unit->entries))
        unit->entries = unit->root;
    collect_functions(index, unit, &unit->entries, 0);
    ranges_sort(unit->extents);
}

static void add_bare_table(struct dwarf_index *index, uint64_t offset)
{
    struct unit unit = {.read = true};
    dwarf_lines_read(&unit.lines, index->line_section, offset, index->lowest_code);
    Dwarf_Off next;
    Dwarf_CU *owner = NULL;
    size_t count;
    if (!unit.lines.sequences ||
        dwarf_next_lines(index->dwarf, offset, &next, &owner, &unit.files, &count, NULL, NULL)) {
        index->damaged |= unit.lines.sequences != NULL;
        dwarf_lines_destroy(&unit.lines);
        return;
    }
    FOR_EACH (sequence, unit.lines.sequences)
        ranges_add(&index->extents, sequence->start, sequence->end, arrlenu(index->units));
    arrput(index->units, unit);
}

/* Adds the line tables that no unit refers to, as from -gline-directives-only in clang or rustc. */
static void add_bare_tables(struct dwarf_index *index)
{
    index->has_sought_bare_tables = true;
    struct {
        Dwarf_Word key;
    } *claimed = NULL, claim;
    FOR_EACH (unit, index->units)
        if (find_line_offset(unit, &claim.key))
            hmputs(claimed, claim);
    const Elf_Data *section = index->line_section;
    struct reader rest = {.next = section->d_buf, .left = section->d_size};
    for (size_t offset_size; rest.left > 0; reader_take_table(&rest, &offset_size)) {
        Dwarf_Word offset = section->d_size - rest.left;
        if (hmgeti(claimed, offset) < 0)
            add_bare_table(index, offset);
    }
    hmfree(claimed);
    ranges_sort(index->extents);
}

/* The range of a dropped function can make a unit claim an address that it has no line for. */
static struct unit *find_unit(struct dwarf_index *index, uint64_t address)
{
    if (index->line_section && !index->has_sought_bare_tables &&
        !ranges_find(index->extents, address, NULL))
        add_bare_tables(index);
    struct unit *nearest = NULL;
    for (const struct range *extent = NULL;
         (extent = ranges_find(index->extents, address, extent));) {
        struct unit *unit = &index->units[extent->value];
        if (!unit->read)
            read_unit(index, unit);
        if (dwarf_lines_find(&unit->lines, address))
            return unit;
        if (!nearest)
            nearest = unit;
    }
    return nearest;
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
    Dwarf_Die origin;
    if (dwarf_names_follow(entry, DW_AT_abstract_origin, &origin))
        entry = &origin;
    const void *key = entry->addr;
    if (hmgeti(index->names, key) < 0) {
        char *name = dwarf_names_function(entry);
        hmput(index->names, key, name);
    }
    return hmget(index->names, key);
}

static const char *file_name(struct dwarf_index *index, struct unit *unit, uint64_t number)
{
    if (!unit->files && dwarf_getsrcfiles(&unit->root, &unit->files, NULL) != 0) {
        index->damaged = true;
        return NULL;
    }
    const void *key = dwarf_filesrc(unit->files, number, NULL, NULL);
    if (key && hmgeti(index->names, key) < 0) {
        char *name = dwarf_names_file(unit->root.addr ? &unit->root : NULL, key);
        hmput(index->names, key, name);
    }
    return key ? hmget(index->names, key) : NULL;
}

static struct source_frame place_of_address(struct dwarf_index *index, struct unit *unit,
                                            uint64_t address)
{
    const struct line_row *row = dwarf_lines_find(&unit->lines, address);
    return row ? (struct source_frame){.file = file_name(index, unit, row->file),
                                       .line = (int)row->line}
               : (struct source_frame){0};
}

static struct source_frame place_of_call(struct dwarf_index *index, struct unit *unit,
                                         Dwarf_Die *call)
{
    struct source_frame place = {0};
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &number) == 0)
        place.line = (int)number;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &number) == 0)
        place.file = file_name(index, unit, number);
    return place;
}

void dwarf_index_lookup(struct dwarf_index *index, uint64_t address, bool name_outermost,
                        struct source_frame **frames)
{
    struct unit *unit = find_unit(index, address);
    if (!unit)
        return;

    Dwarf_Die chain[DWARF_MOST_NESTING];
    size_t count = 0;
    const struct range *extent = ranges_find(unit->extents, address, NULL);
    if (extent) {
        chain[count++] = unit->functions[extent->value];
        while (count < COUNT_OF(chain) &&
               find_inlined(&chain[count - 1], address, 0, &chain[count]))
            count++;
    }

    struct source_frame frame = place_of_address(index, unit, address);
    for (; count > 1; count--) {
        frame.function = function_name(index, &chain[count - 1]);
        frame.inlined = true;
        index->damaged |= !frame.function;
        arrput(*frames, frame);
        frame = place_of_call(index, unit, &chain[count - 1]);
    }
    if (count > 0 && name_outermost)
        frame.function = function_name(index, &chain[0]);
    arrput(*frames, frame);
}
