/* Mounts and a network of a test's own, which its daemon shares and the machine never sees. */
#pragma once

#include <stdbool.h>

/* Whether this process may create the namespaces, which needs root. */
bool namespaces_work(void);

/* Moves the test into new namespaces. The new network has only its loopback interface. */
void namespaces_enter(void);

/* From now on, the file at `path` has this text for the test and what it starts. */
void namespaces_replace_file(const char *path, const char *text);
