/* Shows the progress of slow work, lets a key cancel it, and keeps the keys typed meanwhile. */
#pragma once

#include <stdint.h>

#include "db/read/trace.h"
#include "tui/terminal.h"

/* Starts as all zeros. */
struct busy {
    int64_t began_at, next_check;
    bool unasked; /* the work is a refresh: it shows nothing, and gives way to any key */
    bool cancelled;
    bool has_put_off;    /* so the view is to be prepared again as soon as it has been drawn */
    struct input *typed; /* an stb_ds array */
};

void busy_free(struct busy *busy);

/* Begins the work that one key, or one refresh, causes. */
void busy_begin(struct busy *busy, bool unasked);

/* What that work reports to. Once it is cancelled, it stays so until busy_begin. */
struct progress busy_progress(struct busy *busy);

/* Whether work that can wait should, so that the screen answers first. */
bool busy_put_off(struct busy *busy);

/* As terminal_read, but first gives the keys that were typed during the work. */
struct input busy_read(struct busy *busy, int milliseconds);
