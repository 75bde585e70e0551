#include "db/describe/scan_words.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/containers.h"
#include "common/lines.h"
#include "db/analysis/holder_paths.h"

enum { LONGEST_NAME = 48 };

struct place_text scan_words_count(uint64_t count)
{
    struct place_text blocks;
    snprintf(blocks.text, sizeof blocks.text, "%s block%s", units_count((int64_t)count).text,
             count == 1 ? "" : "s");
    return blocks;
}

struct place_text scan_words_amount(struct scan_amount amount)
{
    struct place_text words;
    snprintf(words.text, sizeof words.text, "%s in %.64s", units_size((int64_t)amount.bytes).text,
             scan_words_count(amount.count).text);
    return words;
}

/* Cuts a long name at the start of a character. */
static void add_name(char **text, const char *name)
{
    size_t length = strlen(name);
    if (length > LONGEST_NAME)
        for (length = LONGEST_NAME - 3; length && (name[length] & 0xc0) == 0x80;)
            length--;
    lines_extend(text, "%.*s%s", (int)length, name, name[length] ? "..." : "");
}

char *scan_words_path(const struct scan_result *result, uint32_t from, uint32_t to, size_t width)
{
    uint32_t *path = holder_paths_between(result, from, to);
    char *text = NULL;
    /* The first and the last say the most, so names are left out from the second on. */
    for (size_t left_out = 0; !text; left_out++) {
        text = xstrdup("");
        for (size_t i = 0; i < arrlenu(path); i += i ? 1 : 1 + left_out) {
            lines_extend(&text, "%s",
                         !i                              ? ""
                         : left_out && i == 1 + left_out ? " > ... > "
                                                         : " > ");
            add_name(&text, result->holders[path[i] - 1].name);
        }
        if (strlen(text) > width && left_out + 2 < arrlenu(path)) {
            free(text);
            text = NULL;
        }
    }
    arrfree(path);
    return text;
}

char *scan_words_group(const struct scan_group *group)
{
    char *text = xstrdup(scan_words_count(group->count).text);
    if (group->type) {
        lines_extend(&text, " of ");
        add_name(&text, group->type);
    }
    if (group->count > 1)
        lines_extend(&text, ", %s%s each", group->bytes % group->count ? "about " : "",
                     units_size((int64_t)(group->bytes / group->count)).text);
    if (group->cycle)
        lines_extend(&text, group->count == 1 ? ", in a cycle" : ", in cycles");
    return text;
}

char *scan_words_origin(const struct frame *site, bool inferred)
{
    return xformat("%s %s  %s", inferred ? "probably from" : "from", site->short_name,
                   describe_frame_place(site).text);
}

char *scan_words_sample(const struct scan_sample *sample)
{
    char *text = xformat("such as %s at 0x%" PRIx64 "%s", units_size((int64_t)sample->size).text,
                         sample->address, sample->content_size ? ": " : "");
    for (size_t i = 0; i < sample->content_size; i++) {
        uint8_t byte = sample->content[i];
        lines_extend(&text, "%c", byte >= ' ' && byte <= '~' ? byte : '.');
    }
    return text;
}
