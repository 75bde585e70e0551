#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "cli/formats/print.h"
#include "common/containers.h"
#include "common/lines.h"
#include "common/units.h"
#include "db/write/naming.h"
#include "symbolizer/debug_catalog.h"
#include "symbolizer/debug_server.h"
#include "symbolizer/debuginfo.h"
#include "symbolizer/elf_file.h"
#include "symbolizer/perf_map.h"
#include "symbolizer/target_file.h"

struct job {
    const char **directories; /* an stb_ds array, like the other two */
    bool debuginfod;
    const char *perf_map_path;
    struct perf_map *perf_map;
    struct debug_catalog *catalog;
    struct debuginfo *info; /* of the module in hand, if any was found */
    int server_errno;       /* why the servers gave nothing for it, or 0 */
    struct naming_frame *frames;
    char **outcomes;
    int64_t improved, unnamed;
};

static const struct command_option options[] = {
    {"debug-dir", 0, "DIR", "look under DIR for unstripped or debug files",
     OPTION_LIST(struct job, directories)},
    {"debuginfod", 0, NULL, "also ask the servers in DEBUGINFOD_URLS",
     OPTION_FLAG(struct job, debuginfod)},
    {"perf-map", 0, "FILE", "name generated code from this perf-PID.map",
     OPTION_TEXT(struct job, perf_map_path)},
    {0},
};

/* The file at a module's path may be another build by now, or this may be another machine. */
static int open_if_same(const struct naming_module *module)
{
    int fd = target_file_open(-1, module->path);
    struct elf_file *file = elf_file_open(fd);
    const char *build_id = file ? elf_file_build_id(file) : NULL;
    bool same = build_id && strcmp(build_id, module->build_id) == 0;
    elf_file_free(file);
    if (!same)
        memory_close_at(&fd);
    return same ? fd : -1;
}

static bool begin_module(void *context, const struct naming_module *module)
{
    struct job *job = context;
    if (!module->build_id)
        return false;
    AUTO_CLOSE int fd = open_if_same(module);
    job->info = debuginfo_new(&(struct debuginfo_source){.fd = fd,
                                                         .path = module->path,
                                                         .build_id = module->build_id,
                                                         .root_fd = -1,
                                                         .catalog = job->catalog,
                                                         .debuginfod = job->debuginfod,
                                                         .server_errno = &job->server_errno});
    return debuginfo_found(job->info);
}

static size_t look_up(void *context, uint64_t offset, const struct naming_frame **frames)
{
    struct job *job = context;
    const struct source_frame *found;
    size_t count = debuginfo_lookup(job->info, offset - 1, &found);
    arrfree(job->frames);
    for (size_t i = 0; i < count; i++)
        arrput(job->frames,
               ((struct naming_frame){found[i].function, found[i].file, found[i].line}));
    *frames = job->frames;
    return count;
}

static const char *look_up_jit(void *context, uint64_t address)
{
    const struct job *job = context;
    return perf_map_lookup(job->perf_map, address - 1);
}

/* `problem` is why names are still missing, or NULL. */
static char *outcome_of(const struct job *job, const struct naming_module *module,
                        const char *problem)
{
    if (problem)
        return xformat("%s: added names or lines to %s of %s addresses, but %s", module->path,
                       units_count(module->improved).text, units_count(module->locations).text,
                       problem);
    if (module->improved)
        return xformat("%s: added names or lines to %s of %s addresses", module->path,
                       units_count(module->improved).text, units_count(module->locations).text);
    if (!module->build_id)
        return xformat("%s: it has no build-id to match; link it with -Wl,--build-id",
                       module->path);
    if (job->server_errno && job->server_errno != ENOENT)
        return xformat("%s: no debug file fetched for build-id %s; debuginfod: %s", module->path,
                       module->build_id, strerror(job->server_errno));
    if (!debuginfo_found(job->info))
        return xformat("%s: no debug file found for build-id %s", module->path, module->build_id);
    return module->unnamed || module->lineless == module->locations
               ? xformat("%s: its symbols add nothing; debug information comes from -g",
                         module->path)
               : NULL;
}

