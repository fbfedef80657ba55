#include "client/xpuctl/output/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <wchar.h>

#include "proto/base/text.h"
#include "proto/base/util.h"

static bool coloured;

bool terminal_is_capable(int fd)
{
    const char *type = getenv("TERM");
    return isatty(fd) && !(type && strcmp(type, "dumb") == 0);
}

void terminal_choose_colour(void)
{
    const char *refusal = getenv("NO_COLOR");
    coloured = terminal_is_capable(STDOUT_FILENO) && !(refusal && refusal[0]);
}

void terminal_write(FILE *out, enum tone tone, const char *text)
{
    static const char *const codes[] = {
        [TONE_HEADING] = "1",
        [TONE_GOOD] = "32",
        [TONE_WARNING] = "33",
        [TONE_BAD] = "1;31",
    };
    if (coloured && tone != TONE_PLAIN)
        fprintf(out, "\033[%sm%s\033[m", codes[tone], text);
    else
        fputs(text, out);
}

struct terminal_size terminal_get_size(int fd)
{
    struct winsize size;
    if (ioctl(fd, TIOCGWINSZ, &size) < 0 || size.ws_row == 0 || size.ws_col == 0)
        return (struct terminal_size){24, 80};
    return (struct terminal_size){size.ws_row, size.ws_col};
}

/* Returns the length in bytes of the text's first character or colour sequence. */
static size_t measure_first(const char *text, size_t *columns)
{
    if (text[0] == '\033') {
        size_t length = strcspn(text, "m");
        *columns = 0;
        return length + (text[length] == 'm');
    }
    wchar_t character;
    mbstate_t state = {0};
    size_t available = strnlen(text, MB_CUR_MAX);
    size_t length = mbrtowc(&character, text, available, &state);
    bool valid = length <= available;
    int width = valid ? wcwidth(character) : 1;
    *columns = width < 0 ? 1 : (size_t)width;
    return valid ? length : 1;
}

size_t terminal_text_width(const char *text)
{
    size_t total = 0;
    while (*text) {
        size_t columns;
        text += measure_first(text, &columns);
        total += columns;
    }
    return total;
}

void terminal_write_clipped(FILE *out, const char *line, size_t columns)
{
    size_t used = 0;
    while (*line) {
        size_t width;
        size_t length = measure_first(line, &width);
        used += width;
        if (used <= columns || line[0] == '\033')
            fwrite(line, 1, length, out);
        line += length;
    }
}

bool terminal_close_buffer(FILE *out)
{
    bool failed = ferror(out);
    return fclose(out) == 0 && !failed;
}

char *terminal_escape(const char *text)
{
    char *escaped = NULL;
    size_t size;
    FILE *out = open_memstream(&escaped, &size);
    if (!out)
        return NULL;
    text_write_escaped(out, text, false);
    if (terminal_close_buffer(out))
        return escaped;
    free(escaped);
    return NULL;
}
