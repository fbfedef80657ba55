"""The daemon and a confined worker on Intel's real driver, in the mode that needs no GPU."""

from pathlib import Path

from harness.intel import needs_intels_driver, use_an_arc_with_no_hardware
from harness.library import compile_c, needs
from harness.xpuctl import Case, main

# Prints how far each block is from a multiple of 2 MiB. Its arguments are their sizes in MiB.
ALLOCATE = r"""
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <xpud.h>

int main(int argc, char **argv)
{
    xpud_alloc_options options = {
        .struct_size = sizeof options, .alignment = 2 << 20, .publishable = true};
    xpud_context *context;
    xpud_status status = xpud_open("0", &context);
    for (int i = 1; status == XPUD_OK && i < argc; i++) {
        void *block = NULL;
        size_t size = strtoul(argv[i], NULL, 10) << 20;
        status = xpud_alloc_with(context, XPUD_MEMORY_DEVICE, size, &options, &block);
        printf("%zu\n", (size_t)((uintptr_t)block % options.alignment));
    }
    if (status != XPUD_OK)
        fprintf(stderr, "%s\n", xpud_last_error());
    return status != XPUD_OK;
}
"""


@needs("cc")
@needs_intels_driver
class Arc(Case):
    def test_publishable_blocks_are_aligned_and_one_may_pass_4_gib(self):
        use_an_arc_with_no_hardware(self)
        Path("allocate.c").write_text(ALLOCATE)
        compile_c("allocate.c", "allocate")
        output, _ = self.finish(self.start(1, 2, 6, 4100, program="./allocate"))
        self.assertEqual(output.split(), ["0"] * 4)


if __name__ == "__main__":
    main()
