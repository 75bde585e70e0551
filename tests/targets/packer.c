/*
 * Usage: packer PROGRAM. Does what a packed program does at its start: it copies PROGRAM into
 * anonymous memory, maps the loader that this names, and jumps there. Link it statically.
 */
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "tests/targets/target.h"

enum { PAGE = 4096, ROOM = 16 << 20 };

static char loader_path[256];

static char *load(const char *path, bool copy, Elf64_Ehdr *header)
{
    int fd = open(path, O_RDONLY);
    CHECK(pread(fd, header, sizeof *header, 0) > 0);
    char *base = mmap(NULL, ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr part;
        CHECK(pread(fd, &part, sizeof part, header->e_phoff + i * sizeof part) > 0);
        if (part.p_type == PT_INTERP)
            CHECK(pread(fd, loader_path, part.p_filesz, part.p_offset) > 0);
        if (part.p_type != PT_LOAD)
            continue;
        size_t skew = part.p_vaddr % PAGE, size = part.p_memsz + skew;
        char *start = base + part.p_vaddr - skew;
        int rights = PROT_READ | (part.p_flags & PF_X ? PROT_EXEC : 0) |
                     (part.p_flags & PF_W ? PROT_WRITE : 0);
        if (copy || part.p_flags & PF_W) {
            CHECK(mprotect(start, size, PROT_READ | PROT_WRITE) == 0);
            CHECK(pread(fd, start + skew, part.p_filesz, part.p_offset) >= 0);
            CHECK(mprotect(start, size, rights) == 0);
        } else {
            CHECK(mmap(start, size, rights, MAP_PRIVATE | MAP_FIXED, fd, part.p_offset - skew) ==
                  start);
        }
    }
    close(fd);
    return base;
}

int main(int argc, char **argv, char **environment)
{
    CHECK(argc == 2);
    Elf64_Ehdr program, loader;
    char *base = load(argv[1], true, &program), *loader_base = load(loader_path, false, &loader);
    while (*environment++) {
    }
    for (Elf64_auxv_t *item = (void *)environment; item->a_type; item++) {
        uint64_t *value = &item->a_un.a_val;
        *value = item->a_type == AT_PHDR    ? (uintptr_t)base + program.e_phoff
                 : item->a_type == AT_PHNUM ? program.e_phnum
                 : item->a_type == AT_ENTRY ? (uintptr_t)base + program.e_entry
                 : item->a_type == AT_BASE  ? (uintptr_t)loader_base
                                            : *value;
    }
    __asm__ volatile("mov %0, %%rsp; xor %%edx, %%edx; jmp *%1"
                     :
                     : "S"(argv - 1), "D"(loader_base + loader.e_entry));
}
