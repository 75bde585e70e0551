/* tests/targets/python_offsets.c prints these numbers from a version's own headers. */
#include "tracer/recorder/python/versions.h"

#include <string.h>

#include "common/memory.h"

/* A field of struct python_layout, and where in _Py_DebugOffsets its value is. Ends with zeros. */
struct published_offset {
    size_t field, position;
};

#define FIELD(name) offsetof(struct python_layout, name)

static const struct published_offset published_3_13[] = {
    {FIELD(walk.runtime.finalizing), 32},
    {FIELD(walk.runtime.interpreters), 40},
    {FIELD(walk.thread.interpreter), 176},
    {FIELD(walk.thread.frame), 184},
    {FIELD(walk.thread.id), 192},
    {FIELD(walk.frame.caller), 232},
    {FIELD(walk.frame.code), 240},
    {FIELD(walk.frame.instruction), 248},
    {FIELD(walk.frame.owner), 264},
    {FIELD(objects.code.file), 280},
    {FIELD(objects.code.name), 296},
    {FIELD(objects.code.line_table), 304},
    {FIELD(objects.code.first_line), 312},
    {FIELD(walk.code_instructions), 344},
    {0, 0},
};

static const struct published_offset published_3_14[] = {
    {FIELD(walk.runtime.finalizing), 32},
    {FIELD(walk.runtime.interpreters), 40},
    {FIELD(walk.thread.interpreter), 200},
    {FIELD(walk.thread.frame), 208},
    {FIELD(walk.thread.id), 216},
    {FIELD(walk.frame.caller), 256},
    {FIELD(walk.frame.code), 264},
    {FIELD(walk.frame.instruction), 272},
    {FIELD(walk.frame.owner), 288},
    {FIELD(objects.code.file), 320},
    {FIELD(objects.code.name), 336},
    {FIELD(objects.code.line_table), 344},
    {FIELD(objects.code.first_line), 352},
    {FIELD(walk.code_instructions), 384},
    {0, 0},
};

/* clang-format off */
static const struct python_version versions[] = {
    {9, LINES_LNOTAB, {
        .walk.runtime = {.finalizing = 16, .interpreters = 32, .running_thread = 568},
        .walk.thread = {.interpreter = 16, .id = 176, .frame = 24},
        .walk.frame = {.caller = 24, .code = 32, .instruction = 104, .index_unit = 1,
                       .grouping = PYTHON_FRAME_PER_CALL},
        .objects.code = {.name = 112, .file = 104, .first_line = 40, .line_table = 120},
        .objects.ascii_text = 48, .objects.other_text = 72,
    }, NULL},
    {10, LINES_RANGES, {
        .walk.runtime = {.finalizing = 16, .interpreters = 32, .running_thread = 568},
        .walk.thread = {.interpreter = 16, .id = 176, .frame = 24},
        .walk.frame = {.caller = 24, .code = 32, .instruction = 96, .index_unit = 2,
                       .grouping = PYTHON_FRAME_PER_CALL},
        .objects.code = {.name = 112, .file = 104, .first_line = 40, .line_table = 120},
        .objects.ascii_text = 48, .objects.other_text = 72,
    }, NULL},
    {11, LINES_LOCATIONS, {
        .walk.runtime = {.finalizing = 24, .interpreters = 40, .running_thread = 576},
        .walk.thread = {.interpreter = 16, .id = 152, .frame = 56, .frame_is_indirect = true,
                        .inner_frame = 8},
        .walk.frame = {.caller = 48, .code = 32, .instruction = 56, .owner = 69, .entry_flag = 68,
                       .grouping = PYTHON_ENTRY_FLAG},
        .walk.code_instructions = 184,
        .objects.code = {.name = 128, .file = 112, .first_line = 72, .line_table = 136},
        .objects.ascii_text = 48, .objects.other_text = 72,
    }, NULL},
    {12, LINES_LOCATIONS, {
        .walk.runtime = {.finalizing = 24, .interpreters = 40},
        .walk.thread = {.interpreter = 16, .id = 136, .frame = 56, .frame_is_indirect = true,
                        .inner_frame = 0},
        .walk.frame = {.caller = 8, .code = 0, .instruction = 56, .owner = 70,
                       .grouping = PYTHON_ENTRY_FRAME},
        .walk.code_instructions = 192,
        .objects.code = {.name = 128, .file = 112, .first_line = 68, .line_table = 136},
        .objects.ascii_text = 40, .objects.other_text = 56,
    }, NULL},
    {13, LINES_LOCATIONS, {
        .walk.frame.grouping = PYTHON_ENTRY_FRAME,
        .objects.ascii_text = 40, .objects.other_text = 56,
    }, published_3_13},
    {14, LINES_LOCATIONS, {
        .walk.frame.grouping = PYTHON_ENTRY_FRAME,
        .objects.ascii_text = 40, .objects.other_text = 56,
    }, published_3_14},
};
/* clang-format on */

_Static_assert(COUNT_OF(versions) == PYTHON_NEWEST_MINOR - PYTHON_OLDEST_MINOR + 1,
               "messages name this range");

const struct python_version *python_version_find(int minor)
{
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        if (versions[i].minor == minor)
            return &versions[i];
    return NULL;
}

bool python_take_published(const struct python_version *version,
                           const uint64_t runtime[PYTHON_PUBLISHED_WORDS],
                           struct python_layout *layout)
{
    if (memcmp(runtime, "xdebugpy", 8) != 0)
        return false;
    for (const struct published_offset *row = version->published; row->position; row++) {
        uint64_t value = runtime[row->position / 8];
        if (value > UINT16_MAX)
            return false;
        memcpy((char *)layout + row->field, &(uint16_t){(uint16_t)value}, sizeof(uint16_t));
    }
    return true;
}
