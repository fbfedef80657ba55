#include "daemon/tools/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "proto/base/file.h"
#include "proto/base/util.h"

#define NAME_PREFIX "xpud-scratch."
#define NAME_TEMPLATE NAME_PREFIX "XXXXXX"

/* An unlocked folder younger than this may belong to a process that is about to lock it. */
#define ABANDONED_AFTER_S 60

#define LOCATION_COUNT 3

/* Free space beyond this amount does not make a location any better. */
#define AMPLE_BYTES (256ULL << 20)

/* Converts free inodes to bytes: a module takes about one file for this many bytes. */
#define BYTES_PER_FILE (16ULL << 10)

static int open_folder(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void remove_if_abandoned(const char *path)
{
    struct stat info;
    int fd = open_folder(path);
    if (fd >= 0 && fstat(fd, &info) == 0 && info.st_uid == geteuid() &&
        (info.st_mode & ACCESSPERMS) == S_IRWXU && info.st_mtime < time(NULL) - ABANDONED_AFTER_S &&
        flock(fd, LOCK_EX | LOCK_NB) == 0)
        file_remove_tree(path);
    close_fd(&fd);
}

static void remove_abandoned_folders(const char *parent)
{
    DIR *folder = opendir(parent);
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        char path[PATH_MAX];
        struct span name = span_of_text(entry->d_name);
        if (span_starts(name, NAME_PREFIX) && name.size == sizeof NAME_TEMPLATE - 1 &&
            snprintf(path, sizeof path, "%s/%s", parent, entry->d_name) < PATH_MAX)
            remove_if_abandoned(path);
    }
    closedir(folder);
}

/* Returns the free space, capped at AMPLE_BYTES. A file system with no limit reports size 0. */
static uint64_t usable_bytes(const struct statvfs *system)
{
    uint64_t room = AMPLE_BYTES;
    if (system->f_blocks)
        room = MIN(room, (uint64_t)system->f_bavail * system->f_frsize);
    if (system->f_files && system->f_favail < room / BYTES_PER_FILE)
        room = system->f_favail * BYTES_PER_FILE;
    return room;
}

/* Rates a location for a temporary folder: higher is better, and 0 means unusable. */
static uint64_t rate_location(const char *location, char real[PATH_MAX])
{
    struct statvfs system;
    size_t max_length = PATH_MAX - sizeof "/" NAME_TEMPLATE;
    if (!location || !realpath(location, real) || strlen(real) > max_length ||
        statvfs(real, &system) != 0)
        return 0;
    return 1 + usable_bytes(&system);
}

static bool lock_new_folder(struct scratch *scratch)
{
    scratch->fd = open_folder(scratch->path);
    if (scratch->fd < 0) {
        rmdir(scratch->path);
        return false;
    }
    /* A failure is harmless: where flock does not work, remove_if_abandoned removes nothing. */
    flock(scratch->fd, LOCK_EX | LOCK_NB);
    return true;
}

static bool create_in_location(const char *parent, struct scratch *scratch)
{
    remove_abandoned_folders(parent);
    return snprintf(scratch->path, PATH_MAX, "%s/" NAME_TEMPLATE, parent) < PATH_MAX &&
           mkdtemp(scratch->path) && lock_new_folder(scratch);
}

/* Tries the locations from best to worst, and equally good ones in the order given. */
static bool create_in_best_location(const char *const locations[LOCATION_COUNT],
                                    struct scratch *scratch, struct failure *failure)
{
    char paths[LOCATION_COUNT][PATH_MAX];
    uint64_t ratings[LOCATION_COUNT];
    for (size_t i = 0; i < LOCATION_COUNT; i++)
        ratings[i] = rate_location(locations[i], paths[i]);

    scratch->fd = -1;
    for (;;) {
        size_t best = 0;
        for (size_t i = 1; i < LOCATION_COUNT; i++) {
            if (ratings[i] > ratings[best])
                best = i;
        }
        if (ratings[best] == 0)
            return fail_errno(failure,
                              "cannot create a temporary folder in TMPDIR, /tmp or /dev/shm");
        if (create_in_location(paths[best], scratch))
            return true;
        ratings[best] = 0;
    }
}

bool scratch_init(struct scratch *scratch, struct failure *failure)
{
    const char *const locations[] = {getenv("TMPDIR"), "/tmp", "/dev/shm"};
    return create_in_best_location(locations, scratch, failure);
}

bool scratch_is_ample(const struct scratch *scratch)
{
    struct statvfs system;
    return access(scratch->path, W_OK) == 0 && statvfs(scratch->path, &system) == 0 &&
           usable_bytes(&system) == AMPLE_BYTES;
}

void scratch_fini(struct scratch *scratch)
{
    if (scratch->fd >= 0)
        file_remove_tree(scratch->path);
    close_fd(&scratch->fd);
}

bool scratch_write(const struct scratch *scratch, const char *name, struct span content,
                   char path[PATH_MAX], struct failure *failure)
{
    if (snprintf(path, PATH_MAX, "%s/%s", scratch->path, name) >= PATH_MAX)
        return fail(failure, LIMIT, "the path of the temporary folder is too long");
    int fd = openat(scratch->fd, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(failure, "cannot create a temporary file in %s", scratch->path);
    bool ok = file_write_fd(fd, content.start, content.size, failure);
    close(fd);
    if (!ok)
        failure_prefix(failure, "a temporary file in %s", scratch->path);
    return ok;
}
