/*
 * pprof's gzipped protocol buffer. Messages that follow one another read as a single one with their
 * lists joined, so each string, function, location and sample is written as soon as it is known.
 * Ids count up from 1 in that order, as Parca requires.
 */
#include "cli/formats/pprof.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#define ZLIB_CONST
#include <zlib.h>

#include "cli/formats/export.h"
#include "cli/formats/pprof.pb-c.h"
#include "common/containers.h"
#include "common/lines.h"
#include "db/describe/notes.h"
#include "db/read/names.h"

#define PART(...)                                                                                  \
    (&(Pprof__Profile){PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor), __VA_ARGS__})

enum { BUFFER_SIZE = 64 * 1024, GZIP_WINDOW = 15 + 16, GZIP_MEMORY = 8 };

/* The indexes of two strings: a function and its file, or a module and its build-id. */
struct pair {
    int64_t name, detail;
};

/* An entry's id is its index plus one. */
struct pair_set {
    struct pair key;
    bool value;
};

struct pprof {
    FILE *out;
    enum metric metric;
    const struct profile *profile; /* the one that is being added */
    bool has_header;
    z_stream gzip;
    uint8_t *pending; /* an stb_ds array */
    struct {
        char *key;
        bool value;
    } * strings;
    struct pair_set *functions, *mappings;
    uint32_t *location_ids; /* for each frame: of the location that starts with it, or 0 as yet */
    uint32_t locations;
};

static void compress_pending(struct pprof *pprof, int flush)
{
    uint8_t buffer[BUFFER_SIZE];
    pprof->gzip.next_in = pprof->pending;
    pprof->gzip.avail_in = (uInt)arrlen(pprof->pending);
    do {
        pprof->gzip.next_out = buffer;
        pprof->gzip.avail_out = sizeof buffer;
        deflate(&pprof->gzip, flush);
        fwrite(buffer, 1, sizeof buffer - pprof->gzip.avail_out, pprof->out);
    } while (pprof->gzip.avail_out == 0);
    arrfree(pprof->pending);
}

static void write_part(struct pprof *pprof, const Pprof__Profile *part)
{
    size_t size = pprof__profile__get_packed_size(part);
    pprof__profile__pack(part, arraddnptr(pprof->pending, size));
    if (arrlen(pprof->pending) >= BUFFER_SIZE)
        compress_pending(pprof, Z_NO_FLUSH);
}

static int64_t string_index(struct pprof *pprof, const char *text)
{
    AUTO_FREE char *printable = export_escape(text ? text : "", "");
    if (shgeti(pprof->strings, printable) < 0) {
        shput(pprof->strings, printable, true);
        write_part(pprof, PART(.n_strings = 1, .strings = &printable));
    }
    return shgeti(pprof->strings, printable);
}

/* Sets `*id`, and returns whether the pair is new. */
static bool add_pair(struct pair_set **set, struct pair pair, uint64_t *id)
{
    bool fresh = hmgeti(*set, pair) < 0;
    hmput(*set, pair, true);
    *id = (uint64_t)hmgeti(*set, pair) + 1;
    return fresh;
}

/* With no system name, pprof takes the name as it is, and does not cut out its brackets. */
static uint64_t function_id(struct pprof *pprof, const struct frame *frame)
{
    Pprof__Function function = PPROF__FUNCTION__INIT, *list = &function;
    function.name = string_index(pprof, frame->name);
    function.filename = string_index(pprof, frame->file);
    if (add_pair(&pprof->functions, (struct pair){function.name, function.filename}, &function.id))
        write_part(pprof, PART(.n_functions = 1, .functions = &list));
    return function.id;
}

/* Every module spans the same addresses in every trace, so that pprof can merge two runs. */
static uint64_t mapping_id(struct pprof *pprof, const struct frame *frame)
{
    Pprof__Mapping mapping = PPROF__MAPPING__INIT, *list = &mapping;
    mapping.filename = string_index(pprof, frame->module);
    mapping.build_id = string_index(pprof, frame->build_id);
    if (frame->module && add_pair(&pprof->mappings,
                                  (struct pair){mapping.filename, mapping.build_id}, &mapping.id)) {
        mapping.memory_limit = UINT64_C(1) << 47;
        mapping.has_functions = mapping.has_filenames = true;
        mapping.has_line_numbers = mapping.has_inline_frames = true;
        write_part(pprof, PART(.n_mappings = 1, .mappings = &list));
    }
    return mapping.id;
}

