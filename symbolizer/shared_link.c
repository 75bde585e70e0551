#include "symbolizer/shared_link.h"

#include <string.h>

#include "symbolizer/elf_sections.h"
#include "symbolizer/reader.h"

static struct reader read_section(Elf *elf, const char *name, void ***buffers)
{
    Elf_Scn *section = elf_sections_next(elf, NULL, name);
    const Elf_Data *data = section ? elf_sections_unpack(elf, section, buffers) : NULL;
    return data ? (struct reader){.next = data->d_buf, .left = data->d_size}
                : (struct reader){.failed = true};
}

static const char *take_string(struct reader *reader)
{
    size_t length = reader->left ? strnlen((const char *)reader->next, reader->left) : 0;
    return (const char *)reader_take(reader, length + 1).next;
}

/* The section is the same in the shared file and in those that use it, but for one flag. */
static struct shared_link read_supplement(Elf *elf, bool is_shared_file, void ***buffers)
{
    struct reader section = read_section(elf, ".debug_sup", buffers);
    reader_take(&section, 2); /* the version */
    bool flag = reader_number(&section, 1);
    const char *path = take_string(&section);
    struct reader id = reader_take(&section, reader_leb128(&section, false));
    return flag == is_shared_file ? (struct shared_link){path, id.next, id.left}
                                  : (struct shared_link){0};
}

struct shared_link shared_link_read(Elf *elf, void ***buffers)
{
    struct reader section = read_section(elf, ".gnu_debugaltlink", buffers);
    if (section.failed)
        return read_supplement(elf, false, buffers);
    const char *path = take_string(&section);
    return (struct shared_link){path, section.next, section.left};
}

struct shared_link shared_link_to_itself(Elf *elf, void ***buffers)
{
    return read_supplement(elf, true, buffers);
}
