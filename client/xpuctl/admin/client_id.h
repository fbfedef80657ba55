/* A client's ID on the command line. */
#pragma once

#include <stdint.h>

#include "proto/base/failure.h"

bool client_id_parse(const char *text, uint64_t *id, struct failure *failure);
