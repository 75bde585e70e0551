#include "tracer/recorder/stacks/unwinder.h"

#include "common/containers.h"
#include "tracer/arch/registers.h"
#include "tracer/capture/remote_stack.h"
#include "tracer/recorder/stacks/full_step.h"

/* Enough to get from a nested call to the outermost, however small --depth is. */
enum { LEAST_NESTING_DEPTH = 64 };

void call_path_set(struct call_path *path, size_t index, uint64_t pc)
{
    while (arrlenu(path->frames) <= index)
        arrput(path->frames, (struct path_frame){0});
    if (path->frames[index].pc == pc)
        return;
    path->frames[index].pc = pc;
    path->located = index < path->located ? index : path->located;
}

void call_path_destroy(struct call_path *path)
{
    arrfree(path->frames);
}

void unwinder_init(struct unwinder *unwinder, struct modules *modules, struct stacks *stacks,
                   const struct channel_view *view)
{
    *unwinder = (struct unwinder){.stacks = stacks, .depth = view->depth};
    rules_init(&unwinder->rules, modules, view);
}

void unwinder_destroy(struct unwinder *unwinder)
{
    if (unwinder->jit)
        namer_end_jit(unwinder->stacks->namer, unwinder->jit);
    full_stepper_free(unwinder->stepper);
    call_path_destroy(&unwinder->unwound);
    rules_destroy(&unwinder->rules);
}

void unwinder_forget_replaced_code(struct unwinder *unwinder)
{
    if (!unwinder->jit)
        return;
    uint64_t *replaced = namer_take_replaced(unwinder->stacks->namer, unwinder->jit);
    FOR_EACH (pc, replaced)
        rules_forget_address(&unwinder->rules, *pc);
    arrfree(replaced);
}

static uint32_t location_of(struct unwinder *unwinder, struct return_address *address)
{
    uint64_t pc = address->pc;
    if (address->location)
        return address->location;
    const struct modules *modules = unwinder->rules.modules;
    const struct module *module = modules_find(modules, pc - 1);
    if (!module && !unwinder->jit)
        unwinder->jit = namer_begin_jit(modules->pid);
    address->location = module
                            ? stacks_location(unwinder->stacks, module->binary, pc - module->bias)
                            : stacks_jit_location(unwinder->stacks, unwinder->jit, pc);
    return address->location;
}

static void forget_unloaded_code(struct unwinder *unwinder)
{
    uint64_t seed = SHARED_LOAD(unwinder->rules.view->shared->seed);
    if (unwinder->seed == seed)
        return;
    unwinder->seed = seed;
    full_stepper_free(unwinder->stepper);
    unwinder->stepper = NULL;
}

/* Outermost first, so that once a site has its name, its callers have theirs. */
static void locate_frames(struct unwinder *unwinder, struct call_path *path, size_t count)
{
    uint64_t seed = SHARED_LOAD(unwinder->rules.view->shared->seed);
    if (path->seed != seed)
        path->located = 0;
    path->seed = seed;
    path->linked = path->located < path->linked ? path->located : path->linked;
    for (; path->located < count; path->located++) {
        struct path_frame *frame = &path->frames[path->located];
        struct return_address *address = rules_entry(&unwinder->rules, frame->pc);
        frame->guessed = address->guessed || (path->located && frame[-1].guessed);
        frame->location = location_of(unwinder, address);
    }
}

