/*
 * Writes JSON, and keeps track of its nesting and its commas:
 *
 *     struct json json = {.out = stdout};
 *     json_begin_object(&json, NULL);
 *     json_number(&json, "bytes", 12);
 *     json_end(&json);
 *
 * `name` is that of a member of an object, and NULL in a list or at the top. Each object in an
 * outer list gets a line of its own, and a line end follows the whole.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { JSON_MAX_DEPTH = 16 };

struct json {
    FILE *out;
    /* Private. */
    int depth;
    bool needs_comma;
    char closers[JSON_MAX_DEPTH];
};

void json_begin_object(struct json *json, const char *name);
void json_begin_list(struct json *json, const char *name);

/* Ends the innermost object or list. */
void json_end(struct json *json);

/* NULL is null. A byte that is not UTF-8 becomes U+FFFD. */
void json_string(struct json *json, const char *name, const char *text);

/* The same, but empty text is null too. */
void json_text(struct json *json, const char *name, const char *text);

void json_number(struct json *json, const char *name, int64_t value);

/* null unless the value is known. */
void json_number_if(struct json *json, bool known, const char *name, int64_t value);

void json_flag(struct json *json, const char *name, bool value);

/* A value that is JSON already, such as the digits of a fraction. */
void json_literal(struct json *json, const char *name, const char *literal);
