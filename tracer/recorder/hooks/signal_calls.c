#include "tracer/recorder/hooks/signal_calls.h"

#include <sys/syscall.h>

#include "common/containers.h"

/*
 * Only glibc is known to check the arguments of its clone3, and to fall back on clone.
 *
 * A thread makes its system call in a copy of the instruction that has the breakpoint. A new thread
 * must not be born there, so the site of a clone3 is the instruction before.
 */
static void add_clones(struct code_span text, uint64_t call, uint64_t last,
                       struct signal_call_site **found)
{
    static const uint32_t number = SYS_clone3;
    for (; (call = code_next_system_call(text, call, &number, 1)) && call < last; call++) {
        uint64_t start = call + CPU_SYSCALL_SIZE - CPU_NUMBERED_CALL_SIZE;
        if (code_is_glibc_clone3(text, call))
            arrput(*found, ((struct signal_call_site){.address = start, .is_clone = true}));
    }
}

/* In pieces, since a section can have hundreds of megabytes. */
static void search(const struct binary *binary, uint64_t start, uint64_t end,
                   struct signal_call_site **found)
{
    enum { PIECE = 256 << 10 };
    static const uint32_t numbers[] = {SYS_rt_sigprocmask, SYS_rt_sigaction};
    for (uint64_t at = start; at < end; at += PIECE) {
        uint64_t last = end - at < PIECE ? end : at + PIECE;
        struct code_span text =
            binary_read_code(binary, at + (last - at) / 2, PIECE / 2 + CODE_RUN_UP);
        uint64_t call = at;
        while ((call = code_next_system_call(text, call, numbers, COUNT_OF(numbers))) &&
               call < last)
            arrput(*found, ((struct signal_call_site){.address = call++}));
        add_clones(text, at, last, found);
        free((void *)text.bytes);
        if (!text.size)
            return;
    }
}

/* By sections, since a segment of code may also hold data that only looks like code. */
struct signal_call_site *signal_calls_find(const struct binary *binary)
{
    struct signal_call_site *found = NULL;
    Elf *elf = elf_file_handle(binary->elf);
    bool has_sections = false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && header->sh_flags & SHF_EXECINSTR) {
            search(binary, header->sh_addr, header->sh_addr + header->sh_size, &found);
            has_sections = true;
        }
    }
    size_t count = 0;
    const Elf64_Phdr *segments = elf64_getphdr(elf);
    if (!has_sections && segments)
        elf_getphdrnum(elf, &count);
    for (const Elf64_Phdr *segment = segments; count--; segment++)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            search(binary, segment->p_vaddr, segment->p_vaddr + segment->p_filesz, &found);
    return found;
}
