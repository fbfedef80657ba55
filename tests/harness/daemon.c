#include "tests/harness/daemon.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "tests/harness/raw.h"

#include "daemon/tools/tool_search.h"

static char text_buffer[1 << 20];

const char *test_device(void)
{
    const char *device = getenv("XPUD_TEST_DEVICE");
    return device && device[0] ? device : "cpu";
}

static bool has_clang(UNUSED void *data, const char *folder, int length)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%.*s/" TOOL_CLANG, length, folder);
    return access(path.text, X_OK) == 0;
}

bool test_has_compiler(void)
{
    struct tool clang = tool_describe(TOOL_CLANG);
    return tool_search(&clang, test_build_path(".").text, has_clang, NULL);
}

bool test_device_is_cpu(void)
{
    return strcmp(test_device(), "cpu") == 0;
}

bool test_sandbox_works(void)
{
    struct path packed = test_build_path("libexec/xpud/bwrap");
    char *args[] = {"bwrap",  "--unshare-all", "--ro-bind", "/", "/",
                    "--proc", "/proc",         "true",      NULL};
    pid_t pid;
    int status;
    return posix_spawnp(&pid, access(packed.text, X_OK) == 0 ? packed.text : args[0], NULL, NULL,
                        args, environ) == 0 &&
           waitpid(pid, &status, 0) == pid && status == 0;
}

bool test_skip_without_other_users(const char *name)
{
    if (geteuid() == 0 && test_sandbox_works())
        return false;
    test_skip(name, "it takes root to be other users, and a sandbox to serve them");
    return true;
}

void test_pause(void)
{
    usleep(1000);
}

static struct path scratch_file(const char *folder, const char *name)
{
    char relative[256];
    snprintf(relative, sizeof relative, "%s/%s", folder, name);
    return test_scratch_path(relative);
}

void daemon_init(struct daemon *daemon, const char *name)
{
    *daemon = (struct daemon){
        .program = test_build_path("bin/xpud"),
        .socket = scratch_file(name, "xpud.sock"),
        .state_dir = scratch_file(name, "state"),
        .log = scratch_file(name, "log"),
    };
    /* The runner gives its programs one cache, so that each kernel is compiled once. */
    const char *shared_cache = getenv("XPUD_TEST_CACHE");
    if (shared_cache)
        ck_assert_int_eq(symlink(shared_cache, scratch_file(name, "state/cache").text), 0);
}

