/* Allocates under frames that are hard to unwind. The size of a block says which case made it. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "tests/targets/odd_frames.h"
#include "tests/targets/target.h"

enum { SIDE_STACK = 64 * 1024, PAGE = 4096 };

static FRAME void leaf(size_t size)
{
    keep(malloc(size));
}

static FRAME void with_alloca(size_t room)
{
    keep(alloca(room));
    leaf(101);
}

static FRAME void with_megabyte_frame(void)
{
    char room[3 << 20];
    keep(room);
    leaf(102);
}

static FRAME void recurse(int depth, size_t size)
{
    if (depth > 1)
        recurse(depth - 1, size);
    else
        leaf(size);
}

/* gcc finds this frame's caller with a DWARF expression. */
static FRAME void with_realigned_frame(size_t room)
{
    _Alignas(128) char aligned[128];
    keep(aligned);
    keep(alloca(room));
    leaf(105);
}

static FRAME void on_signal(int number)
{
    leaf(number == SIGUSR1 ? 106 : 107);
}

static FRAME void interrupted(int number)
{
    raise(number);
}

/* Unreadable pages on both sides catch an unwinder that reads beyond the stack. */
static void *side_stack(void)
{
    char *start = mmap(NULL, SIDE_STACK + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(start + PAGE, SIDE_STACK, PROT_READ | PROT_WRITE) == 0);
    return start + PAGE;
}

static FRAME int compare(const void *left, const void *right)
{
    leaf(108);
    return *(const int *)left - *(const int *)right;
}

static FRAME void sorting(void)
{
    int numbers[] = {2, 1};
    qsort(numbers, 2, sizeof *numbers, compare);
}

static FRAME void coroutine(void)
{
    leaf(109);
}

static FRAME void run_coroutine(void)
{
    ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = side_stack(), .ss_size = SIDE_STACK};
    callee.uc_link = &caller;
    makecontext(&callee, coroutine, 0);
    CHECK(swapcontext(&caller, &callee) == 0);
    CHECK(munmap(callee.uc_stack.ss_sp, SIDE_STACK) == 0);
}

static FRAME void *in_thread(void *unused)
{
    leaf(110);
    return unused;
}

/* Calls function(argument) with no unwind data, and a frame pointer that leads nowhere. */
void without_unwind_data(size_t argument, void (*function)(size_t));
__asm__(".text\n"
        ".type without_unwind_data, @function\n"
        "without_unwind_data:\n"
        "    push %rbp\n"
        "    movabs $0x7ffffffff000, %rbp\n"
        "    call *%rsi\n"
        "    pop %rbp\n"
        "    pop %rcx\n"
        "    jmp *%rcx\n"
        ".size without_unwind_data, . - without_unwind_data\n");

/* The same, but its way out shows the shape of its frame, as in musl. */
void with_plain_return(size_t argument, void (*function)(size_t));
__asm__(".text\n"
        ".type with_plain_return, @function\n"
        "with_plain_return:\n"
        "    sub $24, %rsp\n"
        "    call *%rsi\n"
        "    add $24, %rsp\n"
        "    ret\n"
        ".size with_plain_return, . - with_plain_return\n");

/* The call is the last instruction, so that its return address belongs to the next function. */
static FRAME __attribute__((noreturn)) void never_returns(void)
{
    leaf(112);
    _exit(0);
}

static FRAME void ends_with_call(void)
{
    never_returns();
}

static FRAME void each_case(size_t room)
{
    pthread_t thread;
    with_alloca(room);
    with_megabyte_frame();
    recurse(200, 103);
    recurse(400, 104);
    with_realigned_frame(room);
    interrupted(SIGUSR1);
    interrupted(SIGUSR2);
    sorting();
    run_coroutine();
    CHECK(pthread_create(&thread, NULL, in_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
    with_plain_return(113, leaf);
    with_frame_in_rbx(114, leaf);
    with_frame_as_sum(125, leaf);
    with_frame_as_formula(126, leaf);
    without_unwind_data(111, leaf);
}

int main(void)
{
    CHECK(sigaltstack(&(stack_t){.ss_sp = side_stack(), .ss_size = SIDE_STACK}, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    /* Later rounds meet whatever the first one has left in a cache, at another stack height. */
    for (volatile size_t round = 1; round <= 5; round++) {
        each_case(round * 5000);
        usleep(20000);
    }
    ends_with_call();
}
