/* The pages that the HTTP server serves. `data` is the `struct server`. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

void metrics_write(FILE *out, void *data);
bool metrics_write_health(FILE *out, void *data);
