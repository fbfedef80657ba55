/* The pages that the HTTP server serves, each with only what its reader may see. */
#pragma once

#include "daemon/supervisor/server.h"
#include "daemon/telemetry/http.h"

struct http_handlers metrics_handlers(struct server *server);

/* The whole pages, as a public address serves them. `data` is the `struct server`. */
void metrics_write(FILE *out, void *data);
bool metrics_write_health(FILE *out, void *data);
