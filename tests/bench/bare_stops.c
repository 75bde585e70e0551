/* Usage: bare_stops COUNT. Makes int3 stops at which the tracer does nothing but resume. */
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    long count = argc == 2 ? atol(argv[1]) : 0;
    pid_t child = fork();
    if (child == 0) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0)
            _exit(1);
        for (long i = 0; i < count; i++)
            __asm__ volatile("int3");
        _exit(0);
    }

    int status;
    long stops = 0;
    for (; waitpid(child, &status, 0) == child && WIFSTOPPED(status); stops++)
        ptrace(PTRACE_CONT, child, NULL, NULL);
    return count > 0 && stops == count ? 0 : 1;
}
