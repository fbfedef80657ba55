#include "client/opencl/platform/nvidia.h"

#include <stdlib.h>

#include "client/opencl/platform/device.h"
#include "proto/base/util.h"

/* NVIDIA's driver answers these too, and programs ask, though no specification has them. */
#define COPY_ENGINE_COUNT_NV 0x4007
#define PCI_BUS_ID_NV 0x4008
#define PCI_SLOT_ID_NV 0x4009
#define PCI_DOMAIN_ID_NV 0x400a

#define PCI_FUNCTION_BITS 3
#define DECLARED_LOCAL_BYTES (48U << 10)

cl_ulong nvidia_limit_local_bytes(cl_device_id device)
{
    cl_ulong bytes = device->info->properties->local_mem_size;
    return device_is_nvidia(device) ? MIN(bytes, DECLARED_LOCAL_BYTES) : bytes;
}

/* Returns the number at `place` in a text such as "9.0" or "0000:3b:00.0", or 0 if it is short. */
static cl_uint number_at(const char *text, int base, int place)
{
    char *end;
    unsigned long number = strtoul(text, &end, base);
    for (; place > 0; place--)
        number = *end ? strtoul(end + 1, &end, base) : 0;
    return (cl_uint)number;
}

bool nvidia_get_attribute(cl_device_id device, cl_device_info name, cl_uint *value)
{
    const xpud_device_info *info = device->info;
    const char *capability = info->properties->version;
    const char *pci = info->pci_address;
    const struct {
        cl_device_info name;
        cl_uint value;
    } attributes[] = {
        {CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, number_at(capability, 10, 0)},
        {CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, number_at(capability, 10, 1)},
        {CL_DEVICE_REGISTERS_PER_BLOCK_NV, info->registers_per_group},
        {CL_DEVICE_WARP_SIZE_NV, device->group_multiple},
        {CL_DEVICE_GPU_OVERLAP_NV, info->copy_engines > 0},
        {CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV, info->has_watchdog},
        {CL_DEVICE_INTEGRATED_MEMORY_NV, info->is_integrated},
        {COPY_ENGINE_COUNT_NV, info->copy_engines},
        {PCI_DOMAIN_ID_NV, number_at(pci, 16, 0)},
        {PCI_BUS_ID_NV, number_at(pci, 16, 1)},
        {PCI_SLOT_ID_NV, number_at(pci, 16, 2) << PCI_FUNCTION_BITS | number_at(pci, 16, 3)},
    };
    for (size_t i = 0; i < LENGTH(attributes) && device_is_nvidia(device); i++) {
        if (attributes[i].name == name) {
            *value = attributes[i].value;
            return true;
        }
    }
    return false;
}
