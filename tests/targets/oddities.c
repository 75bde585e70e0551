/* Usage: oddities SCENARIO. Things that few programs do, and that a tracer can get wrong. */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tests/targets/busy.h"

static void *send_ignored_signals(void *victim)
{
    while (!done) {
        pthread_kill(*(pthread_t *)victim, SIGWINCH);
        usleep(5000);
    }
    return NULL;
}

static void times_out_among_ignored_signals(void)
{
    pthread_t self = pthread_self(), sender;
    int poller = epoll_create1(0);
    while (wait_for_test()) {
        done = false;
        CHECK(pthread_create(&sender, NULL, send_ignored_signals, &self) == 0);
        CHECK(epoll_wait(poller, &(struct epoll_event){0}, 1, 200) == 0);
        struct timespec span = {.tv_nsec = 50000000};
        CHECK(poll(NULL, 0, 50) == 0 && nanosleep(&span, NULL) == 0);
        CHECK(syscall(SYS_futex, &(int){0}, FUTEX_WAIT, 0, &span) == -1 && errno == ETIMEDOUT);
        done = true;
        pthread_join(sender, NULL);
        allocate();
    }
}

static void forks_undumpable(void)
{
    while (wait_for_test()) {
        prctl(PR_SET_DUMPABLE, 0);
        pid_t child = fork();
        allocate();
        if (child == 0)
            _exit(prctl(PR_GET_DUMPABLE));
        check_child_succeeds(child);
        prctl(PR_SET_DUMPABLE, 1);
    }
}

/* The filter allows everything, but a tracer without privileges cannot know that. */
static void forks_sandboxed(void)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    while (wait_for_test()) {
        CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0);
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}) == 0);
        pid_t child = fork();
        allocate();
        if (child == 0)
            _exit(system("true"));
        check_child_succeeds(child);
    }
}

static void *fork_for_ever(void *unused)
{
    for (;;) {
        if (fork() == 0) {
            allocate();
            _exit(0);
        }
    }
    return unused;
}

/* Each child is killed while it forks, and the orphans come to us. */
static void is_killed_as_it_forks(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    while (wait_for_test()) {
        for (useconds_t round = 0; round < 20; round++) {
            pthread_t thread;
            if (fork() == 0) {
                pthread_create(&thread, NULL, fork_for_ever, NULL);
                usleep(2000 + 170 * round);
                _exit(0);
            }
        }
        for (int status; wait(&status) > 0;)
            CHECK(status == 0);
        allocate();
    }
}

/* As programs do that put their code in huge pages. */
static void moves_its_code(void)
{
    extern char _init[], etext[];
    char *start = (char *)((uintptr_t)_init & ~(uintptr_t)4095);
    size_t size = (size_t)(etext - start);
    while (wait_for_test()) {
        allocate();
        char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memcpy(copy, start, size);
        CHECK(mprotect(copy, size, PROT_READ | PROT_EXEC) == 0);
        CHECK(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start);
        CHECK(dlopen("libanl.so.1", RTLD_NOW));
        allocate();
    }
}

static void loads_a_library(void)
{
    while (wait_for_test()) {
        allocate();
        CHECK(dlclose(keep(dlopen("libanl.so.1", RTLD_NOW))) == 0);
        allocate();
    }
}

static void *sleep_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void has_a_crowd_of_threads(void)
{
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 16);
    for (int i = 0; i < 8000; i++)
        CHECK(pthread_create(&thread, &small, sleep_for_ever, NULL) == 0);
    while (wait_for_test())
        allocate();
}

static void allocates_without_pause(void)
{
    step_beside_threads(4, allocate_until_done, allocate_until_done);
}

static void execs_at_once(void)
{
    wait_for_test();
    CHECK(execl("/proc/self/exe", "oddities", "ignored_signals", NULL) == 0);
}

static void debugs_a_vfork_child(void)
{
    while (wait_for_test()) {
        pid_t child = vfork();
        if (child == 0)
            _exit(ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0);
        check_child_succeeds(child);
    }
}

static void *volatile held;

static FRAME void *ends_with_calloc(void)
{
    held = malloc(4000);
    free(held);
    return calloc(1, 4000);
}

static FRAME void *ends_with_realloc(void)
{
    held = malloc(4000);
    free(held);
    return realloc(held = NULL, 40);
}

static FRAME void *either(int zeroed)
{
    return zeroed ? calloc(1, 3000) : malloc(3000);
}

/* After a tail call, the stack of the next round looks as if that call were still under way. */
static void makes_tail_calls(void)
{
    for (int i = 0; i < 20000; i++)
        free(ends_with_calloc());
    for (int i = 0; i < 20000; i++)
        free(ends_with_realloc());
    for (volatile int i = 0; i < 40000; i++)
        free(either(i & 1));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"ignored_signals", times_out_among_ignored_signals},
        {"undumpable", forks_undumpable},
        {"forks_sandboxed", forks_sandboxed},
        {"killed_forking", is_killed_as_it_forks},
        {"moves_code", moves_its_code},
        {"loads", loads_a_library},
        {"crowd", has_a_crowd_of_threads},
        {"no_pause", allocates_without_pause},
        {"execs", execs_at_once},
        {"debugs_child", debugs_a_vfork_child},
        {"tail_calls", makes_tail_calls},
    };
    CHECK(argc == 2);
    return RUN_SCENARIO(scenarios, argv[1]);
}
