#include "tracer/scan/graph/frames.h"

#include "common/containers.h"
#include "tracer/arch/arch.h"

enum { MOST_FRAMES = 4096 };

static struct cfi_rule rule_at(const struct scan_modules *modules, uint64_t pc)
{
    struct scan_module *module = scan_modules_find(modules, pc);
    if (module)
        scan_modules_open(modules, module);
    return module && module->cfi ? cfi_lookup(module->cfi, pc - module->bias)
                                 : (struct cfi_rule){.form = CFI_ABSENT};
}

/* Completes `frame`, and changes `registers` to its caller's. Returns false if it cannot. */
static bool step(const struct scan_modules *modules, const struct thread_area *area,
                 struct stack_frame *frame, uint64_t registers[THREAD_REGISTERS])
{
    struct cfi_rule rule = rule_at(modules, frame->pc);
    if ((rule.form != CFI_PLAIN && rule.form != CFI_REALIGNED) || rule.base >= THREAD_REGISTERS)
        return false;
    uint64_t end = registers[rule.base] + (uint64_t)rule.offset;
    if (rule.form == CFI_REALIGNED) {
        end = image_word(modules->image, end);
        rule.saved[CPU_FP] = (int64_t)(registers[CPU_FP] - end);
    }
    if (end <= frame->start || end > area->stack_end || end % 8)
        return false;
    frame->end = end;
    /* A function saves just those of its caller's registers that it uses itself. */
    for (int number = 0; number < THREAD_REGISTERS; number++) {
        if (!rule.saved[number] || !(CPU_CALLEE_SAVED >> number & 1))
            continue;
        frame->registers[number] = registers[number];
        frame->saved_at[number] = end + (uint64_t)rule.saved[number];
        registers[number] = image_word(modules->image, frame->saved_at[number]);
    }
    registers[CPU_SP] = end;
    return true;
}

struct stack_frame *frames_unwind(const struct scan_modules *modules,
                                  const struct thread_area *area)
{
    uint64_t registers[THREAD_REGISTERS];
    threads_registers(area->thread, registers);
    struct stack_frame *frames = NULL;
    struct stack_frame frame = {.start = area->live_start, .pc = area->thread->registers.rip};
    /* Frames that are suspended below the stack pointer do not belong to the running function. */
    uint64_t red_zone = (registers[CPU_SP] - THREAD_RED_ZONE) & ~(uint64_t)7;
    if (red_zone > area->live_start && red_zone < area->stack_end) {
        arrput(frames, ((struct stack_frame){.start = area->live_start, .end = red_zone}));
        frame.start = red_zone;
    }
    while (registers[CPU_SP] >= area->live_start && arrlen(frames) < MOST_FRAMES &&
           step(modules, area, &frame, registers)) {
        arrput(frames, frame);
        /* A return address may lie just past the end of the function that made the call. */
        frame = (struct stack_frame){.start = frame.end,
                                     .pc = image_word(modules->image, frame.end - 8) - 1};
    }
    frame.pc = 0;
    frame.end = area->stack_end;
    for (int number = 0; number < THREAD_REGISTERS; number++)
        if (CPU_CALLEE_SAVED >> number & 1)
            frame.registers[number] = registers[number];
    arrput(frames, frame);
    return frames;
}
