#include "cli/formats/scan.h"

#include "cli/formats/members.h"
#include "common/containers.h"
#include "common/lines.h"
#include "common/text.h"
#include "db/describe/scan_screen.h"
#include "db/read/origins.h"

struct scan_report scan_report_of(const struct scan *scan, const struct profile *profile)
{
    const struct summary_process *process =
        summary_find_process(profile->summary, scan->process_id);
    return (struct scan_report){.scan = scan,
                                .pid = process ? process->pid : 0,
                                .command = process ? process->command : "",
                                .profile = profile};
}

void scan_write_text(FILE *out, const struct scan_report *report)
{
    AUTO_FREE char *program = summary_program(report->command);
    AUTO_FREE char *heading = scan_screen_heading(report->scan);
    char **lines = NULL;
    arrput(lines, xformat("%s (pid %ld): %s", program, report->pid, heading));
    scan_screen_lines(report->scan, report->profile, &lines);
    FOR_EACH (line, lines) {
        AUTO_FREE char *printable = text_printable(*line);
        fprintf(out, "%s\n", printable);
    }
    lines_free(lines);
}

static void write_figure(struct json *json, const char *name, uint64_t value)
{
    json_number(json, name, (int64_t)value);
}

static void write_amount(struct json *json, const char *name, struct scan_amount amount)
{
    json_begin_object(json, name);
    write_figure(json, "count", amount.count);
    write_figure(json, "bytes", amount.bytes);
    json_end(json);
}

static void write_totals(struct json *json, const struct scan_result *result)
{
    json_begin_object(json, "memory");
    for (int part = 0; part < SCAN_PARTS; part++)
        write_figure(json, scan_part_name((enum scan_part)part), result->memory[part]);
    json_end(json);
    write_amount(json, "in_use", scan_amount_in_use(result));
    for (enum scan_state state = SCAN_REACHABLE; state <= SCAN_INDIRECT; state++)
        write_amount(json, scan_state_name(state), scan_amount_of(result, state));
    json_begin_list(json, "allocators");
    FOR_EACH (allocator, result->allocators) {
        json_begin_object(json, NULL);
        json_string(json, "name", allocator->name);
        write_figure(json, "count", allocator->count);
        write_figure(json, "bytes", allocator->bytes);
        write_figure(json, "cached_count", allocator->cached_count);
        write_figure(json, "cached_bytes", allocator->cached_bytes);
        write_figure(json, "releasable_bytes", allocator->releasable_bytes);
        json_end(json);
    }
    json_end(json);
}

static void write_holders(struct json *json, const struct scan_result *result)
{
    json_begin_list(json, "holders");
    FOR_EACH (holder, result->holders) {
        json_begin_object(json, NULL);
        json_number(json, "id", holder - result->holders + 1);
        json_number_if(json, holder->parent, "parent_id", holder->parent);
        json_string(json, "name", holder->name);
        write_figure(json, "count", holder->count);
        write_figure(json, "bytes", holder->bytes);
        write_figure(json, "retained_bytes", holder->retained_bytes);
        json_end(json);
    }
    json_end(json);
}

void scan_write_samples(struct json *json, const struct scan_group *group)
{
    json_begin_list(json, "samples");
    for (size_t i = 0; i < group->sample_count; i++) {
        const struct scan_sample *sample = &group->samples[i];
        char hex[2 * SCAN_CONTENT_BYTES + 1] = "";
        for (size_t at = 0; at < sample->content_size; at++)
            snprintf(hex + 2 * at, 3, "%02x", sample->content[at]);
        json_begin_object(json, NULL);
        write_figure(json, "address", sample->address);
        write_figure(json, "size", sample->size);
        json_text(json, "content", hex);
        json_end(json);
    }
    json_end(json);
}

static void write_groups(struct json *json, const struct scan_result *result,
                         const struct profile *profile)
{
    AUTO_ORIGINS struct origins origins = origins_new(profile);
    json_begin_list(json, "groups");
    FOR_EACH (group, result->groups) {
        json_begin_object(json, NULL);
        json_number(json, "id", group - result->groups + 1);
        json_string(json, "state", scan_state_name(group->state));
        json_number_if(json, group->holder, "holder_id", group->holder);
        json_number_if(json, group->leak, "leak_id", group->leak);
        json_flag(json, "cycle", group->cycle);
        json_string(json, "type", group->type);
        write_figure(json, "count", group->count);
        write_figure(json, "bytes", group->bytes);
        write_figure(json, "pinned_bytes", group->pinned_bytes);
        json_number_if(json, group->stack, "stack_id", group->stack);
        json_flag(json, "inferred", group->inferred);
        const struct site *site = origins_site(&origins, group);
        if (site)
            members_stack(json, profile, site->link);
        scan_write_samples(json, group);
        json_end(json);
    }
    json_end(json);
}

void scan_write_members(struct json *json, const struct scan_report *report)
{
    const struct scan *scan = report->scan;
    const struct scan_result *result = &scan->result;
    json_number(json, "pid", report->pid);
    json_string(json, "command", report->command);
    json_number(json, "time_ns", scan->time_ns);
    json_string(json, "method", scan->method);
    json_number(json, "pause_ns", scan->pause_ns);
    json_string(json, "allocator", scan_allocator_name(result));
    write_figure(json, "rss_bytes", result->rss_bytes);
    json_flag(json, "complete", result->complete);
    write_figure(json, "unknown_bytes", result->unknown_bytes);
    json_begin_list(json, "doubts");
    FOR_EACH (doubt, result->doubts)
        json_string(json, NULL, *doubt);
    json_end(json);
    json_string(json, "advice", result->advice);
    write_totals(json, result);
    write_holders(json, result);
    write_groups(json, result, report->profile);
}

void scan_write_json(const char *path, const struct scan_report *report)
{
    struct json json = {.out = stdout};
    json_begin_object(&json, NULL);
    json_string(&json, "file", path);
    scan_write_members(&json, report);
    json_end(&json);
}
