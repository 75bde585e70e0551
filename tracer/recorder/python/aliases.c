#include "tracer/recorder/python/aliases.h"

#include <stdlib.h>

/* The rest of a segment's last page is mapped with it, and nothing uses it there. */
static uint64_t spare_place(const Elf64_Phdr *segment, enum python_function function)
{
    enum { PLACE_SIZE = 8 };
    uint64_t end = segment->p_vaddr + segment->p_memsz;
    uint64_t place = cpu_page_up(end) - (function + 1ul) * PLACE_SIZE;
    return place >= end ? place : 0;
}

struct alias alias_find(const struct binary *binary, const struct interpreter *interpreter,
                        enum python_function function)
{
    enum { NEAR = 64, FAR = 32 << 20 };
    uint64_t address = interpreter->functions[function];
    struct code_span text = binary_read_code(binary, address, NEAR);
    uint64_t alias = code_padding_before(text, address);
    free((void *)text.bytes);
    if (alias)
        return (struct alias){alias, false};

    text = binary_read_code(binary, address, FAR);
    struct code_span rest = text;
    for (struct long_jump jump; !alias && code_next_long_jump(&rest, &jump);)
        alias = jump.to == address && !jump.conditional ? jump.from : 0;
    /* Code that does not know a function's address cannot compare a pointer with it. */
    if (!alias && !code_refers_to(text, address))
        alias = address;
    free((void *)text.bytes);
    if (alias)
        return (struct alias){alias, false};
    return (struct alias){spare_place(binary_code_at(binary, address), function), true};
}
