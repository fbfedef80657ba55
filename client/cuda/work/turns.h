/*
 * The program's part in taking turns on each device, and its busy time there.
 *
 * A launch claims the device and waits for the turn. A thread for each device, the watcher, asks
 * the driver whether the work has ended, and tells the daemon's arbiter. It also counts as busy the
 * time since its last look, whenever it finds work.
 */
#pragma once

#include "client/cuda/work/stream.h"
#include "proto/transport/turn_seat.h"

/* Starts the device's watcher, unless it runs. Without one, launches take no turns. */
void turns_start(struct device *device);

/* Replaces the device's seat. It takes over the socket, and the page's descriptor stays open. */
void turns_take_seat(struct device *device, int page_fd, int socket);

/* Keeps the watchers out of the driver from now on, since the program is exiting. */
void turns_stop(void);

/* For the next two, the streams' lock is held. */

bool turns_are_contended(const struct device *device);

/* Returns when the stream may launch, having called stream_begin_launch. */
void turns_begin_launch(struct stream *stream);
