/* Taking over the terminal, giving it back however the program ends, and reading its keys. */
#pragma once

#include <curses.h>

#include "common/error.h"

/* A key is a character's code, or one of these. */
#define CONTROL(letter) ((letter)&0x1f)
#define SPECIAL(curses_key) (-(curses_key))
enum { NO_KEY = 0, ESCAPE = 27, WHEEL_UP = -1, WHEEL_DOWN = -2, CLICK = -3, HANGUP = -4 };

struct input {
    int key;
    int y, x; /* of a CLICK */
};

bool terminal_start(struct error *error);
void terminal_stop(void);

/* Waits for a key, for ever if `milliseconds` is negative. Enter is '\r' on every terminal. */
struct input terminal_read(int milliseconds);

/* Stops the job, as Ctrl-Z does, and returns when it goes on. */
void terminal_suspend(void);

/* Lends the terminal to a program, and waits for it. Returns its wait status, or -1. */
int terminal_run(char *const argv[]);
