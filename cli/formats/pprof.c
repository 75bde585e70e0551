/*
 * pprof's gzipped protocol buffer. Messages that follow one another read as a single one with their
 * lists joined, so each string, function, location and sample is written as soon as it is known.
 */
#include <string.h>
#include <time.h>

#define ZLIB_CONST
#include <zlib.h>

#include "cli/formats/export.h"
#include "cli/formats/pprof.pb-c.h"
#include "common/clock.h"
#include "common/containers.h"
#include "db/read/names.h"

#define PART(...)                                                                                  \
    (&(Pprof__Profile){PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor), __VA_ARGS__})

enum { BUFFER_SIZE = 64 * 1024, GZIP_WINDOW = 15 + 16, GZIP_MEMORY = 8 };

/* Two interned strings: a function and its file, or a module and its build-id. */
struct pair {
    const char *name, *detail;
};

/* An entry's id is its index plus one. */
struct pair_set {
    struct pair key;
    bool value;
};

struct writer {
    const struct export_job *job;
    z_stream gzip;
    uint8_t *pending; /* an stb_ds array */
    struct {
        char *key;
        bool value;
    } * strings;
    struct pair_set *functions, *mappings;
    bool *located; /* for each frame, whether the location that starts with it is written */
};

static void compress_pending(struct writer *writer, int flush)
{
    uint8_t buffer[BUFFER_SIZE];
    writer->gzip.next_in = writer->pending;
    writer->gzip.avail_in = (uInt)arrlen(writer->pending);
    do {
        writer->gzip.next_out = buffer;
        writer->gzip.avail_out = sizeof buffer;
        deflate(&writer->gzip, flush);
        fwrite(buffer, 1, sizeof buffer - writer->gzip.avail_out, writer->job->out);
    } while (writer->gzip.avail_out == 0);
    arrfree(writer->pending);
}

static void write_part(struct writer *writer, const Pprof__Profile *part)
{
    size_t size = pprof__profile__get_packed_size(part);
    pprof__profile__pack(part, arraddnptr(writer->pending, size));
    if (arrlen(writer->pending) >= BUFFER_SIZE)
        compress_pending(writer, Z_NO_FLUSH);
}

