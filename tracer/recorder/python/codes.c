#include "tracer/recorder/python/codes.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/containers.h"
#include "symbolizer/target_file.h"
#include "tracer/recorder/python/objects.h"
#include "tracer/recorder/python/scopes.h"

enum { LARGEST_SOURCE = 4 << 20, FIRST_WITH_QUALIFIED_NAMES = 11 };

struct known_code {
    uint64_t hash;
    uint32_t id;
};

static void code_destroy(struct code *code)
{
    free(code->name);
    free(code->file);
    free(code->lines.bytes);
}

static uint64_t hash_code(const struct code *code)
{
    uint64_t hash = (uint64_t)code->first_traceable << 32 | (uint32_t)code->lines.first_line;
    hash = hash_bytes(hash_scramble(hash), code->name, strlen(code->name) + 1);
    hash = hash_bytes(hash, code->file, strlen(code->file) + 1);
    return hash_bytes(hash, code->lines.bytes, code->lines.size) | 1;
}

static int32_t read_int(const struct object_reader *reader, uint64_t address)
{
    return (int32_t)object_word(reader, address);
}

static bool read_code(const struct codes *codes, uint64_t address, struct code *code)
{
    const struct python_layout *layout = &codes->interpreter->layout;
    const struct object_reader reader = {codes->memory, &layout->objects};
    if (object_word(&reader, address + OBJECT_TYPE) != codes->code_type)
        return false;
    code->name = object_string(&reader, object_word(&reader, address + layout->objects.code.name));
    code->file = object_string(&reader, object_word(&reader, address + layout->objects.code.file));
    code->lines.format = codes->interpreter->version->lines;
    code->lines.first_line = read_int(&reader, address + layout->objects.code.first_line);
    code->lines.bytes =
        object_bytes(&reader, object_word(&reader, address + layout->objects.code.line_table),
                     &code->lines.size);
    uint64_t instructions = address + layout->walk.code_instructions;
    code->first_traceable =
        layout->walk.code_instructions
            ? read_int(&reader, instructions - CODE_FIRST_TRACEABLE_BEFORE) * INT64_C(2)
            : INT64_MIN;
    return code->name && code->file && code->lines.bytes;
}

/* Opens a regular file as the process would find it and with its rights, or returns -1. */
static int open_source(const struct codes *codes, const char *path)
{
    pid_t tid = proc_live_thread(codes->pid);
    AUTO_CLOSE int root = proc_open(tid, "root", O_PATH | O_DIRECTORY);
    struct proc_status status;
    if (root < 0 || *path != '/' || !proc_status(tid, &status))
        return -1;
    struct target_user user = {status.effective_uid, status.effective_gid};
    return target_file_open_as(user, root, path);
}

/* A trace is read from other folders. Names such as "<string>" are no paths. */
static void make_path_absolute(const struct codes *codes, struct code *code)
{
    if (*code->file == '/' || *code->file == '<')
        return;
    char folder[PATH_MAX] = "";
    AUTO_FREE char *link = xformat("/proc/%d/cwd", proc_live_thread(codes->pid));
    if (readlink(link, folder, sizeof folder - 1) < 0)
        return;
    AUTO_FREE char *path = xformat("%s/%s", strcmp(folder, "/") == 0 ? "" : folder,
                                   code->file + (strncmp(code->file, "./", 2) == 0 ? 2 : 0));
    AUTO_CLOSE int fd = open_source(codes, path);
    if (fd < 0)
        return;
    free(code->file);
    code->file = xstrdup(path);
}

static void qualify_name(const struct codes *codes, struct code *code)
{
    AUTO_CLOSE int fd = open_source(codes, code->file);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || status.st_size > LARGEST_SOURCE)
        return;
    AUTO_FREE char *source = xcalloc((size_t)status.st_size + 1, 1);
    if (read(fd, source, (size_t)status.st_size) < 0)
        return;
    AUTO_FREE char *bare = code->name;
    code->name = scopes_qualify(source, code->lines.first_line, bare);
}

uint32_t codes_read(struct codes *codes, uint64_t address)
{
    struct code code = {0};
    if (!read_code(codes, address, &code)) {
        code_destroy(&code);
        return 0;
    }
    uint64_t hash = hash_code(&code);
    struct known_code *known = hash_find(&codes->by_contents, sizeof *known, hash);
    if (known || arrlen(codes->all) + 1 == CODE_ID_OF_THE_REST) {
        code_destroy(&code);
        return known ? known->id : CODE_ID_OF_THE_REST;
    }
    make_path_absolute(codes, &code);
    if (codes->interpreter->version->minor < FIRST_WITH_QUALIFIED_NAMES)
        qualify_name(codes, &code);
    arrput(codes->all, code);
    known = hash_get(&codes->by_contents, sizeof *known, hash);
    return known->id = (uint32_t)arrlen(codes->all);
}

const struct code *codes_get(const struct codes *codes, uint32_t id)
{
    static const struct code the_rest = {.name = "[one of too many code objects]"};
    return id == CODE_ID_OF_THE_REST         ? &the_rest
           : id && id <= arrlenu(codes->all) ? &codes->all[id - 1]
                                             : NULL;
}

void codes_destroy(struct codes *codes)
{
    FOR_EACH (code, codes->all)
        code_destroy(code);
    arrfree(codes->all);
    hash_clear(&codes->by_contents);
}
