#include "cli/formats/report.h"

#include "cli/formats/members.h"
#include "cli/formats/scan.h"
#include "common/containers.h"
#include "db/describe/describe.h"

static void put_figures(struct json *json, const struct profile *profile,
                        const struct figures *figures)
{
    members_amounts(json, profile, figures);
    json_number_if(json, figures->first_ns != INT64_MAX, "first_ns", figures->first_ns);
}

static void put_recording(struct json *json, const struct summary *summary)
{
    json_text(json, "command", summary->command);
    json_text(json, "engine", summary->engine);
    json_text(json, "mode", summary->mode);
    json_text(json, "started", summary->started);
    json_number(json, "duration_ns", summary->duration_ns);
    json_text(json, "state", describe_state(summary));
    json_text(json, "ended", summary->ended);
    json_number(json, "sample_bytes", summary->sample_bytes);
    json_number(json, "min_lifetime_ns", summary->min_lifetime_ns);
    json_number(json, "lost_events", summary->lost_events);
    json_number_if(json, !summary->sample_bytes, "unmatched_frees", summary->unmatched_frees);
    json_number(json, "stacks", summary->stacks);
    json_number(json, "stacks_cut_by_depth", summary->cut_by_depth);
    json_number(json, "stacks_cut_by_unwind", summary->cut_by_unwind);
    json_begin_list(json, "hooks");
    FOR_EACH (hook, summary->hooks) {
        json_begin_object(json, NULL);
        json_number(json, "process_id", hook->process_id);
        json_text(json, "function", hook->function);
        json_text(json, "module", hook->module);
        json_number(json, "calls", hook->calls);
        json_end(json);
    }
    json_end(json);
}

static void put_totals(struct json *json, const struct summary *summary,
                       const struct filter *filter)
{
    json_begin_list(json, "totals");
    FOR_EACH (total, summary->totals) {
        if (!filter_has_process(filter, summary, total->process))
            continue;
        json_begin_object(json, NULL);
        json_number(json, "process_id", total->process->id);
        json_number(json, "pid", total->process->pid);
        json_text(json, "command", total->process->command);
        json_text(json, "kind", schema_kind_name(total->kind));
        members_amounts(json, NULL, &total->figures);
        json_number(json, "peak_ns", total->peak_ns);
        json_number_if(json, !summary_is_estimate(summary, total->kind), "unmatched_frees",
                       total->unmatched_frees);
        json_flag(json, "estimated", summary_is_estimate(summary, total->kind));
        json_end(json);
    }
    json_end(json);
}

static void put_selection(struct json *json, const struct calltree_shape *shape)
{
    const struct filter *filter = &shape->profile->filter;
    json_begin_object(json, "selection");
    json_string(json, "kind", schema_kind_name(filter->kind));
    json_flag(json, "holders", filter->holders);
    json_text(json, "process", filter->process);
    json_text(json, "thread", filter->thread);
    json_text(json, "through", filter->function);
    json_number_if(json, filter->since_ns > 0, "since_ns", filter->since_ns);
    json_number_if(json, filter->until_ns != FILTER_END, "until_ns", filter->until_ns);
    json_number_if(json, filter->at_ns != FILTER_END, "at_ns", filter->at_ns);
    json_text(json, "by", metric_table[shape->metric].name);
    json_text(json, "group", describe_grouping(shape->grouping));
    json_flag(json, "estimated", shape->profile->estimated);
    put_figures(json, shape->profile, &shape->profile->total);
    json_end(json);
}

/* Only what all frames of the node have in common. */
static void write_names(struct json *json, const struct call_node *node, enum grouping grouping)
{
    const struct frame *frame = node->frame;
    bool by_function = grouping == GROUP_FUNCTION || grouping == GROUP_LINE;
    json_string(json, "name", describe_name(frame, grouping, !by_function));
    json_text(json, "function", by_function ? frame->function : NULL);
    json_text(json, "file", grouping != GROUP_MODULE ? frame->file : NULL);
    json_number_if(json, by_function && frame->line && !node->several_lines, "line", frame->line);
    json_text(json, "module", grouping != GROUP_FILE || !frame->file ? frame->module : NULL);
}

static void put_sites(struct json *json, const struct report *report,
                      const struct calltree_shape *shape)
{
    struct call_node **nodes = calltree_children(report->tree, calltree_root(report->tree));
    size_t count = arrlenu(nodes) < report->top ? arrlenu(nodes) : report->top;
    json_number(json, "omitted_sites", (int64_t)(arrlenu(nodes) - count));
    json_begin_list(json, "sites");
    for (size_t i = 0; i < count && !ferror(stdout); i++) {
        const struct site *heaviest = calltree_heaviest_site(report->tree, nodes[i]);
        json_begin_object(json, NULL);
        write_names(json, nodes[i], shape->grouping);
        put_figures(json, shape->profile, &nodes[i]->figures);
        json_number(json, "stacks", (int64_t)calltree_site_count(nodes[i]));
        json_number(json, "stack_id", heaviest->stack_id);
        members_stack(json, shape->profile, heaviest->unfolded_link);
        json_end(json);
    }
    json_end(json);
}

struct tree_writer {
    struct json *json;
    const struct calltree_shape *shape;
    int64_t rows;
    int64_t *ids; /* an stb_ds array: of the latest row at each level */
};

/* A flat list, since JSON parsers give up on nesting as deep as a stack. */
static void write_row(void *context, const struct report_row *row)
{
    struct tree_writer *writer = context;
    struct json *json = writer->json;
    writer->rows++;
    json_begin_object(json, NULL);
    if (row->node) {
        write_names(json, row->node, writer->shape->grouping);
    } else {
        json_string(json, "name", NULL);
        json_number(json, "omitted", (int64_t)row->omitted);
    }
    arrsetlen(writer->ids, row->level + 1);
    writer->ids[row->level] = writer->rows;
    json_number(json, "id", writer->rows);
    json_number_if(json, row->level, "parent", row->level ? writer->ids[row->level - 1] : 0);
    json_number(json, "depth", (int64_t)row->level);
    put_figures(json, writer->shape->profile, &row->figures);
    json_end(json);
}

static void put_scans(struct json *json, const struct profile *profile)
{
    json_begin_list(json, "scans");
    FOR_EACH (scan, profile->scans) {
        struct scan_report report = scan_report_of(scan, profile);
        json_begin_object(json, NULL);
        json_number(json, "id", scan->id);
        json_number(json, "process_id", scan->process_id);
        scan_write_members(json, &report);
        json_end(json);
    }
    json_end(json);
}

void report_write_json(const struct report *report)
{
    struct calltree_shape shape = calltree_shape(report->tree);
    const struct profile *profile = shape.profile;
    struct json *json = &(struct json){.out = stdout};
    json_begin_object(json, NULL);
    json_string(json, "trace", report->path);
    put_recording(json, profile->summary);
    members_notes(json, profile);
    members_rss(json, profile);
    put_totals(json, profile->summary, &profile->filter);
    put_selection(json, &shape);
    if (report->as_tree) {
        struct tree_writer writer = {.json = json, .shape = &shape};
        json_text(json, "direction", shape.direction == TOP_DOWN ? "top-down" : "bottom-up");
        json_begin_list(json, "tree");
        report_walk(report, false, write_row, &writer);
        json_end(json);
        arrfree(writer.ids);
    } else {
        put_sites(json, report, &shape);
    }
    put_scans(json, profile);
    json_end(json);
}