static int64_t string_index(struct writer *writer, const char *text)
{
    AUTO_FREE char *printable = export_escape(text ? text : "", "");
    if (shgeti(writer->strings, printable) < 0) {
        shput(writer->strings, printable, true);
        write_part(writer, PART(.n_strings = 1, .strings = &printable));
    }
    return shgeti(writer->strings, printable);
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
static uint64_t function_id(struct writer *writer, const struct frame *frame)
{
    Pprof__Function function = PPROF__FUNCTION__INIT, *list = &function;
    if (add_pair(&writer->functions, (struct pair){frame->name, frame->file}, &function.id)) {
        function.name = string_index(writer, frame->name);
        function.filename = string_index(writer, frame->file);
        write_part(writer, PART(.n_functions = 1, .functions = &list));
    }
    return function.id;
}

/* Every module spans the same addresses in every trace, so that pprof can merge two runs. */
static uint64_t mapping_id(struct writer *writer, const struct frame *frame)
{
    Pprof__Mapping mapping = PPROF__MAPPING__INIT, *list = &mapping;
    if (frame->module &&
        add_pair(&writer->mappings, (struct pair){frame->module, frame->build_id}, &mapping.id)) {
        mapping.memory_limit = UINT64_C(1) << 47;
        mapping.filename = string_index(writer, frame->module);
        mapping.build_id = string_index(writer, frame->build_id);
        mapping.has_functions = mapping.has_filenames = true;
        mapping.has_line_numbers = mapping.has_inline_frames = true;
        write_part(writer, PART(.n_mappings = 1, .mappings = &list));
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

static void write_location(struct writer *writer, uint32_t first)
{
    const struct profile *profile = writer->job->profile;
    Pprof__Line *lines = NULL, **line_list = NULL;
    uint32_t end = after_location(profile, first);
    for (uint32_t link = first; link != end; link = profile->links[link].caller) {
        Pprof__Line line = PPROF__LINE__INIT;
        line.function_id = function_id(writer, profile_frame(profile, link));
        line.line = profile_frame(profile, link)->line;
        arrput(lines, line);
    }
    FOR_EACH (line, lines)
        arrput(line_list, line);

    const struct frame *frame = profile_frame(profile, first);
    Pprof__Location location = PPROF__LOCATION__INIT, *list = &location;
    location.id = profile->links[first].frame;
    location.mapping_id = mapping_id(writer, frame);
    location.address = frame->module ? frame->offset - 1 : 0;
    location.n_lines = arrlenu(lines);
    location.lines = line_list;
    write_part(writer, PART(.n_locations = 1, .locations = &list));
    arrfree(lines);
    arrfree(line_list);
}

/* Whether it is among the four types of every heap profile. Another follows them as a fifth. */
static bool is_usual(enum metric metric)
{
    return metric == METRIC_COUNT || metric == METRIC_BYTES || metric == METRIC_LIVE;
}

static void write_sample(struct writer *writer, const struct site *site)
{
    const struct profile *profile = writer->job->profile;
    Pprof__Sample sample = PPROF__SAMPLE__INIT, *list = &sample;
    for (uint32_t link = site->link; link; link = after_location(profile, link)) {
        uint32_t frame = profile->links[link].frame;
        if (!writer->located[frame])
            write_location(writer, link);
        writer->located[frame] = true;
        arrput(sample.location_ids, frame);
    }
    sample.n_location_ids = arrlenu(sample.location_ids);
    const struct figures *figures = &site->figures;
    int64_t values[] = {figures->count, figures->bytes, figures->live_count, figures->live_bytes,
                        figures_get(figures, writer->job->metric)};
    sample.n_values = COUNT_OF(values) - is_usual(writer->job->metric);
    sample.values = values;
    write_part(writer, PART(.n_samples = 1, .samples = &list));
    arrfree(sample.location_ids);
}

static Pprof__Unit make_unit(struct writer *writer, const char *type, const char *unit)
{
    Pprof__Unit made = PPROF__UNIT__INIT;
    made.type = string_index(writer, type);
    made.unit = string_index(writer, unit);
    return made;
}

static void write_type(struct writer *writer, const char *name, enum metric_unit in,
                       bool is_default)
{
    Pprof__Unit unit = make_unit(writer, name, in == UNIT_BYTES ? "bytes" : "count");
    write_part(writer, PART(.n_sample_types = 1, .sample_types = &(Pprof__Unit *){&unit},
                            .default_sample_type = is_default ? unit.type : 0));
}

static void write_metric_type(struct writer *writer, enum metric metric)
{
    write_type(writer, metric_table[metric].pprof_type, metric_table[metric].unit,
               metric == writer->job->metric);
}

/* In the order of a sample's values. */
static void write_types(struct writer *writer)
{
    write_metric_type(writer, METRIC_COUNT);
    write_metric_type(writer, METRIC_BYTES);
    write_type(writer, "inuse_objects", UNIT_BLOCKS, false);
    write_metric_type(writer, METRIC_LIVE);
    if (!is_usual(writer->job->metric))
        write_metric_type(writer, writer->job->metric);
}

static int64_t start_time(const struct summary *summary)
{
    struct tm time = {0};
    time_t seconds = strptime(summary->started, "%Y-%m-%dT%H:%M:%S", &time) ? timegm(&time) : 0;
    return seconds > 0 && seconds < INT64_MAX / SECOND ? seconds * SECOND : 0;
}

static void write_comment(struct writer *writer, const char *text)
{
    int64_t comment = string_index(writer, text);
    write_part(writer, PART(.n_comments = 1, .comments = &comment));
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
static void write_program(struct writer *writer)
{
    const struct profile *profile = writer->job->profile;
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
        mapping_id(writer, program);
}

static void write_header(struct writer *writer)
{
    const struct summary *summary = writer->job->profile->summary;
    string_index(writer, ""); /* must be the first */
    write_types(writer);
    Pprof__Unit period = make_unit(writer, "space", "bytes");
    write_part(writer, PART(.time_nanos = start_time(summary),
                            .duration_nanos = summary->duration_ns, .period_type = &period,
                            .period = writer->job->profile->estimated ? summary->sample_bytes : 1));
    write_comment(writer, summary->command);
    FOR_EACH (note, writer->job->notes)
        write_comment(writer, *note);
}

static bool write_pprof(const struct export_job *job, struct error *error)
{
    struct writer writer = {.job = job};
    if (deflateInit2(&writer.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return FAIL(error, "cannot compress the profile: out of memory");
    sh_new_arena(writer.strings);
    writer.located = xcalloc(arrlenu(job->profile->frames), sizeof *writer.located);
    write_header(&writer);
    write_program(&writer);
    size_t count = arrlenu(job->profile->sites);
    for (size_t i = 0; i < count && export_keep_going(job, i, count); i++)
        write_sample(&writer, &job->profile->sites[i]);
    compress_pending(&writer, Z_FINISH);

    deflateEnd(&writer.gzip);
    shfree(writer.strings);
    hmfree(writer.functions);
    hmfree(writer.mappings);
    free(writer.located);
    return true;
}

const struct export_format pprof_format = {
    .name = "pprof",
    .file_names = {"*.pb.gz", "*.pprof", "*.pprof.gz"},
    .by_live = true,
    .binary = true,
    .write = write_pprof,
};
