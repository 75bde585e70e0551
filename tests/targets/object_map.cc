/*
 * Usage: object_map BLOCKS. A service with a map of objects, two blocks to an entry, and a small
 * leak. At each SIGUSR1 it prints the longest that its heartbeat has been held up since the last.
 */
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstring>
#include <map>
#include <memory>
#include <sys/prctl.h>
#include <thread>

#include "tests/targets/target.h"

struct Session {
    virtual ~Session() = default;
    char state[184] = {1};
};

struct Request {
    virtual ~Request() = default;
    char *body = new char[1000]();
};

std::map<uint64_t, std::unique_ptr<Session>> sessions;

static std::atomic<double> longest_ms;

static void beat()
{
    using clock = std::chrono::steady_clock;
    for (auto last = clock::now();;) {
        /* It allocates, so it also feels whatever keeps the process from faulting or mapping. */
        free(keep(malloc(100)));
        usleep(1000);
        auto now = clock::now();
        double late = std::chrono::duration<double, std::milli>(now - last).count() - 1;
        if (late > longest_ms)
            longest_ms = late;
        last = now;
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    uint64_t seed = 1;
    for (size_t entries = strtoul(argv[1], nullptr, 10) / 2; sessions.size() < entries;) {
        uint64_t high = next_random(&seed);
        sessions[high << 31 | next_random(&seed)] = std::make_unique<Session>();
        if (sessions.size() % 1000 == 0)
            keep(new Request);
    }
    sigset_t asking;
    sigemptyset(&asking);
    sigaddset(&asking, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &asking, nullptr);
    std::thread(beat).detach();
    say("ready");
    for (int number; sigwait(&asking, &number) == 0;)
        say("longest %.3f", longest_ms.exchange(0));
}
