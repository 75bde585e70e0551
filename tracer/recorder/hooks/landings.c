#include "tracer/recorder/hooks/landings.h"

#include <elf.h>
#include <string.h>

#include "common/containers.h"
#include "tracer/protocol/probe.h"
#include "tracer/recorder/hooks/entry_points.h"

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

/* What tells the code that stays for the life of a process from code that dlclose may take away. */
struct origins {
    const struct module *program;
    uint64_t *biases; /* see link_map_biases */
    uint64_t loader_bias;
    bool has_one_libc;
};

static bool is_libc(const struct module *module)
{
    return module->binary->entry_points->is_libc;
}

static struct origins find_origins(const struct modules *modules)
{
    pid_t tid = proc_live_thread(modules->pid);
    int libcs = 0;
    FOR_EACH (module, modules->loaded)
        libcs += is_libc(module);
    return (struct origins){.program = modules_find(modules, proc_auxv(tid, AT_ENTRY)),
                            .biases = link_map_biases(tid, modules->memory),
                            .loader_bias = proc_auxv(tid, AT_BASE),
                            .has_one_libc = libcs == 1};
}

static ptrdiff_t place_in_list(const struct origins *origins, uint64_t bias)
{
    FOR_EACH (each, origins->biases)
        if (*each == bias)
            return each - origins->biases;
    return -1;
}

enum choice { CHOICE_LIBC, CHOICE_PROGRAM, CHOICE_CXX_LIBRARY, CHOICE_NONE };

/* The loader lists itself among the libraries that the program started with. */
static enum choice choice_of(const struct origins *origins, const struct module *module)
{
    if (is_libc(module) && (origins->has_one_libc || place_in_list(origins, module->bias) >= 0))
        return CHOICE_LIBC;
    if (module == origins->program)
        return CHOICE_PROGRAM;
    const char *name = binary_name(module->binary);
    if (!strstr(name, "libstdc++.so") && !strstr(name, "libc++.so"))
        return CHOICE_NONE;
    ptrdiff_t place = place_in_list(origins, module->bias);
    return place >= 0 && place < place_in_list(origins, origins->loader_bias) ? CHOICE_CXX_LIBRARY
                                                                              : CHOICE_NONE;
}

struct landing landings_find(const struct modules *modules)
{
    struct origins origins = find_origins(modules);
    struct landing landing = {0};
    for (enum choice choice = 0; choice < CHOICE_NONE; choice++) {
        FOR_EACH (module, modules->loaded) {
            if (landing.address || choice_of(&origins, module) != choice ||
                !landing_of(module->binary)->address)
                continue;
            landing = *landing_of(module->binary);
            landing.address += module->bias;
            landing.way_out += module->bias;
        }
    }
    arrfree(origins.biases);
    return landing;
}
