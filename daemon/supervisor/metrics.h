/* The pages that the HTTP server serves. `data` is the `struct server`. */
#pragma once

#include "daemon/supervisor/server.h"
#include "daemon/telemetry/http.h"

struct http_handlers metrics_handlers(struct server *server);

void metrics_write(FILE *out, void *data);
bool metrics_write_health(FILE *out, void *data);
