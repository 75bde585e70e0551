#include "cli/formats/rows.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/containers.h"
#include "common/lines.h"
#include "common/text.h"

/* A table is printed this many rows at a time, so that any number of them fits in memory. */
enum { ROWS_AT_ONCE = 2000 };

static void print_table_so_far(struct rows_writer *writer)
{
    char **lines = NULL;
    table_drain(&writer->table, &lines);
    FOR_EACH (line, lines)
        puts(*line);
    lines_free(lines);
}

static void begin_table(void *context, const char *const *names, size_t count)
{
    struct rows_writer *writer = context;
    if (writer->results++)
        putchar('\n');
    writer->table = (struct table){.columns = count};
    for (size_t i = 0; i < count; i++)
        table_add(&writer->table, names[i], false);
}

static bool table_row(void *context, const struct sql_value *values)
{
    struct rows_writer *writer = context;
    for (size_t i = 0; i < writer->table.columns; i++)
        table_add(&writer->table, values[i].type == SQL_NULL ? "NULL" : values[i].text,
                  values[i].type == SQL_NUMBER);
    if (table_rows(&writer->table) == ROWS_AT_ONCE)
        print_table_so_far(writer);
    return !ferror(stdout);
}

static void end_table(void *context)
{
    struct rows_writer *writer = context;
    print_table_so_far(writer);
    table_free(&writer->table);
}

/* A spreadsheet would run it, quoted or not. */
static bool looks_like_formula(const char *text)
{
    return *text == '=' || (*text && strchr("+-@", *text) && strpbrk(text, "(|"));
}

static void csv_field(const struct sql_value *value, bool last, bool on_terminal)
{
    AUTO_FREE char *printable = on_terminal ? text_printable(value->text) : NULL;
    const char *text = printable ? printable : value->text;
    bool quoted = value->type == SQL_TEXT && (!*text || strpbrk(text, ",\"\r\n"));
    printf("%s%s", quoted ? "\"" : "", looks_like_formula(text) ? "'" : "");
    for (; *text; text++) {
        if (*text == '"')
            putchar('"');
        putchar(*text);
    }
    printf("%s%c", quoted ? "\"" : "", last ? '\n' : ',');
}

static void begin_csv(void *context, const char *const *names, size_t count)
{
    struct rows_writer *writer = context;
    writer->columns = count;
    writer->on_terminal = isatty(STDOUT_FILENO);
    for (size_t i = 0; i < count; i++)
        csv_field(&(struct sql_value){SQL_TEXT, names[i]}, i + 1 == count, writer->on_terminal);
}

static bool csv_row(void *context, const struct sql_value *values)
{
    const struct rows_writer *writer = context;
    for (size_t i = 0; i < writer->columns; i++)
        csv_field(&values[i], i + 1 == writer->columns, writer->on_terminal);
    return !ferror(stdout);
}

static void begin_json(void *context, const char *const *names, size_t count)
{
    struct rows_writer *writer = context;
    writer->names = names;
    writer->columns = count;
    writer->json = (struct json){.out = stdout};
    json_begin_list(&writer->json, NULL);
}

static bool json_row(void *context, const struct sql_value *values)
{
    struct rows_writer *writer = context;
    json_begin_object(&writer->json, NULL);
    for (size_t i = 0; i < writer->columns; i++) {
        if (values[i].type == SQL_TEXT)
            json_string(&writer->json, writer->names[i], values[i].text);
        else
            json_literal(&writer->json, writer->names[i],
                         values[i].type == SQL_NULL ? "null" : values[i].text);
    }
    json_end(&writer->json);
    return !ferror(stdout);
}

static void end_json(void *context)
{
    json_end(&((struct rows_writer *)context)->json);
}

struct sql_sink rows_sink(struct rows_writer *writer)
{
    const struct sql_sink sinks[] = {
        [ROWS_TABLE] = {begin_table, table_row, end_table, writer},
        [ROWS_CSV] = {begin_csv, csv_row, NULL, writer},
        [ROWS_JSON] = {begin_json, json_row, end_json, writer},
    };
    return sinks[writer->format];
}
