/* The HTTP server: a process of its own, which takes requests and passes them on as questions. */
#pragma once

struct http_settings {
    int listener, questions;
    const char *token; /* NULL for none */
    const char *host;  /* to give out to a client that sends no Host */
};

/* Serves until the other end of `questions` closes. */
void http_serve(const struct http_settings *settings);
