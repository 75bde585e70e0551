#include "db/read/shorten.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "common/memory.h"

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* What follows the bracket that closes the one at `open`, or NULL if none does. */
static const char *after_brackets(const char *open)
{
    int angles = 0, others = 0;
    for (const char *at = open; *at; at++) {
        if (strchr("([{", *at))
            others++;
        else if (strchr(")]}", *at))
            others--;
        else if (!others && *at == '<')
            angles++;
        else if (!others && *at == '>' && at[-1] != '-')
            angles--;
        if (!angles && !others)
            return at + 1;
    }
    return NULL;
}

/* The length of an operator's name, whose brackets and spaces are not those of the syntax. */
static size_t operator_length(const char *text)
{
    /* The longest first, since template arguments may follow with no space. */
    static const char *const symbols[] = {"()", "<=>", "<<=", ">>=", "->*", "<<",
                                          ">>", "<=",  ">=",  "->",  "<",   ">"};
    const char *end = text + strlen("operator");
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        if (starts_with(end, symbols[i]))
            return (size_t)(end - text) + strlen(symbols[i]);
    return (size_t)(end - text) + (*end == ' ' ? strcspn(end, "(<") : strspn(end, "=-*[]"));
}

/* The length of a namespace that says nothing, if the text starts with one. */
static size_t idle_namespace_length(const char *text)
{
    static const char *const idle[] = {"(anonymous namespace)::", "__cxx11::", "__1::"};
    for (size_t i = 0; i < COUNT_OF(idle); i++)
        if (*text == *idle[i] && starts_with(text, idle[i]))
            return strlen(idle[i]);
    return 0;
}

static bool is_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

static void drop_rust_hash(char *name)
{
    size_t length = strlen(name), digits = 16;
    if (length > digits + 3 && starts_with(name + length - digits - 3, "::h") &&
        strspn(name + length - digits, "0123456789abcdef") == digits)
        name[length - digits - 3] = '\0';
}

/* Java's Order.<init> and JavaScript's Object.<anonymous> are names, and so is f.<locals>.g. */
static bool opens_template(const char *name, const char *at)
{
    if (*at != '<' || at == name || at[-1] == '.')
        return false;
    return at[-1] != ':' || !(starts_with(at, "<init>") || starts_with(at, "<clinit>"));
}

/* Copies `name` to `out`, which is as long. Returns false if it is no C++ or Rust name. */
static bool shorten(const char *name, char *out)
{
    char *next = out;
    bool qualified_path = *name == '<'; /* Rust's <Type as Trait>::method */
    bool has_parameters = false;
    for (const char *at = name; *at;) {
        const char *end = at + 1;
        bool starts_word = at == name || !is_word(at[-1]);
        if (starts_word && starts_with(at, "operator") && !is_word(at[8])) {
            end = at + operator_length(at);
            next = mempcpy(next, at, (size_t)(end - at));
            end += starts_with(end, " <");
        } else if (starts_word && idle_namespace_length(at)) {
            end = at + idle_namespace_length(at);
        } else if (*at == '(' || starts_with(at, "[abi:") || opens_template(name, at)) {
            if (!(end = after_brackets(at)))
                return false;
            if (*at == '<')
                next = stpcpy(next, "<>");
            has_parameters |= *at == '(';
            if (*at == '(' && starts_with(end, " const::"))
                end += strlen(" const");
        } else if (*at == ' ' && !qualified_path) {
            if (has_parameters &&
                (strchr("&[", *end) || starts_with(end, "const") || starts_with(end, "volatile")))
                break;
            if (!strchr(end, '('))
                return false;
            next = out; /* all so far was the return type */
            has_parameters = false;
        } else {
            *next++ = *at;
        }
        at = end;
    }
    *next = '\0';
    return next > out;
}

char *shorten_name(const char *name)
{
    char *out = xstrdup(name);
    /* Names from a JIT, such as "JS:*grow /srv/app.js:3:14", are no declarations. */
    if (strchr(name, '/') || starts_with(name, "py::<") || !shorten(name, out))
        memcpy(out, name, strlen(name) + 1);
    drop_rust_hash(out);
    return out;
}
