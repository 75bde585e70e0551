#include "tracer/scan/scanner.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/containers.h"
#include "tracer/arch/registers.h"
#include "tracer/linux/proc.h"
#include "tracer/scan/image/live.h"

static bool may_be_in_allocator(const struct image_thread *thread)
{
    long call = REGISTERS_SYSCALL(&(struct registers){thread->registers});
    return call < 0 || call == SYS_mmap || call == SYS_munmap || call == SYS_mremap ||
           call == SYS_brk || call == SYS_madvise || call == SYS_mprotect;
}

static bool was_busy(const struct image *image)
{
    FOR_EACH (thread, image->threads)
        if (may_be_in_allocator(thread))
            return true;
    return false;
}

/* The caller closes its `root_fd`. */
static struct debuginfo_source find_debug_files(const struct scanner *scanner)
{
    pid_t tid = target_live_thread(&scanner->target);
    struct stat owner = {0};
    AUTO_CLOSE int folder = proc_open(tid, "", O_PATH | O_DIRECTORY);
    fstat(folder, &owner);
    return (struct debuginfo_source){.fd = -1,
                                     .root_fd = proc_open(tid, "root", O_PATH | O_DIRECTORY),
                                     .user = {owner.st_uid, owner.st_gid},
                                     .catalog = scanner->options->debug_files};
}

bool scanner_run(struct scanner *scanner, struct error *error)
{
    struct debuginfo_source debug_files = find_debug_files(scanner);
    AUTO_CLOSE int root = debug_files.root_fd;
    bool exiting = scanner->target.exit_socket >= 0;
    struct image image;
    struct live_outcome outcome;
    if (!live_take_image(&scanner->target, &scanner->options->scan, &image, &outcome, error))
        return false;
    struct scan_request request = {.contents = scanner->options->scan.contents,
                                   .debug_files = &debug_files,
                                   .room = outcome.room};
    if (scanner->add_known_blocks)
        scanner->add_known_blocks(scanner->target.context, &request);
    struct scan_result result;
    bool ok = scan_analyse(&image, &request, &result, error) ||
              FAIL(error,
                   "%s; run alloctrace in a cgroup with more room, or scan a core file on "
                   "another machine",
                   error->message);
    if (ok) {
        struct scan *scan = &scanner->scan;
        scan_result_destroy(&scan->result);
        scan->result = result;
        scan->time_ns = outcome.time;
        if (outcome.longest_pause > scan->pause_ns)
            scan->pause_ns = outcome.longest_pause;
        snprintf(scan->method, sizeof scan->method, "%s", live_method_name(outcome.method));
        scanner->worth_retaking =
            !result.complete && arrlen(result.allocators) && !exiting && was_busy(&image);
    }
    image_destroy(&image);
    return ok;
}
