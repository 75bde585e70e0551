#include "tracer/recorder/stacks/binary_names.h"

#include "common/memory.h"
#include "db/schema.h"

static void read_from(struct binary *binary, enum names_origin origin, int fd)
{
    struct debuginfo_source source = binary->source;
    source.fd = fd;
    source.fd_stays_open = origin == NAMES_FROM_FILE;
    debuginfo_free(binary->names.info);
    binary->names.info = debuginfo_new(&source);
    binary->names.origin = origin;
}

/* A file that was only touched is still the same, but without a build-id nothing shows that. */
static bool file_is_intact(const struct binary *binary)
{
    return binary->source.build_id ? file_stamp_looks_same(&binary->stamp, binary->source.fd)
                                   : file_stamp_is_unmodified(&binary->stamp, binary->source.fd);
}

size_t binary_names_lookup(struct binary *binary, uint64_t address,
                           const struct source_frame **frames)
{
    if (!binary->names.info)
        read_from(binary, NAMES_FROM_FILE, binary->source.fd);
    size_t count = debuginfo_lookup(binary->names.info, address, frames);
    /* The file is read as it is needed, so only a check afterwards covers the lookup. */
    bool overwritten = binary->names.origin == NAMES_FROM_FILE && !file_is_intact(binary);
    AUTO_CLOSE int copy = atomic_exchange(&binary->unloaded_copy, -1);
    if (copy < 0 && !overwritten)
        return count;
    read_from(binary, copy >= 0 ? NAMES_FROM_COPY : NAMES_FROM_DEBUG_FILE_ONLY, copy);
    return debuginfo_lookup(binary->names.info, address, frames);
}

char *binary_names_finish_lookup(struct binary *binary)
{
    struct binary_names *names = &binary->names;
    AUTO_FREE char *problem = NULL;
    if (!names->problem_told)
        problem = names->origin == NAMES_FROM_DEBUG_FILE_ONLY && !debuginfo_found(names->info)
                      ? xstrdup("the file was overwritten before they had been read")
                      : debuginfo_problem(names->info);
    names->problem_told |= problem != NULL;
    char *note = problem ? xformat(SCHEMA_NAMES_NOTE
                                   "%s are incomplete: %s; 'alloctrace symbolize --debug-dir' "
                                   "can add them from this build's files",
                                   binary->source.path, problem)
                         : NULL;
    if (binary->unnamed == 1 && names->origin == NAMES_FROM_COPY) {
        debuginfo_free(names->info);
        names->info = NULL;
    }
    /* From here on the binary may be freed. */
    binary->unnamed--;
    return note;
}
