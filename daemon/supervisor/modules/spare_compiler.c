#include "daemon/supervisor/modules/spare_compiler.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "daemon/supervisor/tenants/descriptors.h"

#define LIFETIME_MS 5000

/* A source's first kernel is built right after the source, sooner than a new spare is ready. */
#define SPARES_PER_TENANT 2

/* The event loop copies a job's input. A larger one takes so long that a spare would not help. */
#define MAX_INPUT_BYTES (1 << 20)

struct spare_compiler {
    struct list link;
    const struct tenant *tenant;
    const struct device *device;
    ino_t cache_inode; /* its sandbox would not see a folder that has replaced this one */
    struct child *child;
    struct compile_files files;
    int socket;
    uv_timer_t lifetime;
};

static bool serves(const struct spare_compiler *spare, const struct worker *worker)
{
    return spare->tenant == worker->tenant && spare->device == worker->device;
}

static size_t count_spares(const struct worker *worker)
{
    size_t count = 0;
    list_for_each (spare, &worker->table->spare_compilers, struct spare_compiler, link)
        count += serves(spare, worker);
    return count;
}

/* Returns the oldest, which is the likeliest to be ready. */
static struct spare_compiler *find_spare(const struct worker *worker)
{
    list_for_each (spare, &worker->table->spare_compilers, struct spare_compiler, link) {
        if (serves(spare, worker))
            return spare;
    }
    return NULL;
}

static ino_t cache_inode(const struct tenant *tenant)
{
    struct stat folder;
    return stat(tenant->cache_dir, &folder) == 0 ? folder.st_ino : 0;
}

static void on_timer_closed(uv_handle_t *timer)
{
    free(timer->data);
}

static void end_spare(struct spare_compiler *spare)
{
    list_remove(&spare->link);
    child_abandon(spare->child);
    compile_files_close(&spare->files);
    close_fd(&spare->socket);
    uv_close((uv_handle_t *)&spare->lifetime, on_timer_closed);
}

static void on_lifetime_over(uv_timer_t *timer)
{
    end_spare(timer->data);
}

static void on_exited(void *owner, UNUSED const struct child_exit *exit)
{
    struct spare_compiler *spare = owner;
    child_kill(spare->child); /* any tool that it left behind */
    spare->child = NULL;
    end_spare(spare);
}

/* A failure needs no report: the next build starts a compiler of its own, and meets it again. */
static bool spawn(struct spare_compiler *spare, const struct worker *worker)
{
    struct compile_files *files = &spare->files;
    struct failure ignored;
    int sockets[2];
    if ((files->source = memfd_new("xpud-compile-source", &ignored)) < 0 ||
        (files->result = memfd_new("xpud-compile-result", &ignored)) < 0 ||
        (files->output = memfd_new("xpud-compiled", &ignored)) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0)
        return false;
    const int fds[] = {files->source, files->result, files->output, sockets[1]};
    const struct child_spec spec = {
        .program = COMPILE_PROGRAM,
        .args = (const char *const[]){"--spare", NULL},
        .fds = fds,
        .fd_count = LENGTH(fds),
        .confinement = worker_confinement(worker),
        .output = worker_output_source(worker),
        .exited = on_exited,
        .owner = spare,
    };
    spare->child = child_spawn(&worker->services->loop, &spec, &ignored);
    spare->socket = sockets[0];
    close(sockets[1]);
    return spare->child != NULL;
}

void spare_compiler_start(const struct worker *worker, size_t most)
{
    struct list *spares = &worker->table->spare_compilers;
    if (worker->services->stopping || count_spares(worker) >= SPARES_PER_TENANT ||
        list_length(spares) >= most || !descriptors_are_plentiful(worker->tenant))
        return;
    struct spare_compiler *spare = malloc(sizeof *spare);
    if (!spare)
        return;
    *spare = (struct spare_compiler){
        .tenant = worker->tenant,
        .device = worker->device,
        .cache_inode = cache_inode(worker->tenant),
        .files = {-1, -1, -1},
        .socket = -1,
        .lifetime.data = spare,
    };
    list_append(spares, &spare->link);
    uv_timer_init(&worker->services->loop, &spare->lifetime);
    if (spawn(spare, worker))
        uv_timer_start(&spare->lifetime, on_lifetime_over, LIFETIME_MS, 0);
    else
        end_spare(spare);
}

static bool send_arguments(int socket, const char *const *args)
{
    struct iovec words[COMPILE_MAX_ARGS];
    struct msghdr message = {.msg_iov = words};
    for (; *args; args++)
        words[message.msg_iovlen++] = (struct iovec){(char *)*args, strlen(*args) + 1};
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

struct child *spare_compiler_take(const struct worker *worker, const struct child_spec *spec,
                                  struct compile_files *files)
{
    struct spare_compiler *spare = find_spare(worker);
    struct stat input;
    if (!spare || fstat(files->source, &input) < 0 || input.st_size > MAX_INPUT_BYTES)
        return NULL;
    struct child *child = NULL;
    if (spare->cache_inode == cache_inode(worker->tenant) &&
        sendfile(spare->files.source, files->source, &(off_t){0}, (size_t)input.st_size) ==
            input.st_size &&
        send_arguments(spare->socket, spec->args)) {
        child = spare->child;
        spare->child = NULL;
        child_hand_over(child, spec);
        files->result = take_fd(&spare->files.result);
        files->output = take_fd(&spare->files.output);
    }
    end_spare(spare);
    return child;
}

void spare_compiler_end(const struct worker *worker)
{
    for (struct spare_compiler *spare; (spare = find_spare(worker));)
        end_spare(spare);
}

void spare_compiler_end_all(struct worker_table *table)
{
    while (!list_is_empty(&table->spare_compilers))
        end_spare(CONTAINER_OF(table->spare_compilers.next, struct spare_compiler, link));
}
