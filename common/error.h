/* Errors travel up as text; only cli/ prints them. */
#pragma once

#include <stdbool.h>

/* A message names the action, the cause and the remedy, with no prefix and no full stop. */
struct error {
    char message[1024];
};

/* Formats the message. The arguments may include the old message, to add context to it. */
__attribute__((format(printf, 2, 3))) void error_set(struct error *error, const char *format, ...);

/* For `return FAIL(error, ...)` in a function that returns whether it succeeded. */
#define FAIL(error, ...) (error_set(error, __VA_ARGS__), false)
