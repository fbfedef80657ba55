#include "daemon/tools/compile.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "proto/base/util.h"

#define EXIT_CANNOT_START 127

static _Noreturn void exec_compiler(const char *const *argv, const struct compile_files *files)
{
    /* Move the descriptors to high numbers first: each may have the number that another needs. */
    int source = fcntl(files->source, F_DUPFD_CLOEXEC, COMPILE_FD_OUTPUT + 1);
    int result = fcntl(files->result, F_DUPFD_CLOEXEC, COMPILE_FD_OUTPUT + 1);
    int output = fcntl(files->output, F_DUPFD_CLOEXEC, COMPILE_FD_OUTPUT + 1);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (dup2(source, COMPILE_FD_SOURCE) >= 0 && dup2(result, COMPILE_FD_RESULT) >= 0 &&
        dup2(output, COMPILE_FD_OUTPUT) >= 0)
        execv(argv[0], (char *const *)argv);
    _exit(EXIT_CANNOT_START);
}

bool compile_run(const char *const *argv, struct compile_files *files, struct failure *failure)
{
    const char *program = argv[0];
    if (access(program, X_OK) < 0)
        return fail_errno(failure, "cannot run %s", program);
    if ((files->result = memfd_new("xpud-compile-result", failure)) < 0 ||
        (files->output = memfd_new("xpud-compiled", failure)) < 0)
        return false;
    pid_t pid = fork();
    if (pid < 0)
        return fail_errno(failure, "cannot run %s", program);
    if (pid == 0)
        exec_compiler(argv, files);

    int status;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return fail_errno(failure, "cannot wait for %s", program);
    if (WIFSIGNALED(status))
        return fail(failure, SYSTEM, "%s was ended by a signal: %s", program,
                    strsignal(WTERMSIG(status)));
    return WEXITSTATUS(status) == 0 ||
           fail(failure, SYSTEM, "%s exited with status %d", program, WEXITSTATUS(status));
}

void compile_files_close(struct compile_files *files)
{
    close_fd(&files->source);
    close_fd(&files->result);
    close_fd(&files->output);
}
