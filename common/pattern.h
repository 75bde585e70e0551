/* Patterns for names. Brackets and backslashes stand for themselves, since C++ names have them. */
#pragma once

#include <stdbool.h>

/* Whether all of `text` fits the pattern, in which * is any text and ? any one byte. */
bool pattern_match(const char *pattern, const char *text);

/* As LeakSanitizer's: whether `text` contains it, where * is any text and ^ and $ are its ends. */
bool pattern_find(const char *pattern, const char *text);
