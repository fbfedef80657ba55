#include "client/link/program_name.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "proto/base/text.h"
#include "proto/base/util.h"

/* What an option means for the word after it. */
enum option_role {
    ROLE_FLAG,         /* nothing */
    ROLE_TAKES_VALUE,  /* that word is its value, unless one is attached */
    ROLE_HAS_VALUE,    /* nothing, if a value is attached */
    ROLE_NAMES_SCRIPT, /* its value is the script or the module */
    ROLE_UNKNOWN,
};

/*
 * Each interpreter's options that may come before its script, by role. Those that give code, such
 * as -c and -e, are left out on purpose: the words after them are that code's arguments.
 */
static const struct interpreter {
    const char *names;
    const char *letters[ROLE_UNKNOWN]; /* short options, which can share a dash */
    const char *words[ROLE_UNKNOWN];   /* long ones; a value is attached with = */
    bool needs_option;                 /* only an option names its script */
} interpreters[] = {
    {"python pypy platform-python", .letters = {"bBdEiIOPqRsSuvx", "WX", NULL, "m"},
     .words = {NULL, "--check-hash-based-pycs", NULL, "--"}},
    {"perl", .letters = {"aclnpsStTUwWX", "I", "mM"}, .words = {NULL, NULL, NULL, "--"}},
    {"ruby", .letters = {"adlnpsSvw", "CEIr", "W"},
     .words = {"--jit --yjit --verbose --disable-gems", "--enable --disable --encoding", NULL,
               "--"}},
    {"node nodejs", .letters = {NULL, "Cr"},
     .words = {"--enable-source-maps --expose-gc --inspect --no-deprecation --no-warnings",
               "--conditions --env-file --import --loader --require",
               "--max-old-space-size --stack-size", "--"}},
    {"julia", .letters = {"iq", "CJLpt", "gO"},
     .words = {"--project --quiet", "--procs --sysimage --threads",
               "--banner --check-bounds --color --compiled-modules --gcthreads --heap-size-hint "
               "--history-file --optimize --startup-file",
               "--"}},
    {"java", .letters = {NULL, NULL, "DX"},
     .words = {"-da -ea -server --enable-preview",
               "-classpath -cp -p --add-exports --add-modules --add-opens --class-path "
               "--enable-native-access --module-path",
               NULL, "-jar -m --module"}},
    {"R", .letters = {"qs", NULL, NULL, "f"},
     .words = {"--no-echo --no-environ --no-init-file --no-restore --no-save --no-site-file "
               "--quiet --slave --vanilla",
               NULL, NULL, "--file"},
     .needs_option = true},
    {"lua luajit", .letters = {"EiW", "l"}, .words = {NULL, NULL, NULL, "--"}},
    {"php", .letters = {"nq", "cd", NULL, "f"}},
    {"sh bash dash zsh", .letters = {"eluvx", "o"},
     .words = {"--login --noprofile --norc --posix", NULL, NULL, "--"}},
};

/* Whether the first `length` bytes of `text` are one of the words in `list`, which may be NULL. */
static bool is_listed(const char *list, const char *text, size_t length)
{
    while (list && *list) {
        size_t size = strcspn(list, " ");
        if (size == length && memcmp(list, text, length) == 0)
            return true;
        list += size + (list[size] == ' ');
    }
    return false;
}

/* A version may follow the name, with a letter for the build, as in "python3.13t". */
static const struct interpreter *find_interpreter(const char *name)
{
    size_t length = strcspn(name, "0123456789");
    const char *build = name + length + strspn(name + length, "0123456789.");
    if (strlen(build) > 1)
        return NULL;
    for (size_t i = 0; i < LENGTH(interpreters); i++) {
        if (is_listed(interpreters[i].names, name, length))
            return &interpreters[i];
    }
    return NULL;
}

static enum option_role role_of_letter(const struct interpreter *interpreter, char letter)
{
    enum option_role role = ROLE_FLAG;
    while (role < ROLE_UNKNOWN &&
           !(interpreter->letters[role] && strchr(interpreter->letters[role], letter)))
        role++;
    return role;
}

