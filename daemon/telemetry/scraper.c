#include "daemon/telemetry/scraper.h"

#include <grp.h>
#include <limits.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/telemetry/listener.h"
#include "proto/base/util.h"

/*
 * The loopback interface's index, which is the same in every network namespace. With it, a query
 * also finds a socket that is bound to that interface.
 */
#define LOOPBACK_INTERFACE 1

static void copy_endpoint(const union endpoint *endpoint, __be32 address[4], __be16 *port)
{
    if (endpoint->any.sa_family == AF_INET6) {
        memcpy(address, &endpoint->v6.sin6_addr, sizeof endpoint->v6.sin6_addr);
        *port = endpoint->v6.sin6_port;
    } else {
        address[0] = endpoint->v4.sin_addr.s_addr;
        *port = endpoint->v4.sin_port;
    }
}

/* Builds the query for the peer's socket: the one with this connection's two addresses swapped. */
static bool describe_peer(int connection, struct inet_diag_req_v2 *query)
{
    union endpoint ours = {0};
    union endpoint theirs = {0};
    if (getsockname(connection, &ours.any, &(socklen_t){sizeof ours}) < 0 ||
        getpeername(connection, &theirs.any, &(socklen_t){sizeof theirs}) < 0)
        return false;
    *query = (struct inet_diag_req_v2){
        .sdiag_family = (uint8_t)ours.any.sa_family,
        .sdiag_protocol = IPPROTO_TCP,
        .idiag_states = UINT32_MAX,
        .id.idiag_if = LOOPBACK_INTERFACE,
        .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE},
    };
    copy_endpoint(&theirs, query->id.idiag_src, &query->id.idiag_sport);
    copy_endpoint(&ours, query->id.idiag_dst, &query->id.idiag_dport);
    return true;
}

/* Runs a sock_diag query. It does not block: the kernel has answered by the time send returns. */
static bool ask_kernel(const struct inet_diag_req_v2 *query, struct inet_diag_msg *found)
{
    const struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 query;
    } request = {{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0}, *query};
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg socket;
    } reply = {0};
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
    bool answered = fd >= 0 && send(fd, &request, sizeof request, 0) == sizeof request &&
                    recv(fd, &reply, sizeof reply, 0) == sizeof reply &&
                    reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    close_fd(&fd);
    *found = reply.socket;
    return answered;
}

void scraper_init(struct scraper *scraper, int connection)
{
    struct inet_diag_req_v2 query;
    struct inet_diag_msg found;
    *scraper = (struct scraper){.kind = SCRAPER_UNKNOWN};
    if (!describe_peer(connection, &query) || !ask_kernel(&query, &found))
        return;
    /*
     * Two answers must not be trusted. A socket that its owner has closed has no inode, and is
     * reported as root's. And if there is no such connection, the kernel returns any listener on
     * the peer's port, whose destination port is not ours.
     */
    if (found.idiag_inode != 0 && found.id.idiag_dport == query.id.idiag_dport)
        *scraper = (struct scraper){.kind = SCRAPER_USER, .uid = found.idiag_uid};
}

void scraper_fini(struct scraper *scraper)
{
    free(scraper->name);
    free(scraper->groups);
}

void scraper_look_up(struct scraper *scraper, enum scraper_lookup lookup)
{
    struct passwd entry;
    struct passwd *user = NULL;
    char strings[16384];
    if (getpwuid_r(scraper->uid, &entry, strings, sizeof strings, &user) != 0 || !user)
        return;
    scraper->name = strdup(user->pw_name);
    if (lookup != LOOK_UP_NAME_AND_GROUPS)
        return;
    int count = NGROUPS_MAX;
    gid_t *groups = calloc((size_t)count, sizeof *groups);
    if (!groups || getgrouplist(user->pw_name, user->pw_gid, groups, &count) < 0) {
        free(groups);
        return;
    }
    scraper->groups = groups;
    scraper->group_count = (size_t)count;
}