static bool end_module(void *context, const struct naming_module *module)
{
    struct job *job = context;
    AUTO_FREE char *problem = job->info ? debuginfo_problem(job->info) : NULL;
    bool read_all = job->info && debuginfo_found(job->info) && !problem;
    char *outcome = outcome_of(job, module, problem);
    if (outcome)
        arrput(job->outcomes, outcome);
    job->improved += module->improved;
    job->unnamed += module->unnamed;
    debuginfo_free(job->info);
    job->info = NULL;
    job->server_errno = 0;
    return read_all;
}

/* Returns the descriptor, which lookups read from; or -1. */
static int read_perf_map(struct job *job, struct error *error)
{
    int fd = target_file_open(-1, job->perf_map_path);
    if (fd < 0) {
        error_set(error, "cannot read the perf map %s: %s", job->perf_map_path,
                  errno == EINVAL ? "it is not a regular file" : strerror(errno));
        return -1;
    }
    job->perf_map = perf_map_new();
    unsigned malformed = perf_map_update(job->perf_map, fd);
    if (malformed)
        arrput(job->outcomes,
               xformat("%s: skipped %s lines that are not 'START SIZE NAME' in ASCII or UTF-8",
                       job->perf_map_path, units_count(malformed).text));
    if (perf_map_is_partial(job->perf_map))
        arrput(job->outcomes, xformat("%s: only its newest million lines or %d MiB were read",
                                      job->perf_map_path, PERF_MAP_MOST_BYTES >> 20));
    return fd;
}

static int64_t pid_in_name(const char *path)
{
    static const char prefix[] = "perf-";
    const char *name = basename(path);
    return strncmp(name, prefix, strlen(prefix)) == 0 ? strtol(name + strlen(prefix), NULL, 10) : 0;
}

static bool improve_trace(struct job *job, const char *path, struct error *error)
{
    struct naming_source source = {
        .begin = begin_module, .look_up = look_up, .end = end_module, .context = job};
    if (!job->perf_map_path)
        return naming_improve(path, &source, error);

    struct naming_module jit = {0};
    source.look_up_jit = look_up_jit;
    source.jit_pid = pid_in_name(job->perf_map_path);
    source.jit_outcome = &jit;
    AUTO_CLOSE int fd = read_perf_map(job, error);
    if (fd < 0 || !naming_improve(path, &source, error))
        return false;
    arrput(job->outcomes, xformat("%s: added names to %s of %s unnamed addresses in generated code",
                                  job->perf_map_path, units_count(jit.improved).text,
                                  units_count(jit.locations).text));
    job->improved += jit.improved;
    job->unnamed += jit.unnamed;
    return true;
}

static bool symbolize(struct job *job, const char *path, struct error *error)
{
    if (job->debuginfod && !debug_server_check(error))
        return false;
    FOR_EACH (directory, job->directories)
        if (!debug_catalog_add(job->catalog, *directory, error))
            return false;
    if (!improve_trace(job, path, error))
        return false;
    FOR_EACH (outcome, job->outcomes)
        print_line("%s", *outcome);
    printf("Addresses that gained names or lines: %s. Still without a function: %s.\n",
           units_count(job->improved).text, units_count(job->unnamed).text);
    return true;
}

static int run(int argc, char **argv)
{
    struct job job = {0};
    int first = command_parse(&symbolize_command, (struct option_group[]){{options, &job}, {0}}, 1,
                              argc, argv);
    if (first == argc)
        command_misused(&symbolize_command, "name the trace to add names to");
    struct error error;
    job.catalog = debug_catalog_new();
    bool ok = symbolize(&job, argv[first], &error);
    debug_catalog_free(job.catalog);
    perf_map_free(job.perf_map);
    lines_free(job.outcomes);
    arrfree(job.directories);
    arrfree(job.frames);
    return ok ? EXIT_OK : command_fail(&error);
}

const struct command symbolize_command = {
    "symbolize", "[OPTION...] FILE", "add names to a trace of stripped or generated code", run};
