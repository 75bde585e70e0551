#include "cli/formats/members.h"

#include <inttypes.h>

#include "common/containers.h"
#include "common/lines.h"
#include "db/describe/notes.h"

void members_notes(struct json *json, const struct profile *profile)
{
    char **notes = notes_of(profile);
    json_begin_list(json, "notes");
    FOR_EACH (note, notes)
        json_string(json, NULL, *note);
    json_end(json);
    lines_free(notes);
}

void members_stack(struct json *json, const struct profile *profile, uint32_t link)
{
    json_begin_list(json, "stack");
    for (; link; link = profile->links[link].caller) {
        const struct frame *frame = profile_frame(profile, link);
        char offset[sizeof "18446744073709551615"];
        snprintf(offset, sizeof offset, "%" PRIu64, frame->offset);
        json_begin_object(json, NULL);
        json_string(json, "function", frame->artificial ? frame->name : frame->function);
        json_string(json, "file", frame->file);
        json_number_if(json, frame->line, "line", frame->line);
        json_string(json, "module", frame->module);
        json_literal(json, "offset", offset);
        json_flag(json, "inlined", frame->inlined);
        if (frame->python)
            json_string(json, "language", "python");
        json_end(json);
    }
    json_end(json);
}

void members_amounts(struct json *json, const struct profile *profile,
                     const struct figures *figures)
{
    struct error why;
    for (enum metric metric = 0; metric < METRIC_FIRST; metric++)
        json_number_if(json, !profile || profile_has_metric(profile, metric, &why),
                       metric_table[metric].key, figures_get(figures, metric));
    json_number(json, "live_count", figures->live_count);
}
