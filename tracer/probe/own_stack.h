/* A window on the probe's own stack, which never lets it read what would fault. */
#pragma once

#include "tracer/capture/readable.h"
#include "tracer/capture/walk.h"
#include "tracer/protocol/probe.h"

#define OWN_STACK_REACH (UINT64_C(256) << 20)

SELDOM bool own_stack_move(struct stack_window *window, uint64_t address)
{
    if (!page_is_readable(cpu_page_down(address)))
        return false;
    window->low = cpu_page_down(address);
    window->size = CPU_PAGE;
    return true;
}

/* Whether `sp` is on the thread's own stack, and not on a coroutine's or a signal stack. */
SELDOM bool own_stack_extend(struct probe_thread *thread, uint64_t sp)
{
    if (thread->top - sp > OWN_STACK_REACH || sp <= thread->floor)
        return false;
    for (uint64_t page = cpu_page_down(sp) + CPU_PAGE; page < thread->low; page += CPU_PAGE) {
        if (!page_is_readable(page)) {
            thread->floor = page;
            return false;
        }
    }
    thread->low = cpu_page_down(sp);
    return true;
}

HOT struct stack_window own_stack(struct probe_thread *thread, uint64_t sp)
{
    bool known = (sp >= thread->low && sp < thread->top) || own_stack_extend(thread, sp);
    uint64_t end = known ? thread->top : cpu_page_down(sp) + CPU_PAGE;
    return (struct stack_window){.low = sp, .size = end - sp, .move = own_stack_move};
}
