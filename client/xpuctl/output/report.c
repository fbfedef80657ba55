#include "client/xpuctl/output/report.h"

#include <string.h>

#include "proto/base/text.h"

void report_lines(FILE *out, const char *text)
{
    if (!text[0])
        return;
    text_write_escaped(out, text, true);
    if (text[strlen(text) - 1] != '\n')
        fputc('\n', out);
}

void report_build_log(const char *log)
{
    report_lines(stderr, log);
}

static enum exit_status report_sentence(Xpud__Code code, const char *message)
{
    fputs("xpuctl: ", stderr);
    text_write_escaped(stderr, message, false);
    fputc('\n', stderr);
    bool unreachable = code == XPUD__CODE__NO_DAEMON || code == XPUD__CODE__DISCONNECTED;
    return unreachable ? EXIT_UNREACHABLE : EXIT_FAILED;
}

enum exit_status report_module_error(const char *module, Xpud__Code code, const char *message)
{
    if (code != XPUD__CODE__BUILD_FAILED && code != XPUD__CODE__BAD_MODULE)
        return report_sentence(code, message);
    fputs("xpuctl: ", stderr);
    if (strncmp(message, module, strlen(module)) != 0) {
        text_write_escaped(stderr, module, false);
        fputs(": ", stderr);
    }
    report_build_log(message);
    return EXIT_FAILED;
}

enum exit_status report_failure(const struct failure *failure)
{
    return report_sentence(failure->code, failure->message);
}

enum exit_status report_usage(const char *command, const struct failure *failure)
{
    if (failure->code == XPUD__CODE__OUT_OF_MEMORY)
        return report_failure(failure);
    report_failure(failure);
    fprintf(stderr, "See 'xpuctl help%s%s'.\n", command ? " " : "", command ? command : "");
    return EXIT_USAGE;
}

void report_caveat(FILE *out, const char *caveat)
{
    if (!caveat[0])
        return;
    fputs("Note: ", out);
    text_write_escaped(out, caveat, false);
    fputs(".\n", out);
}

void report_line(const char *start, const char *text)
{
    fputs(start, stdout);
    text_write_escaped(stdout, text, false);
    putchar('\n');
}

bool report_flush_output(struct failure *failure)
{
    if (fflush(stdout) != 0)
        return fail_errno(failure, "cannot write to standard output");
    return !ferror(stdout) || fail(failure, SYSTEM, "cannot write to standard output");
}
