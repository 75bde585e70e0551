// One thread makes 500 jobs, and another deletes each. The destructor frees, and then jumps to
// delete.
#include <semaphore.h>
#include <thread>

#include "tests/targets/target.h"

struct job {
    void *name = nullptr;
    FRAME virtual ~job()
    {
        free(name);
    }
};

static job *volatile slot;
static sem_t filled, emptied;

extern "C" FRAME job *make_job()
{
    job *made = new job;
    made->name = keep(malloc(sizeof(job)));
    return made;
}

int main()
{
    std::thread consumer([] {
        for (; sem_wait(&filled) == 0 && slot; sem_post(&emptied))
            delete slot;
    });
    for (int i = 0; i < 500; i++) {
        slot = make_job();
        sem_post(&filled);
        sem_wait(&emptied);
    }
    slot = nullptr;
    sem_post(&filled);
    consumer.join();
}
