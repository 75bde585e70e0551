#include "tracer/recorder/hooks/file_stamp.h"

#include <unistd.h>
#include <zlib.h>

#include "common/clock.h"

/* The kernel stamps files by a clock that ticks at least a hundred times a second. */
#define FILE_CLOCK_TICKS (20 * MILLISECOND)

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec);
}

struct file_stamp file_stamp_take(int fd)
{
    struct file_stamp stamp = {0};
    struct timespec now;
    unsigned char page[4096];
    clock_gettime(CLOCK_REALTIME, &now);
    if (fd < 0 || fstat(fd, &stamp.status) != 0)
        return stamp;
    ssize_t size = pread(fd, page, sizeof page, 0);
    stamp.checksum = (uint32_t)crc32(0, page, size > 0 ? (uInt)size : 0);
    stamp.fresh = nanoseconds(now) - FILE_CLOCK_TICKS < nanoseconds(stamp.status.st_ctim);
    return stamp;
}

bool file_stamp_looks_same(const struct file_stamp *stamp, int fd)
{
    struct file_stamp now = file_stamp_take(fd);
    return now.status.st_size == stamp->status.st_size && now.checksum == stamp->checksum;
}

bool file_stamp_is_unmodified(const struct file_stamp *stamp, int fd)
{
    return nanoseconds(file_stamp_take(fd).status.st_mtim) == nanoseconds(stamp->status.st_mtim) &&
           file_stamp_looks_same(stamp, fd);
}

bool file_stamp_is_untouched(const struct file_stamp *stamp, int fd)
{
    return !stamp->fresh &&
           nanoseconds(file_stamp_take(fd).status.st_ctim) == nanoseconds(stamp->status.st_ctim);
}
