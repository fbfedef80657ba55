/* xpuctl doctor: checks the machine, the daemon and each device. */
#pragma once

#include "client/xpuctl/base/command.h"

extern const struct cli_command doctor_command;
