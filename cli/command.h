/* A command is a table of options and a function. Parsing and --help are made from the table. */
#pragma once

#include "cli/option.h"

enum exit_status {
    EXIT_OK = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_OVER_LIMIT = 3,
    EXIT_INCOMPLETE = 4,
    EXIT_LAUNCH_FAILED = 125,
};

struct command {
    const char *name;    /* NULL for recording, which has no command word */
    const char *usage;   /* what follows the name, such as "[OPTION...] [FILE]" */
    const char *summary; /* one line */
    /* argv[0] is the command's name. Returns the exit status. */
    int (*run)(int argc, char **argv);
};

extern const struct command record_command, stop_command, view_command, report_command, sql_command,
    leaks_command, diff_command, export_command, symbolize_command, watch_command, scan_command;

/* The command of this name, or NULL. */
const struct command *command_find(const char *name);

/*
 * Applies the options in argv, from `groups`, which ends with an empty group. Returns the index of
 * the first operand; the rest follow it. Exits after --help, and after wrong usage, which includes
 * more than `most_operands` operands.
 */
int command_parse(const struct command *command, const struct option_group *groups,
                  int most_operands, int argc, char **argv);

/* Prints "alloctrace: " and the message to standard error, safe for a terminal. */
__attribute__((format(printf, 1, 2))) void command_say(const char *format, ...);

/* From now on, those messages go to syslog instead. */
void command_say_to_syslog(void);

/* Prints the error, and returns EXIT_FAILED. */
int command_fail(const struct error *error);

/* Prints the message and where to find help, and exits with EXIT_USAGE. */
__attribute__((noreturn, format(printf, 2, 3))) void command_misused(const struct command *command,
                                                                     const char *format, ...);
