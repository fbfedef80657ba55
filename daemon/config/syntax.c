/*
 * The parser reads the whole file, and cuts it up in place one line at a time. It uses no INI
 * library, because a quoted name or value may hold brackets and comment characters, an empty
 * section has to be reported, and every mistake needs a message of its own.
 */
#include "daemon/config/syntax.h"

#include <string.h>
#include <sys/stat.h>

#include "proto/base/file.h"
#include "proto/base/text.h"

#define BLANKS " \t"
#define NO_BREAK_SPACE "\xc2\xa0"
#define UTF8_BOM "\xef\xbb\xbf"

static bool is_one_of(char c, const char *set)
{
    return c != '\0' && strchr(set, c);
}

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length > 0 && is_one_of(text[length - 1], BLANKS))
        text[--length] = '\0';
    return text;
}

bool syntax_strip(char **value, bool is_list, struct failure *failure)
{
    char *text = *value;
    char *at = text;
    for (; *at && !is_one_of(*at, ";#"); at++) {
        if (!is_one_of(*at, "\"'") || (at > text && !is_one_of(at[-1], BLANKS ",")))
            continue;
        char *closing = strchr(at + 1, *at);
        if (!closing)
            return fail(failure, INVALID_ARGUMENT, "the quotation mark %c is not closed", *at);
        *at = ' ';
        *closing = ' ';
        at = closing;
    }
    /* A list such as "alice;bob" is refused, because bob was probably not meant as a comment. */
    if (is_list && *at && at > text && !is_one_of(at[-1], BLANKS))
        return fail(failure, INVALID_ARGUMENT,
                    "separate a list with commas or spaces; if '%c' starts a comment, put a space "
                    "before it",
                    *at);
    *at = '\0';
    *value = trim(text);
    return true;
}

/* Reads a heading. `text` starts after the opening bracket. */
static bool read_heading(struct syntax *syntax, char *text, struct failure *failure)
{
    char *word = text + strspn(text, BLANKS);
    char *word_end = word + strcspn(word, BLANKS "]\"'");
    char *name = word_end + strspn(word_end, BLANKS);
    bool quoted = is_one_of(*name, "\"'");
    char *name_end = quoted ? strchr(name + 1, *name) : name + strcspn(name, BLANKS "]");
    if (!name_end)
        return fail(failure, INVALID_ARGUMENT, "the quotation mark %c is not closed", *name);

    char *rest = name_end + quoted;
    rest += strspn(rest, BLANKS);
    if (!strchr(rest, ']'))
        return fail(failure, INVALID_ARGUMENT, "the heading has no closing ]");
    if (*rest != ']')
        return fail(failure, INVALID_ARGUMENT,
                    "the heading has too many words; quote a name that has spaces");
    rest = trim(rest + 1);
    if (*rest && !is_one_of(*rest, ";#"))
        return fail(failure, INVALID_ARGUMENT, "'%.100s' follows the heading; give it its own line",
                    rest);
    *word_end = '\0';
    *name_end = '\0';
    return syntax->heading(syntax, word, name_end > name ? name + quoted : NULL, failure);
}

static bool check_line(const char *line, size_t length, struct failure *failure)
{
    if (length > CONFIG_MAX_LINE_BYTES)
        return fail(failure, LIMIT, "the line is longer than the limit of %u bytes",
                    CONFIG_MAX_LINE_BYTES);
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)line[i];
        if (c == '\0')
            return fail(failure, INVALID_ARGUMENT,
                        "the line holds a NUL byte, as UTF-16 does; save the file as UTF-8 text");
        if ((c < ' ' && c != '\t') || c == 0x7f)
            return fail(failure, INVALID_ARGUMENT, "the line holds the control character 0x%02x",
                        c);
    }
    return true;
}

/* Text pasted from a web page may hold no-break spaces, which look like ordinary spaces. */
static void replace_no_break_spaces(char *line)
{
    char *out = line;
    while (*line) {
        if (strncmp(line, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0) {
            *out++ = ' ';
            line += strlen(NO_BREAK_SPACE);
        } else {
            *out++ = *line++;
        }
    }
    *out = '\0';
}

static bool read_line(struct syntax *syntax, char *line, struct failure *failure)
{
    replace_no_break_spaces(line);
    line = trim(line);
    if (!line[0] || is_one_of(line[0], ";#"))
        return true;
    if (line[0] == '[')
        return read_heading(syntax, line + 1, failure);
    char *separator = strpbrk(line, "=:");
    if (!separator)
        return fail(failure, INVALID_ARGUMENT,
                    "expected 'key = value' on one line, a [section], or a comment after ; or #");
    *separator = '\0';
    return syntax->setting(syntax, trim(line), trim(separator + 1), failure);
}

/* Reads every line of the file. A line ends with LF, CRLF or CR. */
static bool read_lines(struct syntax *syntax, const struct blob *file, struct failure *failure)
{
    char *next = (char *)file->data;
    const char *end = next + file->size;
    if (strncmp(next, UTF8_BOM, strlen(UTF8_BOM)) == 0)
        next += strlen(UTF8_BOM);
    for (syntax->line = 1; next < end; syntax->line++) {
        char *line = next;
        size_t length = 0;
        while (line + length < end && !is_one_of(line[length], "\r\n"))
            length++;
        next += length + (strncmp(line + length, "\r\n", 2) == 0 ? 2 : 1);
        line[length] = '\0';
        if (!check_line(line, length, failure) || !read_line(syntax, line, failure))
            return false;
    }
    return true;
}

static bool check_file_type(const char *path, struct failure *failure)
{
    struct stat info;
    if (stat(path, &info) < 0)
        return true; /* file_read will report the error */
    if (S_ISDIR(info.st_mode))
        return fail(failure, INVALID_ARGUMENT, "%s: it is a folder, not a file", path);
    /* Reloading from a pipe would block for ever, or read nothing and so lift every limit. */
    if (S_ISFIFO(info.st_mode))
        return fail(failure, INVALID_ARGUMENT, "%s: it is a pipe, not a file", path);
    return true;
}

bool syntax_read(struct syntax *syntax, const char *path, struct failure *failure)
{
    struct blob file;
    if (!check_file_type(path, failure) || !file_read(path, CONFIG_MAX_FILE_BYTES, &file, failure))
        return false;
    bool ok = read_lines(syntax, &file, failure);
    blob_fini(&file);
    if (!ok) {
        failure_prefix(failure, "%s:%u", path, syntax->line);
        text_repair_utf8(failure->message);
    }
    return ok;
}
