#include "client/xpuctl/base/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"

static const struct option_info {
    const char *name;
    const char *short_name;
    const char *value; /* the value's name in the help; NULL if the option takes none */
    const char *help;
} known[OPTION_COMPILER] = {
    [OPTION_SOCKET] = {"--socket", NULL, "PATH",
                       "the daemon's (default: $XPUD_SOCKET, yours, the system's)"},
    [OPTION_JSON] = {"--json", NULL, NULL, "print JSON"},
    [OPTION_HELP] = {"--help", "-h", NULL, "print help"},
    [OPTION_VERSION] = {"--version", NULL, NULL, "print the release"},
    [OPTION_GLOBAL] = {"--global", NULL, "N[,N[,N]]", "how many work-items to run"},
    [OPTION_LOCAL] = {"--local", NULL, "N[,N[,N]]",
                      "the work-group, which must divide them (default: chosen)"},
    [OPTION_DEVICE] = {"--device", NULL, "D", "an index, a UUID or its start, gpu or cpu"},
    [OPTION_TIMEOUT] = {"--timeout", NULL, "TIME", "give up after so long, as in 2s"},
    [OPTION_OWN_WORKER] = {"--own-worker", NULL, NULL, "share no worker process, and so no fault"},
    [OPTION_PRIORITY] = {"--priority", NULL, "P", "low, normal or high"},
    [OPTION_MEMORY] = {"--memory", NULL, "SIZE", "the most memory to hold, as in 4G"},
    [OPTION_LIMIT] = {"--limit", NULL, "N", "at most so many, or all"},
    [OPTION_OUTPUT] = {"--output", "-o", "FILE", "where to write"},
    [OPTION_TENANT] = {"--tenant", NULL, "T", "only this tenant's"},
    [OPTION_INTERVAL] = {"--interval", NULL, "TIME", "between frames (default: 1s)"},
    [OPTION_FRAMES] = {"--frames", NULL, "N", "stop after so many"},
    [OPTION_SINCE] = {"--since", NULL, "WHEN", "only jobs submitted then or later"},
    [OPTION_UNTIL] = {"--until", NULL, "WHEN", "only jobs submitted before then"},
    [OPTION_CLIENT] = {"--client", NULL, "ID", "only this client's"},
    [OPTION_PID] = {"--pid", NULL, "PID", "only this process's"},
    [OPTION_PROGRAM] = {"--program", NULL, "NAME", "only this program's"},
    [OPTION_KERNEL] = {"--kernel", NULL, "NAME", "only launches of this kernel"},
    [OPTION_LABEL] = {"--label", NULL, "TEXT", "the jobs' label in the history"},
    [OPTION_STATUS] = {"--status", NULL, "S", "ok, failed, or an error such as job_timeout"},
    [OPTION_KIND] = {"--kind", NULL, "K", "kernel, copy, fill and so on"},
    [OPTION_MIN_DURATION] = {"--min-duration", NULL, "TIME",
                             "only jobs that ran so long or longer"},
    [OPTION_SORT] = {"--sort", NULL, "KEY", "newest (default), duration, wait or bytes"},
    [OPTION_BY] = {"--by", NULL, "KEY",
                   "kernel (default), label, program, user, tenant, client or device"},
    [OPTION_COMPARE] = {"--compare", NULL, "TIME", "with the period so much earlier, or previous"},
    [OPTION_DATABASE] = {"--database", NULL, "FILE",
                         "read this file or state folder, and ask no daemon"},
    [OPTION_CSV] = {"--csv", NULL, NULL, "print CSV"},
    [OPTION_RUNNING] = {"--running", NULL, NULL, "the jobs and builds that have not ended"},
    [OPTION_PROFILE] = {"--profile", NULL, NULL, "afterwards, sum up the jobs by kernel"},
};

static const char compiler_help[] = "  -D NAME[=VALUE]     define a macro; -U NAME removes one\n"
                                    "  -I FOLDER           look for headers there too\n"
                                    "  -cl-..., -w, -Werror\n"
                                    "                      OpenCL's other build options\n";

const char *option_name(enum option_id id)
{
    return known[id].name;
}

void options_print_help(uint64_t set)
{
    for (size_t id = 0; id < LENGTH(known); id++) {
        const struct option_info *option = &known[id];
        if (!(set & OPTION_BIT(id)))
            continue;
        int width = printf("  %s%s%s %s", option->short_name ? option->short_name : "",
                           option->short_name ? ", " : "", option->name,
                           option->value ? option->value : "");
        printf("%*s%s\n", MAX(22 - width, 1), "", option->help);
    }
    if (set & OPTION_BIT(OPTION_COMPILER))
        fputs(compiler_help, stdout);
}

