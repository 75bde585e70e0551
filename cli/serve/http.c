#include "cli/serve/http.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/serve/question.h"
#include "common/clock.h"
#include "common/containers.h"
#include "common/units.h"

/* A connection carries one request, which must arrive within the first of these. */
#define REQUEST_TIME (10 * SECOND)
#define CONNECTION_TIME (60 * SECOND)
enum { MOST_CONNECTIONS = 256, MOST_HEADER_BYTES = 8192, MOST_ANSWER_BYTES = 64 << 20 };
/* Requests beyond the first number wait their turn. */
enum { MOST_ANSWERING = 2, MOST_WAITING = 128 };
enum { HTTP_UNAUTHORIZED = 401 };

#define PLAIN_TEXT "text/plain; charset=utf-8"

static const struct route {
    const char *path, *content_type;
} routes[TOPICS] = {
    [TOPIC_HEAP] = {"/debug/pprof/heap", "application/octet-stream"},
    [TOPIC_ALLOCS] = {"/debug/pprof/allocs", "application/octet-stream"},
    [TOPIC_METRICS] = {"/metrics", "text/plain; version=0.0.4; charset=utf-8"},
    [TOPIC_TARGETS] = {"/targets", "application/json"},
};

struct connection {
    struct bufferevent *stream; /* we hold a reference to it */
    int64_t accepted_at;
    bool has_asked;
};

/* A request that has been accepted, and has no answer yet. */
struct exchange {
    struct server *server;
    struct evhttp_request *request;
    struct question question;
};

struct server {
    const struct http_settings *settings;
    struct event_base *events;
    struct event *sweeper;
    struct connection *connections; /* an stb_ds array, the oldest first */
    struct exchange **waiting;      /* the same */
    int answering;
};

/* ---- Connections. libevent 2.1 bounds neither their number nor their whole time. */

static bool is_closed(const struct connection *connection)
{
    bufferevent_event_cb on_event;
    bufferevent_getcb(connection->stream, NULL, NULL, &on_event, NULL);
    return !on_event;
}

static void sweep(struct server *server, bool needs_room)
{
    for (size_t i = 0; i < arrlenu(server->connections);) {
        struct connection connection = server->connections[i];
        int64_t age = clock_now() - connection.accepted_at;
        if (is_closed(&connection)) {
            needs_room = false;
        } else if (age > (connection.has_asked ? CONNECTION_TIME : REQUEST_TIME) ||
                   (needs_room && !connection.has_asked)) {
            /* libevent sees the end of the stream, and closes the connection in its own way. */
            shutdown(bufferevent_getfd(connection.stream), SHUT_RDWR);
            needs_room = false;
        } else {
            i++;
            continue;
        }
        bufferevent_decref(connection.stream);
        arrdel(server->connections, i);
    }
    if (arrlen(server->connections))
        evtimer_add(server->sweeper, &(struct timeval){.tv_usec = 250000});
}

static void on_sweep(evutil_socket_t fd, short what, void *server)
{
    (void)fd, (void)what;
    sweep(server, false);
}

static struct bufferevent *on_accept(struct event_base *events, void *context)
{
    struct server *server = context;
    sweep(server, arrlen(server->connections) >= MOST_CONNECTIONS);
    struct bufferevent *stream = bufferevent_socket_new(events, -1, BEV_OPT_CLOSE_ON_FREE);
    if (!stream)
        return NULL;
    /* What a client sends after its request is not read into memory without end. */
    bufferevent_setwatermark(stream, EV_READ, 0, (size_t)2 * MOST_HEADER_BYTES);
    bufferevent_incref(stream);
    arrput(server->connections, ((struct connection){stream, clock_now(), false}));
    evtimer_add(server->sweeper, &(struct timeval){.tv_usec = 250000});
    return stream;
}

/* ---- Answers */

static void reply(struct evhttp_request *request, int status, const char *content_type,
                  struct evbuffer *body)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", content_type);
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_add_header(headers, "Connection", "close");
    evhttp_send_reply(request, status, NULL,
                      evhttp_request_get_command(request) == EVHTTP_REQ_HEAD ? NULL : body);
}

static void reply_text(struct evhttp_request *request, int status, const char *text)
{
    struct evbuffer *body = evbuffer_new();
    evbuffer_add_printf(body, "%s\n", text);
    reply(request, status, PLAIN_TEXT, body);
    evbuffer_free(body);
}

static void pass_answer_on(const struct exchange *exchange, struct evbuffer *answer, bool has_ended)
{
    char digits[ANSWER_STATUS_DIGITS + 1] = "";
    size_t size = evbuffer_get_length(answer);
    if (!has_ended || size <= ANSWER_STATUS_DIGITS ||
        evbuffer_pullup(answer, -1)[size - 1] != ANSWER_END) {
        reply_text(exchange->request, HTTP_SERVUNAVAIL,
                   "the answer was too large or too slow; ask for one process with ?pid=");
        return;
    }
    evbuffer_remove(answer, digits, ANSWER_STATUS_DIGITS);
    int status = (int)strtol(digits, NULL, 10);
    struct evbuffer *body = evbuffer_new();
    evbuffer_remove_buffer(answer, body, size - ANSWER_STATUS_DIGITS - 1);
    reply(exchange->request, status,
          status == HTTP_OK ? routes[exchange->question.topic].content_type : PLAIN_TEXT, body);
    evbuffer_free(body);
}

static void ask_next(struct server *server);

static void on_answer_event(struct bufferevent *stream, short what, void *context)
{
    struct exchange *exchange = context;
    struct server *server = exchange->server;
    pass_answer_on(exchange, bufferevent_get_input(stream), what & BEV_EVENT_EOF);
    bufferevent_free(stream);
    free(exchange);
    server->answering--;
    ask_next(server);
}

