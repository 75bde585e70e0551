#include "db/schema.h"

#include <fcntl.h>

#include "common/memory.h"

EMBED_FILE(schema_sql, "db/schema.sql");

const char *schema_kind_name(enum kind kind)
{
    static const char *const names[KIND_COUNT] = {"heap", "mmap", "custom"};
    return names[kind];
}

const char *schema_statements(void)
{
    return schema_sql;
}

/* One byte, far from those that SQLite locks. */
static struct flock recording_lock(void)
{
    return (struct flock){
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = (off_t)1 << 50, .l_len = 1};
}

bool schema_lock_recording(int fd)
{
    struct flock lock = recording_lock();
    return fcntl(fd, F_OFD_SETLK, &lock) == 0;
}

bool schema_is_recording(int fd)
{
    struct flock lock = recording_lock();
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
