#include "daemon/supervisor/model/state_folder.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/log/log.h"
#include "daemon/supervisor/base/folder.h"
#include "daemon/supervisor/base/lock.h"
#include "proto/base/text.h"

#define CHECK_INTERVAL_MS 1000
#define PROBLEM_BYTES 512

struct cache_check {
    struct tenant *tenant;
    int error;
};

struct state_folder {
    struct tenant_table *tenants;
    const char *path;
    uv_timer_t timer;
    char problem[PROBLEM_BYTES];
    bool is_checking;

    /* These belong to the thread pool while is_checking is set. */
    uv_work_t work;
    int lock;
    bool has_existed;
    struct failure finding; /* its code is OK if all is well */
    struct cache_check *caches;
    size_t cache_count;
};

/* ---- Checking, which may block ---- */

/* A lock whose file was deleted keeps nobody out, and is taken again. */
static bool hold_lock(struct state_folder *folder, const char *path, struct failure *failure)
{
    struct stat info;
    if (folder->lock >= 0 && fstat(folder->lock, &info) == 0 && info.st_nlink > 0)
        return true;
    char lock_path[PATH_MAX + 16];
    snprintf(lock_path, sizeof lock_path, "%s/xpud.lock", path);
    close_fd(&folder->lock);
    folder->lock = lock_take(lock_path, "the state folder", path, failure);
    return folder->lock >= 0;
}

/* A folder that has gone is not made again: somebody may be about to put another in its place. */
static bool check_state_folder(struct state_folder *folder, struct failure *failure)
{
    const char *path = folder->path;
    if (!folder->has_existed && !file_make_folders(path, failure)) {
        failure_prefix(failure, "the state folder %s is missing", path);
        return false;
    }
    folder->has_existed = true;
    bool is_locked = hold_lock(folder, path, failure);
    if (!is_locked && failure->code == XPUD__CODE__EXISTS)
        return false;
    int error = folder_check_writable(path);
    if (error)
        return fail(failure, SYSTEM,
                    "the state folder %s, which holds the history and the cache, cannot be "
                    "written: %s",
                    path, folder_error_text(error));

    char caches[PATH_MAX + 16];
    snprintf(caches, sizeof caches, "%s/cache", path);
    error = folder_make_writable(caches);
    if (error)
        return fail(failure, SYSTEM, "the cache %s cannot be written: %s", caches,
                    folder_error_text(error));
    return is_locked;
}

static void check(uv_work_t *work)
{
    struct state_folder *folder = work->data;
    if (!check_state_folder(folder, &folder->finding))
        return;
    folder->finding = (struct failure){0};
    for (size_t i = 0; i < folder->cache_count; i++)
        folder->caches[i].error = folder_make_writable(folder->caches[i].tenant->cache_dir);
}

/* ---- The loop ---- */

static void take_finding(struct state_folder *folder)
{
    char problem[PROBLEM_BYTES];
    text_copy(problem, sizeof problem, folder->finding.message);
    if (strcmp(problem, folder->problem) == 0)
        return;
    if (problem[0])
        log_warning("%s; jobs still run", problem);
    else
        log_info("the state folder and the cache can be written again");
    memcpy(folder->problem, problem, sizeof problem);
}

static void on_checked(uv_work_t *work, UNUSED int status)
{
    struct state_folder *folder = work->data;
    take_finding(folder);
    for (size_t i = 0; i < folder->cache_count; i++)
        folder->caches[i].tenant->cache_error = folder->caches[i].error;
    free(folder->caches);
    folder->is_checking = false;
}

/* Tenants last as long as the daemon, and their folders' names never change. */
static void list_caches(struct state_folder *folder)
{
    size_t count = list_length(&folder->tenants->all);
    folder->caches = count > 0 ? calloc(count, sizeof *folder->caches) : NULL;
    folder->cache_count = folder->caches ? count : 0;
    size_t used = 0;
    list_for_each (tenant, &folder->tenants->all, struct tenant, link) {
        if (used < folder->cache_count)
            folder->caches[used++] = (struct cache_check){tenant, 0};
    }
}

static void on_timer(uv_timer_t *timer)
{
    struct state_folder *folder = timer->data;
    if (folder->is_checking)
        return;
    folder->is_checking = true;
    list_caches(folder);
    uv_queue_work(timer->loop, &folder->work, check, on_checked);
}

struct state_folder *state_folder_open(struct services *services, struct tenant_table *tenants,
                                       struct failure *failure)
{
    struct state_folder *folder = calloc(1, sizeof *folder);
    if (!folder) {
        fail_no_memory(failure);
        return NULL;
    }
    folder->tenants = tenants;
    folder->path = services->state_dir;
    folder->lock = -1;
    folder->work.data = folder;
    check(&folder->work);
    if (folder->finding.code == XPUD__CODE__EXISTS) {
        *failure = folder->finding;
        state_folder_free(folder);
        return NULL;
    }
    take_finding(folder);
    uv_timer_init(&services->loop, &folder->timer);
    folder->timer.data = folder;
    uv_timer_start(&folder->timer, on_timer, CHECK_INTERVAL_MS, CHECK_INTERVAL_MS);
    return folder;
}

void state_folder_stop(struct state_folder *folder)
{
    if (folder && !uv_is_closing((uv_handle_t *)&folder->timer))
        uv_close((uv_handle_t *)&folder->timer, NULL);
}

void state_folder_free(struct state_folder *folder)
{
    if (!folder)
        return;
    close_fd(&folder->lock);
    free(folder);
}

char *state_folder_problem(struct state_folder *folder)
{
    return folder ? folder->problem : "";
}
