/*
 * How `alloctrace scan FILE` asks a recorder for a scan: with a queued signal whose value holds the
 * order. The recorder answers in the trace's table scan_answers, under the order's token.
 */
#pragma once

#include <signal.h>

#include "tracer/protocol/options.h"

#define SCAN_ORDER_SIGNAL (SIGRTMIN + 4)

enum { SCAN_ORDER_TOKEN_BITS = 24, SCAN_ORDER_PAUSE_BITS = 37 };

/* An option that is 0 is left as the recording has it. */
union scan_order {
    uint64_t word;
    struct {
        uint64_t token : SCAN_ORDER_TOKEN_BITS; /* 0 asks for no answer */
        uint64_t max_pause_us : SCAN_ORDER_PAUSE_BITS;
        uint64_t method : 2;
        uint64_t contents : 1;
    };
};