static void spawn(struct daemon *daemon, const char *const *extra)
{
    /*
     * An empty configuration keeps the machine's own from being read. A --config in `extra`
     * overrides it.
     */
    struct path config = test_write_file("empty.conf", "", 0);
    const char *args[32] = {
        daemon->program.text,
        "--socket",
        daemon->socket.text,
        "--state-dir",
        daemon->state_dir.text,
        "--config",
        config.text,
        "--metrics",
        "127.0.0.1:0",
        "--drivers",
        test_device_is_cpu() ? "cpu" : "level_zero,cuda",
    };
    for (size_t count = 11; extra && *extra; extra++)
        args[count++] = *extra;

    int log = open(daemon->log.text, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    ck_assert_int_ge(log, 0);
    daemon->pid = fork();
    if (daemon->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(log, STDOUT_FILENO);
        dup2(log, STDERR_FILENO);
        execv(args[0], (char **)args);
        _exit(127);
    }
    close(log);
    ck_assert_int_gt(daemon->pid, 0);
}

static const char *read_all(int fd)
{
    size_t used = 0;
    for (ssize_t got; (got = read(fd, text_buffer + used, sizeof text_buffer - used - 1)) > 0;)
        used += (size_t)got;
    text_buffer[used] = '\0';
    close(fd);
    return text_buffer;
}

const char *daemon_log(const struct daemon *daemon)
{
    return read_all(open(daemon->log.text, O_RDONLY | O_CLOEXEC));
}

void daemon_start(struct daemon *daemon, const char *const *extra)
{
    spawn(daemon, extra);
    while (!strstr(daemon_log(daemon), "listening on")) {
        ck_assert_msg(waitpid(daemon->pid, NULL, WNOHANG) == 0, "xpud exited: %.1500s",
                      daemon_log(daemon));
        test_pause();
    }
    const char *prefix = "http://127.0.0.1:";
    const char *address = strstr(daemon_log(daemon), prefix);
    daemon->metrics_port = address ? (int)strtol(address + strlen(prefix), NULL, 10) : 0;
}

int daemon_wait(struct daemon *daemon)
{
    int status;
    if (waitpid(daemon->pid, &status, 0) != daemon->pid)
        return -1;
    const char *log = daemon_log(daemon);
    if (strstr(log, "Sanitizer") || strstr(log, "runtime error:")) {
        fputs(log, stderr);
        return -1;
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

int daemon_run_to_exit(struct daemon *daemon, const char *const *extra)
{
    spawn(daemon, extra);
    return daemon_wait(daemon);
}

void daemon_stop(struct daemon *daemon)
{
    kill(daemon->pid, SIGTERM);
    ck_assert_msg(daemon_wait(daemon) == 0, "xpud did not stop cleanly: %.1500s",
                  daemon_log(daemon));
}

struct path daemon_database(const struct daemon *daemon)
{
    struct path path = daemon->state_dir;
    size_t length = strlen(path.text);
    snprintf(path.text + length, sizeof path.text - length, "/xpud.db");
    return path;
}

const char *daemon_http_get(const struct daemon *daemon, const char *route)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)daemon->metrics_port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    ck_assert_int_gt(dprintf(fd, "GET %s HTTP/1.0\r\n\r\n", route), 0);
    return read_all(fd);
}

double daemon_metric(const struct daemon *daemon, const char *name, const char *labels)
{
    double sum = 0;
    char *rest = (char *)daemon_http_get(daemon, "/metrics");
    for (char *line; (line = strsep(&rest, "\n"));) {
        size_t length = strcspn(line, "{ ");
        if (length == strlen(name) && strncmp(line, name, length) == 0 && strstr(line, labels))
            sum += strtod(strrchr(line, ' '), NULL);
    }
    return sum;
}

Xpud__Reply *daemon_status(const struct daemon *daemon)
{
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    return raw_ask_and_close(raw_connect(daemon), &RAW_REQUEST(GET_STATUS, get_status, &empty));
}

Xpud__Reply *daemon_jobs(const struct daemon *daemon, uint32_t limit)
{
    Xpud__ListJobs query = XPUD__LIST_JOBS__INIT;
    query.limit = limit;
    return raw_ask_and_close(raw_connect(daemon), &RAW_REQUEST(LIST_JOBS, list_jobs, &query));
}

uint64_t unix_time_of(uint64_t time_ns, uint64_t (*now_ns)(void))
{
    for (;;) {
        uint64_t before_ns = unix_ns();
        uint64_t age_ns = now_ns() - time_ns;
        if (unix_ns() - before_ns < 100 * NS_PER_US)
            return before_ns - age_ns;
    }
}

void daemon_assert_job_times(const struct daemon *daemon, uint32_t count, uint32_t index,
                             uint64_t started_unix_ns, uint64_t duration_ns)
{
    Xpud__Reply *reply;
    while ((reply = daemon_jobs(daemon, count))->jobs->n_jobs < count ||
           reply->jobs->jobs[count - 1]->pid != (uint32_t)getpid()) {
        message_free(reply);
        test_pause();
    }
    const Xpud__JobRow *row = reply->jobs->jobs[count - 1 - index];
    ck_assert(row->measured);
    ck_assert_uint_eq(MAX(row->duration_ns, 1), MAX(duration_ns, 1));
    ck_assert_int_lt(llabs(row->started_ns - (int64_t)started_unix_ns), NS_PER_MS);
    message_free(reply);
}

int daemon_worker_pid(const struct daemon *daemon)
{
    int pid = 0;
    while (pid == 0) {
        Xpud__Reply *reply = daemon_status(daemon);
        for (size_t i = 0; i < reply->status->n_clients && pid == 0; i++) {
            const Xpud__ClientStatus *client = reply->status->clients[i];
            if (client->pid == (uint32_t)getpid() && client->n_worker_pids > 0)
                pid = (int)client->worker_pids[0];
        }
        message_free(reply);
    }
    return pid;
}
