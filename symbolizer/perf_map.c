#include "symbolizer/perf_map.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/containers.h"

enum { LONGEST_LINE = 64 * 1024, BUCKET_BITS = 12, MOST_BUCKETS = 64 };

struct entry {
    uint64_t start, size;
    char *name;
};

/* Each list holds indexes of `entries`, oldest first. */
struct perf_map {
    struct entry *entries;
    struct {
        uint64_t key;
        size_t *value;
    } * buckets;
    size_t *wide; /* entries that would fill too many buckets */
    off_t offset;
    bool in_long_line;
};

struct perf_map *perf_map_new(void)
{
    return xcalloc(1, sizeof(struct perf_map));
}

static void clear(struct perf_map *map)
{
    FOR_EACH (entry, map->entries)
        free(entry->name);
    for (ptrdiff_t i = 0; i < hmlen(map->buckets); i++)
        arrfree(map->buckets[i].value);
    arrfree(map->entries);
    hmfree(map->buckets);
    arrfree(map->wide);
    *map = (struct perf_map){0};
}

void perf_map_free(struct perf_map *map)
{
    if (map)
        clear(map);
    free(map);
}

static void add_entry(struct perf_map *map, uint64_t start, uint64_t size, const char *name)
{
    size_t index = arrlenu(map->entries);
    arrput(map->entries, ((struct entry){start, size, xstrdup(name)}));
    uint64_t first = start >> BUCKET_BITS, last = (start + size - 1) >> BUCKET_BITS;
    if (last - first >= MOST_BUCKETS) {
        arrput(map->wide, index);
        return;
    }
    for (uint64_t key = first; key <= last; key++) {
        size_t *list = hmget(map->buckets, key);
        arrput(list, index);
        hmput(map->buckets, key, list);
    }
}

/* Reads a hexadecimal number and the blanks that must follow it. */
static bool parse_field(char **text, uint64_t *value)
{
    if (!isxdigit((unsigned char)**text))
        return false;
    errno = 0;
    *value = strtoull(*text, text, 16);
    size_t blanks = strspn(*text, " \t");
    *text += blanks;
    return errno == 0 && blanks > 0;
}

/* A line is "START SIZE NAME". Returns whether it was well formed. */
static bool parse_line(struct perf_map *map, char *line, char *end)
{
    while (end > line && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    line += strspn(line, " \t");
    if (line == end)
        return true;
    uint64_t start, size;
    if (!parse_field(&line, &start) || !parse_field(&line, &size) || !*line ||
        size > UINT64_MAX - start)
        return false;
    if (size > 0)
        add_entry(map, start, size, line);
    return true;
}

unsigned perf_map_update(struct perf_map *map, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == map->offset)
        return 0;
    if (status.st_size < map->offset)
        clear(map);

    unsigned malformed = 0;
    AUTO_FREE char *buffer = xrealloc(NULL, LONGEST_LINE);
    while (map->offset < status.st_size) {
        ssize_t size = pread(fd, buffer, LONGEST_LINE, map->offset);
        if (size <= 0)
            break;
        char *line = buffer;
        for (char *end; (end = memchr(line, '\n', (size_t)(buffer + size - line)));
             line = end + 1) {
            malformed += !map->in_long_line && !parse_line(map, line, end);
            map->in_long_line = false;
        }
        if (line > buffer) {
            map->offset += line - buffer;
        } else if (size == LONGEST_LINE) {
            malformed += !map->in_long_line;
            map->in_long_line = true;
            /* A hole has no line ends, and may be terabytes long. */
            off_t data = lseek(fd, map->offset + size, SEEK_DATA);
            map->offset = data >= 0 ? data : errno == ENXIO ? status.st_size : map->offset + size;
        } else {
            break; /* the runtime is still writing this line */
        }
    }
    return malformed;
}

static const struct entry *newest_in(const struct perf_map *map, const size_t *list,
                                     uint64_t address)
{
    for (size_t i = arrlenu(list); i-- > 0;) {
        const struct entry *entry = &map->entries[list[i]];
        if (address - entry->start < entry->size)
            return entry;
    }
    return NULL;
}

const char *perf_map_lookup(struct perf_map *map, uint64_t address)
{
    uint64_t key = address >> BUCKET_BITS;
    const struct entry *narrow = newest_in(map, hmget(map->buckets, key), address);
    const struct entry *wide = newest_in(map, map->wide, address);
    const struct entry *newest = !narrow || (wide && wide > narrow) ? wide : narrow;
    return newest ? newest->name : NULL;
}
