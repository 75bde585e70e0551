/* What to do at each kind of stop. */
#pragma once

#include "tracer/holder/state.h"

void stops_handle(struct holder *holder, const struct stop *stop);

/* Finds a space for each task that has waited too long for its parent to tell of it. */
void stops_adopt_strays(struct holder *holder, int64_t now);
