/* Who is at the other end of a TCP connection on loopback, according to the kernel. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum scraper_kind {
    SCRAPER_UNKNOWN, /* on loopback, but the kernel named no user */
    SCRAPER_USER,
    SCRAPER_PUBLIC, /* of a server whose operator has chosen another address than loopback */
};

struct scraper {
    enum scraper_kind kind;
    uid_t uid;
    /* From the user database; each is NULL until it has been found there. */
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

/* Takes the user who made the peer's socket. It never waits. */
void scraper_init(struct scraper *scraper, int connection);
void scraper_fini(struct scraper *scraper);

/* It may block. */
void scraper_look_up(struct scraper *scraper, enum scraper_lookup lookup);