uint32_t unwinder_take(struct unwinder *unwinder, struct call_path *path, size_t count,
                       enum walk_end end)
{
    if (!count || count > arrlenu(path->frames))
        return 0;
    locate_frames(unwinder, path, count);
    if (path->frames[count - 1].guessed)
        end = WALK_BROKEN;
    enum stack_root root = end == WALK_WHOLE      ? STACK_WHOLE
                           : end == WALK_TOO_DEEP ? STACK_CUT_BY_DEPTH
                                                  : STACK_CUT_BY_UNWIND;
    size_t linked = root != path->root ? 0 : path->linked < count ? path->linked : count - 1;
    int64_t parent = linked ? (int64_t)path->frames[linked - 1].node : root;
    for (size_t i = linked; i < count; i++) {
        struct path_frame *frame = &path->frames[i];
        frame->node = unwinder->drafts
                          ? drafts_node(unwinder->drafts, parent, frame->location, frame->pc)
                      : i < count - 1 ? stacks_node(unwinder->stacks, parent, frame->location)
                                      : stacks_add(unwinder->stacks, parent, frame->location, root);
        parent = frame->node;
    }
    path->root = root;
    path->linked = count;
    return (uint32_t)parent;
}

static struct full_stepper *stepper_of(struct unwinder *unwinder)
{
    forget_unloaded_code(unwinder);
    if (!unwinder->stepper)
        unwinder->stepper = full_stepper_new(unwinder->rules.modules);
    return unwinder->stepper;
}

/* As walk_step, but it also follows the other registers, in `cpu`, which complex frames need. */
static enum walk_end step_fully(struct unwinder *unwinder, const struct return_address *address,
                                struct stack_window *window, struct frame *frame,
                                struct cpu_state *cpu)
{
    uint64_t words[CPU_SIGNAL_PC / 8 + 1];
    if (address->rule.type == RULE_SIGNAL &&
        proc_peek(unwinder->rules.modules->memory, frame->sp, words, sizeof words))
        *cpu = registers_from_signal_frame(words);
    if (address->rule.type != RULE_SIGNAL && address->has_cfi) {
        cpu->reg[CPU_PC] = frame->pc;
        cpu->reg[CPU_SP] = frame->sp;
        cpu->reg[CPU_FP] = frame->fp;
        if (full_step(stepper_of(unwinder), window, cpu) &&
            (address->rule.type == RULE_COMPLEX || address->rule.type == RULE_REGISTER)) {
            *frame = (struct frame){cpu->reg[CPU_PC], cpu->reg[CPU_SP], cpu->reg[CPU_FP]};
            return frame->pc ? WALK_GOES_ON : WALK_WHOLE;
        }
    }
    enum walk_end end = walk_step(address->rule, window, frame);
    return end == WALK_NEEDS_RECORDER ? WALK_BROKEN : end;
}

static enum walk_end walk(struct unwinder *unwinder, struct cpu_state cpu, size_t depth, bool fully,
                          uint64_t **pcs)
{
    struct remote_stack stack;
    remote_stack_init(&stack, unwinder->rules.modules->memory);
    struct frame frame;
    enum walk_end end = walk_begin(&cpu, &stack.window, &frame) ? WALK_GOES_ON : WALK_BROKEN;
    while (end == WALK_GOES_ON) {
        struct return_address address = *rules_for(&unwinder->rules, frame.pc);
        if (walk_shows(address.rule)) {
            if (arrlenu(*pcs) == depth)
                return WALK_TOO_DEEP;
            arrput(*pcs, walk_shown_pc(address.rule, frame.pc));
        }
        end = fully ? step_fully(unwinder, &address, &stack.window, &frame, &cpu)
                    : walk_step(address.rule, &stack.window, &frame);
    }
    return end;
}

uint32_t unwinder_unwind(struct unwinder *unwinder, const struct cpu_state *cpu, bool keep)
{
    size_t depth = keep ? unwinder->depth : LEAST_NESTING_DEPTH;
    uint64_t *pcs = NULL;
    enum walk_end end = walk(unwinder, *cpu, depth, false, &pcs);
    if (end == WALK_NEEDS_RECORDER && keep) {
        arrfree(pcs);
        end = walk(unwinder, *cpu, depth, true, &pcs);
    }
    size_t count = keep ? arrlenu(pcs) : 0;
    for (size_t i = 0; i < count; i++)
        call_path_set(&unwinder->unwound, i, pcs[count - 1 - i]);
    arrfree(pcs);
    return unwinder_take(unwinder, &unwinder->unwound, count, end);
}