/* A location is a frame and those that it is inlined into. Returns the link after them. */
static uint32_t after_location(const struct profile *profile, uint32_t link)
{
    while (profile_frame(profile, link)->inlined)
        link = profile->links[link].caller;
    return profile->links[link].caller;
}

static void write_location(struct pprof *pprof, uint32_t first)
{
    const struct profile *profile = pprof->profile;
    Pprof__Line *lines = NULL, **line_list = NULL;
    uint32_t end = after_location(profile, first);
    for (uint32_t link = first; link != end; link = profile->links[link].caller) {
        Pprof__Line line = PPROF__LINE__INIT;
        line.function_id = function_id(pprof, profile_frame(profile, link));
        line.line = profile_frame(profile, link)->line;
        arrput(lines, line);
    }
    FOR_EACH (line, lines)
        arrput(line_list, line);

    const struct frame *frame = profile_frame(profile, first);
    Pprof__Location location = PPROF__LOCATION__INIT, *list = &location;
    location.id = pprof->location_ids[profile->links[first].frame] = ++pprof->locations;
    location.mapping_id = frame->python ? 0 : mapping_id(pprof, frame);
    location.address = frame->module && !frame->python ? frame->offset - 1 : 0;
    location.n_lines = arrlenu(lines);
    location.lines = line_list;
    write_part(pprof, PART(.n_locations = 1, .locations = &list));
    arrfree(lines);
    arrfree(line_list);
}

/* Whether it is among the four types of every heap profile. Another follows them as a fifth. */
static bool is_usual(enum metric metric)
{
    return metric == METRIC_COUNT || metric == METRIC_BYTES || metric == METRIC_LIVE;
}

/* `labels` is an stb_ds array. */
static void write_sample(struct pprof *pprof, const struct site *site, Pprof__Label **labels)
{
    const struct profile *profile = pprof->profile;
    Pprof__Sample sample = PPROF__SAMPLE__INIT, *list = &sample;
    for (uint32_t link = site->link; link; link = after_location(profile, link)) {
        uint32_t frame = profile->links[link].frame;
        if (!pprof->location_ids[frame])
            write_location(pprof, link);
        arrput(sample.location_ids, pprof->location_ids[frame]);
    }
    sample.n_location_ids = arrlenu(sample.location_ids);
    const struct figures *figures = &site->figures;
    int64_t values[] = {figures->count, figures->bytes, figures->live_count, figures->live_bytes,
                        figures_get(figures, pprof->metric)};
    sample.n_values = COUNT_OF(values) - is_usual(pprof->metric);
    sample.values = values;
    sample.n_labels = arrlenu(labels);
    sample.labels = labels;
    write_part(pprof, PART(.n_samples = 1, .samples = &list));
    arrfree(sample.location_ids);
}

static Pprof__Unit make_unit(struct pprof *pprof, const char *type, const char *unit)
{
    Pprof__Unit made = PPROF__UNIT__INIT;
    made.type = string_index(pprof, type);
    made.unit = string_index(pprof, unit);
    return made;
}

static void write_type(struct pprof *pprof, const char *name, enum metric_unit in, bool is_default)
{
    Pprof__Unit unit = make_unit(pprof, name, in == UNIT_BYTES ? "bytes" : "count");
    write_part(pprof, PART(.n_sample_types = 1, .sample_types = &(Pprof__Unit *){&unit},
                           .default_sample_type = is_default ? unit.type : 0));
}

static void write_metric_type(struct pprof *pprof, enum metric metric)
{
    write_type(pprof, metric_table[metric].pprof_type, metric_table[metric].unit,
               metric == pprof->metric);
}

/* In the order of a sample's values. */
static void write_types(struct pprof *pprof)
{
    write_metric_type(pprof, METRIC_COUNT);
    write_metric_type(pprof, METRIC_BYTES);
    write_type(pprof, "inuse_objects", UNIT_BLOCKS, false);
    write_metric_type(pprof, METRIC_LIVE);
    if (!is_usual(pprof->metric))
        write_metric_type(pprof, pprof->metric);
}

/* The part of the recording whose allocations the profile holds. */
static void write_window(struct pprof *pprof)
{
    const struct profile *profile = pprof->profile;
    const struct filter *filter = &profile->filter;
    int64_t end = MIN(profile->summary->duration_ns, MIN(filter->until_ns, filter->at_ns));
    int64_t begin = MIN(MAX(filter->since_ns, 0), end),
            started = export_start_time(profile->summary), time;
    if (!started || __builtin_add_overflow(started, begin, &time))
        time = 0;
    write_part(pprof, PART(.time_nanos = time, .duration_nanos = end - begin));
}

