#include "tracer/recorder/stacks/full_step.h"

#include <dwarf.h>
#include <libunwind-ptrace.h>
#include <stdlib.h>

#include "common/memory.h"

/* Exported, but in no installed header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                        unw_proc_info_t *info, int need_unwind_info, void *argument);

struct full_stepper {
    unw_addr_space_t space;
    const struct modules *modules;
    struct stack_window *window;
    struct cpu_state cpu;
};

static uint64_t find_table_header(const struct module *module)
{
    Elf *elf = elf_file_handle(module->binary->elf);
    const Elf64_Phdr *segments = elf64_getphdr(elf);
    size_t count;
    for (size_t i = 0; segments && elf_getphdrnum(elf, &count) == 0 && i < count; i++)
        if (segments[i].p_type == PT_GNU_EH_FRAME)
            return module->bias + segments[i].p_vaddr;
    return 0;
}

/* The stock accessor opens the file by its path, and so fails for deleted files and chroots. */
static int find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
                          int need_unwind_info, void *argument)
{
    const struct full_stepper *stepper = argument;
    const struct module *module = modules_find(stepper->modules, ip);
    uint64_t address = module ? find_table_header(module) : 0;
    struct {
        uint8_t version, pointer_encoding, count_encoding, table_encoding;
        int32_t pointer;
        uint32_t count;
    } header;
    /* libunwind aborts on a header with no search table. */
    if (!address || !proc_peek(stepper->modules->memory, address, &header, sizeof header) ||
        (header.pointer_encoding & 7) != DW_EH_PE_udata4 ||
        header.count_encoding != DW_EH_PE_udata4 ||
        header.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return -UNW_ENOINFO;
    unw_dyn_info_t table = {
        .start_ip = module->start,
        .end_ip = module->end,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = address,
                  .table_len = header.count,
                  .table_data = address + sizeof header},
    };
    return search_unwind_table(space, ip, &table, info, need_unwind_info, argument);
}

static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                      void *argument)
{
    (void)space;
    const struct full_stepper *stepper = argument;
    bool ok = !write && (stack_read(stepper->window, address, value) ||
                         proc_peek(stepper->modules->memory, address, value, sizeof *value));
    return ok ? 0 : -UNW_EINVAL;
}

static int access_reg(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                      void *argument)
{
    (void)space;
    if (write || number < 0 || number >= CPU_REGISTERS)
        return -UNW_EBADREG;
    *value = ((const struct full_stepper *)argument)->cpu.reg[number];
    return 0;
}

static int get_dyn_info_list_addr(unw_addr_space_t space, unw_word_t *address, void *argument)
{
    (void)space, (void)address, (void)argument;
    return -UNW_ENOINFO;
}

struct full_stepper *full_stepper_new(const struct modules *modules)
{
    /* Only the holder may call ptrace, so every accessor that a step uses is replaced. */
    unw_accessors_t accessors = _UPT_accessors;
    accessors.find_proc_info = find_proc_info;
    accessors.get_dyn_info_list_addr = get_dyn_info_list_addr;
    accessors.access_mem = access_mem;
    accessors.access_reg = access_reg;
    struct full_stepper *stepper = xcalloc(1, sizeof *stepper);
    stepper->modules = modules;
    stepper->space = unw_create_addr_space(&accessors, 0);
    if (stepper->space)
        unw_set_caching_policy(stepper->space, UNW_CACHE_GLOBAL);
    return stepper;
}

void full_stepper_free(struct full_stepper *stepper)
{
    if (stepper && stepper->space)
        unw_destroy_addr_space(stepper->space);
    free(stepper);
}

static bool step_by_rule(const struct cfi_rule *rule, struct stack_window *window,
                         struct cpu_state *cpu)
{
    uint64_t end = cpu->reg[rule->base] + (uint64_t)rule->offset;
    for (int number = 0; number < CFI_REGISTERS; number++)
        if (rule->saved[number])
            stack_read(window, end + (uint64_t)rule->saved[number], &cpu->reg[number]);
    cpu->reg[CPU_SP] = end;
    return stack_read(window, end + (uint64_t)CPU_RETURN_SLOT, &cpu->reg[CPU_PC]);
}

static bool step_by_libunwind(struct full_stepper *stepper, struct stack_window *window,
                              struct cpu_state *cpu)
{
    stepper->window = window;
    stepper->cpu = *cpu;
    stepper->cpu.reg[CPU_PC]--;
    unw_cursor_t cursor;
    /* With no unwind data libunwind guesses, and we would rather know. */
    unw_proc_info_t info;
    if (!stepper->space ||
        find_proc_info(stepper->space, stepper->cpu.reg[CPU_PC], &info, 0, stepper) != 0 ||
        unw_init_remote(&cursor, stepper->space, stepper) != 0 || unw_step(&cursor) <= 0)
        return false;
    for (int number = 0; number < CPU_REGISTERS; number++)
        unw_get_reg(&cursor, number, &cpu->reg[number]);
    return true;
}

/*
 * libunwind is slow, since it reads the target's tables a word at a time, so it gets only the
 * frames that need it. It fails in a static program, which has no search table.
 */
bool full_step(struct full_stepper *stepper, struct stack_window *window, struct cpu_state *cpu)
{
    const struct module *module = modules_find(stepper->modules, cpu->reg[CPU_PC] - 1);
    if (!module)
        return false;
    struct cfi_rule rule = cfi_lookup(module->binary->cfi, cpu->reg[CPU_PC] - 1 - module->bias);
    bool plain = rule.form == CFI_PLAIN && rule.base < CFI_REGISTERS;
    if ((!plain || rule.saves_elsewhere) && step_by_libunwind(stepper, window, cpu))
        return true;
    return plain && step_by_rule(&rule, window, cpu);
}
