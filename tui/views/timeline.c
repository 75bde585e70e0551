/* Heap, mapped memory and RSS over time, with a cursor that picks a moment or a range. */
#include <string.h>

#include "common/containers.h"
#include "db/read/timeline.h"
#include "tui/filters.h"

enum { PAGE_COLUMNS = 10, TICK_COLUMNS = 16 };

/* A column of the charts. */
struct slice {
    struct timeline_point moment; /* at which the heap is highest, which the cursor picks */
    int64_t highest[SERIES_COUNT];
};

struct timeline {
    uint64_t generation;
    struct timeline_point *points; /* an stb_ds array */
    struct timeline_point peaks[SERIES_COUNT];
    struct slice *slices; /* the same; one for each column */
    int64_t duration_ns;
    /* Times, so that they stay put while the trace grows or the screen changes. */
    int64_t cursor_ns, anchor_ns;
    bool has_moved, has_anchor;
};

static int column_of(const struct timeline *timeline, int64_t time_ns)
{
    ptrdiff_t count = arrlen(timeline->slices);
    double share = (double)clamp(time_ns, 0, timeline->duration_ns) / (double)timeline->duration_ns;
    return (int)clamp((ptrdiff_t)(share * (double)count), 0, count - 1);
}

/* The time that is `columns` from the left edge. */
static int64_t time_at(const struct timeline *timeline, double columns)
{
    return (int64_t)((double)timeline->duration_ns * columns / (double)arrlen(timeline->slices));
}

static void load(struct browser *browser, struct timeline *timeline)
{
    struct model *model = &browser->model;
    const struct summary *summary = model->profile->summary;
    struct timeline_point *points;
    struct error error;
    timeline->generation = model->generation;
    if (timeline_load(model->traces[DIFF_NEW], summary, &model->filter, &points, &error)) {
        arrfree(timeline->points);
        timeline->points = points;
    } else if (!browser->busy.cancelled) {
        browser->message = error;
    }
    /* At least a nanosecond for each column of any screen. */
    timeline->duration_ns = summary->duration_ns > INT16_MAX ? summary->duration_ns : INT16_MAX;
    for (int series = 0; series < SERIES_COUNT; series++) {
        timeline->peaks[series] = (struct timeline_point){0};
        FOR_EACH (point, timeline->points)
            if (point->bytes[series] > timeline->peaks[series].bytes[series])
                timeline->peaks[series] = *point;
    }
}

/* A column with no point of its own goes on at the level of the last one. */
static void slice(struct timeline *timeline, int columns)
{
    arrsetlen(timeline->slices, (size_t)columns);
    struct timeline_point level = {0};
    ptrdiff_t next = 0;
    for (int column = 0; column < columns; column++) {
        struct slice slice = {0};
        bool is_empty = true;
        for (; next < arrlen(timeline->points) &&
               column_of(timeline, timeline->points[next].time_ns) <= column;
             next++, is_empty = false) {
            level = timeline->points[next];
            if (is_empty || level.bytes[SERIES_HEAP] > slice.moment.bytes[SERIES_HEAP])
                slice.moment = level;
            for (int series = 0; series < SERIES_COUNT; series++)
                slice.highest[series] =
                    clamp(slice.highest[series], level.bytes[series], INT64_MAX);
        }
        if (is_empty) {
            slice.moment = level;
            slice.moment.time_ns = time_at(timeline, column + 0.5);
            memcpy(slice.highest, level.bytes, sizeof slice.highest);
        }
        timeline->slices[column] = slice;
    }
}

static void prepare(struct browser *browser, void *state)
{
    struct timeline *timeline = state;
    if (timeline->generation != browser->model.generation)
        load(browser, timeline);
    slice(timeline, browser->area.width);
    if (!timeline->has_moved)
        timeline->cursor_ns = timeline->peaks[SERIES_HEAP].time_ns;
}

/* The columns under the cursor, or from the anchor to it. */
struct span {
    int first, last;
};

