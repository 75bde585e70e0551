/* Where the signal handlers that a thread is running will return to. */
#pragma once

#include "tracer/arch/registers.h"
#include "tracer/holder/state.h"
#include "tracer/linux/proc.h"

struct signal_frame {
    uint64_t sp, pc;
    uint64_t pc_at; /* where on the stack the pc is kept */
};

/* An stb_ds array, for the caller to free. It may include frames of handlers that have returned. */
struct signal_frame *signal_frames_find(const struct task *task, const struct registers *registers,
                                        const struct mapping *maps);

/* At the delivery of a signal. */
void signal_frames_note(struct task *task, const struct registers *registers);

/* Whether a handler of a held task may yet return into our code. */
bool signal_frames_need_us(const struct task *task, const struct registers *registers,
                           const struct mapping *maps);
