/* The source file of a frame, if this machine has it. */
#pragma once

#include "db/read/profile.h"
#include "tui/widgets/draw.h"

/* Fills the area with numbered lines around the frame's own, or says why it cannot. */
void source_draw(const struct frame *frame, struct area area);

/* Runs $EDITOR, or else $VISUAL or vi, at the frame's line. */
bool source_edit(const struct frame *frame, struct error *error);
