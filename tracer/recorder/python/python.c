#include "tracer/recorder/python/python.h"

#include <elf.h>
#include <string.h>

#include "common/containers.h"
#include "tracer/recorder/hooks/entry_points.h"
#include "tracer/recorder/python/redirections.h"

/* x86-64's struct pthread: glibc's `specific` and musl's `tsd`. */
static const struct python_thread_keys glibc_keys = {
    .blocks = 0x510, .count = 1024, .block_shift = 5, .entry_size = 16};
static const struct python_thread_keys musl_keys = {
    .blocks = 0x80, .count = 128, .block_shift = 7, .entry_size = 8};

void python_init(struct python *python, struct recorder *recorder, uint32_t process,
                 struct modules *modules, struct channel *shared)
{
    *python = (struct python){
        .recorder = recorder,
        .process = process,
        .modules = modules,
        .shared = shared,
        .merger = {.stacks = &recorder->stacks,
                   .depth = recorder->options->depth,
                   .codes = {.pid = modules->pid, .memory = modules->memory}},
    };
}

void python_destroy(struct python *python)
{
    arrfree(python->redirections);
    merger_destroy(&python->merger);
}

/* The program lies below its libraries, and its symbols win over those of a second interpreter. */
static const struct module *find_interpreter(const struct python *python)
{
    const struct module *found = NULL;
    FOR_EACH (module, python->modules->loaded)
        if (interpreter_of(module->binary, python->recorder->options) &&
            (!found || module->start < found->start))
            found = module;
    return found;
}

struct variable {
    const struct module *module;
    uint64_t address;
};

/* A program that uses a library's variable by name has the loader move it into the program. */
static struct variable find_variable(const struct python *python, const struct module *home,
                                     const char *name, uint64_t address_at_home)
{
    uint64_t entry = proc_auxv(proc_live_thread(python->modules->pid), AT_ENTRY);
    const struct module *program = modules_find(python->modules, entry);
    uint64_t copy = program ? interpreter_variable(program->binary, name) : 0;
    return copy ? (struct variable){program, program->bias + copy}
                : (struct variable){home, home->bias + address_at_home};
}

/* Where glibc's description for debuggers is at hand, that is taken over the usual offset. */
static struct python_thread_keys find_thread_keys(const struct python *python)
{
    FOR_EACH (module, python->modules->loaded) {
        if (strstr(binary_name(module->binary), "musl") ||
            strcmp(binary_name(module->binary), "libc.so") == 0)
            return musl_keys;
        if (!entry_points_of(module->binary, python->recorder->options)->is_libc)
            continue;
        struct {
            uint32_t bits, count, offset;
        } field;
        uint64_t address = interpreter_variable(module->binary, "_thread_db_pthread_specific");
        struct python_thread_keys keys = glibc_keys;
        if (address &&
            proc_peek(python->modules->memory, module->bias + address, &field, sizeof field))
            keys.blocks = (uint16_t)field.offset;
        return keys;
    }
    return glibc_keys;
}

static bool take_interpreter(struct python *python, const struct module *module, int control,
                             struct error *error)
{
    const struct interpreter *interpreter = module->binary->interpreter;
    if (*interpreter->refusal.message)
        return FAIL(error, "%s", interpreter->refusal.message);
    struct variable runtime = find_variable(python, module, "_PyRuntime", interpreter->runtime);
    struct variable code_type =
        find_variable(python, module, "PyCode_Type", interpreter->code_type);
    struct interpreter_place place = {module, runtime.module, code_type.address};
    if (!redirections_find(&python->redirections, python->modules->memory, &place, error)) {
        arrfree(python->redirections);
        return false;
    }
    FOR_EACH (redirection, python->redirections)
        control_send(control,
                     &(struct message){.type = MESSAGE_REDIRECTION, .redirection = *redirection},
                     NULL);
    python->merger.module = *module;
    python->merger.codes.interpreter = interpreter;
    python->merger.codes.code_type = code_type.address;

    struct python_channel *shared = &python->shared->python;
    shared->offsets = interpreter->layout.walk;
    shared->keys = find_thread_keys(python);
    redirections_watch(python->redirections, shared);
    SHARED_STORE(shared->runtime, runtime.address);
    return true;
}

static void forget_interpreter(struct python *python)
{
    struct python_channel *shared = &python->shared->python;
    SHARED_STORE(shared->runtime, 0);
    SHARED_STORE(shared->thread_key, 0);
    memset(shared->codes, 0, sizeof shared->codes);
    arrfree(python->redirections);
    python->merger.module = (struct module){0};
    python->merger.codes.interpreter = NULL;
}

static void give_hint(struct python *python, const struct interpreter *interpreter)
{
    if (!*interpreter->refusal.message && !python->recorder->has_python)
        arrput(python->recorder->warnings,
               xformat("process %d runs %s; add --python to see its objects and lines of Python",
                       python->modules->pid, interpreter->name));
}

bool python_plan(struct python *python, int control, struct error *error)
{
    struct recorder *recorder = python->recorder;
    const struct trace_options *options = recorder->options;
    bool is_first = !recorder->begun && python->process == 1;
    const struct module *module = find_interpreter(python);
    if (!module && options->python && is_first && options->pid && !options->follow)
        return FAIL(error, "it does not run CPython; leave out --python, or add --follow if a "
                           "child of it does");
    if ((module ? module->binary : NULL) == python->judged)
        return true;
    if (python->merger.codes.interpreter)
        forget_interpreter(python);
    python->judged = module ? module->binary : NULL;
    if (!module)
        return true;
    if (!options->python)
        give_hint(python, module->binary->interpreter);
    recorder->has_python = true;
    if (!options->python || take_interpreter(python, module, control, error))
        return true;
    if (is_first)
        return FAIL(error, "%s; leave out --python to record its calls of malloc", error->message);
    recorder_note(recorder, python->process, "process %d has no Python frames or objects: %s",
                  python->modules->pid, error->message);
    return true;
}

void python_publish_code(struct python *python, uint64_t address)
{
    struct codes *codes = &python->merger.codes;
    uint32_t id = codes->interpreter ? codes_read(codes, address) : 0;
    /* A thread that has given up waiting may have freed the object meanwhile. */
    if (!id || SHARED_LOAD(python->shared->stalled))
        return;
    uint64_t *bucket = python_code_bucket(&python->shared->python, address);
    size_t way = cpu_ticks() % PYTHON_CODE_WAYS;
    for (size_t i = 0; i < PYTHON_CODE_WAYS; i++)
        if (!SHARED_LOAD(bucket[i]))
            way = i;
    SHARED_STORE(bucket[way], python_code_entry(address, id));
}

void python_end_recording(struct recorder *recorder)
{
    if (recorder->options->python && recorder->begun && !recorder->has_python)
        recorder_note(recorder, 0, "--python found no process that runs CPython");
}
