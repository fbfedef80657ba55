/*
 * A program may run with standard input, output or error closed. The kernel then hands those
 * numbers to whoever asks next, and the program would print into our socket or our memory. So every
 * descriptor that libxpud makes or receives is kept above them, and they are left closed.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * Takes what a call such as open returned. Returns the same file under a number above 2, or else -1
 * with errno set.
 */
int fd_move_above_standard(int fd);

/*
 * Another thread could print before a descriptor has been moved. Where that would damage data, the
 * closed numbers are first given to placeholders, on which reads and writes fail as they did
 * before.
 */
struct placeholders {
    int fds[3];
    size_t count;
};

bool standard_fds_are_open(void);

/*
 * Fills the closed standard descriptors with placeholders. Keep them only for one call that does
 * not wait, since the program may want those numbers back.
 */
struct placeholders placeholders_open(void);

/* Closes the placeholders, and leaves errno as it is. */
void placeholders_close(struct placeholders *placeholders);
