#include "tracer/recorder/stacks/rules.h"

#include <stdlib.h>

#include "tracer/arch/code.h"
#include "tracer/protocol/header.h"

enum { GUESS_REACH = 32768, START_CODE_SIZE = 128 };

static const union rule frame_pointer_rule = {
    .type = RULE_FP, .offset = CPU_FP_FRAME_END, .saved_fp = CPU_FP_SLOT};

/* An entry never changes its pc, so a reader cannot pair one address with another's rule. */
static void publish(struct rules *rules, uint64_t pc, union rule rule)
{
    struct rule_entry *entry = channel_first_rule(rules->shared->rules, rules->mask, pc);
    for (int i = 0; i < CHANNEL_RULE_PROBES; i++, entry++) {
        if (entry->pc == pc || !entry->pc) {
            rules->published += !entry->pc;
            SHARED_STORE(entry->rule.word, rule.word);
            SHARED_STORE(entry->pc, pc);
            return;
        }
    }
    rules->published = rules->mask;
}

static void set_rule(struct rules *rules, struct return_address *address, union rule rule)
{
    address->rule = rule;
    publish(rules, address->pc, rule);
    if (rules->published <= rules->mask / 4 || rules->mask == CHANNEL_RULES - 1)
        return;
    rules->mask = (rules->mask << 2 | 3) & (CHANNEL_RULES - 1);
    rules->published = 0;
    uint64_t cursor = 0;
    while ((address = hash_next(&rules->addresses, sizeof *address, &cursor)))
        if (address->rule.type != RULE_UNKNOWN)
            publish(rules, address->pc, address->rule);
    SHARED_STORE(rules->shared->rule_mask, rules->mask);
}

static void forget(void *context, uint64_t start, uint64_t end)
{
    struct rules *rules = context;
    bool any = false;
    uint64_t cursor = 0;
    for (struct return_address *address;
         (address = hash_next(&rules->addresses, sizeof *address, &cursor));) {
        if (address->pc <= start || address->pc > end || address->rule.type == RULE_PROBE)
            continue;
        any |= address->rule.type != RULE_UNKNOWN;
        *address = (struct return_address){.pc = address->pc};
        publish(rules, address->pc, address->rule);
    }
    /* The same addresses will now make another stack, which needs another hash. */
    if (any)
        SHARED_STORE(rules->shared->seed, hash_scramble(rules->shared->seed + 1));
}

void rules_init(struct rules *rules, struct modules *modules, struct channel *shared)
{
    *rules = (struct rules){.modules = modules, .shared = shared, .mask = CHANNEL_FIRST_MASK};
    SHARED_STORE(shared->rule_mask, rules->mask);
    modules->on_change = forget;
    modules->context = rules;
}

void rules_destroy(struct rules *rules)
{
    hash_clear(&rules->addresses);
}

static union rule make_rule(enum rule_type type, int64_t offset, int64_t saved_fp)
{
    union rule rule = {
        .type = (uint16_t)type, .offset = (int32_t)offset, .saved_fp = (int16_t)saved_fp};
    bool fits = rule.offset == offset && rule.saved_fp == saved_fp &&
                (type != RULE_SP || (offset > 0 && offset % 8 == 0));
    return fits ? rule : (union rule){.type = RULE_COMPLEX};
}

static union rule rule_from_cfi(const struct cfi_rule *cfi)
{
    if (cfi->form == CFI_OUTERMOST)
        return (union rule){.type = RULE_OUTERMOST};
    if (cfi->form == CFI_REALIGNED)
        return make_rule(RULE_FP_DEREF, cfi->offset, 0);
    if (cfi->form == CFI_PLAIN && (cfi->base == CPU_SP || cfi->base == CPU_FP))
        return make_rule(cfi->base == CPU_SP ? RULE_SP : RULE_FP, cfi->offset, cfi->saved[CPU_FP]);
    return (union rule){.type = RULE_COMPLEX};
}

static union rule rule_in_module(const struct module *module, uint64_t pc, bool *has_cfi)
{
    uint64_t address = pc - module->bias;
    struct cfi_rule cfi = cfi_lookup(module->binary->cfi, address - 1);
    *has_cfi = cfi.form != CFI_ABSENT;
    if (*has_cfi)
        return rule_from_cfi(&cfi);
    /* The code that a process starts in, such as the loader's that runs the constructors. */
    uint64_t entry = elf64_getehdr(elf_file_handle(module->binary->elf))->e_entry;
    if (entry && address - entry < START_CODE_SIZE)
        return (union rule){.type = RULE_OUTERMOST};
    struct code_span text = binary_read_code(module->binary, address - 1, GUESS_REACH);
    struct frame_guess guess;
    bool guessed = code_guess_frame(text, address, &guess);
    free((void *)text.bytes);
    return guessed ? make_rule(guess.from_fp ? RULE_FP : RULE_SP, guess.offset, guess.saved_fp)
                   : frame_pointer_rule;
}

static bool is_jit_code(const struct modules *modules, uint64_t pc)
{
    const struct mapping *mapping = proc_maps_find(modules->maps, pc - 1);
    uint64_t first_word;
    if (!mapping || (proc_peek(modules->memory, mapping->start, &first_word, sizeof first_word) &&
                     (first_word == PROBE_MAGIC_CODE || first_word == PROBE_MAGIC_VERSION_1)))
        return false;
    /* A JIT compiler may make its code writable, and so not executable, while it has callers. */
    uint8_t before[CODE_CALL_SIZE];
    return mapping->executable ||
           (!*mapping->path &&
            proc_peek(modules->memory, pc - sizeof before, before, sizeof before) &&
            code_ends_with_call(before));
}

static union rule work_out(struct modules *modules, uint64_t pc, bool *has_cfi)
{
    uint8_t code[16];
    if (pc >= CPU_ADDRESS_LIMIT || !proc_peek(modules->memory, pc - 1, code, 1))
        return (union rule){.type = RULE_NOT_CODE};
    if (proc_peek(modules->memory, pc, code, sizeof code) &&
        code_is_signal_return(code, sizeof code))
        return (union rule){.type = RULE_SIGNAL};
    const struct mapping *mapping = proc_maps_find(modules->maps, pc - 1);
    if (!modules_find(modules, pc - 1) && !(mapping && mapping->executable))
        modules_scan(modules);
    const struct module *module = modules_find(modules, pc - 1);
    if (module)
        return rule_in_module(module, pc, has_cfi);
    return is_jit_code(modules, pc) ? frame_pointer_rule : (union rule){.type = RULE_NOT_CODE};
}

struct return_address *rules_entry(struct rules *rules, uint64_t pc)
{
    return hash_get(&rules->addresses, sizeof(struct return_address), pc ? pc : 1);
}

const struct return_address *rules_for(struct rules *rules, uint64_t pc)
{
    struct return_address *address = rules_entry(rules, pc);
    if (address->rule.type == RULE_UNKNOWN) {
        bool has_cfi = false;
        set_rule(rules, address, work_out(rules->modules, pc, &has_cfi));
        address->has_cfi = has_cfi;
    }
    return address;
}

void rules_add_probe_frame(struct rules *rules, uint64_t pc, int32_t size)
{
    set_rule(rules, rules_entry(rules, pc), make_rule(RULE_PROBE, size, 0));
}