/* Returns the role of a word's last option, and sets `*value` if one is attached. */
static enum option_role read_option(const struct interpreter *interpreter, const char *word,
                                    const char **value)
{
    size_t length = strcspn(word, "=");
    for (enum option_role role = ROLE_FLAG; role < ROLE_UNKNOWN; role++) {
        if (is_listed(interpreter->words[role], word, length)) {
            *value = word[length] ? word + length + 1 : NULL;
            return role;
        }
    }
    for (const char *letter = word + 1; *letter; letter++) {
        enum option_role role = role_of_letter(interpreter, *letter);
        if (role != ROLE_FLAG || !letter[1]) {
            *value = letter[1] ? letter + 1 : NULL;
            return role;
        }
    }
    return ROLE_UNKNOWN;
}

struct word_reader {
    FILE *in;
    char *word;
    size_t capacity;
};

/* Returns the next word, which lasts until the next call, or NULL at the end. */
static const char *next_word(struct word_reader *reader)
{
    return getdelim(&reader->word, &reader->capacity, '\0', reader->in) > 0 ? reader->word : NULL;
}

/* Reads past the interpreter's options, and returns its script or module, or NULL. */
static const char *find_script(const struct interpreter *interpreter, struct word_reader *reader)
{
    const char *word;
    while ((word = next_word(reader)) && word[0] == '-') {
        const char *value = NULL;
        enum option_role role = read_option(interpreter, word, &value);
        if (role == ROLE_UNKNOWN || (role == ROLE_HAS_VALUE && !value))
            return NULL;
        if (role == ROLE_NAMES_SCRIPT)
            return value ? value : next_word(reader);
        if (role == ROLE_TAKES_VALUE && !value && !next_word(reader))
            return NULL;
    }
    return interpreter->needs_option ? NULL : word;
}

/* The last part of a script's path; empty for standard input, a pipe or a file of options. */
static struct program_name name_of_path(const char *path)
{
    struct program_name name = {""};
    size_t end = strlen(path);
    while (end > 0 && path[end - 1] == '/')
        end--;
    const char *slash = memrchr(path, '/', end);
    const char *start = slash ? slash + 1 : path;
    size_t length = (size_t)(path + end - start);
    bool is_stream = strcmp(path, "/dev/stdin") == 0 || strncmp(path, "/dev/fd/", 8) == 0 ||
                     strncmp(path, "/proc/", 6) == 0;
    if (!is_stream && !strchr("-+@", path[0]) && !is_listed(". ..", start, length))
        text_copy(name.text, MIN(length + 1, sizeof name.text), start);
    return name;
}

/*
 * For a file that starts with #!, the kernel puts the interpreter and at most one option before the
 * path that was executed. That names the script whatever the interpreter is.
 */
static bool was_run_by_first_line(struct word_reader *reader, const char *executed)
{
    next_word(reader);
    for (int i = 0; i < 2; i++) {
        const char *word = next_word(reader);
        if (word && strcmp(word, executed) == 0)
            return true;
    }
    return false;
}

static const char *read_script(struct word_reader *reader, const char *executed)
{
    if (was_run_by_first_line(reader, executed))
        return executed;
    const char *command = fseek(reader->in, 0, SEEK_SET) == 0 ? next_word(reader) : NULL;
    const struct interpreter *interpreter = command ? find_interpreter(basename(command)) : NULL;
    return interpreter ? find_script(interpreter, reader) : NULL;
}

struct program_name program_name_of_script(FILE *command_line, const char *executed)
{
    struct word_reader reader = {.in = command_line};
    const char *script = read_script(&reader, executed);
    struct program_name name = name_of_path(script ? script : "");
    free(reader.word);
    return name;
}

struct program_name program_name_get(void)
{
    const char *own = program_invocation_short_name;
    const char *executed = address_to_pointer(getauxval(AT_EXECFN));
    struct program_name name = {""};
    /* Most programs are neither, and need not read the file. */
    bool may_be_script =
        executed && (find_interpreter(own) || strcmp(basename(executed), own) != 0);
    FILE *command_line = may_be_script ? fopen("/proc/self/cmdline", "re") : NULL;
    if (command_line) {
        name = program_name_of_script(command_line, executed);
        fclose(command_line);
    }
    if (!name.text[0])
        text_copy(name.text, sizeof name.text, own);
    return name;
}
