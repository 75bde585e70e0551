/* Stands for a C extension. Python loads it with ctypes, so it needs no version's headers. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { PAGE = 4096 };

void *volatile kept;

void keep_block(size_t size)
{
    kept = malloc(size);
}

void call_back(void (*function)(void))
{
    function();
    kept = NULL; /* so that the call is no jump */
}

void allocate_for_ever(void)
{
    for (;;)
        free(malloc(100));
}

/* Maps and unmaps a page, which takes a stack and uses no memory that the damage could be in. */
static void cause_a_walk(volatile uintptr_t *word, uintptr_t damage)
{
    uintptr_t old = *word;
    *word = damage;
    munmap(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE);
    *word = old;
}

/*
 * Has the thread's stack taken with each of several bad values in `word`, which is then restored.
 */
void walk_with_damage(uintptr_t *word, uintptr_t owner)
{
    uintptr_t *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < PAGE / sizeof *page; i++)
        page[i] = (uintptr_t)page;
    const uintptr_t damages[] = {8, *word + 1, UINTPTR_MAX - 7, 1ul << 47, owner, (uintptr_t)page};
    for (size_t i = 0; i < sizeof damages / sizeof *damages; i++)
        cause_a_walk(word, damages[i]);

    /* A page that was readable at the last walk is not so at the next. */
    uintptr_t old = *word;
    *word = (uintptr_t)page;
    void *more = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(page, PAGE, PROT_NONE);
    munmap(more, PAGE);
    munmap(page, PAGE);
    *word = old;
}
