#include "cli/formats/members.h"

#include <inttypes.h>

#include "common/containers.h"
#include "common/lines.h"
#include "db/describe/notes.h"
#include "db/read/rss.h"

static void put_lines(struct json *json, const char *name, char **lines)
{
    json_begin_list(json, name);
    FOR_EACH (line, lines)
        json_string(json, NULL, *line);
    json_end(json);
    lines_free(lines);
}

void members_notes(struct json *json, const struct profile *profile)
{
    put_lines(json, "notes", notes_of(profile));
}

void members_gaps(struct json *json, const struct profile *profile, int64_t room)
{
    put_lines(json, "gaps", notes_of_gaps(profile, room));
}

void members_rss(struct json *json, const struct profile *profile)
{
    struct rss_account *accounts = rss_accounts(profile->summary, &profile->filter);
    json_begin_list(json, "rss");
    FOR_EACH (account, accounts) {
        json_begin_object(json, NULL);
        json_number(json, "process_id", account->process->id);
        json_number(json, "pid", account->process->pid);
        json_number(json, "start_bytes", account->process->rss.first);
        json_number(json, "end_bytes", account->process->rss.last);
        json_number(json, "explained_bytes", account->explained);
        json_number(json, "growth_bytes", account->growth);
        json_number(json, "explained_growth_bytes", account->explained_growth);
        json_number(json, "gap_bytes", account->unexplained);
        json_end(json);
    }
    json_end(json);
    arrfree(accounts);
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
