/*
 * Pairs a free with an allocation that was seen at another layer.
 *
 * A program's own operator new often wraps malloc, and keeps a header before the block:
 *
 *     malloc's block:  | header | the wrapper's block |
 *
 * Only the outermost call is counted. But the compiler may have inlined one of new and delete and
 * not the other, and a delete that is not inlined frees the same memory at two addresses in turn.
 */
#pragma once

#include "tracer/recorder/ledger/live_blocks.h"

/* Whether a free of no live block only repeats, or announces, one that counts. */
bool layers_free_is_duplicate(struct live_blocks *blocks, const struct ledger_call *call,
                              uint64_t address);

/* The wrapper's block that lies just after a header at `address`; or NULL. */
struct block *layers_find_wrapped(struct live_blocks *blocks, const struct ledger_call *call,
                                  uint64_t address);
