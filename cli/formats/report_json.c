#include "cli/formats/report.h"

#include <inttypes.h>

#include "cli/formats/json.h"
#include "common/containers.h"
#include "db/describe/describe.h"

static void put_amounts(const struct figures *figures, bool has_temporary)
{
    json_put_number("count", figures->count);
    json_put_number("bytes", figures->bytes);
    json_put_number("live_count", figures->live_count);
    json_put_number("live_bytes", figures->live_bytes);
    json_put_number("peak_bytes", figures->peak_bytes);
    json_put_number_if(has_temporary, "temporary", figures->temporary);
}

static void put_figures(const struct profile *profile, const struct figures *figures)
{
    put_amounts(figures, !profile->from_blocks);
    json_put_number_if(figures->first_ns != INT64_MAX, "first_ns", figures->first_ns);
}

static void put_recording(const struct summary *summary)
{
    json_put_text("command", summary->command);
    json_put_text("engine", summary->engine);
    json_put_text("mode", summary->mode);
    json_put_text("started", summary->started);
    json_put_number("duration_ns", summary->duration_ns);
    json_put_text("state", summary_state_name(summary));
    json_put_text("ended", summary->ended);
    json_put_number("sample_bytes", summary->sample_bytes);
    json_put_number("min_lifetime_ns", summary->min_lifetime_ns);
    json_put_number("lost_events", summary->lost_events);
    json_put_number("unmatched_frees", summary->unmatched_frees);
    json_put_number("stacks", summary->stacks);
    json_put_number("stacks_cut_by_depth", summary->cut_by_depth);
    json_put_number("stacks_cut_by_unwind", summary->cut_by_unwind);
    printf(",\n \"hooks\": [");
    FOR_EACH (hook, summary->hooks) {
        json_begin_item(hook == summary->hooks);
        printf("\"process_id\": %" PRId64, hook->process_id);
        json_put_text("function", hook->function);
        json_put_text("module", hook->module);
        json_put_number("calls", hook->calls);
        putchar('}');
    }
    putchar(']');
}

static void put_totals(const struct summary *summary, const struct filter *filter)
{
    printf(",\n \"totals\": [");
    size_t written = 0;
    FOR_EACH (total, summary->totals) {
        if (!filter_has_process(filter, summary, total->process))
            continue;
        json_begin_item(written++ == 0);
        printf("\"process_id\": %" PRId64, total->process->id);
        json_put_number("pid", total->process->pid);
        json_put_text("command", total->process->command);
        json_put_text("kind", schema_kind_name(total->kind));
        put_amounts(&total->figures, true);
        json_put_number("peak_ns", total->peak_ns);
        json_put_number("unmatched_frees", total->unmatched_frees);
        json_put_flag("estimated", summary_is_estimate(summary, total->kind));
        putchar('}');
    }
    putchar(']');
}

static void put_selection(const struct calltree_shape *shape)
{
    const struct filter *filter = &shape->profile->filter;
    printf(",\n \"selection\": {\"kind\": \"%s\"", schema_kind_name(filter->kind));
    json_put_text("process", filter->process);
    json_put_text("thread", filter->thread);
    json_put_text("through", filter->function);
    json_put_number_if(filter->since_ns > 0, "since_ns", filter->since_ns);
    json_put_number_if(filter->until_ns != FILTER_END, "until_ns", filter->until_ns);
    json_put_number_if(filter->at_ns != FILTER_END, "at_ns", filter->at_ns);
    json_put_text("by", metric_name(shape->metric));
    json_put_text("group", grouping_name(shape->grouping));
    json_put_flag("estimated", shape->profile->estimated);
    put_figures(shape->profile, &shape->profile->total);
    putchar('}');
}

/* Only what all frames of the node have in common. */
static void write_names(const struct call_node *node, enum grouping grouping)
{
    const struct frame *frame = node->frame;
    bool by_function = grouping == GROUP_FUNCTION || grouping == GROUP_LINE;
    printf("\"name\": ");
    json_string(stdout, describe_name(frame, grouping, !by_function));
    json_put_text("function", by_function ? frame->function : NULL);
    json_put_text("file", grouping != GROUP_MODULE ? frame->file : NULL);
    json_put_number_if(by_function && frame->line && !node->several_lines, "line", frame->line);
    json_put_text("module", grouping != GROUP_FILE || !frame->file ? frame->module : NULL);
}

static void put_sites(const struct report *report, const struct calltree_shape *shape)
{
    struct call_node **nodes = calltree_children(report->tree, calltree_root(report->tree));
    size_t count = arrlenu(nodes) < report->top ? arrlenu(nodes) : report->top;
    json_put_number("omitted_sites", (int64_t)(arrlenu(nodes) - count));
    printf(",\n \"sites\": [");
    for (size_t i = 0; i < count && !ferror(stdout); i++) {
        const struct site *heaviest = calltree_heaviest_site(report->tree, nodes[i]);
        json_begin_item(i == 0);
        write_names(nodes[i], shape->grouping);
        put_figures(shape->profile, &nodes[i]->figures);
        json_put_number("stacks", (int64_t)calltree_site_count(nodes[i]));
        json_put_number("stack_id", heaviest->stack_id);
        printf(", \"stack\": ");
        json_stack(stdout, shape->profile, heaviest->unfolded_link);
        putchar('}');
    }
    putchar(']');
}

struct tree_writer {
    const struct calltree_shape *shape;
    int64_t rows;
    int64_t *ids; /* an stb_ds array: of the latest row at each level */
};

/* A flat list, since JSON parsers give up on nesting as deep as a stack. */
static void write_row(void *context, const struct report_row *row)
{
    struct tree_writer *writer = context;
    json_begin_item(writer->rows++ == 0);
    if (row->node)
        write_names(row->node, writer->shape->grouping);
    else
        printf("\"name\": null, \"omitted\": %zu", row->omitted);
    arrsetlen(writer->ids, row->level + 1);
    writer->ids[row->level] = writer->rows;
    json_put_number("id", writer->rows);
    json_put_number_if(row->level, "parent", row->level ? writer->ids[row->level - 1] : 0);
    json_put_number("depth", (int64_t)row->level);
    put_figures(writer->shape->profile, &row->figures);
    putchar('}');
}

void report_write_json(const struct report *report)
{
    struct calltree_shape shape = calltree_shape(report->tree);
    const struct profile *profile = shape.profile;
    printf("{\"trace\": ");
    json_string(stdout, report->path);
    put_recording(profile->summary);
    printf(",\n \"notes\": ");
    json_strings(stdout, profile->summary->caveats, profile->caveats);
    put_totals(profile->summary, &profile->filter);
    put_selection(&shape);
    if (report->as_tree) {
        struct tree_writer writer = {.shape = &shape};
        json_put_text("direction", shape.direction == TOP_DOWN ? "top-down" : "bottom-up");
        printf(",\n \"tree\": [");
        report_walk(report, false, write_row, &writer);
        putchar(']');
        arrfree(writer.ids);
    } else {
        put_sites(report, &shape);
    }
    puts("}");
}
