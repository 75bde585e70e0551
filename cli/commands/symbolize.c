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
#include "symbolizer/target_file.h"

struct job {
    const char **directories; /* an stb_ds array, like the other two */
    bool debuginfod;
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

static char *outcome_of(const struct job *job, const struct naming_module *module)
{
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

static void end_module(void *context, const struct naming_module *module)
{
    struct job *job = context;
    char *outcome = outcome_of(job, module);
    if (outcome)
        arrput(job->outcomes, outcome);
    job->improved += module->improved;
    job->unnamed += module->unnamed;
    debuginfo_free(job->info);
    job->info = NULL;
    job->server_errno = 0;
}

static bool symbolize(struct job *job, const char *path, struct error *error)
{
    if (job->debuginfod && !debug_server_check(error))
        return false;
    FOR_EACH (directory, job->directories)
        if (!debug_catalog_add(job->catalog, *directory, error))
            return false;
    if (!naming_improve(path, &(struct naming_source){begin_module, look_up, end_module, job},
                        error))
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
    lines_free(job.outcomes);
    arrfree(job.directories);
    arrfree(job.frames);
    return ok ? EXIT_OK : command_fail(&error);
}

const struct command symbolize_command = {"symbolize", "[OPTION...] FILE",
                                          "add names to a trace of a stripped program", run};
