#include "tracer/recorder/hooks/plan.h"

#include <elf.h>
#include <fcntl.h>

#include "common/containers.h"
#include "symbolizer/demangle.h"
#include "tracer/recorder/hooks/landings.h"

void plan_prepare(struct recorder *recorder, pid_t pid)
{
    AUTO_CLOSE int memory = proc_open(proc_live_thread(pid), "mem", O_RDONLY);
    if (memory < 0)
        return;
    struct modules modules = {.binaries = &recorder->binaries, .pid = pid, .memory = memory};
    modules_scan(&modules);
    FOR_EACH (module, modules.loaded)
        entry_points_of(module->binary, recorder->options);
    if (recorder->options->fast)
        landings_find(&modules);
    modules_destroy(&modules);
}

static const struct entry_points *points_of(const struct process *process,
                                            const struct module *module)
{
    return entry_points_of(module->binary, process->recorder->options);
}

/* What a process has, over all its modules. */
struct survey {
    bool libc, go, loader, allocator, exceptions;
};

static struct survey survey(const struct process *process)
{
    struct survey found = {0};
    FOR_EACH (module, process->modules.loaded) {
        const struct entry_points *points = points_of(process, module);
        found.libc |= points->is_libc;
        found.go |= points->is_go;
        FOR_EACH (point, points->all) {
            found.loader |= point->hook.role == ROLE_LOADER;
            found.exceptions |= point->hook.role == ROLE_THROW;
            found.allocator |= point->hook.role == ROLE_ALLOCATOR && point->hook.kind != KIND_MMAP;
            if (point->custom >= 0)
                process->recorder->custom_found[point->custom] = true;
        }
    }
    return found;
}

/* After an exec, the libraries are all there when the loader first says so with libc mapped. */
static bool is_ready(const struct process *process, struct survey found)
{
    if (!process->starting || !found.loader)
        return true;
    /* With no interpreter it is static, or is the loader itself and has libc still to load. */
    if (!proc_auxv(process->pid, AT_BASE))
        return found.libc;
    return process->loader_events >= (found.libc ? 1 : 2);
}

bool plan_is_needed(struct process *process)
{
    modules_scan(&process->modules);
    if (process->starting)
        return is_ready(process, survey(process));
    bool needed = false;
    FOR_EACH (module, process->modules.unloaded)
        needed |= arrlen(points_of(process, module)->all) > 0;
    FOR_EACH (module, process->modules.loaded)
        needed |= !module->planned && arrlen(points_of(process, module)->all) > 0;
    if (!needed)
        arrfree(process->modules.unloaded);
    return needed;
}

static void explain_unknown_hook(const struct process *process, const struct custom_hook *custom,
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
    FOR_EACH (module, process->modules.loaded)
        entry_points_suggest(module->binary, custom->name, nearest);
    error_set(error, "--hook %s: it has no function of that name", custom->name);
    for (int i = 0; i < NEAR_NAMES && nearest[i].name; i++) {
        AUTO_FREE char *name = demangle(nearest[i].name);
        error_set(error, "%s%s %.150s", error->message, i ? "," : "; the nearest are", name);
    }
    error_set(error,
              "%s (for a stripped file use MODULE+0xOFFSET; with --follow the name may come later)",
              error->message);
}

