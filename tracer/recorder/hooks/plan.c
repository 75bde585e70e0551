#include "tracer/recorder/hooks/plan.h"

#include <elf.h>
#include <fcntl.h>

#include "common/containers.h"
#include "symbolizer/demangle.h"
#include "tracer/protocol/control.h"
#include "tracer/recorder/hooks/known_leaks.h"
#include "tracer/recorder/hooks/landings.h"
#include "tracer/recorder/hooks/near_names.h"

void plan_prepare(struct recorder *recorder, pid_t pid)
{
    AUTO_CLOSE int memory = proc_open(proc_live_thread(pid), "mem", O_RDONLY);
    if (memory < 0)
        return;
    struct modules modules = {.binaries = &recorder->binaries, .pid = pid, .memory = memory};
    modules_scan(&modules);
    FOR_EACH (module, modules.loaded)
        entry_points_of(module->binary, recorder->options);
    if (recorder->engine->needs_landing)
        landings_find(&modules);
    modules_destroy(&modules);
}

static const struct entry_points *points_of(const struct plan *plan, const struct module *module)
{
    return entry_points_of(module->binary, plan->hooks->recorder->options);
}

/* What a process has, over all its modules. */
struct survey {
    bool libc, go, loader, allocator, exceptions;
};

static struct survey survey(const struct plan *plan)
{
    struct survey found = {0};
    FOR_EACH (module, plan->modules->loaded) {
        const struct entry_points *points = points_of(plan, module);
        found.libc |= points->is_libc;
        found.go |= points->is_go;
        FOR_EACH (point, points->all) {
            found.loader |= point->hook.role == ROLE_LOADER;
            found.exceptions |= point->hook.role == ROLE_THROW;
            found.allocator |= point->hook.role == ROLE_ALLOCATOR && point->hook.kind != KIND_MMAP;
            if (point->custom >= 0)
                plan->hooks->recorder->custom_found[point->custom] = true;
        }
    }
    return found;
}

/* After an exec, the libraries are all there when the loader first says so with libc mapped. */
static bool is_ready(const struct plan *plan, struct survey found)
{
    if (!plan->starting || !found.loader)
        return true;
    /* With no interpreter it is static, or is the loader itself and has libc still to load. */
    if (!proc_auxv(plan->modules->pid, AT_BASE))
        return found.libc;
    return plan->loader_events >= (found.libc ? 1 : 2);
}

static bool hooks_must_change(struct plan *plan)
{
    if (plan->starting)
        return is_ready(plan, survey(plan));
    bool needed = false;
    FOR_EACH (module, plan->modules->unloaded)
        needed |= arrlen(points_of(plan, module)->all) > 0;
    FOR_EACH (module, plan->modules->loaded)
        needed |= !module->planned &&
                  (arrlen(points_of(plan, module)->all) > 0 || module->binary->interpreter);
    if (!needed)
        modules_forget_unloaded(plan->modules);
    return needed;
}

void plan_look(struct plan *plan, bool at_loader)
{
    plan->loader_events += at_loader;
    if (at_loader && !plan->starting)
        modules_follow_loader(plan->modules);
    else
        modules_scan(plan->modules);
}

bool plan_note_loader(struct plan *plan)
{
    plan_look(plan, true);
    bool must_change = hooks_must_change(plan);
    plan->wants_rescan |= must_change;
    return must_change;
}

static void explain_unknown_hook(const struct plan *plan, const struct custom_hook *custom,
                                 struct error *error)
{
    if (custom->module) {
        error_set(error,
                  "--hook %s: it has no file of that name with code at that offset; give the "
                  "address that nm prints for the function",
                  custom->name);
        return;
    }
    struct near_name nearest[NEAR_NAMES] = {0};
    FOR_EACH (module, plan->modules->loaded)
        near_names_find(entry_points_symbols(module->binary), custom->name, nearest);
    error_set(error, "--hook %s: it has no function of that name", custom->name);
    for (int i = 0; i < NEAR_NAMES && nearest[i].name; i++) {
        AUTO_FREE char *name = demangle(nearest[i].name);
        error_set(error, "%s%s %.150s", error->message, i ? "," : "; the nearest are", name);
    }
    error_set(error,
              "%s (for a stripped file use MODULE+0xOFFSET; with --follow the name may come later)",
              error->message);
}

static bool check_first_process(struct plan *plan, struct survey found, struct error *error)
{
    struct recorder *recorder = plan->hooks->recorder;
    const struct trace_options *options = recorder->options;
    FOR_EACH (custom, options->hooks) {
        if (recorder->custom_found[custom - options->hooks])
            continue;
        explain_unknown_hook(plan, custom, error);
        if (!options->follow)
            return false;
        arrput(recorder->warnings, xformat("process %d: %s", plan->modules->pid, error->message));
    }
    return found.allocator || options->follow;
}

static void explain_no_allocator(struct survey found, struct error *error)
{
    if (found.go)
        error_set(error, "no allocator found: it is a Go program, whose heap Go's own pprof shows");
    else
        error_set(error, "no allocator found: it may be static and stripped; give its debug file "
                         "with --debug-dir, or its malloc with --hook MODULE+0xOFFSET:size=arg1");
}

