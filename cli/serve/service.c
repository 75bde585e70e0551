#include "cli/serve/service.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/serve/answer.h"
#include "cli/serve/http.h"
#include "common/clock.h"
#include "common/containers.h"
#include "tracer/linux/self.h"

#define RESTART_PAUSE (5 * SECOND)
enum { NOBODY = 65534, MOST_ANSWERERS = 8 };

struct service {
    struct endpoint *endpoint;
    char *token;
    int listener, questions;
    pid_t server; /* 0 while there is none */
    int64_t started_at;
    pid_t *answerers; /* an stb_ds array */
};

static bool drop_privileges(void)
{
    if (geteuid() == 0 && (setgroups(0, NULL) != 0 || setresgid(NOBODY, NOBODY, NOBODY) != 0 ||
                           setresuid(NOBODY, NOBODY, NOBODY) != 0))
        return false;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    /* No other process of the same user may read the token from this one's memory. */
    return syscall(SYS_capset, &header, none) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_DUMPABLE, 0) == 0 && chdir("/") == 0;
}

/* Its first packet is 0 once it has no privileges, or else the errno of the failure. */
__attribute__((noreturn)) static void be_server(const struct service *service, int questions)
{
    int kept[] = {service->listener, questions};
    self_keep_descriptors(kept, COUNT_OF(kept));
    prctl(PR_SET_NAME, "alloctrace-http");
    int failure = drop_privileges() ? 0 : errno;
    const char *host = service->endpoint->text;
    if (write(questions, &failure, sizeof failure) == sizeof failure && !failure)
        http_serve(&(struct http_settings){service->listener, questions, service->token,
                                           question_host_is_plain(host) ? host : "localhost"});
    _exit(0);
}

static void stop_server(struct service *service)
{
    memory_close_at(&service->questions);
    service->questions = -1;
    /* A watcher without CAP_KILL cannot signal it, but it also ends when its socket closes. */
    if (service->server > 0) {
        kill(service->server, SIGKILL);
        waitpid(service->server, NULL, 0);
    }
    service->server = 0;
}

static bool start_server(struct service *service, struct error *error)
{
    int ends[2];
    service->started_at = clock_now();
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL(error, "cannot start the HTTP server: %s", strerror(errno));
    service->questions = ends[0];
    service->server = fork();
    if (service->server == 0)
        be_server(service, ends[1]);
    int failure = errno;
    close(ends[1]);
    if (service->server > 0 && read(ends[0], &failure, sizeof failure) == sizeof failure &&
        !failure)
        return true;
    stop_server(service);
    return FAIL(error,
                "cannot start the HTTP server as a process without privileges: %s; as root, that "
                "needs CAP_SETUID and CAP_SETGID",
                strerror(failure));
}

struct service *service_start(struct endpoint *endpoint, const char *token_file,
                              struct error *error)
{
    struct service *service = xcalloc(1, sizeof *service);
    *service = (struct service){.endpoint = endpoint, .listener = -1, .questions = -1};
    if ((!token_file || (service->token = endpoint_read_token(token_file, error))) &&
        (service->listener = endpoint_listen(endpoint, error)) >= 0 && start_server(service, error))
        return service;
    service_stop(service);
    return NULL;
}

int service_descriptor(const struct service *service)
{
    return service->questions;
}

/* Reading a large trace takes a while, and the watcher must not. */
static void fork_answerer(struct service *service, const struct watch *watch,
                          const struct question *question, int answer)
{
    pid_t pid = arrlen(service->answerers) < MOST_ANSWERERS ? fork() : -1;
    if (pid > 0)
        arrput(service->answerers, pid);
    if (pid != 0)
        return;
    self_keep_descriptors(&answer, 1);
    prctl(PR_SET_NAME, "alloctrace-read");
    alarm(ANSWER_SECONDS);
    answer_write(question, watch, answer);
    _exit(0);
}

void service_step(struct service *service, const struct watch *watch)
{
    for (ptrdiff_t i = arrlen(service->answerers) - 1; i >= 0; i--)
        if (waitpid(service->answerers[i], NULL, WNOHANG) != 0)
            arrdel(service->answerers, (size_t)i);
    if (service->server && waitpid(service->server, NULL, WNOHANG) != 0) {
        command_say("warning: the HTTP server has ended, and will be started again");
        service->server = 0;
        stop_server(service);
    }
    struct error error;
    if (!service->server && clock_now() > service->started_at + RESTART_PAUSE)
        start_server(service, &error);
    struct question question;
    AUTO_CLOSE int answer = service->server ? question_receive(service->questions, &question) : -1;
    if (answer >= 0)
        fork_answerer(service, watch, &question, answer);
}

void service_stop(struct service *service)
{
    stop_server(service);
    FOR_EACH (answerer, service->answerers) {
        kill(*answerer, SIGKILL);
        waitpid(*answerer, NULL, 0);
    }
    if (service->listener >= 0) {
        close(service->listener);
        endpoint_remove(service->endpoint);
    }
    arrfree(service->answerers);
    free(service->token);
    free(service);
}
