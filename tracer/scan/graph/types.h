/* Names blocks by what is in them: a C++ class by its vtable, or text. */
#pragma once

#include "tracer/scan/graph/graph.h"

/* Sets `text_type`, and the type of each block that has none and can be told. */
void types_name(struct graph *graph);