static bool check_first_process(struct process *process, struct survey found, struct error *error)
{
    struct recorder *recorder = process->recorder;
    const struct trace_options *options = recorder->options;
    FOR_EACH (custom, options->hooks) {
        if (recorder->custom_found[custom - options->hooks])
            continue;
        explain_unknown_hook(process, custom, error);
        if (!options->follow)
            return false;
        arrput(recorder->warnings, xformat("process %d: %s", process->pid, error->message));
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

static bool check_points(const struct process *process, const struct module *module,
                         struct error *error)
{
    FOR_EACH (point, points_of(process, module)->all) {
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

/* A library that is loaded again gets its old hooks back. */
static struct process_hook *hook_for(struct process *process, const struct module *module,
                                     const struct entry_point *point)
{
    uint64_t address = module->bias + point->address;
    FOR_EACH (hook, process->hooks)
        if (hook->point == point && (!hook->address || hook->address == address))
            return hook;
    if (arrlen(process->hooks) == HOOK_LIMIT)
        return NULL;
    struct recorder *recorder = process->recorder;
    struct process_hook hook = {.kind = point->hook.kind,
                                .api = recorder_api(recorder, point->api),
                                .point = point,
                                .binary = module->binary};
    if (point->hook.role == ROLE_ALLOCATOR) {
        hook.row = ++recorder->hook_count;
        WRITER_ADD(recorder->writer, ROW_HOOK, hook.row, process->id, writer_text(point->name),
                   writer_text(module->binary->source.path), point->alias ? CELL_NULL : 0);
    }
    arrput(process->hooks, hook);
    return &arrlast(process->hooks);
}

static bool send_hooks(struct process *process, struct module *module, bool ready, int control,
                       struct error *error)
{
    if (ready && !check_points(process, module, error))
        return false;
    FOR_EACH (point, points_of(process, module)->all) {
        if (!ready && point->hook.role != ROLE_LOADER)
            continue;
        struct process_hook *hook = hook_for(process, module, point);
        if (!hook)
            return FAIL(error, "it has more than %d functions to hook", HOOK_LIMIT);
        struct message message = {.type = MESSAGE_HOOK,
                                  .function = {module->bias + point->address, point->hook}};
        message.function.hook.id = (uint16_t)(hook - process->hooks);
        error_set(&message.text, "%s in %s", point->name, binary_name(module->binary));
        if (!hook->address && !point->alias)
            control_send(control, &message, NULL);
        hook->address = message.function.address;
    }
    module->planned = ready;
    return true;
}

static void send_unloaded(struct process *process, int control)
{
    FOR_EACH (module, process->modules.unloaded) {
        FOR_EACH (hook, process->hooks)
            if (hook->address >= module->start && hook->address < module->end)
                hook->address = 0;
        control_send(
            control,
            &(struct message){.type = MESSAGE_UNLOADED, .unloaded = {module->start, module->end}},
            NULL);
    }
    arrfree(process->modules.unloaded);
}

static bool send_landing(struct process *process, struct survey found, int control,
                         struct error *error)
{
    struct landing landing = landings_find(&process->modules);
    process->has_landing = landing.address;
    if (landing.address)
        control_send(control, &(struct message){.type = MESSAGE_LANDING, .landing = landing}, NULL);
    return landing.address || !found.exceptions ||
           FAIL(error,
                "there is no way for its C++ exceptions to pass a probe; record without --fast");
}

static bool send_changes(struct process *process, struct survey found, bool ready, int control,
                         struct error *error)
{
    struct recorder *recorder = process->recorder;
    /* An attach may come before the loader has mapped libc. */
    if (ready && (process->starting || (!process->hooks && (found.libc || !found.loader)))) {
        explain_no_allocator(found, error);
        struct error no_allocator = *error;
        if (!recorder->begun && process->id == 1 && !check_first_process(process, found, error))
            return false;
        if (!found.allocator)
            recorder_note(recorder, process->id, "process %d (%.100s): %s", process->pid,
                          process->command, no_allocator.message);
    }
    send_unloaded(process, control);
    if (ready && recorder->options->fast && !process->has_landing &&
        !send_landing(process, found, control, error))
        return false;
    FOR_EACH (module, process->modules.loaded)
        if (!module->planned && !send_hooks(process, module, ready, control, error))
            return false;
    process->starting = !ready;
    return true;
}

void plan_send(struct process *process, int control)
{
    struct survey found = survey(process);
    struct message end = {.type = MESSAGE_PLAN_END, .has_allocators = is_ready(process, found)};
    struct error error;
    if (!send_changes(process, found, end.has_allocators, control, &error))
        end = (struct message){.type = MESSAGE_REFUSAL, .text = error};
    control_send(control, &end, NULL);
}
