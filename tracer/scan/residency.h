/* Says what each resident page of an image is used for. */
#pragma once

#include "tracer/scan/graph/graph.h"

/*
 * Fills the result's `rss_bytes`, `memory` and `unknown_bytes`, its allocators' releasable bytes
 * and its groups' pinned bytes. Each node's `owner` is the index of its group.
 */
void residency_account(const struct graph *graph, struct scan_result *result);

/* Fills `fragmented` and `advice`, from the figures above. */
void residency_advise(struct scan_result *result);
