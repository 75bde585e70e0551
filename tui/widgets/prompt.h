/* A line of input, with the usual editing keys and a history. */
#pragma once

#include <stddef.h>

#include "tui/widgets/draw.h"

enum { PROMPT_MAX_BYTES = 4096 };

/* Starts as all zeros. */
struct prompt {
    char text[PROMPT_MAX_BYTES];
    size_t cursor;
    bool is_suggestion; /* so typing replaces the text */
    char **history;     /* an stb_ds array, the latest last */
    ptrdiff_t recalled; /* how many entries back the text is from */
};

void prompt_free(struct prompt *prompt);

/* Replaces the text, with as much of `text` as fits. */
void prompt_set(struct prompt *prompt, const char *text);

/* The same, for text that the first letter typed replaces. */
void prompt_suggest(struct prompt *prompt, const char *text);

/* Adds the text to the history. */
void prompt_remember(struct prompt *prompt);

/* Returns false if the key is not one that edits. */
bool prompt_key(struct prompt *prompt, int key);

/* Draws the label and the text, scrolled so that the cursor shows. */
void prompt_draw(const struct prompt *prompt, struct pen pen, const char *label);
