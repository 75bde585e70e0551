/*
 * Programs to be scanned, with heaps that are known in advance. Each scenario checks for itself
 * that no scan has left anything in it.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "tests/targets/target.h"

/* Sizes that glibc gives exactly, so that recorded blocks and others count alike. */
enum { SESSION_BYTES = 1000, REQUEST_BYTES = 200, BODY_BYTES = 312, HIDDEN_BYTES = 4008 };
enum { PAGE = 4096, MIB = 1 << 20 };

struct session {
    struct session *next;
    char user[SESSION_BYTES - sizeof(struct session *)];
};

struct session *sessions;
char *ballast;

static volatile sig_atomic_t child_signals;
static atomic_bool ending;

static FRAME void open_session(void)
{
    struct session *session = keep(calloc(1, sizeof *session));
    strcpy(session->user, "a secret of the user's");
    session->next = sessions;
    sessions = session;
}

static FRAME void lose_request(void)
{
    char *volatile *request = keep(calloc(1, REQUEST_BYTES));
    request[0] = keep(calloc(1, BODY_BYTES));
}

/* So that no stale copy of a pointer keeps a block that is meant to be lost. */
static FRAME void forget(void)
{
    char stack[16 * 1024];
    memset(keep(stack), 0, sizeof stack);
    __asm__ volatile(
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\npxor %%xmm\\n, %%xmm\\n\n.endr\n"
        ".irp n,cx,dx,si,di,8,9,10,11\nxor %%r\\n, %%r\\n\n.endr"
        :
        :
        : "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11");
}

/* 1,000 sessions are kept; 10 requests are lost, each with a body. */
static FRAME void serve(void)
{
    for (int i = 0; i < 10; i++)
        lose_request();
    /* An unrolled loop would give the sessions several stacks. */
    for (volatile int i = 0; i < 1000; i++)
        open_session();
    forget();
}

/* BALLAST_MIB in the environment makes the heap larger. */
static void take_ballast(void)
{
    size_t size = getenv("BALLAST_MIB") ? strtoul(getenv("BALLAST_MIB"), NULL, 10) * MIB : 0;
    if (size)
        ballast = memset(keep(malloc(size)), 1, size);
}

static void count_signal(int signal)
{
    (void)signal;
    child_signals++;
}

static int lowest_free_descriptor(void)
{
    int fd = dup(STDIN_FILENO);
    close(fd);
    return fd;
}

/* Does `work` at each step, until the test ends it. */
static void serve_steps(void (*work)(void))
{
    int free_descriptor = lowest_free_descriptor();
    signal(SIGCHLD, count_signal);
    while (wait_for_test()) {
        if (work)
            work();
        CHECK(!child_signals);
        CHECK(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
        CHECK(getenv("MAY_BE_LEFT_A_DESCRIPTOR") || lowest_free_descriptor() == free_descriptor);
    }
    ending = true;
}

static void server(void)
{
    take_ballast();
    serve();
    serve_steps(serve);
}

/* ---- Blocks whose only pointer is where an image could miss it. */

static void *map(size_t size, int flags)
{
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

static FRAME void hide_at(void **place)
{
    *place = keep(calloc(1, HIDDEN_BYTES));
}

static void *hide_in_page(int flags, int advice)
{
    void *page = map(PAGE, flags);
    CHECK(madvise(page, PAGE, advice) == 0);
    hide_at(page);
    return page;
}

/* The address is kept inverted, which no scan takes for a pointer. */
static volatile uintptr_t for_register, for_vector;
static atomic_int threads_ready;

static FRAME uintptr_t inverted_block(void)
{
    return ~(uintptr_t)keep(calloc(1, HIDDEN_BYTES));
}

/* Each sleeps in the system call pause for good. */
static void *hold_in_register(void *unused)
{
    __asm__ volatile("mov %1, %%r12; not %%r12; lock incl %0\n1: mov $34, %%eax; syscall; jmp 1b"
                     : "+m"(threads_ready)
                     : "m"(for_register)
                     : "r12");
    return unused;
}

static void *hold_in_vector(void *unused)
{
    __asm__ volatile(
        "mov %1, %%rax; not %%rax; movq %%rax, %%xmm9; xor %%eax, %%eax; lock incl %0\n"
        "1: mov $34, %%eax; syscall; jmp 1b"
        : "+m"(threads_ready)
        : "m"(for_vector)
        : "rax", "xmm9");
    return unused;
}

/* Eight blocks of HIDDEN_BYTES are reachable, and one is lost. */
static void hideouts(void)
{
    take_ballast();
    hide_in_page(MAP_PRIVATE, MADV_DONTFORK);
    hide_in_page(MAP_PRIVATE, MADV_WIPEONFORK);
    hide_in_page(MAP_SHARED, MADV_NORMAL);
    CHECK(mprotect(hide_in_page(MAP_PRIVATE, MADV_NORMAL), PAGE, PROT_READ) == 0);
    hide_at((void **)((char *)map((size_t)64 << 30, MAP_PRIVATE | MAP_NORESERVE) + (40ul << 30)));
    hide_at((void **)((char *)map(64 * MIB, MAP_SHARED) + 32 * MIB));
    CHECK(madvise(hide_in_page(MAP_PRIVATE, MADV_NORMAL), PAGE, MADV_DONTNEED) == 0);
    for_register = inverted_block();
    for_vector = inverted_block();
    forget();
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, hold_in_register, NULL) == 0);
    CHECK(pthread_create(&thread, NULL, hold_in_vector, NULL) == 0);
    while (threads_ready < 2)
        usleep(1000);
    serve_steps(NULL);
}

