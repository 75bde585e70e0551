/* A flame graph in one SVG file, callers above callees. svg.js adds zoom and search to it. */
#include <inttypes.h>
#include <string.h>

#include "cli/formats/export.h"
#include "common/containers.h"
#include "common/text.h"
#include "common/units.h"
#include "db/analysis/calltree.h"

EMBED_FILE(svg_script, "cli/formats/svg.js");

/* A frame under one part in SMALLEST_SHARE is left out, which bounds the size of the file. */
enum { SMALLEST_SHARE = 5000, DEEPEST = 1000, LONGEST_LABEL = 200 };
enum { MARGIN = 10, LINE = 18, HEAD_LINES = 4 };

static const char style[] =
    "svg { font: 12px system-ui, sans-serif; }\n"
    "#title { font-size: 15px; font-weight: bold; }\n"
    ".note { fill: #555; }\n"
    ".frame { cursor: pointer; }\n"
    ".frame rect { stroke: #fff; }\n"
    ".frame:hover rect { stroke: #000; }\n"
    ".caller rect { opacity: 0.45; }\n"
    ".found rect { fill: #c9a0ff; }\n"
    "input, button { font: inherit; height: 22px; box-sizing: border-box; }\n";

struct box {
    const struct call_node *node;
    uint64_t start;
};

/* Besides its markup, XML forbids U+FFFE and U+FFFF, even as references. */
static void write_text(FILE *out, const char *text, size_t most_characters)
{
    AUTO_FREE char *printable = export_escape(text, "");
    for (const char *at = printable; *at && most_characters-- > 0;) {
        uint32_t code;
        size_t length = text_decode(at, &code);
        if (code == '<' || code == '>' || code == '&' || code == '"')
            fprintf(out, "&#%" PRIu32 ";", code);
        else if (code == 0xfffe || code == 0xffff)
            fputs("&#xfffd;", out);
        else
            fwrite(at, 1, length, out);
        at += length;
    }
}

static int compare_names(const void *left, const void *right)
{
    const struct box *a = left, *b = right;
    return strcmp(a->node->frame->name, b->node->frame->name);
}

/* Returns the boxes row by row. Callees go by name, so that two graphs can be compared. */
static struct box *lay_out(struct calltree *tree, enum metric metric)
{
    struct box *boxes = NULL;
    arrput(boxes, ((struct box){calltree_root(tree), 0}));
    uint64_t least = figures_weight(&boxes[0].node->figures, metric) / SMALLEST_SHARE + 1;
    for (size_t i = 0; i < arrlenu(boxes) && boxes[i].node->depth < DEEPEST; i++) {
        struct call_node **children = calltree_children(tree, (struct call_node *)boxes[i].node);
        size_t first = arrlenu(boxes);
        FOR_EACH (child, children)
            if (figures_weight(&(*child)->figures, metric) >= least)
                arrput(boxes, ((struct box){*child, 0}));
        qsort(boxes + first, arrlenu(boxes) - first, sizeof *boxes, compare_names);
        uint64_t start = boxes[i].start;
        for (size_t j = first; j < arrlenu(boxes); j++) {
            boxes[j].start = start;
            start += figures_weight(&boxes[j].node->figures, metric);
        }
    }
    return boxes;
}

static void write_amount(const struct export_job *job, const struct figures *figures)
{
    int64_t amount = figures_get(figures, job->metric);
    bool blocks = metric_table[job->metric].unit == UNIT_BLOCKS;
    fprintf(job->out, "%s%s%s", job->profile->estimated ? "~" : "",
            (blocks ? units_count(amount) : units_size(amount)).text, blocks ? " blocks" : "");
}

/* A function has the same warm colour in every graph. */
static void write_fill(FILE *out, const struct frame *frame)
{
    size_t hash = stbds_hash_string((char *)frame->short_name, 0);
    if (frame->function)
        fprintf(out, "rgb(%zu,%zu,%zu)", 240 + hash % 16, 140 + hash / 16 % 85,
                80 + hash / 4096 % 50);
    else
        fputs("rgb(205,205,205)", out);
}

