/*
 * libdw joins a skeleton to its entries only by opening the path that the skeleton names. That path
 * is the target's choice, may be under another root, and says nothing of a package. So we find the
 * entries ourselves, put them in a memory file, and give libdw a skeleton of our own that names it:
 *
 *   the real skeleton --- id, bases ---> our skeleton --- /proc/self/fd/N ---> the entries
 *
 * libdw is never asked for the entries of a real skeleton.
 */
#include "symbolizer/dwarf_split.h"

#include <dwarf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/containers.h"
#include "common/lines.h"
#include "symbolizer/debug_file.h"
#include "symbolizer/dwarf_package.h"
#include "symbolizer/elf_image.h"
#include "symbolizer/elf_sections.h"

struct own_skeleton {
    uint8_t *image;
    Elf *elf;
    Dwarf *dwarf;
};

struct dwarf_split {
    const struct debuginfo_source *source;
    struct elf_file *file;
    char *path;
    bool packages_opened;
    struct elf_file **packages; /* an stb_ds array, like the next */
    struct own_skeleton *skeletons;
    char *missing;
};

/* What a real skeleton says. */
struct wanted_unit {
    uint64_t id, low_pc, address_base, ranges_base;
    Dwarf_Half version;
    const char *name, *directory;
};

struct dwarf_split *dwarf_split_new(const struct debuginfo_source *source, struct elf_file *file,
                                    const char *path)
{
    struct dwarf_split *split = xcalloc(1, sizeof *split);
    *split =
        (struct dwarf_split){.source = source, .file = file, .path = path ? xstrdup(path) : NULL};
    return split;
}

static void end_skeleton(struct own_skeleton *skeleton)
{
    dwarf_end(skeleton->dwarf);
    elf_end(skeleton->elf);
    arrfree(skeleton->image);
}

void dwarf_split_free(struct dwarf_split *split)
{
    if (!split)
        return;
    FOR_EACH (skeleton, split->skeletons)
        end_skeleton(skeleton);
    FOR_EACH (package, split->packages)
        elf_file_free(*package);
    arrfree(split->skeletons);
    arrfree(split->packages);
    free(split->path);
    free(split->missing);
    free(split);
}

/* DWARF 5 gave new numbers to the attributes that GNU had added to version 4. */
static Dwarf_Attribute *either(Dwarf_Die *entry, unsigned standard, unsigned gnu,
                               Dwarf_Attribute *room)
{
    return dwarf_attr(entry, standard, room) ? room : dwarf_attr(entry, gnu, room);
}

static struct wanted_unit read_skeleton(Dwarf_Die *root)
{
    struct wanted_unit unit = {0};
    Dwarf_Attribute room;
    dwarf_cu_info(root->cu, &unit.version, NULL, NULL, NULL, &unit.id, NULL, NULL);
    dwarf_formudata(dwarf_attr(root, DW_AT_GNU_dwo_id, &room), &unit.id);
    dwarf_formaddr(dwarf_attr(root, DW_AT_low_pc, &room), &unit.low_pc);
    dwarf_formudata(either(root, DW_AT_addr_base, DW_AT_GNU_addr_base, &room), &unit.address_base);
    dwarf_formudata(dwarf_attr(root, DW_AT_GNU_ranges_base, &room), &unit.ranges_base);
    unit.name = dwarf_formstring(either(root, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &room));
    unit.directory = dwarf_formstring(dwarf_attr(root, DW_AT_comp_dir, &room));
    return unit;
}

enum { ABBREVIATION = 1 };

/* An attribute's number is in LEB128, and two bytes of that hold any. */
static void declare_attribute(uint8_t **abbreviations, unsigned name, uint8_t form)
{
    const uint8_t bytes[] = {(uint8_t)(name | 0x80), (uint8_t)(name >> 7), form};
    elf_image_append(abbreviations, bytes, sizeof bytes);
}

/* It is in GNU's form for version 4, which libdw joins to entries of either version. */
static uint8_t *build_skeleton(const struct wanted_unit *unit, const char *path)
{
    const struct {
        unsigned name;
        uint8_t form, size;
        uint64_t value;
    } numbers[] = {
        {DW_AT_GNU_dwo_id, DW_FORM_data8, 8, unit->id},
        {DW_AT_low_pc, DW_FORM_addr, 8, unit->low_pc},
        {DW_AT_GNU_addr_base, DW_FORM_sec_offset, 4, unit->address_base},
        {DW_AT_GNU_ranges_base, DW_FORM_sec_offset, 4, unit->ranges_base},
    };
    uint8_t *abbreviations = NULL, *body = NULL, *info = NULL;
    elf_image_append(&abbreviations, (uint8_t[]){ABBREVIATION, DW_TAG_compile_unit, DW_CHILDREN_no},
                     3);
    elf_image_append_number(&body, 4, 2);                /* the version */
    elf_image_append_number(&body, 0, 4);                /* where the abbreviations are */
    elf_image_append_number(&body, sizeof(uint64_t), 1); /* the size of an address */
    elf_image_append_number(&body, ABBREVIATION, 1);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        declare_attribute(&abbreviations, numbers[i].name, numbers[i].form);
        elf_image_append_number(&body, numbers[i].value, numbers[i].size);
    }
    declare_attribute(&abbreviations, DW_AT_GNU_dwo_name, DW_FORM_string);
    elf_image_append(&body, path, strlen(path) + 1);
    elf_image_append_number(&abbreviations, 0, 3); /* ends the attributes, and then the table */
    elf_image_append_number(&info, arrlenu(body), 4);
    elf_image_append(&info, body, arrlenu(body));
    arrfree(body);

    /* The last two get one byte each, and then borrow the program's tables. */
    struct image_section sections[] = {{".debug_info", info},
                                       {".debug_abbrev", abbreviations},
                                       {".debug_addr", NULL},
                                       {".debug_ranges", NULL}};
    arrput(sections[2].bytes, 0);
    arrput(sections[3].bytes, 0);
    return elf_image_build(sections, COUNT_OF(sections));
}

