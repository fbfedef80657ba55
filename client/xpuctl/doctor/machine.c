/* Reading a machine's files, and the checks of its system and of the daemon's socket. */
#include "client/xpuctl/doctor/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "proto/base/text.h"
#include "proto/base/util.h"
#include "proto/limits.h"
#include "proto/transport/socket_path.h"

#define MAX_OS_RELEASE_BYTES (64U << 10)

/* Only these environment variables are shown, so that a report can be published. */
static const char *const variables[] = {
    "XPUD_SOCKET",
    "XPUD_DEVICE",
    "XPUD_NO_PINNED",
    "XPUD_MEMORY",
    "XPUD_JOB_TIMEOUT",
    "XPUD_PRIORITY",
    "XPUD_OWN_WORKER",
    "XPUD_TOOL_PATH",
    "LD_LIBRARY_PATH",
    "ZE_AFFINITY_MASK",
    "ZE_FLAT_DEVICE_HIERARCHY",
    "ZE_ENABLE_ALT_DRIVERS",
    "CUDA_VISIBLE_DEVICES",
    "NVIDIA_VISIBLE_DEVICES",
    "NVIDIA_DRIVER_CAPABILITIES",
};

/* ---- Files ---- */

struct machine_text machine_path(const struct machine *machine, const char *path)
{
    struct machine_text out;
    const char *root = path[0] == '/' ? machine->root : "";
    if (snprintf(out.text, sizeof out.text, "%s%s", root, path) >= (int)sizeof out.text)
        out.text[0] = '\0';
    return out;
}

bool machine_allows(const struct machine *machine, const char *path, int mode)
{
    return faccessat(AT_FDCWD, machine_path(machine, path).text, mode, AT_EACCESS) == 0;
}

/* This avoids file_read, since the files of /proc and /sys do not know their size. */
struct machine_text machine_first_line(const struct machine *machine, const char *path)
{
    struct machine_text out = {""};
    int fd = open(machine_path(machine, path).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0 && read(fd, out.text, sizeof out.text - 1) > 0)
        out.text[strcspn(out.text, "\n")] = '\0';
    close_fd(&fd);
    return out;
}

/* ---- Users ---- */

static struct short_text name_or_number(const char *name, unsigned number)
{
    struct short_text out;
    if (name && strlen(name) < sizeof out.text)
        text_copy(out.text, sizeof out.text, name);
    else
        snprintf(out.text, sizeof out.text, "%u", number);
    return out;
}

static struct short_text user_name(uid_t uid)
{
    const struct passwd *user = getpwuid(uid);
    return name_or_number(user ? user->pw_name : NULL, uid);
}

static struct short_text group_name(gid_t gid)
{
    const struct group *group = getgrgid(gid);
    return name_or_number(group ? group->gr_name : NULL, gid);
}

struct machine_text machine_describe_mode(const struct stat *info)
{
    struct machine_text out;
    snprintf(out.text, sizeof out.text, "%04o %s:%s", info->st_mode & ALLPERMS,
             user_name(info->st_uid).text, group_name(info->st_gid).text);
    return out;
}

void machine_advise_access(const struct machine *machine, const struct stat *info)
{
    struct short_text group = group_name(info->st_gid);
    if ((info->st_mode & S_IWGRP) && info->st_gid != 0)
        findings_advise(machine->findings,
                        "join the group %s (usermod -aG %s %s) and log in again; give a container "
                        "--group-add %u",
                        group.text, group.text, user_name(geteuid()).text, info->st_gid);
    else
        findings_advise(machine->findings, "ask its owner, %s, to open it to a group of yours",
                        user_name(info->st_uid).text);
}

static void check_user(const struct machine *machine)
{
    int count = MAX(getgroups(0, NULL), 0);
    gid_t *groups = calloc((size_t)count + 1, sizeof *groups);
    if (!groups) {
        machine->findings->out_of_memory = true;
        return;
    }
    count = MIN(getgroups(count, groups), count);
    char names[1024];
    snprintf(names, sizeof names, "%s", group_name(getegid()).text);
    for (int i = 0; i < count; i++) {
        size_t used = strlen(names);
        if (groups[i] != getegid())
            snprintf(names + used, sizeof names - used, ", %s", group_name(groups[i]).text);
    }
    free(groups);
    findings_add(machine->findings, RESULT_INFO, "user", "%s (uid %u), in the groups %s",
                 user_name(geteuid()).text, geteuid(), names);
}

/* ---- The system ---- */