static struct span picked(const struct timeline *timeline)
{
    int cursor = column_of(timeline, timeline->cursor_ns);
    int anchor = timeline->has_anchor ? column_of(timeline, timeline->anchor_ns) : cursor;
    return anchor < cursor ? (struct span){anchor, cursor} : (struct span){cursor, anchor};
}

static const struct timeline_point *moment(const struct timeline *timeline)
{
    return &timeline->slices[column_of(timeline, timeline->cursor_ns)].moment;
}

/* The value at the cursor, and the peak above its column. */
static void draw_title(const struct browser *browser, const struct timeline *timeline,
                       enum series series, struct area area)
{
    static const char *const names[SERIES_COUNT] = {"heap", "mapped", "RSS"};
    const struct timeline_point *peak = &timeline->peaks[series];
    const char *mark =
        series == SERIES_HEAP && summary_is_estimate(browser->model.profile->summary, KIND_HEAP)
            ? "~"
            : "";
    AUTO_FREE char *title =
        xformat("%s %s%s", names[series], mark, units_size(moment(timeline)->bytes[series]).text);
    AUTO_FREE char *label = xformat("peak %s%s at %s", mark, units_size(peak->bytes[series]).text,
                                    units_time(peak->time_ns).text);
    struct pen pen = draw_row(area, 0, STYLE_PLAIN);
    int column = column_of(timeline, peak->time_ns), width = draw_width(label) + 1;
    if (!peak->bytes[series]) {
        draw_text(&pen, STYLE_STRONG, title);
    } else if (column > draw_width(title) + 1) {
        draw_text(&pen, STYLE_STRONG, title);
        bool leads = column + width >= pen.end && column - width > pen.x;
        pen.x = leads ? column - width : column;
        draw_format(&pen, STYLE_WARNING, "%s %s", leads ? label : draw_glyph(GLYPH_PEAK),
                    leads ? draw_glyph(GLYPH_PEAK) : label);
    } else {
        pen.x = column;
        draw_format(&pen, STYLE_WARNING, "%s %s   ", draw_glyph(GLYPH_PEAK), label);
        draw_text(&pen, STYLE_STRONG, title);
    }
}

static void draw_chart(const struct timeline *timeline, enum series series, struct area area)
{
    struct span span = picked(timeline);
    double peak = (double)timeline->peaks[series].bytes[series];
    for (int row = 0; row < area.height; row++) {
        struct pen pen = draw_row(area, row, STYLE_PLAIN);
        for (int column = 0; column < area.width; column++) {
            int64_t bytes = timeline->slices[column].highest[series];
            int height = bytes > 0 ? 1 + (int)((double)bytes / peak * (area.height * 8 - 1)) : 0;
            int eighths = height - (area.height - 1 - row) * 8;
            bool is_edge = column == span.first || column == span.last;
            bool is_picked = column >= span.first && column <= span.last;
            draw_text(&pen,
                      is_picked               ? STYLE_WARNING
                      : series == SERIES_HEAP ? STYLE_BAR
                                              : STYLE_PLACE,
                      is_edge && eighths <= 0 ? draw_glyph(GLYPH_CURSOR)
                                              : draw_column_glyph(eighths));
        }
    }
}

static void draw_axis(const struct timeline *timeline, struct area area, int row)
{
    struct span span = picked(timeline);
    struct pen pen = draw_row(area, row, STYLE_PLAIN);
    for (pen.x = span.first; pen.x <= span.last && pen.x < pen.end;)
        draw_text(&pen, STYLE_WARNING, "^");
    pen = draw_row(area, row + 1, STYLE_PLAIN);
    draw_at_right(&pen, STYLE_PLAIN, units_time(timeline->duration_ns).text);
    for (int column = 0; column + TICK_COLUMNS / 2 + 2 < pen.end; column += TICK_COLUMNS) {
        pen.x = column;
        draw_format(&pen, STYLE_PLAIN, "%s%s", draw_glyph(GLYPH_EDGE),
                    column ? units_time(time_at(timeline, column)).text : "0");
    }
}

static int64_t range_end(const struct timeline *timeline)
{
    int end = picked(timeline).last + 1;
    return end == arrlen(timeline->slices) ? timeline->duration_ns : time_at(timeline, end);
}

