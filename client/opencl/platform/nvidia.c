#include "client/opencl/platform/nvidia.h"

#include <stdlib.h>

#include "client/opencl/platform/device.h"

/* NVIDIA's driver answers these too, and programs ask, though no specification has them. */
#define COPY_ENGINE_COUNT_NV 0x4007
#define PCI_BUS_ID_NV 0x4008
#define PCI_SLOT_ID_NV 0x4009
#define PCI_DOMAIN_ID_NV 0x400a

#define PCI_FUNCTION_BITS 3

/* Returns the number at `place` in a text such as "9.0" or "0000:3b:00.0", or 0 if it is short. */
static cl_uint number_at(const char *text, int base, int place)
{
    char *end;
    unsigned long number = strtoul(text, &end, base);
    for (; place > 0; place--)
        number = *end ? strtoul(end + 1, &end, base) : 0;
    return (cl_uint)number;
}

cl_int nvidia_answer_attribute(struct info_answer answer, cl_device_id device, cl_device_info name)
{
    const xpud_device_info *info = device->info;
    if (!device_is_nvidia(device))
        return CL_INVALID_VALUE;
    switch (name) {
    case CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV:
        return answer_uint(answer, number_at(info->properties->version, 10, 0));
    case CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV:
        return answer_uint(answer, number_at(info->properties->version, 10, 1));
    case CL_DEVICE_REGISTERS_PER_BLOCK_NV:
        return answer_uint(answer, info->registers_per_group);
    case CL_DEVICE_WARP_SIZE_NV:
        return answer_uint(answer, device->group_multiple);
    case CL_DEVICE_GPU_OVERLAP_NV:
        return answer_uint(answer, info->copy_engines > 0);
    case CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV:
        return answer_uint(answer, info->has_watchdog);
    case CL_DEVICE_INTEGRATED_MEMORY_NV:
        return answer_uint(answer, info->is_integrated);
    case COPY_ENGINE_COUNT_NV:
        return answer_uint(answer, info->copy_engines);
    case PCI_DOMAIN_ID_NV:
        return answer_uint(answer, number_at(info->pci_address, 16, 0));
    case PCI_BUS_ID_NV:
        return answer_uint(answer, number_at(info->pci_address, 16, 1));
    case PCI_SLOT_ID_NV:
        return answer_uint(answer, number_at(info->pci_address, 16, 2) << PCI_FUNCTION_BITS |
                                       number_at(info->pci_address, 16, 3));
    default:
        return CL_INVALID_VALUE;
    }
}