/* -1, -.5 and -inf are a kernel's arguments, also at the start of a vector. */
static bool is_operand(const char *word)
{
    if (word[0] != '-' || word[1] == '\0' || strchr("0123456789.", word[1]))
        return true;
    char *end;
    bool is_number = strtod(word, &end) != 0;
    return is_number && (*end == '\0' || *end == ',');
}

/* Appends `start` and `rest`, joined into one word, to the compiler's options. */
static bool add_compiler_word(struct cli_options *options, const char *start, const char *rest,
                              struct failure *failure)
{
    size_t used = options->compiler ? strlen(options->compiler) : 0;
    char *text = realloc(options->compiler, used + strlen(start) + 4 * strlen(rest) + 4);
    if (!text)
        return fail_no_memory(failure);
    options->compiler = text;
    char *out = stpcpy(stpcpy(text + used, used ? " '" : "'"), start);
    for (; *rest; rest++) {
        if (*rest == '\'')
            out = stpcpy(out, "'\\''");
        else
            *out++ = *rest;
    }
    stpcpy(out, "'");
    return true;
}

struct word_cursor {
    char *const *next;
    char *const *end;
};

static bool take_value(struct word_cursor *words, const char *option, const char **value,
                       struct failure *failure)
{
    if (words->next == words->end || !words->next[0][0])
        return fail(failure, INVALID_ARGUMENT, "%s needs a value", option);
    *value = *words->next++;
    return true;
}

static bool is_compiler_option(const char *word)
{
    return strchr("DUI", word[1]) || strncmp(word, "-cl-", 4) == 0 || strcmp(word, "-w") == 0 ||
           strcmp(word, "-Werror") == 0;
}

static bool read_compiler_option(struct cli_options *options, const char *word,
                                 struct word_cursor *words, struct failure *failure)
{
    options->given[OPTION_COMPILER] = word;
    if (word[2] || !strchr("DUI", word[1]))
        return add_compiler_word(options, "", word, failure);
    const char *value;
    return take_value(words, word, &value, failure) &&
           add_compiler_word(options, word, value, failure);
}

/* Whether `word` gives this option. Sets `*attached` for --name=VALUE and -xVALUE. */
static bool names_option(const char *word, const struct option_info *option, const char **attached)
{
    size_t length = strlen(option->name);
    if (strncmp(word, option->name, length) == 0 && (!word[length] || word[length] == '=')) {
        *attached = word[length] ? word + length + 1 : NULL;
        return true;
    }
    *attached = word[2] ? word + 2 : NULL;
    return option->short_name && word[1] == option->short_name[1] && (option->value || !word[2]);
}

static bool read_option(struct cli_options *options, const char *word, struct word_cursor *words,
                        struct failure *failure)
{
    if (is_compiler_option(word))
        return read_compiler_option(options, word, words, failure);
    for (size_t id = 0; id < LENGTH(known); id++) {
        const struct option_info *option = &known[id];
        const char *attached;
        if (!names_option(word, option, &attached))
            continue;
        options->given[id] = word;
        options->values[id] = attached;
        if (!option->value)
            return !attached || fail(failure, INVALID_ARGUMENT, "%s takes no value", option->name);
        if (attached)
            return attached[0] || fail(failure, INVALID_ARGUMENT, "%s needs a value", option->name);
        return take_value(words, word, &options->values[id], failure);
    }
    return fail(failure, INVALID_ARGUMENT, "there is no option %s", word);
}

bool options_init(struct cli_options *options, char *const *words, size_t count,
                  struct failure *failure)
{
    *options = (struct cli_options){.operands = calloc(count + 1, sizeof *options->operands)};
    if (!options->operands)
        return fail_no_memory(failure);

    bool options_ended = false;
    for (struct word_cursor rest = {words, words + count}; rest.next < rest.end;) {
        const char *word = *rest.next++;
        if (!options_ended && strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (!options_ended && !is_operand(word)) {
            if (!read_option(options, word, &rest, failure))
                return false;
        } else if (!options->command) {
            options->command = word;
        } else {
            options->operands[options->operand_count++] = word;
            options_ended |= strcmp(options->command, EXEC_COMMAND) == 0;
        }
    }
    return true;
}

void options_fini(struct cli_options *options)
{
    free(options->operands);
    free(options->compiler);
    *options = (struct cli_options){0};
}
