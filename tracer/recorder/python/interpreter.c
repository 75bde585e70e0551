#include "tracer/recorder/python/interpreter.h"

#include <gelf.h>
#include <stdio.h>
#include <string.h>

#include "common/containers.h"
#include "symbolizer/elf_data.h"

enum { FINAL_RELEASE = 0xf, RELEASE_CANDIDATE = 0xc };

/* An allocator's first argument is its context. */
const struct python_hook python_hooks[PYTHON_FUNCTIONS] = {
    [PYTHON_MALLOC] = {"_PyObject_Malloc",
                       "PyObject_Malloc",
                       {.result = RESULT_POINTER, .size_arg = 2}},
    [PYTHON_CALLOC] = {"_PyObject_Calloc",
                       "PyObject_Calloc",
                       {.result = RESULT_POINTER, .size_arg = 3, .count_arg = 2}},
    [PYTHON_REALLOC] = {"_PyObject_Realloc",
                        "PyObject_Realloc",
                        {.result = RESULT_POINTER, .size_arg = 3, .free_arg = 2}},
    [PYTHON_FREE] = {"_PyObject_Free", "PyObject_Free", {.free_arg = 2}},
    [PYTHON_FREE_CODE] = {"code_dealloc", "code_dealloc", {.role = ROLE_PYTHON_CODE}},
};

static const struct elf_function *find_function(const struct binary *binary, const char *name)
{
    const struct elf_function *functions;
    size_t count = elf_file_functions(binary->elf, &functions);
    for (size_t i = 0; i < count; i++)
        if (strcmp(functions[i].name, name) == 0)
            return &functions[i];
    return NULL;
}

static uint64_t image_bias(const struct binary *binary)
{
    return binary->source.image ? binary->source.image_bias : 0;
}

uint64_t interpreter_variable(const struct binary *binary, const char *name)
{
    return elf_data_find(binary->elf, image_bias(binary), name);
}

/* Py_Version, which holds the major, minor and micro versions and the release level; or 0. */
static uint32_t read_version_number(const struct binary *binary)
{
    Elf *elf = elf_file_handle(binary->elf);
    uint64_t address = interpreter_variable(binary, "Py_Version");
    uint32_t number = 0;
    GElf_Phdr segment;
    for (int i = 0; address && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || address - segment.p_vaddr >= segment.p_filesz)
            continue;
        int64_t offset = (int64_t)(segment.p_offset + address - segment.p_vaddr);
        const Elf_Data *data = elf_getdata_rawchunk(elf, offset, sizeof number, ELF_T_BYTE);
        if (data)
            memcpy(&number, data->d_buf, sizeof number);
    }
    return number;
}

/* Py_Version is new in 3.11. Each version before it is known by a function that it added. */
static uint32_t version_number(const struct binary *binary)
{
    uint32_t number = read_version_number(binary);
    uint32_t minor = find_function(binary, "PyIter_Send")     ? 10
                     : find_function(binary, "PyCMethod_New") ? 9
                                                              : 0;
    return number ? number : 3u << 24 | minor << 16 | FINAL_RELEASE << 4;
}

static bool identify(const struct binary *binary, struct interpreter *interpreter)
{
    struct error *error = &interpreter->refusal;
    uint32_t number = version_number(binary);
    int major = (int)(number >> 24), minor = (int)(number >> 16 & 0xff);
    if (major == 3 && !minor)
        snprintf(interpreter->name, sizeof interpreter->name, "a CPython older than 3.9");
    else
        snprintf(interpreter->name, sizeof interpreter->name, "CPython %d.%d", major, minor);

    interpreter->version = major == 3 ? python_version_find(minor) : NULL;
    if (!interpreter->version)
        return FAIL(error, "it runs %s, and --python knows 3.%d to 3.%d", interpreter->name,
                    PYTHON_OLDEST_MINOR, PYTHON_NEWEST_MINOR);
    if ((number >> 4 & 0xf) < RELEASE_CANDIDATE)
        return FAIL(error, "it runs an alpha or beta release of %s, which --python does not know",
                    interpreter->name);
    if (find_function(binary, "_Py_DecRefShared"))
        return FAIL(error, "it runs a free-threaded build of %s, which --python does not know",
                    interpreter->name);
    if (find_function(binary, "PyModule_Create2TraceRefs"))
        return FAIL(error, "it runs %s built with --with-trace-refs, which --python does not know",
                    interpreter->name);
    return true;
}

/* A PyMemAllocatorEx is a context, and then malloc, calloc, realloc and free. */
enum { TABLE_WORDS = 1 + PYTHON_TABLE_FUNCTIONS, FUNCTIONS_SIZE = PYTHON_TABLE_FUNCTIONS * 8 };

/*
 * A stripped binary names none of its allocators. But the debugging hooks keep a table for each of
 * the three domains, one after the other and each behind its letter, and the last is pymalloc's.
 */
