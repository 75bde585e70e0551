#include "tracer/holder/signal_frames.h"

#include <unistd.h>

#include "common/containers.h"
#include "tracer/arch/registers.h"

/* How deep a handler's own stack is taken to be. */
enum { REACH_WORDS = (64 << 10) / 8 };

struct signal_frame *signal_frames_find(int memory, uint64_t sp)
{
    AUTO_FREE uint64_t *words = xrealloc(NULL, REACH_WORDS * sizeof *words);
    sp -= sp % sizeof *words;
    ssize_t count = pread(memory, words, REACH_WORDS * sizeof *words, (off_t)sp) / 8;
    struct signal_frame *frames = NULL;
    for (ssize_t i = 0; i + 3 <= count; i++)
        if (registers_is_signal_pc(words + i))
            arrput(frames, ((struct signal_frame){words[i], sp + 8 * (uint64_t)i}));
    return frames;
}
