#include "cli/compress.h"

#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "common/memory.h"
#include "common/pattern.h"

static ssize_t write_gzip(void *gzip, const char *bytes, size_t size)
{
    return (ssize_t)gzfwrite(bytes, 1, size, gzip);
}

static int close_gzip(void *gzip)
{
    return gzclose(gzip) == Z_OK ? 0 : EOF;
}

struct zstd_file {
    FILE *file;
    ZSTD_CCtx *context;
};

static bool feed_zstd(struct zstd_file *zstd, ZSTD_inBuffer input, ZSTD_EndDirective directive)
{
    char bytes[1 << 16];
    size_t left;
    do {
        ZSTD_outBuffer output = {bytes, sizeof bytes, 0};
        left = ZSTD_compressStream2(zstd->context, &output, &input, directive);
        if (ZSTD_isError(left) || fwrite(bytes, 1, output.pos, zstd->file) != output.pos)
            return false;
    } while (directive == ZSTD_e_end ? left > 0 : input.pos < input.size);
    return true;
}

static ssize_t write_zstd(void *zstd, const char *bytes, size_t size)
{
    return feed_zstd(zstd, (ZSTD_inBuffer){bytes, size, 0}, ZSTD_e_continue) ? (ssize_t)size : 0;
}

static int close_zstd(void *cookie)
{
    AUTO_FREE struct zstd_file *zstd = cookie;
    bool ok = feed_zstd(zstd, (ZSTD_inBuffer){"", 0, 0}, ZSTD_e_end);
    ZSTD_freeCCtx(zstd->context);
    return ok ? 0 : EOF;
}

FILE *compress_by_name(FILE *file, const char *name)
{
    if (name && pattern_match("*.gz", name)) {
        gzFile gzip = gzdopen(dup(fileno(file)), "w");
        cookie_io_functions_t functions = {.write = write_gzip, .close = close_gzip};
        return gzip ? fopencookie(gzip, "w", functions) : NULL;
    }
    if (!name || !pattern_match("*.zst", name))
        return file;
    ZSTD_CCtx *context = ZSTD_createCCtx();
    if (!context)
        return NULL;
    struct zstd_file *zstd = xcalloc(1, sizeof *zstd);
    *zstd = (struct zstd_file){file, context};
    return fopencookie(zstd, "w",
                       (cookie_io_functions_t){.write = write_zstd, .close = close_zstd});
}
