/*
 * How the HTTP server, which has no privileges and cannot read the traces, gets its answers.
 *
 *     client --HTTP--> server --question, and a socket--> watcher
 *                        ^                                   | forks
 *                        +------ status and body --------- answerer
 *
 * Nothing that a client wrote reaches a privileged process, but for the fields below.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum topic { TOPIC_HEAP, TOPIC_ALLOCS, TOPIC_METRICS, TOPIC_TARGETS, TOPICS };

/* An answer is the HTTP status in three digits, then the body, then this byte if it is whole. */
enum { ANSWER_STATUS_DIGITS = 3, ANSWER_END = '\n', ANSWER_SECONDS = 30 };

struct question {
    uint32_t topic;
    int32_t pid;    /* 0 for every process */
    char host[264]; /* under which the client reached the server */
};

/* Both return at once. Sending passes a copy of `answer`. */
bool question_send(int socket, const struct question *question, int answer);

/* Returns the descriptor to answer on, or -1 if no well-formed question is waiting. */
int question_receive(int socket, struct question *question);

/* Whether this is a host and port, with nothing that would need quoting. */
bool question_host_is_plain(const char *host);
