/* What the holder and the recorder must both know of the two ways of hooking. */
#pragma once

#include "tracer/protocol/options.h"

enum engine_kind { ENGINE_BREAKPOINT, ENGINE_FAST };

struct engine_traits {
    enum engine_kind kind;
    const char *name;   /* as in a trace */
    bool stops_threads; /* at every event, so the holder's time is time that the target loses */
    bool patches_jumps; /* several bytes of each entry are replaced, which takes checks */
    bool needs_landing; /* calls return through our code, and exceptions have to pass that */
    bool needs_signal_hooks; /* on the calls of rt_sigaction and rt_sigprocmask */
};

static inline const struct engine_traits *engine_traits(const struct trace_options *options)
{
    static const struct engine_traits traits[] = {
        {.kind = ENGINE_BREAKPOINT,
         .name = "breakpoint",
         .stops_threads = true,
         .needs_signal_hooks = true},
        {.kind = ENGINE_FAST, .name = "fast", .patches_jumps = true, .needs_landing = true},
    };
    return &traits[options->fast ? ENGINE_FAST : ENGINE_BREAKPOINT];
}
