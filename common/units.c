#include "common/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/memory.h"

struct unit {
    const char *spellings[5];
    int64_t factor;
};

static const struct unit size_units[] = {
    {{"", "b"}, 1},
    {{"k", "kb", "kib"}, INT64_C(1) << 10},
    {{"m", "mb", "mib"}, INT64_C(1) << 20},
    {{"g", "gb", "gib"}, INT64_C(1) << 30},
    {{"t", "tb", "tib"}, INT64_C(1) << 40},
};

static const struct unit time_units[] = {
    {{"ns"}, 1},
    {{"us", "µs"}, MICROSECOND},
    {{"ms"}, MILLISECOND},
    {{"", "s", "sec"}, SECOND},
    {{"m", "min"}, 60 * SECOND},
    {{"h"}, 3600 * SECOND},
    {{"d"}, 86400 * SECOND},
};

/* Not strtod, which follows the locale and accepts "inf", hex and exponents. */
static bool parse_quantity(const char *text, const struct unit *units, size_t count, int64_t *value)
{
    long double number = 0, divisor = 1;
    bool digits = false, point = false;
    for (; isdigit((unsigned char)*text) || (*text == '.' && !point); text++) {
        if (*text == '.') {
            point = true;
            continue;
        }
        digits = true;
        number = number * 10 + (*text - '0');
        divisor *= point ? 10 : 1;
    }
    text += strspn(text, " ");
    for (size_t i = 0; digits && i < count; i++) {
        for (const char *const *spelling = units[i].spellings; *spelling; spelling++) {
            long double scaled = number * (long double)units[i].factor / divisor + 0.5L;
            if (strcasecmp(text, *spelling) == 0 && scaled < 0x1p62L) {
                *value = (int64_t)scaled;
                return true;
            }
        }
    }
    return false;
}

bool units_parse_size(const char *text, int64_t *bytes, struct error *error)
{
    return parse_quantity(text, size_units, COUNT_OF(size_units), bytes) ||
           FAIL(error, "'%s' is not a size; write it like 4096, 512K or 1.5GiB", text);
}

bool units_parse_time(const char *text, int64_t *ns, struct error *error)
{
    return parse_quantity(text, time_units, COUNT_OF(time_units), ns) ||
           FAIL(error, "'%s' is not a time; write it like 500ms, 30s or 5m", text);
}

bool units_parse_integer(const char *text, int64_t least, int64_t most, int64_t *value,
                         struct error *error)
{
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (errno || end == text || *end || *value < least || *value > most)
        return FAIL(error, "'%s' is not a whole number from %" PRId64 " to %" PRId64, text, least,
                    most);
    return true;
}

static uint64_t magnitude(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

/* Integer arithmetic keeps the point a point in every locale. */
static struct units_text with_tenths(int64_t value, uint64_t unit, const char *name)
{
    struct units_text out;
    uint64_t tenths = (uint64_t)((long double)magnitude(value) * 10 / (long double)unit + 0.5L);
    snprintf(out.text, sizeof out.text, "%s%" PRIu64 ".%" PRIu64 " %s", value < 0 ? "-" : "",
             tenths / 10, tenths % 10, name);
    return out;
}

struct units_text units_size(int64_t bytes)
{
    static const char *const names[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    struct units_text out;
    if (magnitude(bytes) < 1024) {
        snprintf(out.text, sizeof out.text, "%" PRId64 " B", bytes);
        return out;
    }
    size_t step = 0;
    uint64_t unit = 1024;
    for (; (long double)magnitude(bytes) / (long double)unit >= 1023.95L; step++)
        unit *= 1024;
    return with_tenths(bytes, unit, names[step]);
}

struct units_text units_time(int64_t ns)
{
    struct units_text out;
    const char *sign = ns < 0 ? "-" : "";
    uint64_t span = magnitude(ns), seconds = span / SECOND;
    if (span < MICROSECOND)
        snprintf(out.text, sizeof out.text, "%" PRId64 " ns", ns);
    else if (span < MILLISECOND)
        return with_tenths(ns, MICROSECOND, "us");
    else if (span < SECOND)
        return with_tenths(ns, MILLISECOND, "ms");
    else if (seconds < 120)
        return with_tenths(ns, SECOND, "s");
    else if (seconds < 3600)
        snprintf(out.text, sizeof out.text, "%s%um%02us", sign, (unsigned)(seconds / 60),
                 (unsigned)(seconds % 60));
    else
        snprintf(out.text, sizeof out.text, "%s%uh%02um", sign, (unsigned)(seconds / 3600),
                 (unsigned)(seconds / 60 % 60));
    return out;
}

struct units_text units_count(int64_t count)
{
    struct units_text out = {{0}};
    char digits[24], *next = out.text;
    int length = snprintf(digits, sizeof digits, "%" PRIu64, magnitude(count));
    if (count < 0)
        *next++ = '-';
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    return out;
}
