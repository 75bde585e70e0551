#include "symbolizer/dwarf_package.h"

#include <string.h>

#include "common/containers.h"
#include "symbolizer/elf_image.h"
#include "symbolizer/elf_sections.h"
#include "symbolizer/reader.h"

enum part { INFO, ABBREV, RANGE_LISTS, STRING_OFFSETS, STRINGS, PARTS };

static const struct {
    const char *name;
    uint64_t column; /* its DW_SECT number in a package's index; 0 if all units share it */
} parts[PARTS] = {
    [INFO] = {".debug_info.dwo", 1},
    [ABBREV] = {".debug_abbrev.dwo", 3},
    [RANGE_LISTS] = {".debug_rnglists.dwo", 8},
    [STRING_OFFSETS] = {".debug_str_offsets.dwo", 6},
    [STRINGS] = {".debug_str.dwo", 0},
};

/* One row of a package's index: for each column, a DW_SECT number, an offset and a size. */
struct index_row {
    struct reader columns, offsets, sizes;
};

static struct reader contents_of(struct elf_file *file, Elf_Scn *section)
{
    const Elf_Data *data = section ? elf_file_unpack(file, section) : NULL;
    return data ? (struct reader){.next = data->d_buf, .left = data->d_size} : (struct reader){0};
}

static struct reader section_named(struct elf_file *file, const char *name)
{
    return contents_of(file, elf_sections_next(elf_file_handle(file), NULL, name));
}

/* The layout is in section 7.3.5.3 of the DWARF 5 standard, and GNU's version 2 has the same. */
static bool find_row(struct reader index, uint64_t id, struct index_row *found)
{
    enum { WORD = 4 };
    reader_take(&index, WORD); /* the version */
    uint64_t row_size = reader_number(&index, WORD) * WORD;
    uint64_t rows = reader_number(&index, WORD), slots = reader_number(&index, WORD);
    struct reader ids = reader_take(&index, slots * sizeof id);
    struct reader row_numbers = reader_take(&index, slots * WORD);
    found->columns = reader_take(&index, row_size);
    found->offsets = reader_take(&index, rows * row_size);
    found->sizes = reader_take(&index, rows * row_size);
    while (!index.failed && ids.left > 0) {
        uint64_t row = reader_number(&row_numbers, WORD);
        if (reader_number(&ids, sizeof id) == id && row > 0) {
            reader_take(&found->offsets, (row - 1) * row_size);
            reader_take(&found->sizes, (row - 1) * row_size);
            return true;
        }
    }
    return false;
}

static struct reader share_of(struct elf_file *file, struct index_row row, enum part part)
{
    struct reader section = section_named(file, parts[part].name);
    while (row.columns.left > 0) {
        uint64_t column = reader_number(&row.columns, 4);
        uint64_t offset = reader_number(&row.offsets, 4), size = reader_number(&row.sizes, 4);
        if (column == parts[part].column) {
            reader_take(&section, offset);
            return reader_take(&section, size);
        }
    }
    return (struct reader){0};
}

/* A package's strings can be hundreds of megabytes, so the unit gets only those that it uses. */
static void copy_strings(struct reader offsets, struct reader strings, unsigned version,
                         struct image_section *sections)
{
    size_t offset_size = 4;
    if (version >= 5) {
        const uint8_t *header = offsets.next;
        offsets = reader_take_table(&offsets, &offset_size);
        reader_take(&offsets, 4); /* the version, and padding */
        if (!offsets.failed)
            elf_image_append(&sections[STRING_OFFSETS].bytes, header,
                             (size_t)(offsets.next - header));
    }
    uint8_t **copied = &sections[STRINGS].bytes;
    while (offsets.left > 0) {
        struct reader string = strings;
        reader_take(&string, reader_number(&offsets, offset_size));
        elf_image_append_number(&sections[STRING_OFFSETS].bytes, arrlenu(*copied), offset_size);
        /* Only a damaged table makes the copy outgrow twice the original. */
        if (string.left > 0 && arrlenu(*copied) <= 2 * strings.left)
            elf_image_append(copied, string.next, strnlen((const char *)string.next, string.left));
        arrput(*copied, 0);
    }
}

static void copy_from_package(struct elf_file *file, struct index_row row, unsigned version,
                              struct image_section *sections)
{
    for (enum part part = INFO; part <= (version >= 5 ? RANGE_LISTS : ABBREV); part++) {
        struct reader share = share_of(file, row, part);
        elf_image_append(&sections[part].bytes, share.next, share.left);
    }
    copy_strings(share_of(file, row, STRING_OFFSETS), section_named(file, parts[STRINGS].name),
                 version, sections);
}

/* With -fdebug-types-section there are many sections of entries, and libdw would read only one. */
static void copy_whole(struct elf_file *file, struct image_section *sections)
{
    for (enum part part = 0; part < PARTS; part++) {
        Elf_Scn *section = NULL;
        while ((section = elf_sections_next(elf_file_handle(file), section, parts[part].name))) {
            struct reader contents = contents_of(file, section);
            elf_image_append(&sections[part].bytes, contents.next, contents.left);
        }
    }
    arrput(sections[STRINGS].bytes, 0); /* libdw trusts the last string to end */
}

uint8_t *dwarf_package_extract(struct elf_file *file, uint64_t id, unsigned version)
{
    struct image_section sections[PARTS];
    for (enum part part = 0; part < PARTS; part++)
        sections[part] = (struct image_section){.name = parts[part].name};
    struct reader index = section_named(file, ".debug_cu_index");
    struct index_row row;
    if (index.left == 0)
        copy_whole(file, sections);
    else if (find_row(index, id, &row))
        copy_from_package(file, row, version, sections);
    else
        return NULL;
    return elf_image_build(sections, PARTS);
}
