/*
 * The file is the target's, so a line must cost little and always the same, whatever it says. Each
 * line is one entry in one hash chain, and its name stays in the file.
 *
 * An entry's scale is the number of bits in its size, and its cell is its start shifted right by
 * that. So an entry that covers an address is in the address's cell of that scale or the one
 * before.
 */
#include "symbolizer/perf_map.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "common/containers.h"

enum { LONGEST_LINE = 64 * 1024, CHAIN_BITS = 18, SCALES = 64, CHECKED_BYTES = 16 * 1024 };

struct entry {
    uint64_t start, size;
    off_t line_offset;
    uint32_t line_length;
    uint32_t older; /* in its chain: an index of `entries` plus one, or 0 */
};

struct perf_map {
    struct entry *entries; /* an stb_ds array, oldest first */
    uint32_t *chains;      /* the newest entry of each, counted as `older` is */
    uint64_t scales;       /* a bit for each that is in use */
    uint64_t generation;
    bool partial;

    int fd;
    struct stat status; /* at the last update */
    off_t offset;       /* of what has not been read */
    uLong checksum;     /* of the two ends of what has */
    bool in_skipped_line;
    char buffer[LONGEST_LINE];
};

struct perf_map *perf_map_new(void)
{
    struct perf_map *map = xcalloc(1, sizeof *map);
    map->chains = xcalloc(1 << CHAIN_BITS, sizeof *map->chains);
    return map;
}

void perf_map_free(struct perf_map *map)
{
    if (!map)
        return;
    arrfree(map->entries);
    free(map->chains);
    free(map);
}

static uint32_t *chain_of(const struct perf_map *map, unsigned scale, uint64_t cell)
{
    return &map->chains[(cell * SCALES + scale) * UINT64_C(0x9e3779b97f4a7c15) >>
                        (64 - CHAIN_BITS)];
}

static void link_entry(struct perf_map *map, size_t index)
{
    struct entry *entry = &map->entries[index];
    unsigned scale = 0;
    while (scale < SCALES - 1 && entry->size >> scale)
        scale++;
    uint32_t *chain = chain_of(map, scale, entry->start >> scale);
    entry->older = *chain;
    *chain = (uint32_t)index + 1;
    map->scales |= UINT64_C(1) << scale;
}

static void drop_oldest(struct perf_map *map, size_t count)
{
    if (count == 0)
        return;
    arrdeln(map->entries, 0, count);
    memset(map->chains, 0, sizeof *map->chains << CHAIN_BITS);
    map->scales = 0;
    for (size_t i = 0; i < arrlenu(map->entries); i++)
        link_entry(map, i);
}

static void add_entry(struct perf_map *map, struct entry entry)
{
    if (arrlenu(map->entries) == PERF_MAP_MOST_LINES) {
        drop_oldest(map, PERF_MAP_MOST_LINES / 4);
        map->partial = true;
    }
    arrput(map->entries, entry);
    link_entry(map, arrlenu(map->entries) - 1);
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

/*
 * A line is "START SIZE NAME". Returns the name; "" for a blank line, or NULL for a malformed one.
 */
static const char *parse_line(char *line, char *end, struct entry *entry)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    while (end > line && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    if (strncmp(line, byte_order_mark, strlen(byte_order_mark)) == 0)
        line += strlen(byte_order_mark);
    line += strspn(line, " \t");
    if (line == end)
        return "";
    bool well_formed = parse_field(&line, &entry->start) && parse_field(&line, &entry->size) &&
                       *line && entry->size <= UINT64_MAX - entry->start;
    return well_formed ? line : NULL;
}

/* Takes in the whole lines among `size` bytes of the buffer. Returns how many were malformed. */
static unsigned read_lines(struct perf_map *map, size_t size)
{
    unsigned malformed = 0;
    char *line = map->buffer;
    for (char *end; (end = memchr(line, '\n', (size_t)(map->buffer + size - line)));
         line = end + 1) {
        struct entry entry = {.line_offset = map->offset, .line_length = (uint32_t)(end - line)};
        map->offset += entry.line_length + 1;
        if (map->in_skipped_line)
            map->in_skipped_line = false;
        else if (!parse_line(line, end, &entry))
            malformed++;
        else if (entry.size > 0)
            add_entry(map, entry);
    }
    return malformed;
}

static uLong checksum_of_ends(struct perf_map *map)
{
    off_t size = map->offset < CHECKED_BYTES ? map->offset : CHECKED_BYTES;
    const off_t starts[] = {0, map->offset - size};
    uLong sum = 0;
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        ssize_t got = pread(map->fd, map->buffer, (size_t)size, starts[i]);
        sum = crc32(sum, (const Bytef *)map->buffer, got > 0 ? (uInt)got : 0);
    }
    return sum;
}

