/* The pages that the HTTP server serves, each with only what its reader may see. */
#pragma once

#include "daemon/supervisor/model/model.h"
#include "daemon/telemetry/http.h"

struct http_handlers metrics_handlers(struct model *model);
