#include "tracer/capture/remote_stack.h"

#include <unistd.h>

/* A frame's saved registers are read after its end is known, and lie just below that. */
enum { LOOK_BACK = 64 };

static bool move(struct stack_window *window, uint64_t address)
{
    struct remote_stack *stack = (struct remote_stack *)window;
    uint64_t low = address % CPU_PAGE < LOOK_BACK ? cpu_page_down(address) : address - LOOK_BACK;
    ssize_t got = address < CPU_ADDRESS_LIMIT
                      ? pread(stack->memory, stack->words, sizeof stack->words, (off_t)low)
                      : -1;
    window->low = low;
    window->size = got > 0 ? (uint64_t)got : 0;
    window->shift = (uintptr_t)stack->words - low;
    return address - low < window->size;
}

void remote_stack_init(struct remote_stack *stack, int memory)
{
    stack->window = (struct stack_window){.move = move};
    stack->memory = memory;
}