static void check_distribution(const struct machine *machine)
{
    static const char key[] = "PRETTY_NAME=";
    const char *path = "/etc/os-release";
    if (!machine_allows(machine, path, F_OK))
        path = "/usr/lib/os-release";
    struct blob file = {0};
    struct failure ignored;
    const char *name = NULL;
    if (file_read(machine_path(machine, path).text, MAX_OS_RELEASE_BYTES, &file, &ignored)) {
        for (char *rest = (char *)file.data; rest && !name;) {
            char *line = strsep(&rest, "\n");
            if (strncmp(line, key, strlen(key)) != 0)
                continue;
            char *value = line + strlen(key);
            char *end = value[0] == '"' || value[0] == '\'' ? strrchr(value + 1, value[0]) : NULL;
            if (end)
                *end = '\0';
            name = end ? value + 1 : value;
        }
    }
    findings_add(machine->findings, RESULT_INFO, "distribution", "%s", name ? name : "unknown");
    blob_fini(&file);
}

static void check_container(const struct machine *machine)
{
    static const char *const signs[] = {"/.dockerenv", "/run/.containerenv",
                                        "/run/systemd/container", "/run/secrets/kubernetes.io"};
    for (size_t i = 0; i < LENGTH(signs); i++) {
        if (!machine_allows(machine, signs[i], F_OK))
            continue;
        findings_add(machine->findings, RESULT_INFO, "container",
                     "this is one (it has %s); a client in it needs only the daemon's socket",
                     signs[i]);
        return;
    }
}

void machine_check_system(const struct machine *machine)
{
    struct findings *findings = machine->findings;
    findings_add(findings, RESULT_INFO, "release", "xpuctl " RELEASE_VERSION "%s%s",
                 machine->prefix ? ", under " : "", machine->prefix ? machine->prefix : "");
    struct utsname system;
    if (uname(&system) == 0)
        findings_add(findings, RESULT_INFO, "linux", "%s %s", system.release, system.machine);
    check_distribution(machine);
    check_container(machine);
    check_user(machine);
    for (size_t i = 0; i < LENGTH(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value)
            findings_add(findings, RESULT_INFO, "environment", "%s=%s", variables[i], value);
    }
}

/* ---- The socket ---- */

static void check_absent_socket(const struct machine *machine, const char *path, int error)
{
    struct findings *findings = machine->findings;
    /* Clients look for a socket in two places, and one of them is usually empty. */
    enum result result = machine->status ? RESULT_INFO : RESULT_WARNING;
    if (error == ENOENT)
        findings_add(findings, result, "socket", "%s does not exist", path);
    else
        findings_add(findings, result, "socket", "%s cannot be reached: %s", path, strerror(error));
    if (machine->status)
        return;
    if (error == EACCES)
        findings_advise(findings,
                        "a folder above it is closed to this user; 'namei -l' shows which");
    else if (strcmp(path, SYSTEM_SOCKET_PATH) == 0)
        findings_advise(findings, "start the service (systemctl start xpud); into a container, "
                                  "mount the host's /run/xpud/containers as /run/xpud");
    else
        findings_advise(findings, "start a daemon there, or name its socket with --socket or "
                                  "XPUD_SOCKET");
}

static void check_socket_path(const struct machine *machine, const char *path)
{
    struct findings *findings = machine->findings;
    struct stat info;
    if (stat(machine_path(machine, path).text, &info) < 0) {
        check_absent_socket(machine, path, errno);
    } else if (!S_ISSOCK(info.st_mode)) {
        findings_add(findings, RESULT_WARNING, "socket", "%s is %s", path,
                     S_ISDIR(info.st_mode) ? "a folder, not a socket" : "not a socket");
        findings_advise(findings, "name the socket itself; into a container, mount the folder that "
                                  "holds it");
    } else if (!machine_allows(machine, path, W_OK)) {
        findings_add(findings, RESULT_WARNING, "socket", "%s (%s) is closed to this user", path,
                     machine_describe_mode(&info).text);
        machine_advise_access(machine, &info);
    } else {
        findings_add(findings, RESULT_OK, "socket", "%s (%s) is open to this user", path,
                     machine_describe_mode(&info).text);
    }
}

void machine_check_socket(const struct machine *machine, const char *wanted)
{
    const char *variable = secure_getenv("XPUD_SOCKET");
    if (!wanted && variable && variable[0])
        wanted = variable;
    char own[PATH_MAX];
    if (!wanted && user_socket_path(own))
        check_socket_path(machine, own);
    check_socket_path(machine, wanted ? wanted : SYSTEM_SOCKET_PATH);
}
