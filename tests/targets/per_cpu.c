/* Two threads on one CPU add to a counter in a restartable sequence. No addition may be lost. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/rseq.h>

#include "tests/targets/target.h"

static uint64_t counter;
static atomic_uint_fast64_t added;
static atomic_bool done;

/* Nearly all its time is spent between the load and the store. Returns false if aborted. */
static FRAME bool try_to_add(void)
{
    struct rseq *area = (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
    __asm__ goto(".pushsection .data\n"
                 ".balign 32\n"
                 "1: .long 0, 0\n"
                 ".quad 2f, 4f - 2f, 5f\n"
                 ".popsection\n"
                 "lea 1b(%%rip), %%rax\n"
                 "mov %%rax, (%0)\n"
                 "2: mov (%1), %%rax\n"
                 "mov $1000000, %%ecx\n"
                 "3: dec %%ecx\n"
                 "jnz 3b\n"
                 "inc %%rax\n"
                 "mov %%rax, (%1)\n"
                 "4: jmp 6f\n"
                 ".long %c2\n"
                 "5: jmp %l[aborted]\n"
                 "6:"
                 :
                 : "r"(&area->rseq_cs), "r"(&counter), "i"(RSEQ_SIG)
                 : "rax", "rcx", "memory", "cc"
                 : aborted);
    return true;
aborted:
    return false;
}

static void *add_until_done(void *unused)
{
    while (!done)
        added += try_to_add();
    return unused;
}

static void *obey_test(void *unused)
{
    while (wait_for_test())
        free(keep(malloc(64)));
    done = true;
    return unused;
}

int main(void)
{
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    pthread_t adder, obeyer;
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    CHECK(pthread_create(&adder, NULL, add_until_done, NULL) == 0);
    CHECK(pthread_create(&obeyer, NULL, obey_test, NULL) == 0);
    add_until_done(NULL);
    pthread_join(adder, NULL);
    CHECK(!__rseq_size || (added && counter == added));
}
