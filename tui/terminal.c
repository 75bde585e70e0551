#include "tui/terminal.h"

#include <errno.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>

#include "common/memory.h"

EMBED_FILE(fallback_terminfo, "terminfo/a/alloctrace-fallback");

static const int fatal_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGABRT, SIGSEGV, SIGBUS,
                                    SIGFPE, SIGILL, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU};

/* All that a signal handler needs to restore the terminal, since endwin is not safe there. */
static struct {
    SCREEN *screen;
    struct termios modes;
    char reset[256];
    struct sigaction previous[NSIG];
} saved;

static void restore_and_die(int number)
{
    (void)!write(STDOUT_FILENO, saved.reset, strlen(saved.reset));
    tcsetattr(STDIN_FILENO, TCSANOW, &saved.modes);
    sigaction(number, &saved.previous[number], NULL);
    raise(number);
}

static const char *capability(const char *name)
{
    const char *text = tigetstr(name);
    /* Delays, written $<5>, are for tputs to interpret. */
    return text && (intptr_t)text != -1 && !strstr(text, "$<") ? text : "";
}

static void guard_signals(void)
{
    snprintf(saved.reset, sizeof saved.reset, "\033[m%s%s%s%s",
             *capability("kmous") ? "\033[?1006;1000l" : "", capability("cnorm"),
             capability("rmkx"), capability("rmcup"));
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
        int number = fatal_signals[i];
        if (saved.previous[number].sa_handler != SIG_IGN)
            sigaction(number, &(struct sigaction){.sa_handler = restore_and_die}, NULL);
    }
}

/* ncurses takes a whole description from $TERMINFO, if it is written out in hex. */
static SCREEN *open_fallback(void)
{
    size_t size = (uintptr_t)fallback_terminfo_end - (uintptr_t)fallback_terminfo;
    AUTO_FREE char *value = xcalloc(sizeof "hex:" + size * 2, 1);
    char *next = stpcpy(value, "hex:");
    for (size_t i = 0; i < size; i++)
        next += sprintf(next, "%02x", (unsigned char)fallback_terminfo[i]);
    const char *before = getenv("TERMINFO");
    AUTO_FREE char *old = before ? xstrdup(before) : NULL;
    setenv("TERMINFO", value, 1);
    SCREEN *screen = newterm("alloctrace-fallback", stdout, stdin);
    if (old)
        setenv("TERMINFO", old, 1);
    else
        unsetenv("TERMINFO");
    return screen;
}

static bool open_screen(struct error *error)
{
    const char *name = getenv("TERM");
    int status;
    bool known = name && *name && setupterm(name, STDOUT_FILENO, &status) == OK;
    bool capable = known ? tigetstr("cup") != NULL : !name || strcmp(name, "dumb") != 0;
    if (known)
        del_curterm(cur_term);
    if (capable)
        saved.screen = known ? newterm(name, stdout, stdin) : open_fallback();
    return saved.screen || FAIL(error,
                                "the terminal '%s' cannot show the browser; set TERM, or use "
                                "'alloctrace report'",
                                name ? name : "");
}

bool terminal_start(struct error *error)
{
    if (!isatty(STDOUT_FILENO) || tcgetattr(STDIN_FILENO, &saved.modes) != 0)
        return FAIL(error, "the browser needs a terminal; use 'alloctrace report' for text, or "
                           "'ssh -t' for a terminal");
    setlocale(LC_CTYPE, "");
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i], NULL, &saved.previous[fatal_signals[i]]);
    if (!open_screen(error))
        return false;
    guard_signals();
    /* Raw, so that Ctrl-C stops a query, and not a recording that shares the terminal. */
    raw();
    noecho();
    nonl();
    keypad(stdscr, TRUE);
    curs_set(0);
    if (!getenv("ESCDELAY"))
        set_escdelay(50);
    mousemask(BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL);
    mouseinterval(0);
    return true;
}

void terminal_stop(void)
{
    endwin();
    delscreen(saved.screen);
    saved.screen = NULL;
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i], &saved.previous[fatal_signals[i]], NULL);
}

static struct input read_mouse(void)
{
    MEVENT event;
    if (getmouse(&event) != OK)
        return (struct input){.key = NO_KEY};
    int key = event.bstate & BUTTON4_PRESSED   ? WHEEL_UP
              : event.bstate & BUTTON5_PRESSED ? WHEEL_DOWN
              : event.bstate & BUTTON1_PRESSED ? CLICK
                                               : NO_KEY;
    return (struct input){key, event.y, event.x};
}

static bool has_hung_up(void)
{
    struct pollfd terminal = {.fd = STDIN_FILENO, .events = POLLIN};
    return poll(&terminal, 1, 0) > 0 && terminal.revents & (POLLHUP | POLLERR | POLLNVAL);
}

struct input terminal_read(int milliseconds)
{
    wint_t code;
    timeout(milliseconds);
    errno = 0;
    int result = get_wch(&code);
    if (result == ERR)
        return (struct input){.key = errno == EIO || has_hung_up() ? HANGUP : NO_KEY};
    if (result == KEY_CODE_YES && code == KEY_MOUSE)
        return read_mouse();
    int key = result == KEY_CODE_YES ? SPECIAL((int)code) : (int)code;
    if (key == '\n' || key == SPECIAL(KEY_ENTER))
        key = '\r';
    if (key == 127 || key == CONTROL('h'))
        key = SPECIAL(KEY_BACKSPACE);
    return (struct input){.key = key};
}

/* ncurses handles the signal: it restores the terminal, stops, and paints again afterwards. */
void terminal_suspend(void)
{
    kill(0, SIGTSTP);
}

int terminal_run(char *const argv[])
{
    endwin();
    /* The keyboard's signals are now meant for the program alone. */
    struct sigaction ignore = {.sa_handler = SIG_IGN};
    sigaction(SIGINT, &ignore, NULL);
    sigaction(SIGQUIT, &ignore, NULL);
    posix_spawnattr_t attributes;
    sigset_t defaults;
    sigemptyset(&defaults);
    sigaddset(&defaults, SIGINT);
    sigaddset(&defaults, SIGQUIT);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &defaults);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

    pid_t child;
    int status = -1;
    if (posix_spawn(&child, argv[0], NULL, &attributes, argv, environ) == 0)
        while (waitpid(child, &status, 0) < 0 && errno == EINTR)
            continue;
    posix_spawnattr_destroy(&attributes);
    guard_signals();
    clearok(curscr, TRUE);
    return status;
}
