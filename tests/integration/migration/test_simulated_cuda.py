"""Shared memory under xpuctl exec, on the CUDA backend and a simulated card."""

import os
import signal
import subprocess
import unittest
from pathlib import Path

from harness.library import needs, output_of
from harness.simulated_cuda import build_cuda
from harness.xpuctl import XPUCTL, Case, main, wait_until

# It has the device copy one shared block to another, says whether the result has reached the host,
# and checks it once it gets a line.
PROGRAM = r"""
#include <level_zero/ze_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
#define CHECK(call) if (call) return fprintf(stderr, "failed: %s\n", #call), 1
enum { WORDS = 1 << 20 };
int main(void)
{
    ze_driver_handle_t driver;
    ze_device_handle_t device;
    ze_context_handle_t context;
    ze_command_list_handle_t list;
    ze_context_desc_t plain = {ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    ze_command_queue_desc_t queue = {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                     .mode = ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS};
    ze_device_mem_alloc_desc_t on_device = {ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    ze_host_mem_alloc_desc_t on_host = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    uint32_t one = 1, *blocks[2];
    int ends[2];
    CHECK(pipe(ends) || zeInit(0) || zeDriverGet(&one, &driver));
    CHECK(zeDeviceGet(driver, &one, &device) || zeContextCreate(driver, &plain, &context));
    CHECK(zeCommandListCreateImmediate(context, device, &queue, &list));
    for (int i = 0; i < 2; i++)
        CHECK(zeMemAllocShared(context, &on_device, &on_host, 4 * WORDS, 0, device,
                               (void **)&blocks[i]));
    for (uint32_t i = 0; i < WORDS; i++)
        blocks[0][i] = i;
    CHECK(zeCommandListAppendMemoryCopy(list, blocks[1], blocks[0], 4 * WORDS, NULL, 0, NULL));
    puts(syscall(SYS_write, ends[1], blocks[1], 1) == 1 ? "host" : "device");
    fflush(stdout);
    getchar();
    for (uint32_t i = 0; i < WORDS; i++)
        CHECK(blocks[1][i] != i);
    return 0;
}
"""


@needs("gcc")
@unittest.skipUnless(Path("/usr/include/level_zero").exists(), "Level Zero's headers are missing")
@unittest.skipIf(b"libasan" in XPUCTL.read_bytes(), "the program cannot load a sanitized driver")
class SimulatedCard(Case):
    def start_program(self, place, **variables):
        build_cuda(Path.cwd())
        self.use_daemon(drivers="cuda", LD_LIBRARY_PATH=str(Path.cwd()))
        Path("program.c").write_text(PROGRAM)
        output_of("gcc", "program.c", "-o", "program", "-lze_loader")
        process = self.start("exec", "./program", stdin=subprocess.PIPE,
                             env=self.environment(**variables))
        self.assertEqual(process.stdout.readline(), place + "\n")
        return process

    def tenant(self):
        return self.json("status")["tenants"][0]

    def test_a_block_comes_back_through_the_next_worker(self):
        process = self.start_program("device")
        worker, = self.json("status")["workers"]
        os.kill(worker["pid"], signal.SIGKILL)
        self.finish(process)
        wait_until(lambda: self.tenant()["memory_bytes"] == 0, "the charges to end")

    def test_a_block_stays_in_host_pages_without_the_preloaded_library(self):
        self.finish(self.start_program("host", XPUD_MIGRATE="0"))


if __name__ == "__main__":
    main()
