#include "daemon/supervisor/base/folder.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "proto/base/file.h"

/* A disk with less room than this has none for a compiled module, and counts as full. */
#define LEAST_FREE_BYTES (1U << 20)
#define LEAST_FREE_INODES 16

/* The check writes nothing, so it neither wears the disk nor takes the last of its room. */
int folder_check_writable(const char *path)
{
    struct stat info;
    struct statvfs disk;
    if (stat(path, &info) < 0 || statvfs(path, &disk) < 0)
        return errno;
    if (!S_ISDIR(info.st_mode))
        return ENOTDIR;
    if (eaccess(path, R_OK | W_OK | X_OK) < 0)
        return errno;
    /* A file system that sets no limit reports a total of 0. */
    uint64_t free_bytes = (geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize;
    bool is_full = (disk.f_blocks > 0 && free_bytes < LEAST_FREE_BYTES) ||
                   (disk.f_files > 0 && disk.f_favail < LEAST_FREE_INODES);
    return is_full ? ENOSPC : 0;
}

int folder_make_writable(const char *path)
{
    struct failure ignored;
    int error = folder_check_writable(path);
    if (error != ENOENT)
        return error;
    return file_make_folders(path, &ignored) ? folder_check_writable(path) : errno;
}

const char *folder_error_text(int error)
{
    switch (error) {
    case ENOSPC:
        return "the disk is full";
    case EROFS:
        return "the disk is read-only";
    case ENOENT:
        return "it is missing";
    default:
        return strerror(error);
    }
}
