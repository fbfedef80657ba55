/*
 * xpud-monitor DRIVER CACHE_DIR: asks one driver for its devices, on the supervisor's behalf. Each
 * driver gets a process of its own, so one that crashes or hangs costs only its own devices.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "daemon/common/channel.h"
#include "daemon/common/driver.h"
#include "daemon/common/log.h"
#include "proto/util.h"
#include "proto/worker.pb-c.h"

static bool send_probe(const Xpud__Probe *probe)
{
    struct failure failure;
    return wire_send(CHILD_SOCKET_FD, &probe->base, NULL, 0, &failure) == WIRE_OK;
}

static void send_device(const Xpud__Device *device, void *data)
{
    bool *all_sent = data;
    Xpud__Probe probe = XPUD__PROBE__INIT;
    probe.device = (Xpud__Device *)device;
    *all_sent &= send_probe(&probe);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        log_error("only xpud starts this program");
        return 2;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);

    struct failure failure;
    bool all_sent = true;
    const struct driver *driver = driver_find(argv[1], &failure);
    const struct backend *backend = driver ? driver_load(driver, argv[2], &failure) : NULL;
    if (!backend || !backend->list_devices(send_device, &all_sent, &failure)) {
        Xpud__Failure message = failure_to_message(&failure);
        Xpud__Probe probe = XPUD__PROBE__INIT;
        probe.failure = &message;
        all_sent = send_probe(&probe);
    }
    return all_sent ? EXIT_SUCCESS : EXIT_FAILURE;
}
