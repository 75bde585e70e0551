#include "common/json.h"

#include <assert.h>
#include <inttypes.h>

#include "common/text.h"

static void quote(FILE *out, const char *text)
{
    if (!text) {
        fputs("null", out);
        return;
    }
    putc('"', out);
    while (*text) {
        uint32_t code;
        size_t length = text_decode(text, &code);
        if (length == 0)
            fputs("\\ufffd", out);
        else if (code == '"' || code == '\\')
            fprintf(out, "\\%c", *text);
        else if (code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code < 0x2070))
            fprintf(out, "\\u%04" PRIx32, code); /* JSON is read on terminals too */
        else
            fwrite(text, 1, length, out);
        text += length ? length : 1;
    }
    putc('"', out);
}

/* Writes what comes before a value: a comma, space, and its name. */
static void begin_value(struct json *json, const char *name, char opener)
{
    bool is_outer = (opener && json->depth == 1) || (opener == '{' && json->depth == 2 && !name);
    if (json->needs_comma)
        putc(',', json->out);
    if (is_outer && (json->needs_comma || json->depth == 2))
        fprintf(json->out, "\n%*s", json->depth, "");
    else if (json->needs_comma)
        putc(' ', json->out);
    if (name) {
        quote(json->out, name);
        fputs(": ", json->out);
    }
    json->needs_comma = !opener;
}

static void begin(struct json *json, const char *name, char opener, char closer)
{
    assert(json->depth < JSON_MAX_DEPTH);
    begin_value(json, name, opener);
    putc(opener, json->out);
    json->closers[json->depth++] = closer;
}

void json_begin_object(struct json *json, const char *name)
{
    begin(json, name, '{', '}');
}

void json_begin_list(struct json *json, const char *name)
{
    begin(json, name, '[', ']');
}

void json_end(struct json *json)
{
    assert(json->depth > 0);
    putc(json->closers[--json->depth], json->out);
    json->needs_comma = json->depth > 0;
    if (json->depth == 0)
        putc('\n', json->out);
}

void json_string(struct json *json, const char *name, const char *text)
{
    begin_value(json, name, '\0');
    quote(json->out, text);
}

void json_text(struct json *json, const char *name, const char *text)
{
    json_string(json, name, text && *text ? text : NULL);
}

void json_number(struct json *json, const char *name, int64_t value)
{
    begin_value(json, name, '\0');
    fprintf(json->out, "%" PRId64, value);
}

void json_number_if(struct json *json, bool known, const char *name, int64_t value)
{
    if (known)
        json_number(json, name, value);
    else
        json_literal(json, name, "null");
}

void json_flag(struct json *json, const char *name, bool value)
{
    json_literal(json, name, value ? "true" : "false");
}

void json_literal(struct json *json, const char *name, const char *literal)
{
    begin_value(json, name, '\0');
    fputs(literal, json->out);
}
