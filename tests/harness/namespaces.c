#include "tests/harness/namespaces.h"

#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/test.h"

static bool has_entered;

static bool raise_loopback(void)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    bool is_up = ioctl(fd, SIOCSIFFLAGS, &request) == 0;
    close(fd);
    return is_up;
}

static bool enter(void)
{
    return unshare(CLONE_NEWNS | CLONE_NEWNET) == 0 &&
           mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 && raise_loopback();
}

bool namespaces_work(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(!enter());
    int status;
    return waitpid(child, &status, 0) == child && status == 0;
}

void namespaces_enter(void)
{
    ck_assert(enter());
    has_entered = true;
}

void namespaces_replace_file(const char *path, const char *text)
{
    static unsigned count;
    char name[32];
    ck_assert(has_entered);
    snprintf(name, sizeof name, "replacement-%u", ++count);
    struct path replacement = test_write_text(name, text);
    ck_assert_int_eq(chmod(replacement.text, 0644), 0);
    ck_assert_int_eq(mount(replacement.text, path, NULL, MS_BIND, NULL), 0);
}
