#include "cli/serve/endpoint.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/memory.h"
#include "common/units.h"

#define LOCAL_PREFIX "unix:"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
enum { BACKLOG = 128, LONGEST_TOKEN_FILE = 4096 };

static bool parse_local(const char *path, struct sockaddr_un *address, struct error *error)
{
    if (!*path || strlen(path) >= sizeof address->sun_path)
        return FAIL(error, "a socket's path must have 1 to %zu bytes",
                    sizeof address->sun_path - 1);
    address->sun_family = AF_UNIX;
    memcpy(address->sun_path, path, strlen(path) + 1);
    return true;
}

static bool parse_host(char *host, in_port_t port, struct endpoint *endpoint)
{
    size_t length = strlen(host);
    if (host[0] == '[' && host[length - 1] == ']') {
        host[length - 1] = '\0';
        endpoint->address.v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = port};
        return inet_pton(AF_INET6, host + 1, &endpoint->address.v6.sin6_addr) == 1;
    }
    endpoint->address.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = port};
    return !length || inet_pton(AF_INET, strcmp(host, "localhost") == 0 ? "127.0.0.1" : host,
                                &endpoint->address.v4.sin_addr) == 1;
}

bool endpoint_parse(const char *text, struct endpoint *endpoint, struct error *error)
{
    *endpoint = (struct endpoint){0};
    snprintf(endpoint->text, sizeof endpoint->text, "%s", text);
    if (strncmp(text, LOCAL_PREFIX, strlen(LOCAL_PREFIX)) == 0)
        return parse_local(text + strlen(LOCAL_PREFIX), &endpoint->address.local, error);
    AUTO_FREE char *host = xstrdup(text);
    char *colon = strrchr(host, ':');
    int64_t port;
    if (!colon)
        return FAIL(error, "give HOST:PORT, such as 127.0.0.1:9470, or unix:PATH");
    *colon = '\0';
    return units_parse_integer(colon + 1, 0, UINT16_MAX, &port, error) &&
           (parse_host(host, htons((uint16_t)port), endpoint) ||
            FAIL(error,
                 "the host in '%s' must be localhost, or an address such as 10.0.0.5 or [::1]",
                 text));
}

bool endpoint_is_local(const struct endpoint *endpoint)
{
    switch (endpoint->address.any.sa_family) {
    case AF_INET:
        return ntohl(endpoint->address.v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    case AF_INET6:
        return IN6_IS_ADDR_LOOPBACK(&endpoint->address.v6.sin6_addr);
    default:
        return true;
    }
}

static socklen_t address_size(const struct endpoint *endpoint)
{
    sa_family_t family = endpoint->address.any.sa_family;
    return family == AF_INET    ? sizeof endpoint->address.v4
           : family == AF_INET6 ? sizeof endpoint->address.v6
                                : sizeof endpoint->address.local;
}

/* A watcher that was killed leaves its socket's file, on which nobody listens. */
static void remove_dead_socket(const struct endpoint *endpoint)
{
    struct stat status;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && lstat(endpoint->address.local.sun_path, &status) == 0 &&
        S_ISSOCK(status.st_mode) &&
        connect(fd, &endpoint->address.any, address_size(endpoint)) != 0 && errno == ECONNREFUSED)
        endpoint_remove(endpoint);
}

static void learn_port(struct endpoint *endpoint, int fd)
{
    getsockname(fd, &endpoint->address.any, &(socklen_t){sizeof endpoint->address});
    bool is_v6 = endpoint->address.any.sa_family == AF_INET6;
    char host[INET6_ADDRSTRLEN];
    inet_ntop(endpoint->address.any.sa_family,
              is_v6 ? (void *)&endpoint->address.v6.sin6_addr : &endpoint->address.v4.sin_addr,
              host, sizeof host);
    snprintf(endpoint->text, sizeof endpoint->text, is_v6 ? "[%s]:%d" : "%s:%d", host,
             ntohs(is_v6 ? endpoint->address.v6.sin6_port : endpoint->address.v4.sin_port));
}

int endpoint_listen(struct endpoint *endpoint, struct error *error)
{
    sa_family_t family = endpoint->address.any.sa_family;
    if (family == AF_UNIX)
        remove_dead_socket(endpoint);
    int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, &endpoint->address.any, address_size(endpoint)) != 0 || listen(fd, BACKLOG) != 0) {
        error_set(error, "cannot listen on %s: %s; name another place with --listen",
                  endpoint->text, strerror(errno));
        memory_close_at(&fd);
        return -1;
    }
    if (family != AF_UNIX)
        learn_port(endpoint, fd);
    return fd;
}

void endpoint_remove(const struct endpoint *endpoint)
{
    if (endpoint->address.any.sa_family == AF_UNIX)
        unlink(endpoint->address.local.sun_path);
}

static bool check_token(const char *token, size_t length, const char *path, struct error *error)
{
    if (!length)
        return FAIL(error, "the token file %s is empty; write a long random word into it", path);
    if (memchr(token, '\0', length))
        return FAIL(error, "the token file %s is UTF-16, or not text; save it as UTF-8", path);
    for (size_t i = 0; i < length; i++)
        if (!isascii(token[i]) || !isgraph((unsigned char)token[i]))
            return FAIL(error,
                        "the token file %s has more than one word, or a character that is not "
                        "ASCII; it must hold only the token",
                        path);
    return true;
}

char *endpoint_read_token(const char *path, struct error *error)
{
    char content[LONGEST_TOKEN_FILE + 2] = "";
    FILE *file = fopen(path, "re");
    size_t length = file ? fread(content, 1, LONGEST_TOKEN_FILE + 1, file) : 0;
    bool ok = file && !ferror(file);
    /* What was given as the path may be the token itself, so the message leaves it out. */
    if (!ok)
        error_set(error, "cannot read the file of --token-file: %s", strerror(errno));
    if (file)
        fclose(file);
    if (ok && length > LONGEST_TOKEN_FILE)
        ok = FAIL(error, "the token file %s has more than %d bytes", path, LONGEST_TOKEN_FILE);
    const char *start = content, *end = content + length;
    if (strncmp(start, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        start += strlen(BYTE_ORDER_MARK);
    start += strspn(start, " \t\r\n");
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    ok = ok && check_token(start, (size_t)(end - start), path, error);
    return ok ? xformat("%.*s", (int)(end - start), start) : NULL;
}