static bool find_allocators(const struct elf_data *data, struct interpreter *interpreter)
{
    enum { STRIDE = 1 + TABLE_WORDS, RAW = 0, MEMORY = STRIDE, OBJECT = 2 * STRIDE, FIRST = 2 };
    FOR_EACH (segment, data) {
        for (size_t i = 0; i + OBJECT + STRIDE <= arrlenu(segment->words); i++) {
            const uint64_t *words = segment->words + i;
            if (words[RAW] != 'r' || words[MEMORY] != 'm' || words[OBJECT] != 'o')
                continue;
            if (words[OBJECT + FIRST] != words[RAW + FIRST])
                memcpy(interpreter->functions, words + OBJECT + FIRST, FUNCTIONS_SIZE);
            return true;
        }
    }
    return false;
}

static void find_tables(const struct elf_data *data, struct interpreter *interpreter)
{
    FOR_EACH (segment, data)
        for (size_t i = 0; i + PYTHON_TABLE_FUNCTIONS <= arrlenu(segment->words); i++)
            if (segment->words[i] == interpreter->functions[PYTHON_MALLOC] &&
                memcmp(segment->words + i, interpreter->functions, FUNCTIONS_SIZE) == 0)
                arrput(interpreter->tables, segment->address + i * 8);
}

static bool read_variables(const struct binary *binary, const struct elf_data *data,
                           struct interpreter *interpreter)
{
    interpreter->layout = interpreter->version->layout;
    interpreter->runtime = interpreter_variable(binary, "_PyRuntime");
    interpreter->code_type = interpreter_variable(binary, "PyCode_Type");
    const uint64_t *published = elf_data_at(data, interpreter->runtime, PYTHON_PUBLISHED_WORDS);
    const uint64_t *deallocator = elf_data_at(data, interpreter->code_type + TYPE_DEALLOCATOR, 1);
    if (!interpreter->runtime || !deallocator || !find_allocators(data, interpreter))
        return false;
    if (interpreter->version->published &&
        (!published ||
         !python_take_published(interpreter->version, published, &interpreter->layout)))
        return false;

    interpreter->functions[PYTHON_FREE_CODE] = *deallocator;
    if (interpreter->functions[PYTHON_MALLOC])
        find_tables(data, interpreter);
    for (int i = 0; i < PYTHON_FUNCTIONS; i++)
        if (interpreter->functions[i] && !binary_code_at(binary, interpreter->functions[i]))
            return false;
    return true;
}

static bool has_same_frame(struct cfi_rule a, struct cfi_rule b)
{
    return a.form == b.form && a.base == b.base && a.offset == b.offset;
}

/*
 * An optimizer moves the seldom-run code of a function elsewhere, where a stripped binary has no
 * name for it. Such a part is one that the function jumps into with its frame still open.
 */
static void find_loop(struct binary *binary, const struct elf_function *function,
                      struct interpreter *interpreter)
{
    struct address_range hot = {function->address, function->address + function->size};
    arrput(interpreter->loop, hot);
    struct cfi_rule at_entry = cfi_lookup(binary->cfi, hot.start);
    struct code_span text = binary_read_code(binary, hot.start, function->size);
    struct code_span rest = code_from(text, hot.start);
    uint64_t *targets = NULL;
    for (struct long_jump jump; code_next_long_jump(&rest, &jump);) {
        if (jump.to - hot.start < function->size || !binary_code_at(binary, jump.to))
            continue;
        struct cfi_rule there = cfi_lookup(binary->cfi, jump.to);
        if (!has_same_frame(there, at_entry) &&
            has_same_frame(there, cfi_lookup(binary->cfi, jump.from)))
            arrput(targets, jump.to);
    }
    free((void *)text.bytes);

    struct address_range part;
    for (uint64_t cursor = 0;
         targets && cfi_next_plain_function(binary->cfi, &cursor, &part.start, &part.end);) {
        bool is_target = false;
        FOR_EACH (target, targets)
            is_target |= *target >= part.start && *target < part.end;
        if (is_target)
            arrput(interpreter->loop, part);
    }
    arrfree(targets);
}

static void examine(struct binary *binary, struct interpreter *interpreter)
{
    const struct elf_function *loop = find_function(binary, "_PyEval_EvalFrameDefault");
    struct elf_data *data = elf_data_read(binary->elf, image_bias(binary));
    if (loop && read_variables(binary, data, interpreter))
        find_loop(binary, loop, interpreter);
    else
        error_set(&interpreter->refusal, "its %s is not laid out as the released one is",
                  interpreter->name);
    elf_data_free(data);
}

const struct interpreter *interpreter_of(struct binary *binary, const struct trace_options *options)
{
    if (binary->interpreter_sought)
        return binary->interpreter;
    binary->interpreter_sought = true;
    if (!find_function(binary, "PyEval_EvalCode"))
        return NULL;
    binary->interpreter = xcalloc(1, sizeof *binary->interpreter);
    if (identify(binary, binary->interpreter) && options->python)
        examine(binary, binary->interpreter);
    return binary->interpreter;
}

void interpreter_free(struct interpreter *interpreter)
{
    if (!interpreter)
        return;
    arrfree(interpreter->loop);
    arrfree(interpreter->tables);
    free(interpreter);
}
