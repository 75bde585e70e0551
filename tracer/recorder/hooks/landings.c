#include "tracer/recorder/hooks/landings.h"

#include <string.h>

#include "common/containers.h"
#include "tracer/protocol/probe.h"

/* Every hooked call takes this much more of its thread's stack. */
enum { GOOD_FRAME = 1024, MOST_FRAME = 4400 };

/* Whether the rule is for a frame that a probe's data fits in, below the saved registers. */
static bool has_room(const struct cfi_rule *rule)
{
    int64_t lowest = CPU_RETURN_SLOT;
    for (int i = 0; i < CFI_REGISTERS; i++)
        lowest = rule->saved[i] < lowest ? rule->saved[i] : lowest;
    return rule->form == CFI_PLAIN && rule->base == CPU_SP && rule->offset % 16 == 0 &&
           rule->offset <= MOST_FRAME && lowest >= INT8_MIN &&
           rule->offset + lowest >= (int64_t)sizeof(struct probe_frame);
}

/* Whether a call that returned to `address` would unwind by this rule. */
static bool returns_by(struct binary *binary, uint64_t address, const struct cfi_rule *rule)
{
    struct cfi_rule there = cfi_lookup(binary->cfi, address - 1);
    return there.form == rule->form && there.base == rule->base && there.offset == rule->offset &&
           memcmp(there.saved, rule->saved, sizeof there.saved) == 0;
}

static struct landing search_function(struct binary *binary, uint64_t start, uint64_t end)
{
    struct landing landing = {0};
    struct cfi_rule rule = cfi_lookup(binary->cfi, start + (end - start) / 2);
    if (!has_room(&rule))
        return landing;
    landing.frame_size = (uint32_t)rule.offset;
    for (int i = 0; i < CFI_REGISTERS; i++)
        landing.saved[i] = (int8_t)rule.saved[i];

    struct code_span text = binary_read_code(binary, start, end - start);
    struct code_span function = code_from(text, start), rest = function;
    while ((landing.way_out = code_next_way_out(&rest, &landing)) &&
           !returns_by(binary, landing.way_out, &rule)) {
    }
    while (landing.way_out && (landing.address = code_next_padding(&function)) &&
           !returns_by(binary, landing.address + LANDING_RETURN, &rule)) {
    }
    free((void *)text.bytes);
    return landing;
}

static const struct landing *landing_of(struct binary *binary)
{
    if (binary->landing)
        return binary->landing;
    struct landing *best = binary->landing = xcalloc(1, sizeof *best);
    uint64_t cursor = 0, start, end;
    while (!(best->address && best->frame_size <= GOOD_FRAME) &&
           cfi_next_plain_function(binary->cfi, &cursor, &start, &end)) {
        struct landing found = search_function(binary, start, end);
        if (found.address && (!best->address || found.frame_size < best->frame_size))
            *best = found;
    }
    return best;
}

struct landing landings_find(const struct modules *modules)
{
    /* Only code that is never unloaded will do. The empty prefix stands for the program. */
    static const char *const prefixes[] = {"libc.so", "libc-2", "", "libstdc++.so", "libc++.so"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        FOR_EACH (module, modules->loaded) {
            const char *name = binary_name(module->binary);
            if (*prefixes[i] ? strncmp(name, prefixes[i], strlen(prefixes[i])) != 0
                             : strstr(name, ".so") || !module->binary->inode)
                continue;
            struct landing landing = *landing_of(module->binary);
            if (landing.address) {
                landing.address += module->bias;
                landing.way_out += module->bias;
                return landing;
            }
        }
    }
    return (struct landing){0};
}
