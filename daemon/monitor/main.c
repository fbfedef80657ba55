/*
 * xpud-monitor DRIVER CACHE_DIR [UUID...]: asks one driver for its devices, on the supervisor's
 * behalf, or with UUIDs stays to read those devices' sensors. Each task and driver gets a process
 * of its own, so one that crashes or hangs costs only its own devices, or only their readings.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "daemon/backend/driver.h"
#include "daemon/ipc/channel.h"
#include "daemon/ipc/worker.pb-c.h"
#include "daemon/log/log.h"
#include "daemon/monitor/sampling.h"
#include "proto/base/util.h"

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

/* Sends the driver's devices. If `backend` is NULL, it sends `failure`, which says why. */
static bool list_devices(const struct backend *backend, struct failure *failure)
{
    bool all_sent = true;
    if (backend && backend->list_devices(send_device, &all_sent, failure) &&
        failure->code == XPUD__CODE__OK)
        return all_sent;
    Xpud__Failure message = failure_to_message(failure);
    Xpud__Probe probe = XPUD__PROBE__INIT;
    probe.failure = &message;
    return send_probe(&probe) && all_sent;
}

/* Answers requests for readings. If `backend` is NULL, it sends `failure`, which says why. */
static bool read_sensors(const struct backend *backend, char *const *uuids, size_t count,
                         struct failure *failure)
{
    if (backend && sampling_serve(backend, uuids, count, failure))
        return true;
    Xpud__Failure message = failure_to_message(failure);
    Xpud__Sample sample = XPUD__SAMPLE__INIT;
    sample.failure = &message;
    struct failure unsent;
    return wire_send(CHILD_SOCKET_FD, &sample.base, NULL, 0, &unsent) == WIRE_OK;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        log_error("only xpud starts this program");
        return 2;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);

    struct failure failure;
    const struct driver *driver = driver_find(argv[1], &failure);
    const struct backend *backend = driver ? driver_load(driver, argv[2], &failure) : NULL;
    bool ok = argc == 3 ? list_devices(backend, &failure)
                        : read_sensors(backend, argv + 3, (size_t)argc - 3, &failure);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