static void write_comment(struct pprof *pprof, const char *text)
{
    int64_t comment = string_index(pprof, text);
    write_part(pprof, PART(.n_comments = 1, .comments = &comment));
}

static const struct frame *program_frame(const struct profile *profile, uint32_t link)
{
    for (; link; link = profile->links[link].caller) {
        const struct frame *frame = profile_frame(profile, link);
        if (frame->module && *frame->module == '/' && !strstr(names_base(frame->module), ".so"))
            return frame;
    }
    return NULL;
}

/* pprof takes the first mapping for the program. Of several, this is that of the heaviest site. */
static void write_program(struct pprof *pprof)
{
    const struct profile *profile = pprof->profile;
    const struct frame *program = NULL;
    int64_t most = -1;
    FOR_EACH (site, profile->sites) {
        const struct frame *frame =
            site->figures.bytes > most ? program_frame(profile, site->link) : NULL;
        if (frame) {
            program = frame;
            most = site->figures.bytes;
        }
    }
    if (program)
        mapping_id(pprof, program);
}

static void write_period(struct pprof *pprof, int64_t bytes)
{
    Pprof__Unit period = make_unit(pprof, "space", "bytes");
    write_part(pprof, PART(.period_type = &period, .period = bytes));
    pprof->has_header = true;
}

/* The first profile gives the whole its period, its time and its program. */
static void begin_profile(struct pprof *pprof, const struct profile *profile)
{
    pprof->profile = profile;
    free(pprof->location_ids);
    pprof->location_ids = xcalloc(arrlenu(profile->frames), sizeof *pprof->location_ids);
    if (!pprof->has_header) {
        write_period(pprof, profile->estimated ? profile->summary->sample_bytes : 1);
        write_window(pprof);
        write_program(pprof);
    }
    write_comment(pprof, profile->summary->command);
}

struct pprof *pprof_begin(FILE *out, enum metric metric, struct error *error)
{
    struct pprof *pprof = xcalloc(1, sizeof *pprof);
    *pprof = (struct pprof){.out = out, .metric = metric};
    if (deflateInit2(&pprof->gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
        error_set(error, "cannot compress the profile: out of memory");
        free(pprof);
        return NULL;
    }
    sh_new_arena(pprof->strings);
    string_index(pprof, ""); /* must be the first */
    write_types(pprof);
    return pprof;
}

static Pprof__Label make_label(struct pprof *pprof, const char *key, const char *text)
{
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = string_index(pprof, key);
    label.text = string_index(pprof, text);
    return label;
}

void pprof_add_labelled(struct pprof *pprof, const struct profile *profile,
                        const struct pprof_process *processes)
{
    begin_profile(pprof, profile);
    char **notes = notes_of(profile);
    FOR_EACH (note, notes)
        write_comment(pprof, *note);
    lines_free(notes);
    FOR_EACH (chosen, processes) {
        const struct summary_process *process = summary_find_process(profile->summary, chosen->id);
        if (!process)
            continue;
        AUTO_FREE char *pid = xformat("%" PRId64, process->pid);
        Pprof__Label by_pid = make_label(pprof, "pid", pid), **labels = NULL;
        Pprof__Label by_name = make_label(pprof, "name", chosen->name);
        arrput(labels, &by_pid);
        arrput(labels, &by_name);
        FOR_EACH (site, profile->sites)
            if (site->total->process == process)
                write_sample(pprof, site, labels);
        arrfree(labels);
    }
}

void pprof_end(struct pprof *pprof)
{
    if (!pprof->has_header)
        write_period(pprof, 1);
    compress_pending(pprof, Z_FINISH);
    deflateEnd(&pprof->gzip);
    shfree(pprof->strings);
    hmfree(pprof->functions);
    hmfree(pprof->mappings);
    free(pprof->location_ids);
    free(pprof);
}

static bool write_pprof(const struct export_job *job, struct error *error)
{
    struct pprof *pprof = pprof_begin(job->out, job->metric, error);
    if (!pprof)
        return false;
    begin_profile(pprof, job->profile);
    FOR_EACH (note, job->notes)
        write_comment(pprof, *note);
    size_t count = arrlenu(job->profile->sites);
    for (size_t i = 0; i < count && export_keep_going(job, i, count); i++)
        write_sample(pprof, &job->profile->sites[i], NULL);
    pprof_end(pprof);
    return true;
}

const struct export_format pprof_format = {
    .name = "pprof",
    .file_names = {"*.pb.gz", "*.pprof", "*.pprof.gz"},
    .by_live = true,
    .binary = true,
    .takes_holders = true,
    .write = write_pprof,
};
