/*
 * The whole terminal, borrowed for a live view: its alternate screen, and keys without echo. It is
 * given back on closing, on suspension, and before a signal ends the program. Signals come through
 * a descriptor, so every other thread must block them.
 */
#pragma once

#include <signal.h>
#include <termios.h>

#include "proto/base/failure.h"

struct screen {
    int signal_fd;
    int key_fd; /* -1 if standard input is not a terminal */
    sigset_t signals;
    sigset_t saved_mask;
    struct termios saved_mode;
    bool mode_saved;
};

enum screen_event {
    SCREEN_NOTHING,
    SCREEN_REDRAW,
    SCREEN_QUIT,
};

bool screen_open(struct screen *screen, struct failure *failure);
void screen_close(struct screen *screen);

/* Call screen_read_signal when signal_fd is readable, and screen_read_keys when key_fd is. */
enum screen_event screen_read_signal(struct screen *screen);
enum screen_event screen_read_keys(struct screen *screen);

/* Replaces what is shown with these lines, cut to the window. It overwrites `text`. */
bool screen_draw(char *text, struct failure *failure);
