#include "tracer/protocol/pause.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "common/clock.h"

union ancillary {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

/* After a call that failed: whether to try it again. */
static bool await(int socket, short events, int64_t deadline)
{
    int64_t left = deadline - clock_now();
    if ((errno != EAGAIN && errno != EINTR) || left <= 0)
        return false;
    struct timespec span = clock_span(left);
    ppoll(&(struct pollfd){.fd = socket, .events = events}, 1, &span, NULL);
    return true;
}

bool pause_send(int socket, const struct pause_message *message, int fd, int64_t deadline)
{
    struct iovec data = {(void *)message, sizeof *message};
    struct msghdr packet = {.msg_iov = &data, .msg_iovlen = 1};
    union ancillary ancillary = {.bytes = {0}};
    if (fd >= 0) {
        ancillary.header.cmsg_len = CMSG_LEN(sizeof fd);
        ancillary.header.cmsg_level = SOL_SOCKET;
        ancillary.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&ancillary.header), &fd, sizeof fd);
        packet.msg_control = &ancillary;
        packet.msg_controllen = sizeof ancillary;
    }
    while (sendmsg(socket, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        if (!await(socket, POLLOUT, deadline))
            return false;
    return true;
}

bool pause_receive(int socket, struct pause_message *message, int *fd, int64_t deadline)
{
    union ancillary ancillary = {.bytes = {0}};
    struct iovec data = {message, sizeof *message};
    struct msghdr packet = {.msg_iov = &data,
                            .msg_iovlen = 1,
                            .msg_control = &ancillary,
                            .msg_controllen = fd ? sizeof ancillary : 0};
    if (fd)
        *fd = -1;
    ssize_t got;
    while ((got = recvmsg(socket, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC)) < 0)
        if (!await(socket, POLLIN, deadline))
            return false;
    if (fd && packet.msg_controllen >= CMSG_LEN(sizeof *fd))
        memcpy(fd, CMSG_DATA(&ancillary.header), sizeof *fd);
    return got == sizeof *message;
}

bool pause_peek(int socket, struct pause_message *message, int64_t deadline)
{
    ssize_t got;
    while ((got = recv(socket, message, sizeof *message, MSG_DONTWAIT | MSG_PEEK)) < 0)
        if (!await(socket, POLLIN, deadline))
            return false;
    return got == sizeof *message;
}
