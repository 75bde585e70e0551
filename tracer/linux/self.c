#include "tracer/linux/self.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/containers.h"
#include "common/memory.h"
#include "tracer/linux/proc.h"

void self_keep_descriptors(const int *kept, size_t count)
{
    int *open_now = proc_descriptors(getpid());
    FOR_EACH (fd, open_now) {
        bool keep = false;
        for (size_t i = 0; i < count; i++)
            keep |= kept[i] == *fd;
        if (!keep)
            close(*fd);
        if (!keep && *fd <= STDERR_FILENO)
            open("/dev/null", O_RDWR);
    }
    arrfree(open_now);
}

void self_raise_limits(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

void self_volunteer_for_oom_killer(void)
{
    AUTO_CLOSE int score = proc_open(getpid(), "oom_score_adj", O_WRONLY);
    dprintf(score, "1000");
}
