#include "daemon/backend/cuda/stamps.h"

#include "daemon/backend/cuda/device.h"

#define SCRATCH_BYTES (DEVICE_STAMP_COUNT * sizeof(struct ptx_scratch))

bool cuda_stamps_pin(struct cuda_device *device, struct device_stamps *table,
                     struct failure *failure)
{
    struct cuda_stamps *stamps = &device->stamps;
    if (!cuda_device_enter(device, failure))
        return false;
    enum cu_result result = cuda.host_register(table, sizeof *table, CU_REGISTER_MAPPED);
    if (result == CU_OK) {
        stamps->table = table;
        result = cuda.device_alloc(&stamps->scratch, SCRATCH_BYTES);
    }
    if (result == CU_OK)
        result = cuda.set8(stamps->scratch, 0, SCRATCH_BYTES, device->zeroing_stream);
    if (result == CU_OK)
        result = cuda.stream_wait(device->zeroing_stream);
    return result == CU_OK ||
           fail_cuda(failure, result,
                     "cannot prepare the memory in which kernels note their start");
}

void stamps_fini(struct cuda_stamps *stamps)
{
    if (stamps->scratch)
        cuda.device_free(stamps->scratch);
    if (stamps->table)
        cuda.host_unregister(stamps->table);
}

struct ptx_stamp stamps_accept_gate(struct cuda_stamps *stamps, struct start_gate *gate)
{
    if (!gate || !gate->device_stamp)
        return (struct ptx_stamp){0};
    gate->accepted = true;
    size_t index = (size_t)(gate->device_stamp - stamps->table->entries);
    return (struct ptx_stamp){
        .address = (uintptr_t)(gate->step ? &gate->device_stamp->step : &gate->device_stamp->begun),
        .sequence = gate->step ? gate->step : gate->sequence,
        .scratch = stamps->scratch + index * sizeof(struct ptx_scratch),
        .ticket = gate->follows_launch ? 0 : ++stamps->last_ticket,
    };
}
