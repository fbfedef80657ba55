/* A daemon that one test has to itself, with a configuration of its own. */
#pragma once

#include "tests/harness/session.h"

extern struct daemon server;

/* Replaces the text of the daemon's configuration, and returns the file's path. */
struct path server_write_config(const char *text);

void server_start(const char *config_text);
void server_stop(void);

/* Lets other users reach the daemon's socket, which is in the test's scratch folder. */
void server_open_to_others(void);

/* Connects as another user, which needs root. */
xpud_status server_connect_as(uid_t uid, xpud_connection **connection);

/* Opens a session as another user, which needs root. */
void server_open_session_as(uid_t uid, struct session *session);
