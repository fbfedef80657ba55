#include "daemon/supervisor/sensor_metrics.h"

#include "daemon/supervisor/device.h"
#include "daemon/telemetry/exposition.h"
#include "proto/util.h"

void sensor_metrics_write(FILE *out, const struct server *server)
{
    exposition_family(out, "hw_gpu_info", "gauge", "A device that may have readings.");
    for (size_t i = 0; i < server->device_count; i++) {
        const struct device *device = server->devices[i];
        const struct label labels[] = {
            {"hw_id", device->uuid_text.text},
            {"hw_name", device->description.properties->name},
            {"pci_bdf", device->description.pci_address},
        };
        exposition_sample(out, "hw_gpu_info", labels, LENGTH(labels), 1);
    }
}
