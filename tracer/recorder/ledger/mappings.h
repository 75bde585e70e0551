/* Blocks of kind mmap, which are ranges that can be freed in part. Private to this folder. */
#pragma once

#include "tracer/recorder/ledger/ledger.h"

/* Nothing may be live in the range. With no `call`, it is from before the recording. */
void mappings_add(struct ledger *ledger, const struct ledger_call *call, uint64_t start,
                  uint64_t end);

/* Frees what was in the range at the call's time. Returns whether there was anything. */
bool mappings_remove(struct ledger *ledger, const struct ledger_call *call, uint64_t start,
                     uint64_t end);

bool mappings_hold(struct ledger *ledger, uint64_t address);
void mappings_destroy(struct ledger *ledger);
