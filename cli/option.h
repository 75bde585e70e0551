/* A row of a command's table of options, and the ways of storing a value that rows share. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

struct command_option {
    const char *name;  /* without the dashes; NULL ends a table */
    char letter;       /* 0 if it has no short form */
    const char *value; /* "SIZE", or "a|b" for a choice; NULL if it takes none */
    const char *help;
    /* Stores the option at `place`. If it returns false, the usage was wrong. */
    bool (*set)(void *place, const char *value, struct error *error);
    size_t offset; /* of that place in the settings; with 0, `set` may take all of them */
};

/* A table of options, and the settings that they fill. */
struct option_group {
    const struct command_option *options;
    void *settings;
};

/* Each of these ends a row, and does not compile unless the member has the type that it stores. */
#define OPTION_FLAG(settings, member) OPTION_SETS(option_set_flag, bool, settings, member)
#define OPTION_TIME(settings, member) OPTION_SETS(option_set_time, int64_t, settings, member)
#define OPTION_SIZE(settings, member) OPTION_SETS(option_set_size, int64_t, settings, member)
#define OPTION_COUNT(settings, member) OPTION_SETS(option_set_count, int64_t, settings, member)
#define OPTION_TEXT(settings, member) OPTION_SETS(option_set_text, const char *, settings, member)
#define OPTION_LIST(settings, member) OPTION_SETS(option_add_text, const char **, settings, member)

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define OPTION_SETS(function, type, settings, member)                                              \
    .set = function, .offset = _Generic(((settings *)0)->member, type : offsetof(settings, member))
/* NOLINTEND(bugprone-macro-parentheses) */

bool option_set_flag(void *flag, const char *value, struct error *error);
bool option_set_time(void *ns, const char *value, struct error *error);
bool option_set_size(void *bytes, const char *value, struct error *error);
bool option_set_count(void *count, const char *value, struct error *error);

/* Borrows the value, which must not be empty. */
bool option_set_text(void *text, const char *value, struct error *error);

/* Adds the borrowed value to an stb_ds array, which the command frees. */
bool option_add_text(void *texts, const char *value, struct error *error);
