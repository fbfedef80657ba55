/* What the terminal allows: colour, cursor movement, and how much text fits on a line. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

enum tone {
    TONE_PLAIN,
    TONE_HEADING,
    TONE_GOOD,
    TONE_WARNING,
    TONE_BAD,
};

/* Whether `fd` is a terminal that understands escape sequences. */
bool terminal_is_capable(int fd);

/* Turns colour on, if standard output is such a terminal and NO_COLOR is unset or empty. */
void terminal_choose_colour(void);

/* Prints text that is already escaped. Colour never carries a meaning that the words lack. */
void terminal_write(FILE *out, enum tone tone, const char *text);

struct terminal_size {
    size_t rows;
    size_t columns;
};

/* Returns the window's size, or 24 rows of 80 columns if the terminal does not say. */
struct terminal_size terminal_get_size(int fd);

/* Returns the width of `text` in columns. A character takes none, one or two. */
size_t terminal_text_width(const char *text);

/* Prints as much of one line as fits, and all of its changes of colour. */
void terminal_write_clipped(FILE *out, const char *line, size_t columns);

/* Returns `text` as text_write_escaped prints it, in memory from malloc; or NULL. */
char *terminal_escape(const char *text);

/* Closes a stream of open_memstream. False if any of its text was lost. */
bool terminal_close_buffer(FILE *out);
