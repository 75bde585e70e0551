#include "tracer/protocol/control.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "common/clock.h"
#include "tracer/protocol/channel.h"

union ancillary {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(CONTROL_FDS * sizeof(int))];
};

static bool wait_for(int socket, short events, int64_t deadline)
{
    for (int64_t left; (left = deadline - clock_now()) > 0;) {
        struct timespec span = clock_span(left);
        if (ppoll(&(struct pollfd){.fd = socket, .events = events}, 1, &span, NULL) > 0)
            return true;
    }
    return false;
}

bool control_send(int socket, const struct message *message, const int *fds)
{
    struct iovec data = {(void *)message,
                         offsetof(struct message, text) + strlen(message->text.message) + 1};
    struct msghdr packet = {.msg_iov = &data, .msg_iovlen = 1};
    union ancillary ancillary = {.bytes = {0}};
    if (fds) {
        ancillary.header.cmsg_len = CMSG_LEN(CONTROL_FDS * sizeof(int));
        ancillary.header.cmsg_level = SOL_SOCKET;
        ancillary.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&ancillary.header), fds, CONTROL_FDS * sizeof(int));
        packet.msg_control = &ancillary;
        packet.msg_controllen = sizeof ancillary;
    }
    int64_t deadline = clock_now() + CHANNEL_PATIENCE_MS * MILLISECOND;
    while (sendmsg(socket, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        if ((errno != EAGAIN && errno != EINTR) || !wait_for(socket, POLLOUT, deadline))
            return false;
    return true;
}

void control_offer(int socket, const struct message *message)
{
    struct pollfd room = {.fd = socket, .events = POLLOUT};
    if (poll(&room, 1, 0) > 0)
        control_send(socket, message, NULL);
}

enum control_result control_receive(int socket, int timeout_ms, struct message *message, int *fds)
{
    if (timeout_ms && !wait_for(socket, POLLIN, clock_now() + timeout_ms * MILLISECOND))
        return CONTROL_NOTHING;
    union ancillary ancillary = {.bytes = {0}};
    struct iovec data = {message, sizeof *message};
    struct msghdr packet = {.msg_iov = &data,
                            .msg_iovlen = 1,
                            .msg_control = &ancillary,
                            .msg_controllen = sizeof ancillary};
    ssize_t got;
    /* A peer that left with messages unread is reported once, ahead of those that it sent. */
    do
        got = recvmsg(socket, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    while (got < 0 && (errno == ECONNRESET || errno == EINTR));
    if (got <= 0)
        return got < 0 && errno == EAGAIN ? CONTROL_NOTHING : CONTROL_CLOSED;
    for (int i = 0; fds && i < CONTROL_FDS; i++)
        fds[i] = -1;
    if (fds && packet.msg_controllen >= CMSG_LEN(0))
        memcpy(fds, CMSG_DATA(&ancillary.header), ancillary.header.cmsg_len - CMSG_LEN(0));
    return CONTROL_MESSAGE;
}
