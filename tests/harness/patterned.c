#include "tests/harness/patterned.h"

#include <stdlib.h>

void patterned_imitate_gpu(void)
{
    setenv("XPUD_CPU_DISCRETE", "1", 1);
    setenv("XPUD_CPU_PLACES_MEMORY", "1", 1);
    setenv("XPUD_CPU_MEMORY_BYTES", "134217728", 1);
}

void patterned_open(struct patterned *client, xpud_connection *connection, bool own_worker)
{
    const xpud_context_options options = {sizeof options, .own_worker = own_worker};
    *client = (struct patterned){0};
    session_open_on(&client->session, connection, &options);
    assert_ok(xpud_module_load_file(client->session.context,
                                    test_build_path("tests/kernels/pattern.xpb").text, NULL,
                                    &client->module));
    assert_ok(xpud_module_find_kernel(client->module, "advance", &client->advance));
    client->wrong = session_alloc(&client->session, XPUD_MEMORY_SHARED, sizeof *client->wrong);
    *client->wrong = 0;
}

void patterned_close(struct patterned *client)
{
    xpud_module_unload(client->module);
    session_close(&client->session);
    *client = (struct patterned){0};
}

xpud_status patterned_add(struct patterned *client, size_t count, size_t size)
{
    const xpud_alloc_options own_slab = {sizeof own_slab, .publishable = true};
    ck_assert_uint_le(client->count + count, PATTERNED_BLOCKS);
    for (size_t i = 0; i < count; i++) {
        void *words;
        xpud_status status =
            xpud_alloc_with(client->session.context, XPUD_MEMORY_DEVICE, size, &own_slab, &words);
        if (status != XPUD_OK)
            return status;
        client->blocks[client->count++] = (struct patterned_block){words, size, .seed = 0};
    }
    return XPUD_OK;
}

void patterned_free(struct patterned *client, size_t index)
{
    assert_ok(xpud_free(client->session.context, client->blocks[index].words));
    client->blocks[index].words = NULL;
}

void patterned_submit(struct patterned *client)
{
    static _Atomic uint32_t last_seed;
    for (struct patterned_block *block = client->blocks; block < client->blocks + client->count;
         block++) {
        if (!block->words)
            continue;
        uint32_t seed = ++last_seed;
        assert_ok(xpud_launch(client->session.queue, client->advance,
                              RANGE(block->size / sizeof seed),
                              ARGS(xpud_arg_pointer(block->words), xpud_arg_u32(block->seed),
                                   xpud_arg_u32(seed), xpud_arg_pointer((void *)client->wrong)),
                              NULL));
        block->seed = seed;
    }
}

void patterned_wait(struct patterned *client)
{
    assert_ok(xpud_queue_wait(client->session.queue, XPUD_FOREVER));
    ck_assert_uint_eq(*client->wrong, 0);
}

void patterned_check(struct patterned *client)
{
    patterned_submit(client);
    patterned_wait(client);
}
