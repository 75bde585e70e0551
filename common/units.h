/* Sizes, times and counts as people type and read them. */
#pragma once

#include <stdint.h>

#include "common/error.h"

/* `512K`, `1.5GiB`, `2mb` or a number of bytes; every unit is a power of 1024. */
bool units_parse_size(const char *text, int64_t *bytes, struct error *error);

/* `500ms`, `30s`, `5m`, `2h` or a number of seconds. */
bool units_parse_time(const char *text, int64_t *ns, struct error *error);

/* A whole decimal number from `least` to `most`. */
bool units_parse_integer(const char *text, int64_t least, int64_t most, int64_t *value,
                         struct error *error);

/* Returned by value, so that `units_size(n).text` can be an argument of printf. */
struct units_text {
    char text[32];
};

struct units_text units_size(int64_t bytes);  /* 512 B, 1.5 MiB, -12.0 KiB */
struct units_text units_time(int64_t ns);     /* 250 ns, 1.5 ms, 12.0 s, 3m05s, 2h10m */
struct units_text units_count(int64_t count); /* 1,234,567 */