/* ---- Pointers that never stay in one place, so that only an image of one moment has them all. */

enum { MOVERS = 64, FIELD_PAGES = 256 };

static void *shuffle(void *unused)
{
    char *field = map(FIELD_PAGES * PAGE, MAP_PRIVATE);
    uint64_t seed = 1;
    /* Each has a column of its own in the field. Only its offset is kept anywhere else. */
    size_t offsets[MOVERS];
    for (size_t i = 0; i < MOVERS; i++)
        hide_at((void **)(field + (offsets[i] = i * sizeof(void *))));
    forget();
    threads_ready++;
    for (uint32_t round = 0; !ending; round++) {
        size_t i = next_random(&seed) % MOVERS;
        size_t to = next_random(&seed) % FIELD_PAGES * PAGE + i * sizeof(void *);
        void *volatile *place = (void **)(field + offsets[i]);
        void *block = *place;
        CHECK(block);
        *place = NULL;
        *(void *volatile *)(field + (offsets[i] = to)) = block;
        if (round % 4096 == 0) {
            char *elsewhere = map(FIELD_PAGES * PAGE, MAP_PRIVATE);
            field = mremap(field, FIELD_PAGES * PAGE, FIELD_PAGES * PAGE,
                           MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere);
            CHECK(field == elsewhere);
        }
        if (round % 64 == 0)
            usleep(50);
    }
    return unused;
}

/* MOVERS blocks of HIDDEN_BYTES are reachable at every moment. */
static void restless(void)
{
    take_ballast();
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, shuffle, NULL) == 0);
    while (!threads_ready)
        usleep(1000);
    serve_steps(NULL);
    CHECK(pthread_join(thread, NULL) == 0);
}

/* ---- A process that shares its pages with the parent that forked it. */

static void forked(void)
{
    take_ballast();
    pid_t child = fork();
    if (child == 0) {
        say("child %d", getpid());
        serve();
        serve_steps(NULL);
    } else {
        check_child_succeeds(child);
    }
}

/* ---- Threads that hold blocks when the process exits. */

static void *hold_on_stack(void *unused)
{
    void *volatile block;
    hide_at((void **)&block);
    forget();
    threads_ready++;
    while (block)
        pause();
    return unused;
}

static void exit_with_threads(void)
{
    pthread_t thread;
    for (int i = 0; i < 3; i++)
        CHECK(pthread_create(&thread, NULL, hold_on_stack, NULL) == 0);
    while (threads_ready < 3)
        usleep(1000);
    serve();
    exit(7);
}

static bool has_child(void)
{
    char first;
    int list = open("/proc/thread-self/children", O_RDONLY);
    CHECK(list >= 0);
    bool found = read(list, &first, 1) == 1;
    close(list);
    return found;
}

/* Becomes a new `server` as soon as a scan has forked it. */
static void exec_when_forked(void)
{
    take_ballast();
    wait_for_test();
    while (!has_child()) {
    }
    unsetenv("BALLAST_MIB");
    execl("/proc/self/exe", "scanned", "server", NULL);
    CHECK(false);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"server", server},
                                                {"hideouts", hideouts},
                                                {"restless", restless},
                                                {"forked", forked},
                                                {"exec_when_forked", exec_when_forked},
                                                {"exit_with_threads", exit_with_threads}};
    return RUN_SCENARIO(scenarios, argc > 1 ? argv[1] : NULL);
}