static void draw_choice(const struct browser *browser, const struct timeline *timeline)
{
    struct pen pen = draw_row(browser->area, 0, STYLE_HEADING);
    if (browser->model.sides)
        draw_format(&pen, STYLE_HEADING, " At %s in NEW",
                    units_time(moment(timeline)->time_ns).text);
    else if (timeline->has_anchor)
        draw_format(&pen, STYLE_HEADING,
                    " From %s to %s: Enter shows what was allocated then and is still live",
                    units_time(time_at(timeline, picked(timeline).first)).text,
                    units_time(range_end(timeline)).text);
    else
        draw_format(&pen, STYLE_HEADING, " At %s: Enter shows what was live then",
                    units_time(moment(timeline)->time_ns).text);
}

static void draw(struct browser *browser, void *state)
{
    const struct timeline *timeline = state;
    struct area area = browser->area;
    draw_choice(browser, timeline);
    int axis = area.height >= 6 ? 2 : 0, rows = area.height - 1 - axis;
    int minor = rows >= 9 ? (rows + 1) / 4 : 0, top = area.top + 1;
    for (enum series series = 0; series < SERIES_COUNT; series++) {
        int height = series == SERIES_HEAP ? rows - 2 * minor : minor;
        draw_title(browser, timeline, series, (struct area){top, height, area.width});
        draw_chart(timeline, series, (struct area){top + 1, height - 1, area.width});
        top += height;
    }
    draw_axis(timeline, area, area.height - axis);
}

static void move_to(struct timeline *timeline, ptrdiff_t column)
{
    timeline->cursor_ns =
        time_at(timeline, (double)clamp(column, 0, arrlen(timeline->slices) - 1) + 0.5);
    timeline->has_moved = true;
}

static bool apply(struct browser *browser, const struct timeline *timeline)
{
    if (!timeline->has_anchor)
        return filters_set_times(browser, 0, FILTER_END, moment(timeline)->time_ns);
    return filters_set_times(browser, time_at(timeline, picked(timeline).first),
                             range_end(timeline), FILTER_END);
}

static bool act(struct browser *browser, void *state, enum action action)
{
    struct timeline *timeline = state;
    struct list cursor = {column_of(timeline, timeline->cursor_ns), 0, PAGE_COLUMNS + 1};
    enum action move = action == ACTION_LEFT    ? ACTION_UP
                       : action == ACTION_RIGHT ? ACTION_DOWN
                                                : action;
    if (list_act(&cursor, move, arrlen(timeline->slices))) {
        move_to(timeline, cursor.selected);
    } else if (action == ACTION_TOGGLE || action == ACTION_BACK) {
        timeline->has_anchor = action == ACTION_TOGGLE && !timeline->has_anchor;
        timeline->anchor_ns = timeline->cursor_ns;
    } else if (action == ACTION_CLEAR) {
        timeline->has_anchor = false;
        return filters_act(browser, action);
    } else if (action == ACTION_PEAK) {
        timeline->has_moved = false;
    } else if (action == ACTION_ENTER || action == ACTION_MARK) {
        if (action == ACTION_ENTER ? apply(browser, timeline)
                                   : filters_mark(browser, moment(timeline)->time_ns))
            view_show(browser, browser->tree_view);
    } else {
        return false;
    }
    return true;
}

static bool click(struct browser *browser, void *timeline, int row, int column)
{
    (void)browser, (void)row;
    move_to(timeline, column);
    return true;
}

static void free_timeline(void *state)
{
    struct timeline *timeline = state;
    arrfree(timeline->points);
    arrfree(timeline->slices);
}

const struct view timeline_view = {
    .title = "Timeline",
    .hints = (const struct hint[]){{ACTION_ENTER, "show"},
                                   {ACTION_TOGGLE, "range"},
                                   {ACTION_PEAK, "peak"},
                                   {ACTION_MARK, "growth since"},
                                   {ACTION_CLEAR, "clear"},
                                   {0}},
    .state_size = sizeof(struct timeline),
    .free = free_timeline,
    .prepare = prepare,
    .draw = draw,
    .act = act,
    .click = click,
};
