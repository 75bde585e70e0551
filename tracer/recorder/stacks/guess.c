#include "tracer/recorder/stacks/guess.h"

#include <string.h>

#include "common/containers.h"
#include "symbolizer/elf_sections.h"

enum { MODULE_REACH = 32768, JIT_REACH = 4096, START_CODE_SIZE = 128, PROLOGUE_SIZE = 16 };

static struct guess by_frame_pointer(enum rule_type type, bool certain)
{
    return (struct guess){type, CPU_FP_FRAME_END, CPU_FP_SLOT, certain};
}

/* Frees the bytes of `text`. */
static struct guess by_way_out(struct code_span text, uint64_t pc)
{
    struct frame_guess shape;
    bool found = code_guess_frame(text, pc, &shape);
    free((void *)text.bytes);
    return found ? (struct guess){shape.from_fp ? RULE_FP : RULE_SP, shape.offset, shape.saved_fp,
                                  true}
                 : by_frame_pointer(RULE_FP, false);
}

static bool is_go(const struct binary *binary)
{
    return elf_sections_next(elf_file_handle(binary->elf), NULL, ".go.buildinfo");
}

/* By a symbol, since V8 is inside programs of many names. */
static bool is_v8(struct binary *binary)
{
    if (binary->holds_v8 == NOT_EXAMINED) {
        const struct elf_function *functions;
        binary->holds_v8 = EXAMINED_NO;
        for (size_t i = elf_file_functions(binary->elf, &functions); i-- > 0;)
            if (strcmp(functions[i].name, "_ZN2v87Isolate10GetCurrentEv") == 0)
                binary->holds_v8 = EXAMINED_YES;
    }
    return binary->holds_v8 == EXAMINED_YES;
}

static bool function_sets_frame_pointer(const struct binary *binary, uint64_t address)
{
    const struct elf_function *function = elf_file_function_at(binary->elf, address);
    if (!function)
        return false;
    struct code_span text = binary_read_code(binary, function->address, PROLOGUE_SIZE);
    bool sets = code_sets_frame_pointer(code_from(text, function->address));
    free((void *)text.bytes);
    return sets;
}

struct guess guess_in_module(const struct module *module, uint64_t pc)
{
    struct binary *binary = module->binary;
    uint64_t address = pc - module->bias;
    /* The code that a process starts in, such as the loader's that runs the constructors. */
    uint64_t entry = elf64_getehdr(elf_file_handle(binary->elf))->e_entry;
    if (entry && address - entry < START_CODE_SIZE)
        return (struct guess){.type = RULE_OUTERMOST, .certain = true};
    struct guess guess = by_way_out(binary_read_code(binary, address - 1, MODULE_REACH), address);
    if (guess.certain)
        return guess;
    if (is_go(binary))
        return by_frame_pointer(RULE_FP_SWITCH, true);
    return by_frame_pointer(RULE_FP,
                            is_v8(binary) || function_sets_frame_pointer(binary, address - 1));
}

/* Options in a file are not seen, and the stacks of such a JVM are then doubted needlessly. */
static bool jvm_keeps_frame_pointer(pid_t tid)
{
    AUTO_FREE char *command = proc_command(tid), *environment = proc_environment(tid);
    AUTO_FREE char *options = xformat("%s %s", command, environment);
    return strstr(options, "-XX:+PreserveFramePointer") &&
           !strstr(options, "-XX:-PreserveFramePointer");
}

static enum jit_habit examine(const struct modules *modules)
{
    FOR_EACH (module, modules->loaded)
        if (strcmp(binary_name(module->binary), "libjvm.so") == 0)
            return jvm_keeps_frame_pointer(proc_live_thread(modules->pid)) ? JIT_KEEPS_FP
                                                                           : JIT_REUSES_FP;
    FOR_EACH (module, modules->loaded)
        if (is_v8(module->binary))
            return JIT_KEEPS_FP;
    return JIT_UNKNOWN;
}

static struct code_span read_jit_code(const struct modules *modules, uint64_t pc)
{
    const struct mapping *mapping = proc_maps_find(modules->maps, pc - 1);
    uint64_t start = pc - mapping->start > JIT_REACH ? pc - JIT_REACH : mapping->start;
    uint64_t end = mapping->end - pc > JIT_REACH ? pc + JIT_REACH : mapping->end;
    uint8_t *bytes = xrealloc(NULL, end - start);
    bool read = proc_peek(modules->memory, start, bytes, end - start);
    return (struct code_span){bytes, start, read ? end - start : 0};
}

struct guess guess_in_jit_code(const struct modules *modules, enum jit_habit *habit, uint64_t pc)
{
    if (*habit == JIT_NOT_EXAMINED)
        *habit = examine(modules);
    if (*habit == JIT_KEEPS_FP)
        return by_frame_pointer(RULE_FP, true);
    struct guess guess = by_way_out(read_jit_code(modules, pc), pc);
    guess.certain &= *habit != JIT_REUSES_FP;
    return guess;
}

/*
 * C code runs on the thread's own stack, and the frame pointer still leads back to the goroutine's.
 * Before Go 1.21 it leads one frame further, past the runtime's own cgocall.
 */
static const struct {
    const char *name;
    enum rule_type type;
} go_switches[] = {
    {"runtime.asmcgocall", RULE_FP_SWITCH},  {"runtime.systemstack", RULE_FP_SWITCH},
    {"runtime.cgocallback", RULE_FP_SWITCH}, {"runtime.goexit", RULE_OUTERMOST},
    {"runtime.mstart", RULE_OUTERMOST},      {"runtime.rt0_go", RULE_OUTERMOST},
    {"runtime.mcall", RULE_OUTERMOST},       {"runtime.morestack", RULE_OUTERMOST},
};

bool guess_go_stack_switch(const struct module *module, uint64_t pc, struct guess *guess)
{
    const struct elf_function *function =
        is_go(module->binary) ? elf_file_function_at(module->binary->elf, pc - 1 - module->bias)
                              : NULL;
    for (size_t i = 0; function && i < COUNT_OF(go_switches); i++) {
        size_t length = strlen(go_switches[i].name);
        if (strncmp(function->name, go_switches[i].name, length) == 0 &&
            (!function->name[length] || strcmp(function->name + length, ".abi0") == 0)) {
            *guess = by_frame_pointer(go_switches[i].type, true);
            return true;
        }
    }
    return false;
}
