/* Where the HTTP server listens, and the token that it asks for. */
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common/error.h"

struct endpoint {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    } address;
    char text[128]; /* as --listen takes it; empty if there is none */
};

/* HOST:PORT, where HOST is a numeric address, localhost, or empty for all; or unix:PATH. */
bool endpoint_parse(const char *text, struct endpoint *endpoint, struct error *error);

/* Whether only this machine can reach it. */
bool endpoint_is_local(const struct endpoint *endpoint);

/* Returns the listening socket, or -1. A port of 0 is replaced by the one that was given out. */
int endpoint_listen(struct endpoint *endpoint, struct error *error);

/* Removes the file of a Unix socket. */
void endpoint_remove(const struct endpoint *endpoint);

/* The one word in a file, which the caller frees; or NULL. No message quotes it. */
char *endpoint_read_token(const char *path, struct error *error);
