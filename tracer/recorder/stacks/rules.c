#include "tracer/recorder/stacks/rules.h"

#include <unistd.h>

#include "tracer/arch/code.h"
#include "tracer/capture/walk.h"
#include "tracer/protocol/header.h"
#include "tracer/protocol/map.h"

/* The entry that has `pc`, or else a free one; or NULL. */
static struct rule_entry *find_entry(const struct rules *rules, uint64_t pc)
{
    struct rule_entry *entry = channel_first_rule(rules->view->rules, rules->mask, pc);
    for (int i = 0; i < CHANNEL_RULE_PROBES; i++, entry++)
        if (entry->pc == pc || !entry->pc)
            return entry;
    return NULL;
}

/* Where there is no room, another address loses its entry, and is asked for again if need be. */
static void publish(struct rules *rules, uint64_t pc, union rule rule)
{
    struct rule_entry *entry = find_entry(rules, pc);
    if (!entry) {
        entry = channel_first_rule(rules->view->rules, rules->mask, pc) +
                rules->evictions++ % CHANNEL_RULE_PROBES;
        SHARED_STORE(entry->pc, 0);
        rules->published = rules->mask;
    }
    rules->published += !entry->pc;
    SHARED_STORE(entry->rule.word, rule.word);
    SHARED_STORE(entry->pc, pc);
}

static void resize_table(struct rules *rules, uint32_t mask)
{
    const struct channel_view *view = rules->view;
    rules->mask = mask & view->most_rule_mask;
    rules->published = 0;
    channel_charge(view, view->rules,
                   (rules->mask + 1 + CHANNEL_RULE_PROBES) * sizeof *view->rules);
    uint64_t cursor = 0;
    for (struct return_address *address;
         (address = hash_next(&rules->addresses, sizeof *address, &cursor));)
        if (address->rule.type != RULE_UNKNOWN)
            publish(rules, address->pc, address->rule);
    SHARED_STORE(view->shared->rule_mask, rules->mask);
}

static void set_rule(struct rules *rules, struct return_address *address, union rule rule)
{
    if (rule.type == RULE_SP && rule_saves_inside(rule, (uint64_t)rule.offset))
        rule.detail = RULE_SIMPLE;
    address->rule = rule;
    publish(rules, address->pc, rule);
    if (rules->published > rules->mask / 4 && rules->mask < rules->view->most_rule_mask)
        resize_table(rules, rules->mask << 2 | 3);
}

/* The same addresses will now make another stack, which needs another hash. */
static void change_seed(struct rules *rules)
{
    SHARED_STORE(rules->view->shared->seed, hash_scramble(rules->view->shared->seed + 1));
}

static void forget(void *context, uint64_t start, uint64_t end)
{
    struct rules *rules = context;
    bool any = false;
    rules->jit_habit = JIT_NOT_EXAMINED;
    for (uint64_t pc = start; (pc = address_set_next(&rules->in_order, pc + 1, end + 1)) <= end;) {
        struct return_address *address = rules_entry(rules, pc);
        if (address->rule.type == RULE_PROBE)
            continue;
        any |= address->rule.type != RULE_UNKNOWN;
        *address = (struct return_address){.pc = address->pc};
        publish(rules, address->pc, address->rule);
    }
    if (any)
        change_seed(rules);
}

/* `guessed` stays, for the stacks that were walked by the old rule and have yet to be read. */
void rules_forget_address(struct rules *rules, uint64_t pc)
{
    struct return_address *address = rules_entry(rules, pc);
    *address = (struct return_address){.pc = address->pc, .guessed = address->guessed};
    publish(rules, address->pc, address->rule);
    change_seed(rules);
}

void rules_init(struct rules *rules, struct modules *modules, const struct channel_view *view)
{
    *rules = (struct rules){.modules = modules, .view = view};
    resize_table(rules, CHANNEL_FIRST_MASK);
    modules->on_change = forget;
    modules->context = rules;
}

void rules_destroy(struct rules *rules)
{
    hash_clear(&rules->addresses);
    address_set_clear(&rules->in_order);
}

static union rule make_rule(enum rule_type type, int64_t offset, int64_t saved_fp)
{
    union rule rule = {.type = type & 15, .offset = (int32_t)offset, .saved_fp = (int8_t)saved_fp};
    bool fits = rule.offset == offset && rule.saved_fp == saved_fp && saved_fp % 8 == 0 &&
                (type != RULE_SP || (offset > 0 && offset % 8 == 0));
    return fits ? rule : (union rule){.type = RULE_COMPLEX};
}

