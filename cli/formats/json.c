#include "cli/formats/json.h"

#include <inttypes.h>

#include "common/containers.h"
#include "common/text.h"

void json_string(FILE *out, const char *text)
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

void json_strings(FILE *out, char **first, char **second)
{
    putc('[', out);
    for (ptrdiff_t i = 0; i < arrlen(first) + arrlen(second); i++) {
        fputs(i ? ", " : "", out);
        json_string(out, i < arrlen(first) ? first[i] : second[i - arrlen(first)]);
    }
    putc(']', out);
}

static void write_frame(FILE *out, const struct frame *frame)
{
    fputs("\"function\": ", out);
    json_string(out, frame->artificial ? frame->name : frame->function);
    fputs(", \"file\": ", out);
    json_string(out, frame->file);
    if (frame->line)
        fprintf(out, ", \"line\": %d", frame->line);
    else
        fputs(", \"line\": null", out);
    fputs(", \"module\": ", out);
    json_string(out, frame->module);
    fprintf(out, ", \"offset\": %" PRIu64 ", \"inlined\": %s", frame->offset,
            frame->inlined ? "true" : "false");
}

void json_stack(FILE *out, const struct profile *profile, uint32_t link)
{
    putc('[', out);
    for (; link; link = profile->links[link].caller) {
        putc('{', out);
        write_frame(out, profile_frame(profile, link));
        fputs(profile->links[link].caller ? "}, " : "}", out);
    }
    putc(']', out);
}

void json_put_text(const char *name, const char *text)
{
    printf(", \"%s\": ", name);
    json_string(stdout, text && *text ? text : NULL);
}

void json_put_number(const char *name, int64_t value)
{
    printf(", \"%s\": %" PRId64, name, value);
}

void json_put_number_if(bool known, const char *name, int64_t value)
{
    if (known)
        json_put_number(name, value);
    else
        json_put_text(name, NULL);
}

void json_put_flag(const char *name, bool value)
{
    printf(", \"%s\": %s", name, value ? "true" : "false");
}

void json_begin_item(bool first)
{
    printf("%s\n  {", first ? "" : ",");
}