static void borrow_section(Elf *elf, struct elf_file *owner, const char *name)
{
    Elf_Scn *section = elf_sections_next(elf_file_handle(owner), NULL, name);
    const Elf_Data *theirs = section ? elf_file_unpack(owner, section) : NULL;
    if (theirs)
        elf_sections_substitute(elf_sections_next(elf, NULL, name), theirs->d_buf, theirs->d_size);
}

/* libdw checks the id, so entries from another build are not joined. */
static bool join(struct dwarf_split *split, const struct wanted_unit *unit, struct elf_file *holder,
                 Dwarf_Die *entries)
{
    uint8_t *dwo = dwarf_package_extract(holder, unit->id, unit->version);
    AUTO_CLOSE int fd = dwo ? memfd_create("split DWARF", MFD_CLOEXEC) : -1;
    bool written = fd >= 0 && write(fd, dwo, arrlenu(dwo)) == arrlen(dwo);
    arrfree(dwo);
    if (!written)
        return false;

    AUTO_FREE char *path = xformat("/proc/self/fd/%d", fd);
    struct own_skeleton skeleton = {.image = build_skeleton(unit, path)};
    skeleton.elf = elf_memory((char *)skeleton.image, arrlenu(skeleton.image));
    borrow_section(skeleton.elf, split->file, ".debug_addr");
    borrow_section(skeleton.elf, split->file, ".debug_ranges");
    skeleton.dwarf = dwarf_begin_elf(skeleton.elf, DWARF_C_READ, NULL);
    Dwarf_CU *first;
    bool joined = dwarf_get_units(skeleton.dwarf, NULL, &first, NULL, NULL, NULL, entries) == 0 &&
                  entries->addr;
    if (joined)
        arrput(split->skeletons, skeleton);
    else
        end_skeleton(&skeleton);
    return joined;
}

/* A package is named after the program, and lies beside it or beside its debug file. */
static void open_packages(struct dwarf_split *split)
{
    const char *program = split->source->path;
    char **paths = NULL;
    if (program) {
        arrput(paths, xformat("%s.dwp", program));
        arrput(paths, xformat(DEBUG_FILE_DIRECTORY "%s.dwp", program));
    }
    if (split->path && (!program || strcmp(split->path, program) != 0))
        arrput(paths, xformat("%s.dwp", split->path));
    split->packages = debug_file_open_all(split->source, paths);
    split->packages_opened = true;
    lines_free(paths);
}

static bool join_dwo_file(struct dwarf_split *split, const struct wanted_unit *unit,
                          Dwarf_Die *entries)
{
    char **paths = NULL;
    if (unit->name[0] == '/')
        arrput(paths, xstrdup(unit->name));
    else if (unit->directory)
        arrput(paths, xformat("%s/%s", unit->directory, unit->name));
    if (split->path) {
        AUTO_FREE char *directory = debug_file_directory_of(split->path);
        arrput(paths, xformat("%s/%s", directory, unit->name));
        arrput(paths, xformat("%s/%s", directory, basename(unit->name)));
    }
    struct elf_file **files = debug_file_open_all(split->source, paths);
    bool joined = false;
    FOR_EACH (file, files) {
        joined = joined || join(split, unit, *file, entries);
        elf_file_free(*file);
    }
    arrfree(files);
    lines_free(paths);
    return joined;
}

bool dwarf_split_find(struct dwarf_split *split, Dwarf_Die *skeleton, Dwarf_Die *entries)
{
    struct wanted_unit unit = read_skeleton(skeleton);
    if (!split->packages_opened)
        open_packages(split);
    FOR_EACH (package, split->packages)
        if (join(split, &unit, *package, entries))
            return true;
    if (unit.name && join_dwo_file(split, &unit, entries))
        return true;
    if (!split->missing)
        split->missing = xstrdup(unit.name ? unit.name : "a .dwo file");
    return false;
}

const char *dwarf_split_missing(const struct dwarf_split *split)
{
    return split->missing;
}
