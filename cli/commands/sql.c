#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/formats/rows.h"
#include "cli/trace_operand.h"
#include "common/memory.h"

enum { MAX_QUERY_BYTES = 16 << 20 };

static bool set_format(struct rows_writer *writer, enum rows_format format, struct error *error)
{
    if (writer->format != ROWS_TABLE && writer->format != format)
        return FAIL(error, "give either --csv or --json");
    writer->format = format;
    return true;
}

static bool set_csv(void *writer, const char *value, struct error *error)
{
    (void)value;
    return set_format(writer, ROWS_CSV, error);
}

static bool set_json(void *writer, const char *value, struct error *error)
{
    (void)value;
    return set_format(writer, ROWS_JSON, error);
}

static const struct command_option options[] = {
    {"csv", 0, NULL, "write comma-separated values, with a header", .set = set_csv},
    {"json", 0, NULL, "write a JSON array with an object for each row", .set = set_json},
    {0},
};

/* `text` has room for one byte more than the limit, and a NUL. */
static bool read_query(char *text, struct error *error)
{
    if (isatty(STDIN_FILENO))
        command_say("type a query, such as 'SELECT * FROM totals', and then Ctrl-D");
    size_t length = fread(text, 1, MAX_QUERY_BYTES + 1, stdin);
    if (ferror(stdin))
        return FAIL(error, "cannot read the query from standard input: %s", strerror(errno));
    if (strlen(text) < length)
        return FAIL(error, "standard input holds a NUL byte, so it is no query");
    return length <= MAX_QUERY_BYTES || FAIL(error, "the query is over the limit of 16 MiB");
}

static int run(int argc, char **argv)
{
    struct rows_writer writer = {.format = ROWS_TABLE};
    int first = command_parse(&sql_command, (struct option_group[]){{options, &writer}, {0}}, 2,
                              argc, argv);
    if (first == argc)
        command_misused(&sql_command, "name the trace to query");

    struct error error;
    AUTO_TRACE struct trace *trace = trace_operand_open(argv[first], &FILTER_ALL, &error);
    if (!trace)
        return command_fail(&error);
    const char *query = argv[first + 1];
    AUTO_FREE char *input = NULL;
    if (!query || strcmp(query, "-") == 0) {
        trace_release(trace);
        query = input = xcalloc(MAX_QUERY_BYTES + 2, 1);
        if (!read_query(input, &error))
            return command_fail(&error);
    }
    struct sql_sink sink = rows_sink(&writer);
    return sql_run(trace, query, &sink, &error) ? EXIT_OK : command_fail(&error);
}

const struct command sql_command = {"sql", "[OPTION...] FILE [QUERY]",
                                    "run a read-only SQL query, from QUERY or standard input", run};
