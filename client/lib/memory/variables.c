#include "client/lib/memory/variables.h"

#include "client/lib/memory/lease.h"
#include "client/lib/memory/mapping.h"

bool variables_add(struct variable_slabs *slabs, const Xpud__Module *module,
                   struct failure *failure)
{
    if (!slab_mapping_ref(module->state, -1, failure))
        return false;
    if (map_insert(&slabs->by_address, module->state->address, (void *)module))
        return true;
    slab_mapping_unref(module->state->address);
    return fail_no_memory(failure);
}

void variables_remove(struct variable_slabs *slabs, const Xpud__Module *module)
{
    map_remove(&slabs->by_address, module->state->address);
    slab_mapping_unref(module->state->address);
}

static const Xpud__Module *find_module(const struct variable_slabs *slabs, uint64_t address)
{
    const Xpud__Module *module = map_find_at_or_below(&slabs->by_address, address);
    return module && address - module->state->address < module->state->size ? module : NULL;
}

bool variables_find_block(const struct variable_slabs *slabs, uint64_t address,
                          struct pool_block *block)
{
    const Xpud__Module *module = find_module(slabs, address);
    for (size_t i = 0; module && i < module->n_variables; i++) {
        const Xpud__Variable *variable = module->variables[i];
        uint64_t start = module->state->address + variable->offset;
        if (address - start < variable->bytes) {
            *block = (struct pool_block){start, variable->bytes, HEAP_DEVICE};
            return true;
        }
    }
    return false;
}

bool variables_cover(const struct variable_slabs *slabs, uint64_t address)
{
    return find_module(slabs, address) != NULL;
}
