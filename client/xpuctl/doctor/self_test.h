/* Real jobs on one device, through libxpud, with their results checked. */
#pragma once

#include "client/xpuctl/doctor/findings.h"

/*
 * Adds a finding for each step, up to the first that fails. The steps run in a child process, which
 * is ended after `timeout_ns`, so the caller must have no other thread.
 */
void self_test_run(const char *socket_path, uint32_t device, uint64_t timeout_ns,
                   struct findings *findings);
