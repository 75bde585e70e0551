#include "cli/serve/question.h"

#include <string.h>
#include <sys/socket.h>

#include "common/memory.h"

struct envelope {
    struct iovec body;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr header;
};

static void envelope_init(struct envelope *envelope, const struct question *question)
{
    *envelope = (struct envelope){.body = {(void *)question, sizeof *question}};
    envelope->header = (struct msghdr){.msg_iov = &envelope->body,
                                       .msg_iovlen = 1,
                                       .msg_control = envelope->control,
                                       .msg_controllen = CMSG_LEN(sizeof(int))};
}

bool question_send(int socket, const struct question *question, int answer)
{
    struct envelope envelope;
    envelope_init(&envelope, question);
    struct cmsghdr *rights = (struct cmsghdr *)envelope.control;
    *rights = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof answer), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &answer, sizeof answer);
    return sendmsg(socket, &envelope.header, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof *question;
}

int question_receive(int socket, struct question *question)
{
    struct envelope envelope;
    envelope_init(&envelope, question);
    ssize_t size = recvmsg(socket, &envelope.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    struct cmsghdr *rights = size >= 0 ? CMSG_FIRSTHDR(&envelope.header) : NULL;
    int answer = -1;
    if (rights && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == CMSG_LEN(sizeof answer))
        memcpy(&answer, CMSG_DATA(rights), sizeof answer);
    question->host[sizeof question->host - 1] = '\0';
    if (size == sizeof *question && question->topic < TOPICS && question->pid >= 0 &&
        question_host_is_plain(question->host))
        return answer;
    memory_close_at(&answer);
    return -1;
}

bool question_host_is_plain(const char *host)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:[]";
    return *host && !host[strspn(host, plain)] && strlen(host) < sizeof((struct question *)0)->host;
}
