/* The descriptors that come with a worker's first command. */
#pragma once

#include "proto/transport/turn_seat.h"

enum start_fd {
    START_FD_JOURNAL,
    START_FD_SEAT, /* the first of enum turn_fd */
    START_FD_COUNT = START_FD_SEAT + TURN_FD_COUNT,
};