/* node and Python add to their maps, but the JVM writes its whole map again each time. */
static bool was_rewritten(struct perf_map *map, const struct stat *now)
{
    const struct stat *before = &map->status;
    bool touched = now->st_mtim.tv_sec != before->st_mtim.tv_sec ||
                   now->st_mtim.tv_nsec != before->st_mtim.tv_nsec;
    return now->st_dev != before->st_dev || now->st_ino != before->st_ino ||
           now->st_size < before->st_size || (touched && now->st_size == before->st_size) ||
           checksum_of_ends(map) != map->checksum;
}

static void start_again(struct perf_map *map, off_t offset)
{
    drop_oldest(map, arrlenu(map->entries));
    map->offset = offset;
    map->in_skipped_line = offset > 0;
    map->partial |= offset > 0;
    map->generation++;
}

unsigned perf_map_update(struct perf_map *map, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return 0;
    map->fd = fd;
    if (was_rewritten(map, &status))
        start_again(map, 0);
    else if (status.st_size == map->status.st_size)
        return 0;
    if (status.st_size - map->offset > PERF_MAP_MOST_BYTES)
        start_again(map, status.st_size - PERF_MAP_MOST_BYTES);

    unsigned malformed = 0;
    while (map->offset < status.st_size) {
        off_t before = map->offset;
        ssize_t size = pread(fd, map->buffer, LONGEST_LINE, map->offset);
        if (size > 0)
            malformed += read_lines(map, (size_t)size);
        if (map->offset > before)
            continue;
        if (size < LONGEST_LINE)
            break; /* the runtime is still writing this line */
        malformed += !map->in_skipped_line;
        map->in_skipped_line = true;
        map->offset += size;
    }
    map->status = status;
    map->checksum = checksum_of_ends(map);
    map->generation++;
    return malformed;
}

uint64_t perf_map_generation(const struct perf_map *map)
{
    return map->generation;
}

bool perf_map_is_partial(const struct perf_map *map)
{
    return map->partial;
}

/* The newest entry in a chain that covers `address` if it is newer than `best`, or else `best`. */
static uint32_t newest_in(const struct perf_map *map, uint32_t chain, uint64_t address,
                          uint32_t best)
{
    for (uint32_t at = chain; at > best; at = map->entries[at - 1].older)
        if (address - map->entries[at - 1].start < map->entries[at - 1].size)
            return at;
    return best;
}

const char *perf_map_lookup(struct perf_map *map, uint64_t address)
{
    uint32_t best = 0;
    for (unsigned scale = 0; scale < SCALES; scale++) {
        if (map->scales >> scale & 1) {
            best = newest_in(map, *chain_of(map, scale, address >> scale), address, best);
            best = newest_in(map, *chain_of(map, scale, (address >> scale) - 1), address, best);
        }
    }
    if (!best)
        return NULL;
    /* The file may have been rewritten since the update, so the line must still be this entry's. */
    const struct entry *entry = &map->entries[best - 1];
    struct entry now = {0};
    if (pread(map->fd, map->buffer, entry->line_length + 1, entry->line_offset) <=
            (ssize_t)entry->line_length ||
        map->buffer[entry->line_length] != '\n')
        return NULL;
    const char *name = parse_line(map->buffer, map->buffer + entry->line_length, &now);
    return now.start == entry->start && now.size == entry->size ? name : NULL;
}
