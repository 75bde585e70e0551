#include "tracer/recorder/python/scopes.h"

#include <stdbool.h>
#include <string.h>

#include "common/containers.h"

/* A statement, which brackets, strings and backslashes may carry over several lines. */
struct statement {
    const char *start, *end; /* without the indentation */
    int indentation, last_line;
    char last_character; /* comments and spaces aside */
};

/* A def or a class. */
struct scope {
    const char *name;
    int name_length, indentation;
    bool is_function;
};

static const char *skip_string(const char *at, int *line)
{
    char quote = *at;
    size_t quotes = at[1] == quote && at[2] == quote ? 3 : 1;
    const char *opening = at;
    for (at += quotes; *at && strncmp(at, opening, quotes) != 0; at++) {
        at += *at == '\\' && at[1];
        *line += *at == '\n';
    }
    return *at ? at + quotes : at;
}

/* Reads from the start of line number `line`. */
static struct statement read_statement(const char *at, int line)
{
    size_t indentation = strspn(at, " \t\f");
    struct statement statement = {.start = at + indentation, .indentation = (int)indentation};
    int depth = 0;
    for (at = statement.start; *at && (*at != '\n' || depth > 0);) {
        if (*at == '#') {
            at += strcspn(at, "\n");
        } else if (*at == '"' || *at == '\'') {
            statement.last_character = *at;
            at = skip_string(at, &line);
        } else {
            if (*at == '\\' && (at[1] == '\n' || (at[1] == '\r' && at[2] == '\n')))
                at = strchr(at, '\n');
            depth += !!strchr("([{", *at) - !!strchr(")]}", *at);
            line += *at == '\n';
            if (!strchr(" \t\f\r\n", *at))
                statement.last_character = *at;
            at++;
        }
    }
    statement.end = at;
    statement.last_line = line;
    return statement;
}

static bool skip_keyword(const char **at, const char *keyword)
{
    size_t length = strlen(keyword);
    if (strncmp(*at, keyword, length) != 0 || !strspn(*at + length, " \t"))
        return false;
    *at += length + strspn(*at + length, " \t");
    return true;
}

static bool read_scope(const struct statement *statement, struct scope *scope)
{
    const char *at = statement->start;
    skip_keyword(&at, "async");
    bool is_function = skip_keyword(&at, "def");
    if (!is_function && !skip_keyword(&at, "class"))
        return false;
    *scope = (struct scope){at, (int)strcspn(at, " \t(:\r\n"), statement->indentation, is_function};
    return true;
}

static char *join(const struct scope *scopes, const char *name)
{
    char *text = xstrdup(name);
    for (ptrdiff_t i = arrlen(scopes) - 1; i >= 0; i--) {
        AUTO_FREE char *inner = text;
        text = xformat("%.*s.%s%s", scopes[i].name_length, scopes[i].name,
                       scopes[i].is_function ? "<locals>." : "", inner);
    }
    return text;
}

/* Whether the statement could have made this code. The file may have changed since. */
static bool defines(const struct statement *statement, const char *name)
{
    struct scope scope;
    if (*name != '<')
        return read_scope(statement, &scope) && (size_t)scope.name_length == strlen(name) &&
               strncmp(scope.name, name, strlen(name)) == 0;
    const char *keyword = strcmp(name, "<lambda>") == 0 ? "lambda" : "for";
    return memmem(statement->start, (size_t)(statement->end - statement->start), keyword,
                  strlen(keyword));
}

char *scopes_qualify(const char *source, int first_line, const char *name)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (strncmp(source, byte_order_mark, strlen(byte_order_mark)) == 0)
        source += strlen(byte_order_mark);
    struct scope *open = NULL, scope;
    bool is_anonymous = *name == '<', found = false;
    for (int line = 1; *source && strcmp(name, "<module>") != 0;) {
        struct statement statement = read_statement(source, line);
        source = statement.end + (*statement.end == '\n');
        line = statement.last_line + 1;
        if (!statement.last_character)
            continue;
        while (arrlen(open) && arrlast(open).indentation >= statement.indentation)
            (void)arrpop(open);
        /* The code of a decorated function begins at its first decorator. */
        bool reached = line > first_line && (is_anonymous || *statement.start != '@');
        bool has_body = is_anonymous && statement.last_character != ':';
        if (read_scope(&statement, &scope) && (!reached || has_body))
            arrput(open, scope);
        if (reached) {
            found = defines(&statement, name);
            break;
        }
    }
    char *qualified = join(found ? open : NULL, name);
    arrfree(open);
    return qualified;
}
