/*
 * Feeds a file to inih line by line. Headings are read here, because inih cuts long ones short,
 * ignores what follows them and does not report empty sections. So are comments after a value,
 * which it would also find between quotation marks.
 */
#include "daemon/config/syntax.h"

#include <ini.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

#include "proto/base/file.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

#define BLANKS " \t"
#define NO_BREAK_SPACE "\xc2\xa0"
#define UTF8_BOM "\xef\xbb\xbf"

struct stream {
    struct syntax *syntax;
    char *next;
    const char *end;
    bool failed;
    struct failure *failure;
};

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
    /* In "alice;bob", bob may not be meant as a comment. */
    if (is_list && *at && at > text && !is_one_of(at[-1], BLANKS))
        return fail(failure, INVALID_ARGUMENT,
                    "separate a list with commas or spaces; if '%c' starts a comment, put a space "
                    "before it",
                    *at);
    *at = '\0';
    *value = trim(text);
    return true;
}

/* `text` follows the opening bracket. */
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

static bool check_line(const char *line, size_t length, size_t limit, struct failure *failure)
{
    if (length > limit)
        return fail(failure, LIMIT, "the line is longer than the limit of %zu bytes", limit);
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)line[i];
        if (c == '\0')
            return fail(failure, INVALID_ARGUMENT,
                        "the line holds a NUL byte; save the file as UTF-8 text");
        if ((c < ' ' && c != '\t') || c == 0x7f)
            return fail(failure, INVALID_ARGUMENT, "the line holds the control character 0x%02x",
                        c);
    }
    return true;
}

/* A line ends with LF, CRLF or CR. */
static char *take_line(struct stream *stream, size_t *length)
{
    char *line = stream->next;
    char *at = line;
    while (at < stream->end && *at != '\n' && *at != '\r')
        at++;
    stream->next = at + (at < stream->end) + (at[0] == '\r' && at[1] == '\n');
    stream->syntax->line++;
    *at = '\0';
    *length = (size_t)(at - line);
    return line;
}

/* Text that is pasted from a web page has them, and they look like any other. */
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

static char *give_line(char *buffer, int capacity, void *context)
{
    struct stream *stream = context;
    if (stream->failed || stream->next == stream->end)
        return NULL;
    size_t length;
    char *line = take_line(stream, &length);
    size_t limit = MIN(CONFIG_MAX_LINE_BYTES, (size_t)capacity - 1);
    stream->failed = !check_line(line, length, limit, stream->failure);
    if (stream->failed)
        return NULL;

    replace_no_break_spaces(line);
    line = trim(line);
    if (line[0] == '[') {
        stream->failed = !read_heading(stream->syntax, line + 1, stream->failure);
        line[0] = '\0';
    }
    memcpy(buffer, line, strlen(line) + 1);
    return stream->failed ? NULL : buffer;
}

static int take_setting(void *context, UNUSED const char *section, const char *key,
                        const char *value)
{
    struct stream *stream = context;
    /* The value lies in the buffer that give_line filled, which inih is done with. */
    stream->failed = !stream->syntax->setting(stream->syntax, key, (char *)value, stream->failure);
    return !stream->failed;
}

static void set_inih_options(void)
{
    ini_allow_multiline = false; /* or an indented key would continue the value above it */
    ini_allow_inline_comments = false;
    ini_allow_no_value = false;
    ini_stop_on_first_error = true;
    ini_use_stack = true;
    ini_max_line = CONFIG_MAX_LINE_BYTES + 3;
}

static bool read_text(struct syntax *syntax, const struct blob *file, struct failure *failure)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_inih_options);

    char *text = (char *)file->data;
    if (strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0) {
        syntax->line = 1;
        return fail(failure, INVALID_ARGUMENT, "the file is UTF-16; save it as UTF-8");
    }
    struct stream stream = {syntax, text, text + file->size, false, failure};
    if (strncmp(text, UTF8_BOM, strlen(UTF8_BOM)) == 0)
        stream.next += strlen(UTF8_BOM);
    int result = ini_parse_stream(give_line, &stream, take_setting, &stream);
    if (stream.failed)
        return false;
    if (result < 0)
        return fail_no_memory(failure);
    return result == 0 ||
           fail(failure, INVALID_ARGUMENT,
                "expected 'key = value' on one line, a [section], or a comment after ; or #");
}

static bool check_kind(const char *path, struct failure *failure)
{
    struct stat info;
    if (stat(path, &info) < 0)
        return true; /* opening it says why */
    if (S_ISDIR(info.st_mode))
        return fail(failure, INVALID_ARGUMENT, "%s: it is a folder, not a file", path);
    /* A reload would wait for ever, or find it empty and lift every limit. */
    if (S_ISFIFO(info.st_mode))
        return fail(failure, INVALID_ARGUMENT, "%s: it is a pipe, not a file", path);
    return true;
}

bool syntax_read(struct syntax *syntax, const char *path, struct failure *failure)
{
    struct blob file;
    if (!check_kind(path, failure) || !file_read(path, CONFIG_MAX_FILE_BYTES, &file, failure))
        return false;
    syntax->line = 0;
    bool ok = read_text(syntax, &file, failure);
    blob_fini(&file);
    if (!ok) {
        failure_prefix(failure, "%s:%u", path, syntax->line);
        text_repair_utf8(failure->message);
    }
    return ok;
}
