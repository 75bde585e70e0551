#include "cli/command.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <syslog.h>

#include "common/containers.h"
#include "common/lines.h"
#include "common/text.h"

enum { FIRST_LONG_KEY = 256, HELP_COLUMN = 28 };

static const struct command *const commands[] = {
    &scan_command, &view_command,   &report_command,    &sql_command,  &leaks_command,
    &diff_command, &export_command, &symbolize_command, &stop_command, &watch_command,
};

static const struct command_option help_option = {"help", 'h', NULL, "print this help",
                                                  .set = NULL};

struct bound_option {
    const struct command_option *option;
    void *settings;
};

const struct command *command_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}

static bool says_to_syslog;

void command_say_to_syslog(void)
{
    openlog("alloctrace", LOG_PID, LOG_DAEMON);
    says_to_syslog = true;
}

void command_say(const char *format, ...)
{
    char message[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    char *printable = text_printable(message);
    if (says_to_syslog)
        syslog(LOG_DAEMON | LOG_WARNING, "%s", printable);
    else
        fprintf(stderr, "alloctrace: %s\n", printable);
    free(printable);
}

int command_fail(const struct error *error)
{
    command_say("%s", error->message);
    return EXIT_FAILED;
}

void command_misused(const struct command *command, const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    command_say("%s (see 'alloctrace %s%s--help')", message, command->name ? command->name : "",
                command->name ? " " : "");
    exit(EXIT_USAGE);
}

static void print_option(const struct command_option *option)
{
    int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    width += printf("--%s", option->name);
    if (option->value)
        width += printf(" %s", option->value);
    if (width > HELP_COLUMN - 2) {
        putchar('\n');
        width = 0;
    }
    printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
}

static void print_help(const struct command *command, const struct bound_option *options)
{
    printf("Usage: alloctrace %s%s%s\n\n%s\n", command->name ? command->name : "",
           command->name ? " " : "", command->usage, command->summary);
    if (!command->name) {
        printf("\nCommands, each with its own --help:\n");
        for (size_t i = 0; i < COUNT_OF(commands); i++)
            printf("  %-11s%s\n", commands[i]->name, commands[i]->summary);
    }
    printf("\nOptions:\n");
    FOR_EACH (bound, options)
        print_option(bound->option);
    printf("\nSee alloctrace(1) for more, and alloctrace-db(5) for the SQL views.\n");
}

static const struct bound_option *find_option(const struct bound_option *options, int key)
{
    FOR_EACH (bound, options)
        if (key == FIRST_LONG_KEY + (bound - options) || (key && key == bound->option->letter))
            return bound;
    return NULL;
}

/* getopt takes any start of a name that fits one option, and does not say when it fits more. */
__attribute__((noreturn)) static void
refuse_unknown(const struct command *command, const struct bound_option *options, const char *word)
{
    const char *start = word + strspn(word, "-");
    size_t length = strcspn(start, "=");
    AUTO_FREE char *names = NULL;
    FOR_EACH (bound, options)
        if (length && strncmp(bound->option->name, start, length) == 0)
            lines_extend(&names, "%s--%s", names ? " or " : "", bound->option->name);
    if (names)
        command_misused(command, "'%s' could be %s", word, names);
    command_misused(command, "unknown option '%s'", word);
}

static void apply(const struct command *command, const struct bound_option *options, int key,
                  const char *word)
{
    const struct bound_option *bound =
        find_option(options, key == '?' || key == ':' ? optopt : key);
    struct error error;
    if (!bound && optopt)
        command_misused(command, "unknown option '-%c'", optopt);
    if (!bound)
        refuse_unknown(command, options, word);
    if (key == ':')
        command_misused(command, "--%s needs a value: %s", bound->option->name,
                        bound->option->value);
    if (key == '?')
        command_misused(command, "--%s takes no value", bound->option->name);
    if (bound->option == &help_option) {
        print_help(command, options);
        exit(EXIT_OK);
    }
    if (!bound->option->set((char *)bound->settings + bound->option->offset, optarg, &error))
        command_misused(command, "--%s: %s", bound->option->name, error.message);
}

int command_parse(const struct command *command, const struct option_group *groups,
                  int most_operands, int argc, char **argv)
{
    struct bound_option *options = NULL;
    for (; groups->options; groups++)
        for (const struct command_option *option = groups->options; option->name; option++)
            arrput(options, ((struct bound_option){option, groups->settings}));
    arrput(options, ((struct bound_option){&help_option, NULL}));

    /* A recording stops at the first operand, since what follows belongs to the traced command. */
    char *letters = xcalloc(arrlenu(options) * 2 + 3, 1);
    char *next = stpcpy(letters, command->name ? ":" : "+:");
    struct option *longs = xcalloc(arrlenu(options) + 1, sizeof *longs);
    for (int i = 0; i < arrlen(options); i++) {
        const struct command_option *option = options[i].option;
        longs[i] = (struct option){option->name, option->value ? required_argument : no_argument,
                                   NULL, FIRST_LONG_KEY + i};
        if (option->letter)
            *next++ = option->letter;
        if (option->letter && option->value)
            *next++ = ':';
    }

    for (int key; (key = getopt_long(argc, argv, letters, longs, NULL)) != -1;)
        apply(command, options, key, argv[optind - 1]);
    if (argc - optind > most_operands)
        command_misused(command, "unexpected argument '%s'", argv[optind + most_operands]);
    free(letters);
    free(longs);
    arrfree(options);
    return optind;
}
