#include "tracer/recorder/hooks/link_map.h"

#include <elf.h>

#include "common/containers.h"
#include "tracer/linux/proc.h"

enum { MOST_SEGMENTS = 64, MOST_TAGS = 4096, MOST_LIBRARIES = 1 << 16 };
enum { STATE_CONSISTENT, STATE_ADD, STATE_DELETE };

/* As in <link.h>, with addresses for pointers. */
struct loader_debug {
    uint64_t version, first, hook;
    uint32_t state;
};

struct library {
    uint64_t bias, name, dynamic, next, previous;
};

static uint64_t find_dynamic_section(pid_t pid, int memory)
{
    Elf64_Phdr segments[MOST_SEGMENTS];
    uint64_t address = proc_auxv(pid, AT_PHDR), count = proc_auxv(pid, AT_PHNUM);
    if (count > MOST_SEGMENTS || !proc_peek(memory, address, segments, count * sizeof *segments))
        return 0;
    uint64_t bias = 0, dynamic = 0;
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type == PT_PHDR)
            bias = address - segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC)
            dynamic = segment->p_vaddr;
    }
    return dynamic ? bias + dynamic : 0;
}

static uint64_t find_debug(pid_t pid, int memory)
{
    uint64_t address = find_dynamic_section(pid, memory);
    Elf64_Dyn tag;
    for (size_t i = 0; address && i < MOST_TAGS; i++) {
        if (!proc_peek(memory, address + i * sizeof tag, &tag, sizeof tag) || tag.d_tag == DT_NULL)
            break;
        if (tag.d_tag == DT_DEBUG)
            return tag.d_un.d_ptr;
    }
    return 0;
}

/* Reads from the entry `next` to the end of the list. Returns whether that was sound. */
static bool read_on(struct link_map_reader *reader, int memory, uint64_t next, uint64_t *highest)
{
    struct library library;
    for (int i = 0; next; i++, next = library.next) {
        if (i == MOST_LIBRARIES || !proc_peek(memory, next, &library, sizeof library) ||
            library.previous != reader->last) {
            reader->last = 0;
            return false;
        }
        reader->last = next;
        reader->last_dynamic = library.dynamic;
        *highest = library.dynamic > *highest ? library.dynamic : *highest;
    }
    return true;
}

enum link_change link_map_read(struct link_map_reader *reader, pid_t pid, int memory,
                               uint64_t *highest)
{
    struct loader_debug debug;
    if (!reader->debug)
        reader->debug = find_debug(pid, memory);
    if (!reader->debug || !proc_peek(memory, reader->debug, &debug, sizeof debug))
        return LINK_UNKNOWN;
    if (debug.state == STATE_DELETE)
        reader->last = 0;
    if (debug.state == STATE_ADD || debug.state == STATE_DELETE)
        return LINK_UNDER_WAY;

    *highest = 0;
    struct library last;
    if (reader->last && proc_peek(memory, reader->last, &last, sizeof last) &&
        last.dynamic == reader->last_dynamic)
        /* If this list has not grown, the change was in a namespace of dlmopen's. */
        return last.next && read_on(reader, memory, last.next, highest) ? LINK_ADDED : LINK_UNKNOWN;
    reader->last = 0;
    read_on(reader, memory, debug.first, highest);
    return LINK_UNKNOWN;
}

uint64_t *link_map_biases(pid_t pid, int memory)
{
    struct loader_debug debug;
    struct library library;
    uint64_t *biases = NULL, address = find_debug(pid, memory);
    if (!address || !proc_peek(memory, address, &debug, sizeof debug))
        return NULL;
    for (address = debug.first; address && arrlen(biases) < MOST_LIBRARIES &&
                                proc_peek(memory, address, &library, sizeof library);
         address = library.next)
        arrput(biases, library.bias);
    return biases;
}
