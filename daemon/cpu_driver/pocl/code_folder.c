#include "daemon/cpu_driver/pocl/code_folder.h"

#include <fcntl.h>
#include <libgen.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/cpu_driver/pocl/pocl_binary.h"
#include "daemon/tools/scratch.h"
#include "proto/base/list.h"
#include "proto/base/util.h"

/* The files of one binary. Each load of it holds the folder. */
struct unpacked {
    struct list node; /* in `all_unpacked` */
    char name[POCL_FOLDER_NAME_BYTES];
    unsigned loads;
};

/* Guards all of these, and the folder's content apart from what PoCL's compiler writes. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct scratch folder = {.fd = -1};
static unsigned holds;
static struct list all_unpacked = {&all_unpacked, &all_unpacked};

static pid_t owner;

__attribute__((destructor)) static void remove_at_exit(void)
{
    if (owner == getpid() && folder.fd >= 0)
        file_remove_tree(folder.path);
}

const char *code_folder_init(struct failure *failure)
{
    if (!scratch_init_for_code(&folder, failure))
        return NULL;
    owner = getpid();
    holds = 1;
    return folder.path;
}

bool code_folder_hold(struct failure *failure)
{
    pthread_mutex_lock(&lock);
    bool usable = scratch_restore(&folder, failure) && scratch_check_for_code(&folder, failure);
    holds++;
    pthread_mutex_unlock(&lock);
    if (!usable)
        code_folder_release();
    return usable;
}

void code_folder_release(void)
{
    pthread_mutex_lock(&lock);
    if (--holds == 0)
        scratch_fini(&folder);
    pthread_mutex_unlock(&lock);
}

bool code_folder_library_path(const struct unpacked *unpacked, struct span kernel,
                              char path[PATH_MAX], struct failure *failure)
{
    return snprintf(path, PATH_MAX, "%s/%s/%.*s.so", folder.path, unpacked->name,
                    SPAN_ARGS(kernel)) < PATH_MAX ||
           fail(failure, LIMIT, "the path of a kernel's code is too long");
}

static bool write_library(void *unpacked, const struct pocl_file *file, struct failure *failure)
{
    char path[PATH_MAX];
    char parent[PATH_MAX];
    if (!pocl_file_is_library(file))
        return true;
    if (!code_folder_library_path(unpacked, file->kernel, path, failure))
        return false;
    if (access(path, F_OK) == 0)
        return true;
    memcpy(parent, path, sizeof parent);
    if (!file_make_folders(dirname(parent), failure))
        return false;
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(failure, "cannot create %s", path);
    bool written = file_write_fd(fd, file->content.start, file->content.size, failure);
    close(fd);
    if (!written) {
        failure_prefix(failure, "%s", path);
        unlink(path);
    }
    return written;
}

static struct unpacked *find_or_add(const char name[POCL_FOLDER_NAME_BYTES])
{
    list_for_each (unpacked, &all_unpacked, struct unpacked, node) {
        if (strcmp(unpacked->name, name) == 0) {
            unpacked->loads++;
            return unpacked;
        }
    }
    struct unpacked *unpacked = malloc(sizeof *unpacked);
    if (!unpacked)
        return NULL;
    memcpy(unpacked->name, name, sizeof unpacked->name);
    unpacked->loads = 1;
    list_append(&all_unpacked, &unpacked->node);
    return unpacked;
}

struct unpacked *code_folder_unpack(struct span binary, struct failure *failure)
{
    char name[POCL_FOLDER_NAME_BYTES];
    if (!pocl_binary_folder(binary, name, failure) || !code_folder_hold(failure))
        return NULL;
    pthread_mutex_lock(&lock);
    struct unpacked *unpacked = find_or_add(name);
    bool written = unpacked && pocl_binary_visit(binary, write_library, unpacked, failure);
    pthread_mutex_unlock(&lock);
    if (written)
        return unpacked;
    if (unpacked) {
        code_folder_discard(unpacked);
    } else {
        code_folder_release();
        fail_no_memory(failure);
    }
    return NULL;
}

void code_folder_discard(struct unpacked *unpacked)
{
    if (!unpacked)
        return;
    pthread_mutex_lock(&lock);
    if (--unpacked->loads == 0) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s/%s", folder.path, unpacked->name) < PATH_MAX)
            file_remove_tree(path);
        list_remove(&unpacked->node);
        free(unpacked);
    }
    pthread_mutex_unlock(&lock);
    code_folder_release();
}
