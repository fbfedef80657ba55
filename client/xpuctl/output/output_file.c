#include "client/xpuctl/output/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>

#include "client/xpuctl/output/ending_signals.h"
#include "proto/base/util.h"

#define MAX_LINKS 40
#define MAX_NAME_ATTEMPTS 100
#define ACL_ATTRIBUTE "system.posix_acl_access"

/* ---- Signals ---- */

/* The handler reads this set, so it and its temporary names change only with signals blocked. */
static const struct output_set *guarded;

static void remove_temporaries_and_end(int number)
{
    for (const struct output_file *file = guarded ? guarded->first : NULL; file;
         file = file->next) {
        if (file->temporary)
            unlink(file->temporary);
    }
    ending_signals_end_by(number);
}

/* ---- Finding the target ---- */

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

/* Follows symbolic links. realpath would fail where the last one leads to a file not yet made. */
static bool follow_links(const char *name, char path[PATH_MAX])
{
    int length = snprintf(path, PATH_MAX, "%s", name);
    for (int depth = 0; length < PATH_MAX; depth++) {
        char link[PATH_MAX];
        ssize_t link_length = readlink(path, link, sizeof link - 1);
        if (link_length < 0)
            return true;
        if (depth == MAX_LINKS) {
            errno = ELOOP;
            return false;
        }
        link[link_length] = '\0';
        int kept = link[0] == '/' ? 0 : folder_length(path);
        length = kept + snprintf(path + kept, (size_t)(PATH_MAX - kept), "%s", link);
    }
    errno = ENAMETOOLONG;
    return false;
}

/* Returns the absolute path of the file to replace, or NULL with errno set. */
static char *find_target(const char *name)
{
    char path[PATH_MAX];
    char folder[PATH_MAX];
    char real_folder[PATH_MAX];
    char *target;
    if (!follow_links(name, path))
        return NULL;
    int length = folder_length(path);
    snprintf(folder, sizeof folder, "%.*s", length, path);
    if (!realpath(length ? folder : ".", real_folder) ||
        asprintf(&target, "%s/%s", real_folder, path + length) < 0)
        return NULL;
    return target;
}

static bool inspect_target(struct output_file *file, struct failure *failure)
{
    file->exists = stat(file->name, &file->info) == 0;
    if (!file->exists)
        return errno == ENOENT || fail_errno(failure, "cannot write %s", file->name);
    if (!S_ISREG(file->info.st_mode))
        return fail(failure, INVALID_ARGUMENT, "cannot write %s: it is %s", file->name,
                    S_ISDIR(file->info.st_mode) ? "a folder" : "not a regular file");
    /* The target may be standard output, as under `>> log`. Renaming would lose its content. */
    struct stat output;
    if (fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == file->info.st_dev &&
        output.st_ino == file->info.st_ino)
        return fail(failure, INVALID_ARGUMENT, "cannot write %s: it is also standard output",
                    file->name);
    /* Renaming would replace a read-only file too. */
    return faccessat(AT_FDCWD, file->name, W_OK, AT_EACCESS) == 0 ||
           fail_errno(failure, "cannot write %s", file->name);
}

static bool check_distinct(const struct output_set *set, const struct output_file *file,
                           struct failure *failure)
{
    for (const struct output_file *other = set->first; other != file; other = other->next) {
        bool same_inode = other->exists && file->exists &&
                          other->info.st_dev == file->info.st_dev &&
                          other->info.st_ino == file->info.st_ino;
        if (same_inode || strcmp(other->target, file->target) == 0)
            return fail(failure, INVALID_ARGUMENT,
                        "%s and %s are the same file, and it can hold only one output", other->name,
                        file->name);
    }
    return true;
}

/* ---- Temporary files ---- */

static bool create_temporary(struct output_file *file, struct failure *failure)
{
    for (int attempt = 0; attempt < MAX_NAME_ATTEMPTS; attempt++) {
        char *path;
        if (asprintf(&path, "%.*s.xpuctl-%d-%" PRIx64, folder_length(file->target), file->target,
                     getpid(), unix_ns()) < 0)
            return fail_no_memory(failure);
        sigset_t previous = ending_signals_block();
        file->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file->exists ? 0600 : 0666);
        file->temporary = file->fd >= 0 ? path : NULL;
        ending_signals_restore(&previous);
        if (file->temporary)
            return true;
        free(path);
        if (errno != EEXIST)
            break;
    }
    return fail_errno(failure, "cannot write %s: cannot create a file in its folder", file->name);
}

