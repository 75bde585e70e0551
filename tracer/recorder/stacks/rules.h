/* Works out how to unwind from each return address of one process, and publishes that. */
#pragma once

#include "tracer/protocol/channel.h"
#include "tracer/recorder/hooks/modules.h"
#include "tracer/recorder/ledger/address_set.h"
#include "tracer/recorder/stacks/guess.h"

struct return_address {
    uint64_t pc;
    union rule rule;   /* RULE_UNKNOWN until it is asked for */
    uint32_t location; /* likewise 0; for the unwinder to fill in */
    bool has_cfi;
    bool guessed; /* the rule may skip callers */
};

struct rules {
    struct modules *modules;
    const struct channel_view *view;
    struct hash_table addresses;
    struct address_set in_order; /* the same */
    uint32_t mask;
    uint32_t published;
    uint64_t evictions;
    enum jit_habit jit_habit;
};

/* `rules` must stay where it is, since `modules` tells it of changes. */
void rules_init(struct rules *rules, struct modules *modules, const struct channel_view *view);
void rules_destroy(struct rules *rules);

/* Each is valid until the next call. rules_for may read the process, which must be waiting. */
struct return_address *rules_entry(struct rules *rules, uint64_t pc);
const struct return_address *rules_for(struct rules *rules, uint64_t pc);

/* For generated code that has been replaced: its rule and its location are found anew. */
void rules_forget_address(struct rules *rules, uint64_t pc);

void rules_add_probe_frame(struct rules *rules, uint64_t pc, int32_t size);