static uint16_t kept_places(const struct cfi_rule *cfi)
{
    unsigned places = 0;
    for (unsigned i = 0; i < CPU_KEPT_REGISTERS; i++) {
        int64_t saved = cfi->saved[cpu_kept_register(i)], words = -saved / 8;
        bool fits = saved % 8 == 0 && words > KEPT_UNCHANGED && words <= KEPT_MOST;
        unsigned place = !saved ? KEPT_UNCHANGED : fits ? (unsigned)words : KEPT_UNKNOWN;
        places |= place << KEPT_BITS * i;
    }
    return (uint16_t)places;
}

static union rule rule_with_saves(const struct cfi_rule *cfi, enum rule_type type, unsigned detail)
{
    union rule rule = make_rule(type, cfi->offset, cfi->saved[CPU_FP]);
    rule.detail = detail & 15;
    rule.kept = kept_places(cfi);
    return rule;
}

static union rule rule_from_cfi(const struct cfi_rule *cfi)
{
    if (cfi->form == CFI_OUTERMOST)
        return (union rule){.type = RULE_OUTERMOST};
    if (cfi->form == CFI_REALIGNED)
        return make_rule(RULE_FP_DEREF, cfi->offset, 0);
    if (cfi->form == CFI_STORED && cfi->base == CPU_SP && cfi->addend % 8 == 0 &&
        cfi->addend / 8 <= 15)
        return rule_with_saves(cfi, RULE_SP_DEREF, (unsigned)cfi->addend / 8);
    if (cfi->form == CFI_PLAIN && (cfi->base == CPU_SP || cfi->base == CPU_FP))
        return rule_with_saves(cfi, cfi->base == CPU_SP ? RULE_SP : RULE_FP, 0);
    for (unsigned i = 0; cfi->form == CFI_PLAIN && i < CPU_KEPT_REGISTERS; i++)
        if (cfi->base == cpu_kept_register(i))
            return rule_with_saves(cfi, RULE_REGISTER, i);
    return (union rule){.type = RULE_COMPLEX};
}

static union rule rule_from_guess(struct guess guess, struct return_address *address)
{
    address->guessed = !guess.certain;
    return make_rule(guess.type, guess.offset, guess.saved_fp);
}

static union rule rule_in_module(const struct module *module, struct return_address *address)
{
    struct guess guess;
    if (guess_go_stack_switch(module, address->pc, &guess))
        return rule_from_guess(guess, address);
    struct cfi_rule cfi = cfi_lookup(module->binary->cfi, address->pc - 1 - module->bias);
    address->has_cfi = cfi.form != CFI_ABSENT;
    return address->has_cfi ? rule_from_cfi(&cfi)
                            : rule_from_guess(guess_in_module(module, address->pc), address);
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

/* Also fills in what `address` says of the rule's origin. */
static union rule work_out(struct rules *rules, struct return_address *address)
{
    struct modules *modules = rules->modules;
    uint64_t pc = address->pc;
    uint8_t code[1 + 16];
    ssize_t size =
        pc < CPU_ADDRESS_LIMIT ? pread(modules->memory, code, sizeof code, (off_t)pc - 1) : 0;
    if (size <= 0)
        return (union rule){.type = RULE_NOT_CODE};
    if (size == sizeof code && code_is_signal_return(code + 1, sizeof code - 1))
        return (union rule){.type = RULE_SIGNAL};
    const struct mapping *mapping = proc_maps_find(modules->maps, pc - 1);
    if (!modules_find(modules, pc - 1) && !(mapping && mapping->executable))
        modules_scan(modules);
    const struct module *module = modules_find(modules, pc - 1);
    if (module)
        return rule_in_module(module, address);
    if (!is_jit_code(modules, pc))
        return (union rule){.type = RULE_NOT_CODE};
    return rule_from_guess(guess_in_jit_code(modules, &rules->jit_habit, pc), address);
}

struct return_address *rules_entry(struct rules *rules, uint64_t pc)
{
    struct return_address *address = hash_find(&rules->addresses, sizeof *address, pc);
    if (address)
        return address;
    address_set_add(&rules->in_order, pc);
    return hash_get(&rules->addresses, sizeof *address, pc ? pc : 1);
}

const struct return_address *rules_for(struct rules *rules, uint64_t pc)
{
    struct return_address *address = rules_entry(rules, pc);
    if (address->rule.type == RULE_UNKNOWN)
        set_rule(rules, address, work_out(rules, address));
    else if (rules->evictions &&
             walk_rule(walk_rules(rules->view), address->pc).type == RULE_UNKNOWN)
        publish(rules, address->pc, address->rule);
    return address;
}

void rules_add_probe_frame(struct rules *rules, uint64_t pc, int32_t size)
{
    set_rule(rules, rules_entry(rules, pc), make_rule(RULE_PROBE, size, 0));
}
