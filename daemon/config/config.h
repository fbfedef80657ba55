/*
 * The configuration file, read and checked. docs/configuration.md describes it. A `struct config`
 * never changes: reloading makes a new one. Reading looks up users and groups, which may go over
 * the network, so a running daemon does it on the thread pool.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "proto/base/failure.h"
#include "proto/limits.h"

/* The account that distributions run Prometheus as. */
#define PROMETHEUS_USER "prometheus"

#define CONFIG_UNLIMITED UINT64_MAX

/* The user and groups of a connection's peer, as the kernel reports them. */
struct credentials {
    uid_t uid;
    const gid_t *groups; /* includes the primary group */
    size_t group_count;
};

/* Users and groups, read from a list such as "alice, 1001, @render" or "*". */
struct user_set {
    bool everyone;
    uid_t *uids;
    size_t uid_count;
    gid_t *gids;
    size_t gid_count;
};

/* Devices, read from a list of indices, UUIDs or UUID prefixes, "gpu", "cpu", or "*". */
struct device_set {
    bool all;
    char **selectors;
    size_t count;
};

/* Environment variables, read from a list such as "MY_VARIABLE, VENDOR_*". */
struct variable_set {
    char **patterns;
    size_t count;
};

/* How a tenant shares a device's time with others. */
struct turn_rules {
    uint32_t weight;          /* at least 1 */
    double max_share_percent; /* above 0; 100 is no cap */
    bool is_urgent;
};

/* What one tenant may use. Each number may be CONFIG_UNLIMITED. */
struct limits {
    uint64_t memory_bytes; /* on each device: device, host and shared together */
    double memory_percent; /* of the device's memory; unless 0, replaces memory_bytes */
    uint64_t clients;
    uint64_t queues;
    uint64_t modules;
    uint64_t workers; /* on each device; at least 1 */
    bool own_worker;  /* each process gets a worker to itself */
    uint64_t job_timeout_ns;
    struct device_set devices;
    struct turn_rules turns;
};

struct tenant_config {
    char *name; /* valid UTF-8, at most LIMIT_NAME_BYTES, and not a number */
    struct user_set users;
    struct limits limits; /* limits that its section omits are copied from [limits] */
};

enum sandbox_policy {
    SANDBOX_AUTO, /* use the sandbox if it works; otherwise serve only the daemon's user */
    SANDBOX_REQUIRED,
    SANDBOX_OFF, /* serve only the daemon's user */
};

struct config {
    struct user_set users;           /* [access] users */
    struct user_set administrators;  /* [access] administrators */
    struct user_set metrics_readers; /* [access] metrics, and the user prometheus */
    struct user_set refused;         /* [access] refused */
    struct limits limits;            /* [limits] */
    struct tenant_config *tenants;   /* [tenant NAME] */
    size_t tenant_count;
    uint64_t keep_warm_ns;           /* [daemon] keep_warm; may be CONFIG_UNLIMITED */
    uint64_t move_idle_after_ns;     /* [daemon] move_idle_after; may be CONFIG_UNLIMITED */
    uint64_t driver_timeout_ns;      /* [daemon] driver_timeout; may be CONFIG_UNLIMITED */
    enum sandbox_policy sandbox;     /* [daemon] sandbox */
    struct variable_set environment; /* [daemon] environment */
    uint64_t host_memory_bytes;      /* [daemon] host_memory; may be CONFIG_UNLIMITED */
    double host_memory_percent;      /* unless 0, replaces host_memory_bytes */
    bool reserve_is_automatic;       /* [daemon] reserve; if false, the next two fields give it */
    uint64_t reserve_bytes;
    double reserve_percent;
    struct {
        uint64_t size_bytes;
        uint64_t keep_jobs_ns;
        uint64_t keep_profiles_ns;
    } history; /* [history]; each may be CONFIG_UNLIMITED */
};

/* Reads a file, or gives the defaults if `path` is NULL. A failure reads "PATH:LINE: cause". */
struct config *config_read(const char *path, struct failure *failure);
void config_free(struct config *config);

/* Resolves a memory setting: `percent` of `whole` if `percent` is above 0, or else `bytes`. */
uint64_t config_bytes(uint64_t bytes, double percent, uint64_t whole);

bool user_set_contains(const struct user_set *set, const struct credentials *who);
bool device_set_contains(const struct device_set *set, const Xpud__Device *device);

/* A pattern is a name, or a prefix followed by "*". `variable` is "NAME" or "NAME=value". */
bool variable_matches(const char *pattern, const char *variable);
bool variable_set_contains(const struct variable_set *set, const char *variable);

/* Copies `from` into an empty set. Call device_set_fini on the copy even after a failure. */
bool device_set_copy(struct device_set *set, const struct device_set *from,
                     struct failure *failure);
void device_set_fini(struct device_set *set);

/*
 * Finds a user's tenant: the one that lists the user, or else the first that lists one of the
 * user's groups or "*". Returns NULL if there is none.
 */
const struct tenant_config *config_tenant_of(const struct config *config,
                                             const struct credentials *who);
const struct tenant_config *config_tenant_named(const struct config *config, const char *name);

/* Whether both have the same [tenant] sections with the same `users`, in the same order. */
bool config_has_same_tenants(const struct config *a, const struct config *b);
