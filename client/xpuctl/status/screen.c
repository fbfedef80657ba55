#include "client/xpuctl/status/screen.h"

#include <errno.h>
#include <string.h>
#include <sys/signalfd.h>

#include "client/xpuctl/output/report.h"
#include "client/xpuctl/output/terminal.h"
#include "proto/base/util.h"

/*
 * ENTER switches to the alternate screen, hides the cursor, and turns off line wrapping, which a
 * wrong guess at a character's width would trigger.
 */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define ERASE_LINE "\033[K"
#define ERASE_BELOW "\033[J"

static const int watched_signals[] = {SIGWINCH, SIGCONT, SIGTSTP, SIGINT,  SIGTERM, SIGHUP, SIGQUIT,
                                      SIGABRT,  SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU, SIGPIPE};

static void claim_terminal(const struct screen *screen)
{
    if (screen->mode_saved) {
        struct termios mode = screen->saved_mode;
        mode.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        mode.c_iflag &= ~(tcflag_t)IXON; /* or Ctrl-S would keep xpuctl from exiting */
        mode.c_cc[VMIN] = 1;
        mode.c_cc[VTIME] = 0;
        tcsetattr(STDIN_FILENO, TCSANOW, &mode);
    }
    fputs(ENTER, stdout);
    fflush(stdout);
}

static void enter(struct screen *screen)
{
    /* In the background tcdrain stops the program, while a signal can still end it. */
    tcdrain(STDOUT_FILENO);
    pthread_sigmask(SIG_BLOCK, &screen->signals, &screen->saved_mask);
    screen->mode_saved = tcgetattr(STDIN_FILENO, &screen->saved_mode) == 0;
    screen->key_fd = screen->mode_saved ? STDIN_FILENO : -1;
    claim_terminal(screen);
}

static void leave(const struct screen *screen)
{
    fputs(LEAVE, stdout);
    fflush(stdout);
    if (screen->mode_saved)
        tcsetattr(STDIN_FILENO, TCSANOW, &screen->saved_mode);
    pthread_sigmask(SIG_SETMASK, &screen->saved_mask, NULL);
}

bool screen_open(struct screen *screen, struct failure *failure)
{
    sigemptyset(&screen->signals);
    for (size_t i = 0; i < LENGTH(watched_signals); i++) {
        /* A signal that is ignored, as under nohup, stays so. */
        struct sigaction current;
        if (sigaction(watched_signals[i], NULL, &current) == 0 && current.sa_handler != SIG_IGN)
            sigaddset(&screen->signals, watched_signals[i]);
    }
    screen->signal_fd = signalfd(-1, &screen->signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (screen->signal_fd < 0)
        return fail_errno(failure, "cannot watch for signals");
    /* With this buffer a frame reaches the terminal in one piece, and does not flicker. */
    static char buffer[64 << 10];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    enter(screen);
    return true;
}

void screen_close(struct screen *screen)
{
    leave(screen);
    close_fd(&screen->signal_fd);
}

enum screen_event screen_read_signal(struct screen *screen)
{
    struct signalfd_siginfo info;
    if (read(screen->signal_fd, &info, sizeof info) != sizeof info)
        return SCREEN_NOTHING;
    int number = (int)info.ssi_signo;
    if (number == SIGINT)
        return SCREEN_QUIT;
    if (number == SIGCONT) {
        /* SIGSTOP cannot be caught, and after it a shell has put its own terminal mode back. */
        claim_terminal(screen);
    } else if (number != SIGWINCH) {
        leave(screen);
        raise(number);
        enter(screen);
    }
    return SCREEN_REDRAW;
}

enum screen_event screen_read_keys(struct screen *screen)
{
    char keys[64];
    ssize_t count = read(screen->key_fd, keys, sizeof keys);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return SCREEN_NOTHING;
    if (count <= 0 || memchr(keys, 'q', (size_t)count) || memchr(keys, 'Q', (size_t)count))
        return SCREEN_QUIT;
    return SCREEN_REDRAW;
}

bool screen_draw(char *text, struct failure *failure)
{
    struct terminal_size size = terminal_get_size(STDOUT_FILENO);
    fputs(HOME, stdout);
    /*
     * Erase each line before writing it: erasing after a full line would take its last character.
     */
    for (size_t row = 0; row < size.rows && text; row++) {
        const char *line = strsep(&text, "\n");
        bool last = !text || row + 1 == size.rows;
        printf("%s%s", row ? "\r\n" : "", last ? ERASE_BELOW : ERASE_LINE);
        terminal_write_clipped(stdout, line, size.columns);
    }
    return report_flush_output(failure);
}