static void on_answer_data(struct bufferevent *stream, void *exchange)
{
    if (evbuffer_get_length(bufferevent_get_input(stream)) > MOST_ANSWER_BYTES)
        on_answer_event(stream, BEV_EVENT_ERROR, exchange);
}

static bool ask(struct server *server, struct exchange *exchange)
{
    int ends[2];
    if (!evhttp_request_get_connection(exchange->request) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    AUTO_CLOSE int theirs = ends[1];
    struct bufferevent *stream =
        question_send(server->settings->questions, &exchange->question, theirs) &&
                evutil_make_socket_nonblocking(ends[0]) == 0
            ? bufferevent_socket_new(server->events, ends[0], BEV_OPT_CLOSE_ON_FREE)
            : NULL;
    if (!stream) {
        close(ends[0]);
        return false;
    }
    bufferevent_setcb(stream, on_answer_data, NULL, on_answer_event, exchange);
    bufferevent_set_timeouts(stream, &(struct timeval){.tv_sec = ANSWER_SECONDS}, NULL);
    bufferevent_enable(stream, EV_READ);
    return true;
}

static void ask_next(struct server *server)
{
    while (server->answering < MOST_ANSWERING && arrlen(server->waiting)) {
        struct exchange *exchange = server->waiting[0];
        arrdel(server->waiting, 0);
        if (ask(server, exchange)) {
            server->answering++;
        } else {
            reply_text(exchange->request, HTTP_SERVUNAVAIL, "the watcher does not answer");
            free(exchange);
        }
    }
}

/* ---- Requests */

/* The time that this takes does not tell how much of the token was right. */
static bool is_authorized(struct evhttp_request *request, const char *token)
{
    static const char scheme[] = "Bearer ";
    const char *given =
        evhttp_find_header(evhttp_request_get_input_headers(request), "Authorization");
    if (!given || strncasecmp(given, scheme, strlen(scheme)) != 0)
        return false;
    given += strlen(scheme);
    size_t length = strlen(token), difference = strlen(given) ^ length;
    for (size_t i = 0; given[i]; i++)
        difference |= (unsigned char)(given[i] ^ token[i % length]);
    return difference == 0;
}

static bool parse_pid(const char *query, int32_t *pid)
{
    struct evkeyvalq parameters;
    if (evhttp_parse_query_str(query ? query : "", &parameters) != 0)
        return false;
    const char *text = evhttp_find_header(&parameters, "pid");
    int64_t number = 0;
    bool ok = !text || units_parse_integer(text, 1, INT32_MAX, &number, &(struct error){0});
    *pid = (int32_t)number;
    evhttp_clear_headers(&parameters);
    return ok;
}

static void enqueue(struct server *server, struct evhttp_request *request, struct question question)
{
    const char *host = evhttp_find_header(evhttp_request_get_input_headers(request), "Host");
    snprintf(question.host, sizeof question.host, "%s",
             host && question_host_is_plain(host) ? host : server->settings->host);
    struct bufferevent *stream =
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
    FOR_EACH (connection, server->connections)
        connection->has_asked |= connection->stream == stream;
    struct exchange *exchange = xcalloc(1, sizeof *exchange);
    *exchange = (struct exchange){server, request, question};
    arrput(server->waiting, exchange);
    ask_next(server);
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct server *server = context;
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    const char *path = evhttp_uri_get_path(uri);
    struct question question = {0};
    while (question.topic < TOPICS && (!path || strcmp(path, routes[question.topic].path) != 0))
        question.topic++;

    if (server->settings->token && !is_authorized(request, server->settings->token)) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "WWW-Authenticate", "Bearer");
        reply_text(request, HTTP_UNAUTHORIZED, "send the token as 'Authorization: Bearer TOKEN'");
    } else if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", "GET, HEAD");
        reply_text(request, HTTP_BADMETHOD, "only GET and HEAD are served");
    } else if (question.topic == TOPICS) {
        reply_text(request, HTTP_NOTFOUND,
                   "alloctrace serves /debug/pprof/heap, /debug/pprof/allocs, /metrics and "
                   "/targets");
    } else if (!parse_pid(evhttp_uri_get_query(uri), &question.pid)) {
        reply_text(request, HTTP_BADREQUEST, "the query must be like ?pid=1234");
    } else if (arrlen(server->waiting) >= MOST_WAITING) {
        reply_text(request, HTTP_SERVUNAVAIL, "too many requests are waiting; try again");
    } else {
        enqueue(server, request, question);
    }
}

static void on_watcher_gone(evutil_socket_t fd, short what, void *events)
{
    (void)fd, (void)what;
    event_base_loopbreak(events);
}

void http_serve(const struct http_settings *settings)
{
    struct server server = {.settings = settings, .events = event_base_new()};
    struct evhttp *http = server.events ? evhttp_new(server.events) : NULL;
    if (!http)
        return;
    server.sweeper = evtimer_new(server.events, on_sweep, &server);
    evhttp_set_max_headers_size(http, MOST_HEADER_BYTES);
    evhttp_set_max_body_size(http, 0);
    evhttp_set_timeout(http, CONNECTION_TIME / SECOND);
    evhttp_set_bevcb(http, on_accept, &server);
    evhttp_set_gencb(http, on_request, &server);
    if (evhttp_accept_socket(http, settings->listener) == 0 &&
        event_base_once(server.events, settings->questions, EV_READ, on_watcher_gone, server.events,
                        NULL) == 0)
        event_base_dispatch(server.events);
}
