#include "cli/formats/listing.h"

#include <stdlib.h>

#include "cli/formats/print.h"
#include "common/memory.h"
#include "db/describe/describe.h"

enum { USUAL_TOP = 10 };

static bool set_frames(void *listing, const char *value, struct error *error)
{
    return units_parse_integer(value, 1, TAILS_MOST_FRAMES, &((struct listing *)listing)->frames,
                               error);
}

const struct command_option listing_options[] = {
    {"top", 'n', "N", "list N sites, or all for 0 (default: 10; all in JSON)",
     OPTION_COUNT(struct listing, top)},
    {"frames", 0, "N", "tell sites apart by their N innermost frames (default: 5)",
     .set = set_frames},
    {"json", 0, NULL, "write JSON", OPTION_FLAG(struct listing, json)},
    {0},
};

size_t listing_limit(const struct listing *listing)
{
    if (listing->top > 0)
        return (size_t)listing->top;
    return listing->top == 0 || listing->json ? SIZE_MAX : USUAL_TOP;
}

void listing_print_site(const struct listing *listing, const struct profile *profile,
                        const char *start, uint32_t link)
{
    const struct frame *frame = profile_frame(profile, link);
    print_line("%s%s  %s", start, frame->short_name, describe_frame_place(frame).text);
    AUTO_FREE char *callers = describe_callers(profile, link, listing->frames);
    if (callers)
        print_line("%8s%s", "", callers);
}

void listing_begin_json(struct json *json, const struct profile *profile, uint32_t link)
{
    const struct frame *frame = profile_frame(profile, link);
    json_begin_object(json, NULL);
    json_string(json, "name", link ? frame->name : NULL);
    json_text(json, "function", frame->function);
    json_text(json, "file", frame->file);
    json_number_if(json, frame->line, "line", frame->line);
    json_text(json, "module", frame->module);
}
