/*
 * Identifies a scraper, a client of /metrics or /healthz, by asking the kernel which user is at the
 * other end of its TCP connection on loopback.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum scraper_kind {
    SCRAPER_UNKNOWN, /* on loopback, but the kernel named no user */
    SCRAPER_USER,
    /* Not identified: the operator has put the server on an address other than loopback. */
    SCRAPER_PUBLIC,
};

struct scraper {
    enum scraper_kind kind;
    uid_t uid;
    /*
     * From the user database. Both pointers are NULL until scraper_look_up has found their values.
     */
    char *name;
    gid_t *groups;
    size_t group_count;
};

/* How much to ask of the user database, which may be on the network. */
enum scraper_lookup {
    LOOK_UP_NOTHING,
    LOOK_UP_NAME,
    LOOK_UP_NAME_AND_GROUPS,
};

/* Finds the user who created the socket at the other end of `connection`. Never blocks. */
void scraper_init(struct scraper *scraper, int connection);
void scraper_fini(struct scraper *scraper);

/* Fills in the user's name, and groups if asked, from the user database. May block. */
void scraper_look_up(struct scraper *scraper, enum scraper_lookup lookup);