/* A nested svg element clips its label, at any width and with no script. */
static void write_box(const struct export_job *job, const struct box *box)
{
    FILE *out = job->out;
    const struct frame *frame = box->node->frame;
    uint64_t amount = figures_weight(&box->node->figures, job->metric);
    double all = (double)figures_weight(&job->profile->total, job->metric);
    double share = all > 0 ? 100 * (double)amount / all : 100;
    fprintf(out,
            "<svg class=\"frame\" x=\"%.4f%%\" y=\"%" PRIu32 "\" width=\"%.4f%%\" height=\"%d\" "
            "data-start=\"%" PRIu64 "\" data-amount=\"%" PRIu64 "\" data-name=\"",
            all > 0 ? 100 * (double)box->start / all : 0, box->node->depth * LINE, share, LINE,
            box->start, amount);
    write_text(out, frame->name, SIZE_MAX);
    fputs("\"><title>", out);
    write_amount(job, &box->node->figures);
    fprintf(out, " (%.2f%%) in ", share);
    write_text(out, frame->name, LONGEST_LABEL);
    if (frame->file || frame->module) {
        fputs(", ", out);
        write_text(out, frame->file ? frame->file : frame->module, LONGEST_LABEL);
    }
    if (frame->file && frame->line && !box->node->several_lines)
        fprintf(out, ":%d", frame->line);
    fputs("</title><rect width=\"100%\" height=\"100%\" fill=\"", out);
    write_fill(out, frame);
    fputs("\"/><text x=\"4\" y=\"13\">", out);
    write_text(out, frame->short_name, LONGEST_LABEL);
    fputs("</text></svg>\n", out);
}

static void write_head(const struct export_job *job, int graph_top, int graph_height)
{
    FILE *out = job->out;
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%d\">\n"
            "<style>\n%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
            "<text id=\"title\" x=\"%d\" y=\"%d\">",
            graph_top + graph_height + MARGIN, style, MARGIN, LINE + 4);
    write_amount(job, &job->profile->total);
    fprintf(out, " %s: ", metric_table[job->metric].qualifier);
    write_text(out, job->profile->summary->command, LONGEST_LABEL);
    fputs("</text>\n", out);
    int y = LINE + 4;
    FOR_EACH (note, job->notes) {
        fprintf(out, "<text class=\"note\" x=\"%d\" y=\"%d\">", MARGIN, y += LINE);
        write_text(out, *note, SIZE_MAX);
        fputs("</text>\n", out);
    }
    fprintf(out,
            "<foreignObject id=\"controls\" x=\"%d\" y=\"%d\" width=\"90%%\" height=\"26\"/>\n"
            "<text id=\"details\" x=\"%d\" y=\"%d\"/>\n",
            MARGIN, y + LINE / 2, MARGIN, graph_top - 6);
}

static bool write_svg(const struct export_job *job, struct error *error)
{
    (void)error;
    struct calltree *tree = calltree_new(job->profile, TOP_DOWN, GROUP_FUNCTION, job->metric);
    struct box *boxes = lay_out(tree, job->metric);
    int top = (HEAD_LINES + (int)arrlen(job->notes)) * LINE + MARGIN;
    int height = (int)(arrlast(boxes).node->depth + 1) * LINE;
    write_head(job, top, height);
    fprintf(job->out, "<svg id=\"graph\" x=\"0.7%%\" y=\"%d\" width=\"98.6%%\" height=\"%d\">\n",
            top, height);
    for (size_t i = 0; i < arrlenu(boxes) && export_keep_going(job, i, arrlenu(boxes)); i++)
        write_box(job, &boxes[i]);
    fprintf(job->out, "</svg>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", svg_script);
    arrfree(boxes);
    calltree_free(tree);
    return true;
}

const struct export_format svg_format = {
    .name = "svg",
    .file_names = {"*.svg"},
    .takes_holders = true,
    .write = write_svg,
};
