#include "symbolizer/elf_sections.h"

#include <endian.h>
#include <lzma.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "common/containers.h"

/* ELFCOMPRESS_ZSTD, which elf.h lacks before glibc 2.37, and libelf before 0.189. */
enum { COMPRESSED_BY_ZSTD = 2 };

enum { XZ_MEMORY_LIMIT = 128 << 20 };

const char *elf_sections_name(Elf *elf, Elf_Scn *section)
{
    size_t names;
    const Elf64_Shdr *header = elf64_getshdr(section);
    const char *name = header && elf_getshdrstrndx(elf, &names) == 0
                           ? elf_strptr(elf, names, header->sh_name)
                           : NULL;
    return name ? name : "";
}

static bool is_gnu_compressed(const char *name)
{
    return strncmp(name, ".zdebug", strlen(".zdebug")) == 0;
}

Elf_Scn *elf_sections_next(Elf *elf, Elf_Scn *section, const char *name)
{
    while ((section = elf_nextscn(elf, section))) {
        const char *found = elf_sections_name(elf, section);
        bool same =
            is_gnu_compressed(found) ? strcmp(found + 2, name + 1) == 0 : strcmp(found, name) == 0;
        if (same && elf64_getshdr(section)->sh_type != SHT_NOBITS)
            return section;
    }
    return NULL;
}

/* Reads only the section's first bytes, where libelf would read all of it. */
static uint64_t unpacked_size(Elf *elf, int fd, const Elf64_Shdr *header)
{
    union {
        Elf64_Chdr standard;
        struct __attribute__((packed)) {
            char magic[4];
            uint64_t big_endian_size;
        } gnu;
    } start = {0};
    size_t image_size = 0;
    const char *image = fd < 0 ? elf_rawfile(elf, &image_size) : NULL;
    if (image && header->sh_offset < image_size && image_size - header->sh_offset >= sizeof start)
        memcpy(&start, image + header->sh_offset, sizeof start);
    else if (pread(fd, &start, sizeof start, (off_t)header->sh_offset) < 0)
        return header->sh_size;
    uint64_t size = header->sh_flags & SHF_COMPRESSED         ? start.standard.ch_size
                    : memcmp(start.gnu.magic, "ZLIB", 4) == 0 ? be64toh(start.gnu.big_endian_size)
                                                              : 0;
    return size > header->sh_size ? size : header->sh_size;
}

static bool limit_segments(Elf *elf, uint64_t budget)
{
    bool whole = true;
    Elf64_Phdr *segments = elf64_getphdr(elf);
    size_t count;
    for (size_t i = 0; segments && elf_getphdrnum(elf, &count) == 0 && i < count; i++) {
        if (segments[i].p_type != PT_LOAD && segments[i].p_filesz > budget) {
            segments[i].p_type = PT_NULL;
            whole = false;
        }
    }
    return whole;
}

/* libelf reads a section when it is first asked for, by its own copy of the header. */
bool elf_sections_limit(Elf *elf, int fd, uint64_t budget)
{
    bool whole = limit_segments(elf, budget);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        Elf64_Shdr *header = elf64_getshdr(section);
        if (!header || header->sh_type == SHT_NOBITS)
            continue;
        /* Code and data take no budget, since the only such sections that we read are tables. */
        bool is_program = header->sh_type == SHT_PROGBITS && header->sh_flags & SHF_ALLOC;
        uint64_t size = unpacked_size(elf, fd, header);
        if (size > budget) {
            header->sh_type = SHT_NOBITS;
            header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
            whole &= is_program;
        } else if (!is_program) {
            budget -= size;
        }
    }
    return whole;
}

/* libelf has two views of a section, and libdw changed from the first to the second in 0.191. */
void elf_sections_substitute(Elf_Scn *section, void *bytes, size_t size)
{
    Elf_Data *translated = elf_getdata(section, NULL);
    Elf_Data *views[] = {translated, elf_rawdata(section, NULL)};
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        if (views[i]) {
            views[i]->d_buf = bytes;
            views[i]->d_size = size;
            views[i]->d_type = ELF_T_BYTE;
        }
    }
}

static bool unpack_zstd(Elf_Scn *section, uint64_t size, void ***buffers)
{
    Elf_Data *data = elf_getdata(section, NULL);
    if (!data || data->d_size < sizeof(Elf64_Chdr))
        return false;
    void *bytes = xrealloc(NULL, size + 1);
    if (ZSTD_decompress(bytes, size, (char *)data->d_buf + sizeof(Elf64_Chdr),
                        data->d_size - sizeof(Elf64_Chdr)) != size) {
        free(bytes);
        return false;
    }
    arrput(*buffers, bytes);
    elf_sections_substitute(section, bytes, size);
    elf64_getshdr(section)->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    return true;
}

Elf_Data *elf_sections_unpack(Elf *elf, Elf_Scn *section, void ***buffers)
{
    const Elf64_Shdr *header = elf64_getshdr(section);
    if (!header || header->sh_type == SHT_NOBITS)
        return NULL;
    if (header->sh_flags & SHF_COMPRESSED) {
        const Elf_Data *packed = elf_getdata(section, NULL);
        Elf64_Chdr method;
        if (!packed || packed->d_size < sizeof method)
            return NULL;
        memcpy(&method, packed->d_buf, sizeof method);
        if (method.ch_type == COMPRESSED_BY_ZSTD ? !unpack_zstd(section, method.ch_size, buffers)
                                                 : elf_compress(section, 0, 0) < 0)
            return NULL;
    } else if (is_gnu_compressed(elf_sections_name(elf, section))) {
        elf_compress_gnu(section, 0, 0); /* which fails, harmlessly, if it is unpacked already */
    }
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? data : NULL;
}

void *elf_sections_unpack_xz(const Elf_Data *packed, uint64_t budget, size_t *size)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, 0);
    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    uint8_t *bytes = NULL;
    for (size_t room = 4 * packed->d_size; result == LZMA_OK && stream.total_out < budget;
         room *= 2) {
        room = room < budget ? room : budget;
        bytes = xrealloc(bytes, room + 1);
        stream.next_out = bytes + stream.total_out;
        stream.avail_out = room - stream.total_out;
        result = lzma_code(&stream, LZMA_FINISH);
    }
    *size = stream.total_out;
    lzma_end(&stream);
    if (result == LZMA_STREAM_END)
        return bytes;
    free(bytes);
    return NULL;
}
