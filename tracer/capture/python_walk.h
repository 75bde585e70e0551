/* Walks a thread's Python frames; tracer/protocol/python.h has the whole picture. Freestanding. */
#pragma once

#include "tracer/capture/python_thread.h"
#include "tracer/protocol/request.h"

/* From 3.14 on, a frame keeps flags in the low bits of its pointer to its code. */
enum { PYTHON_POINTER_TAGS = 3, PYTHON_CODE_REQUESTS = 3 };

HOT uint32_t python_known_code(struct python_channel *python, uint64_t code)
{
    const uint64_t *bucket = python_code_bucket(python, code);
    for (int way = 0; way < PYTHON_CODE_WAYS; way++) {
        uint32_t id = python_code_id(SHARED_LOAD(bucket[way]), code);
        if (id)
            return id;
    }
    return 0;
}

/* To be called as the interpreter begins to free a code object. */
static inline void python_forget_code(struct python_channel *python, uint64_t code)
{
    uint64_t *bucket = python_code_bucket(python, code);
    for (int way = 0; way < PYTHON_CODE_WAYS; way++)
        if (python_code_id(SHARED_LOAD(bucket[way]), code))
            SHARED_STORE(bucket[way], 0);
}

/* Returns 0 if it is no code object. Other threads' requests may displace the answer. */
SELDOM uint32_t python_request_code(const struct channel_view *view, uint64_t code)
{
    uint32_t id = 0;
    for (int i = 0;
         !id && i < PYTHON_CODE_REQUESTS && request_ask(view, REQUEST_PYTHON_CODE, NULL, code); i++)
        id = python_known_code(&view->shared->python, code);
    return id;
}

/* Describes the interpreter's frame at `address`, or returns false if there is none. */
HOT bool python_read_frame(const struct channel_view *view, const struct python_reader *reader,
                           const struct python_offsets *offsets, uint64_t address,
                           union python_frame *frame)
{
    enum python_grouping grouping = offsets->frame.grouping;
    uint8_t owner = 0;
    if (grouping != PYTHON_FRAME_PER_CALL)
        owner = (uint8_t)python_field(reader, address + offsets->frame.owner);
    if (grouping == PYTHON_ENTRY_FRAME && owner >= PYTHON_OWNER_C_STACK) {
        *frame = (union python_frame){.ends_call = true};
        return true;
    }

    uint64_t code = python_word(reader, address + offsets->frame.code);
    code &= ~(uint64_t)PYTHON_POINTER_TAGS;
    if (!code || !python_is_word_address(code))
        return false;
    uint32_t id = python_known_code(reader->python, code);
    if (__builtin_expect(!id, 0) && !(id = python_request_code(view, code)))
        return false;

    uint64_t instruction = python_word(reader, address + offsets->frame.instruction);
    bool ends_call = grouping == PYTHON_FRAME_PER_CALL ||
                     (grouping == PYTHON_ENTRY_FLAG &&
                      (uint8_t)python_field(reader, address + offsets->frame.entry_flag));
    uint64_t offset = grouping == PYTHON_FRAME_PER_CALL
                          ? instruction * offsets->frame.index_unit
                          : instruction - code - offsets->code_instructions;
    *frame = (union python_frame){.offset = (int32_t)offset,
                                  .code = id & ((1 << PYTHON_CODE_ID_BITS) - 1),
                                  .ends_call = ends_call,
                                  .in_generator = owner == PYTHON_OWNER_GENERATOR};
    return true;
}

/* Describes the frame at `*address`, and moves that on to its caller. */
HOT bool python_step(const struct channel_view *view, const struct python_reader *reader,
                     const struct python_offsets *offsets, uint64_t *address,
                     union python_frame *frame)
{
    return python_read_frame(view, reader, offsets, *address, frame) &&
           python_read(reader, *address + offsets->frame.caller, address);
}

/*
 * Adds the frames from the one at `address` outwards to `*hash`, and sends them as `list` unless
 * that is NULL. The depth bounds the walk, also where the frames form a circle.
 */
HOT enum walk_end python_walk(const struct channel_view *view, const struct python_reader *reader,
                              uint64_t address, struct send_list *list, uint64_t *hash)
{
    enum walk_end end = WALK_WHOLE;
    /* Each frame that is shown may have an entry frame beside it. */
    uint32_t room = 2 * view->depth < CHANNEL_MOST_DEPTH ? 2 * view->depth : CHANNEL_MOST_DEPTH;
    /* A copy, so that the offsets which are used are those that were checked. */
    const struct python_offsets offsets = reader->python->offsets;
    uint64_t last_offset = offsets.frame.caller | offsets.frame.code | offsets.frame.instruction |
                           offsets.frame.owner | offsets.frame.entry_flag;
    struct python_reader trusting = {reader->python, .trusts = true};
    while (address) {
        union python_frame frame;
        if (room-- == 0) {
            end = WALK_TOO_DEEP;
            break;
        }
        if (!(python_may_trust(reader, address, last_offset)
                  ? python_step(view, &trusting, &offsets, &address, &frame)
                  : python_step(view, reader, &offsets, &address, &frame))) {
            end = WALK_BROKEN;
            break;
        }
        *hash = walk_add_frame(*hash, frame.word);
        if (list)
            send_list_add(view, list, frame.word);
    }
    *hash = channel_mix(*hash, end);
    *hash += *hash == STACK_NONE;
    return end;
}

/* The address of the calling thread's innermost frame, or 0. */
HOT uint64_t python_innermost_frame(const struct python_reader *reader)
{
    struct python_channel *python = reader->python;
    uint64_t runtime = SHARED_LOAD(python->runtime);
    if (!runtime)
        return 0;
    uint64_t state = python_thread_state(reader, runtime);
    uint64_t frame = state ? python_word(reader, state + python->offsets.thread.frame) : 0;
    return frame && python->offsets.thread.frame_is_indirect
               ? python_word(reader, frame + python->offsets.thread.inner_frame)
               : frame;
}
