/* What the keys do, where the current view has no use of its own for them. */
#pragma once

#include "tui/views/view.h"

void actions_do(struct browser *browser, enum action action);

/* Takes a key while the bottom line asks a question. */
void actions_answer(struct browser *browser, int key);