static void remove_temporary(struct output_file *file)
{
    sigset_t previous = ending_signals_block();
    close_fd(&file->fd);
    if (file->temporary)
        unlink(file->temporary);
    free(file->temporary);
    file->temporary = NULL;
    ending_signals_restore(&previous);
}

/* Only root can give a file away, and some file systems have no permissions at all. */
static bool copy_permissions(const struct output_file *file)
{
    if (fchown(file->fd, file->info.st_uid, file->info.st_gid) < 0 &&
        fchown(file->fd, (uid_t)-1, file->info.st_gid) < 0 && errno == EDQUOT)
        return false;
    char acl[XATTR_SIZE_MAX];
    ssize_t size = getxattr(file->target, ACL_ATTRIBUTE, acl, sizeof acl);
    if (size <= 0)
        fremovexattr(file->fd, ACL_ATTRIBUTE);
    else if (fsetxattr(file->fd, ACL_ATTRIBUTE, acl, (size_t)size, 0) < 0)
        return false;
    return fchmod(file->fd, file->info.st_mode & ACCESSPERMS) == 0 || errno == EPERM ||
           errno == ENOTSUP;
}

struct output_file *output_set_add(struct output_set *set, const char *name,
                                   struct failure *failure)
{
    struct output_file *file = malloc(sizeof *file);
    if (!file) {
        fail_no_memory(failure);
        return NULL;
    }
    *file = (struct output_file){.name = name, .fd = -1};
    struct output_file **end = &set->first;
    while (*end)
        end = &(*end)->next;
    sigset_t previous = ending_signals_block();
    *end = file;
    guarded = set;
    ending_signals_handle(remove_temporaries_and_end);
    ending_signals_restore(&previous);

    if (!inspect_target(file, failure))
        return NULL;
    file->target = find_target(name);
    if (!file->target) {
        fail_errno(failure, "cannot write %s", name);
        return NULL;
    }
    /* Nothing stays on the disk while the job runs, where SIGKILL would leave it. */
    bool ok = check_distinct(set, file, failure) && create_temporary(file, failure);
    remove_temporary(file);
    return ok ? file : NULL;
}

bool output_file_open(struct output_file *file, struct failure *failure)
{
    if (!inspect_target(file, failure) || !create_temporary(file, failure))
        return false;
    return !file->exists || copy_permissions(file) ||
           fail_errno(failure, "cannot keep the permissions of %s", file->name);
}

bool output_file_close(struct output_file *file, struct failure *failure)
{
    if ((fsync(file->fd) < 0 && errno != EINVAL) || close(take_fd(&file->fd)) < 0)
        return fail_errno(failure, "cannot write %s", file->name);
    return true;
}

/* ---- Renaming ---- */

/*
 * Gives the temporary file its target's name. Exchanging the two keeps the old file for a rollback,
 * but some file systems, such as NFS, cannot exchange.
 */
static bool put_in_place(struct output_file *file, struct failure *failure)
{
    if (!inspect_target(file, failure))
        return false;
    if (file->exists &&
        renameat2(AT_FDCWD, file->temporary, AT_FDCWD, file->target, RENAME_EXCHANGE) == 0) {
        file->state = OUTPUT_EXCHANGED;
        return true;
    }
    if (rename(file->temporary, file->target) < 0)
        return fail_errno(failure, "cannot replace %s", file->name);
    file->state = file->exists ? OUTPUT_OVERWRITTEN : OUTPUT_CREATED;
    return true;
}

static void roll_back_file(const struct output_file *file, struct failure *failure)
{
    bool restored = file->state == OUTPUT_PENDING ||
                    (file->state == OUTPUT_CREATED && unlink(file->target) == 0) ||
                    (file->state == OUTPUT_EXCHANGED && rename(file->temporary, file->target) == 0);
    if (!restored)
        failure_prefix(failure, "%s is already written", file->name);
}

bool output_set_commit(struct output_set *set, struct failure *failure)
{
    sigset_t previous = ending_signals_block();
    bool ok = true;
    for (struct output_file *file = set->first; file && ok; file = file->next)
        ok = put_in_place(file, failure);
    if (ok)
        return true;
    for (const struct output_file *file = set->first; file; file = file->next)
        roll_back_file(file, failure);
    ending_signals_restore(&previous);
    return false;
}

void output_set_fini(struct output_set *set)
{
    sigset_t previous = ending_signals_block();
    while (set->first) {
        struct output_file *file = set->first;
        set->first = file->next;
        remove_temporary(file);
        free(file->target);
        free(file);
    }
    guarded = NULL;
    ending_signals_restore(&previous);
}