static bool check_points(const struct plan *plan, const struct module *module, struct error *error)
{
    FOR_EACH (point, points_of(plan, module)->all) {
        if (point->custom >= 0 && entry_points_is_go_code(module->binary, point->address))
            return FAIL(error,
                        "--hook %s: that is Go code, whose stacks are small and move, so it cannot "
                        "be hooked; Go's own pprof shows its heap",
                        point->api);
        if (point->alias && point->custom >= 0)
            return FAIL(error, "--hook %s: that function is hooked already, as %s", point->api,
                        point[-1].name);
        if (point->entered && !point->alias)
            return FAIL(error,
                        "%s in %s cannot be patched safely, since a branch lands in its first "
                        "bytes; record without --fast",
                        point->name, binary_name(module->binary));
    }
    return true;
}

static bool send_hooks(struct plan *plan, struct module *module, bool ready, int control,
                       struct error *error)
{
    if (ready && !check_points(plan, module, error))
        return false;
    FOR_EACH (point, points_of(plan, module)->all) {
        if (!ready && point->hook.role != ROLE_LOADER)
            continue;
        struct process_hook *hook = hook_table_get(plan->hooks, module, point);
        if (!hook)
            return FAIL(error, "it has more than %d functions to hook", HOOK_LIMIT);
        struct message message = {.type = MESSAGE_HOOK,
                                  .function = {module->bias + point->address, point->hook}};
        message.function.hook.id = (uint16_t)(hook - plan->hooks->all);
        error_set(&message.text, "%s in %s", point->name, binary_name(module->binary));
        if (!hook->address && !point->alias)
            control_send(control, &message, NULL);
        hook->address = message.function.address;
    }
    const char *inlined = points_of(plan, module)->inlined;
    if (ready && inlined)
        recorder_gap(plan->hooks->recorder, plan->hooks->process,
                     "in %.100s, %s, so some allocations or frees are not counted; build the "
                     "allocator apart, without link-time optimization",
                     binary_name(module->binary), inlined);
    if (ready)
        known_leaks_store(plan->hooks->recorder, plan->modules, module);
    module->planned = ready;
    return true;
}

static void send_unloaded(struct plan *plan, int control)
{
    FOR_EACH (module, plan->modules->unloaded) {
        hook_table_unload(plan->hooks, module);
        control_send(
            control,
            &(struct message){.type = MESSAGE_UNLOADED, .unloaded = {module->start, module->end}},
            NULL);
    }
    modules_forget_unloaded(plan->modules);
}

static bool send_landing(struct plan *plan, struct survey found, int control, struct error *error)
{
    struct landing landing = landings_find(plan->modules);
    plan->has_landing = landing.address;
    if (landing.address)
        control_send(control, &(struct message){.type = MESSAGE_LANDING, .landing = landing}, NULL);
    return landing.address || !found.exceptions ||
           FAIL(error,
                "there is no way for its C++ exceptions to pass a probe; record without --fast");
}

static bool send_changes(struct plan *plan, struct survey found, bool ready, int control,
                         struct error *error)
{
    struct recorder *recorder = plan->hooks->recorder;
    /* An attach may come before the loader has mapped libc. */
    if (ready && (plan->starting || (!plan->hooks->all && (found.libc || !found.loader)))) {
        explain_no_allocator(found, error);
        struct error no_allocator = *error;
        if (!recorder->begun && plan->hooks->process == 1 &&
            !check_first_process(plan, found, error))
            return false;
        if (!found.allocator)
            recorder_gap(recorder, plan->hooks->process, "process %d (%.100s): %s",
                         plan->modules->pid, plan->command, no_allocator.message);
    }
    send_unloaded(plan, control);
    if (ready && recorder->engine->needs_landing && !plan->has_landing &&
        !send_landing(plan, found, control, error))
        return false;
    if (ready && !python_plan(plan->python, control, error))
        return false;
    FOR_EACH (module, plan->modules->loaded)
        if (!module->planned && !send_hooks(plan, module, ready, control, error))
            return false;
    plan->starting = !ready;
    return true;
}

/* Whether the command that is being launched may be no more than a stub; see holder/unpack.h. */
static bool may_be_packed(const struct plan *plan, struct survey found)
{
    return plan->starting && plan->hooks->process == 1 && !plan->hooks->recorder->begun &&
           !plan->hooks->all && !found.loader && !found.libc && !found.allocator && !found.go;
}

void plan_send(struct plan *plan, int control)
{
    struct survey found = survey(plan);
    struct message end = {.type = MESSAGE_PLAN_END, .has_allocators = is_ready(plan, found)};
    struct error error;
    if (!send_changes(plan, found, end.has_allocators, control, &error))
        end = (struct message){
            .type = may_be_packed(plan, found) ? MESSAGE_UNPACK : MESSAGE_REFUSAL, .text = error};
    control_send(control, &end, NULL);
}
