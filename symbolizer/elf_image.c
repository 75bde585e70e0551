#include "symbolizer/elf_image.h"

#include <elf.h>
#include <string.h>

#include "common/containers.h"

void elf_image_append(uint8_t **bytes, const void *more, size_t size)
{
    if (size > 0)
        memcpy(arraddnptr(*bytes, size), more, size);
}

void elf_image_append_number(uint8_t **bytes, uint64_t number, size_t size)
{
    for (size_t i = 0; i < size; i++)
        arrput(*bytes, (uint8_t)(number >> 8 * i));
}

static void align(uint8_t **image)
{
    while (arrlenu(*image) % sizeof(uint64_t))
        arrput(*image, 0);
}

/* Returns where the name starts in the table. */
static uint32_t add_name(uint8_t **names, const char *name)
{
    uint32_t offset = (uint32_t)arrlenu(*names);
    elf_image_append(names, name, strlen(name) + 1);
    return offset;
}

static Elf64_Shdr add_section(uint8_t **image, uint32_t name, uint32_t type, const uint8_t *bytes)
{
    Elf64_Shdr header = {.sh_name = name,
                         .sh_type = type,
                         .sh_offset = arrlenu(*image),
                         .sh_size = arrlenu(bytes),
                         .sh_addralign = 1};
    elf_image_append(image, bytes, arrlenu(bytes));
    align(image);
    return header;
}

uint8_t *elf_image_build(struct image_section *sections, size_t count)
{
    uint8_t *image = NULL, *names = NULL;
    Elf64_Shdr *headers = NULL;
    arrsetlen(image, sizeof(Elf64_Ehdr));
    arrput(headers, ((Elf64_Shdr){.sh_name = add_name(&names, "")}));
    for (struct image_section *section = sections; section < sections + count; section++) {
        if (arrlenu(section->bytes) > 0)
            arrput(headers, add_section(&image, add_name(&names, section->name), SHT_PROGBITS,
                                        section->bytes));
        arrfree(section->bytes);
    }
    uint32_t own_name = add_name(&names, ".shstrtab");
    arrput(headers, add_section(&image, own_name, SHT_STRTAB, names));

    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_REL,
        .e_version = EV_CURRENT,
        .e_ehsize = sizeof header,
        .e_shoff = arrlenu(image),
        .e_shentsize = sizeof *headers,
        .e_shnum = (uint16_t)arrlenu(headers),
        .e_shstrndx = (uint16_t)(arrlenu(headers) - 1),
    };
    memcpy(image, &header, sizeof header);
    elf_image_append(&image, headers, arrlenu(headers) * sizeof *headers);
    arrfree(headers);
    arrfree(names);
    return image;
}
