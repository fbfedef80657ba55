#include "daemon/compiler/spirv/spirv_addresses.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/compiler/spirv/spirv_edit.h"

/* Beyond this, the order stays as it was, and the validator refuses it. */
#define MAX_DEPTH 1024

struct value {
    bool is_put_off;      /* it is still to be written */
    uint32_t as_constant; /* for a variable, a constant with its address, once there is one */
};

struct mender {
    struct spirv_index index;
    struct value *values; /* by id */
    struct buffer out;
    uint32_t next_id;
};

/* An access chain with one index has its base's type, so the base is cast to the type it claims. */
static bool mend_offset(struct spirv_edit *edit, struct instruction i, UNUSED void *data,
                        UNUSED struct failure *failure)
{
    uint32_t operation = instruction_word(i, 3);
    if (i.opcode != SpvOpSpecConstantOp || i.size != 6 ||
        (operation != SpvOpPtrAccessChain && operation != SpvOpInBoundsPtrAccessChain) ||
        spirv_id(&edit->index, i.words[4]).type == i.words[1]) {
        spirv_edit_copy(edit, i);
        return true;
    }
    uint32_t cast = edit->next_id++;
    SPIRV_ADD(edit->out, i.opcode, i.words[1], cast, SpvOpBitcast, i.words[4]);
    SPIRV_ADD(edit->out, i.opcode, i.words[1], i.words[2], operation, cast, i.words[5]);
    return true;
}

bool spirv_mend_offsets(struct blob *module, struct failure *failure)
{
    return spirv_edit(module, mend_offset, NULL, failure);
}

static bool is_composite(struct instruction i)
{
    return i.opcode == SpvOpConstantComposite || i.opcode == SpvOpSpecConstantComposite;
}

/* The first word that names another value, or the instruction's size. */
static uint32_t first_operand(struct instruction i)
{
    if (i.opcode == SpvOpVariable || i.opcode == SpvOpSpecConstantOp)
        return 4;
    return is_composite(i) ? 3 : i.size;
}

/* Entry 0 takes the ids that are out of range, and is never put off. */
static struct value *value_of(const struct mender *mender, uint32_t id)
{
    return &mender->values[id < mender->index.spirv->id_bound ? id : 0];
}

static bool must_wait(const struct mender *mender, struct instruction i)
{
    uint32_t id = instruction_word(i, 2);
    if (spirv_id(&mender->index, id).definition != i.at)
        return false;
    for (uint32_t word = first_operand(i); word < i.size; word++) {
        if (value_of(mender, i.words[word])->is_put_off ||
            spirv_id(&mender->index, i.words[word]).definition > i.at)
            return true;
    }
    return i.opcode == SpvOpVariable;
}

static void add_as_constant(struct mender *mender, uint32_t id)
{
    struct instruction variable = spirv_definition(&mender->index, id);
    struct value *value = value_of(mender, id);
    if (variable.opcode != SpvOpVariable || value->as_constant)
        return;
    value->as_constant = mender->next_id++;
    const uint32_t cast[] = {instruction_word(variable, 1), value->as_constant, SpvOpBitcast, id};
    spirv_add(&mender->out, SpvOpSpecConstantOp, cast, LENGTH(cast));
}

/* Writes a value that was put off, after those that it is made from. */
static void add_value(struct mender *mender, uint32_t id, unsigned depth)
{
    if (!value_of(mender, id)->is_put_off || depth == MAX_DEPTH)
        return;
    value_of(mender, id)->is_put_off = false;
    struct instruction i = spirv_definition(&mender->index, id);
    for (uint32_t word = first_operand(i); word < i.size; word++) {
        add_value(mender, i.words[word], depth + 1);
        if (is_composite(i))
            add_as_constant(mender, i.words[word]);
    }
    size_t start = spirv_begin(&mender->out, i.opcode);
    for (uint32_t word = 1; word < i.size; word++) {
        bool is_member = is_composite(i) && word >= first_operand(i);
        uint32_t constant = is_member ? value_of(mender, i.words[word])->as_constant : 0;
        spirv_add_word(&mender->out, constant ? constant : i.words[word]);
    }
    spirv_end(&mender->out, start);
}

/* The variables, and all that depends on one, go after the other declarations. */
static void mend(struct mender *mender, const struct spirv *spirv)
{
    buffer_add(&mender->out, span_of(spirv->words, SPIRV_HEADER_WORDS * sizeof(uint32_t)));
    struct instruction i = spirv_first(spirv);
    for (; i.size && i.opcode != SpvOpFunction; i = spirv_next(spirv, i)) {
        if (must_wait(mender, i))
            value_of(mender, i.words[2])->is_put_off = true;
        else
            buffer_add(&mender->out, span_of(i.words, i.size * sizeof(uint32_t)));
    }
    for (uint32_t id = 1; id < spirv->id_bound; id++)
        add_value(mender, id, 0);
    buffer_add(&mender->out, span_of(spirv->words + i.at, (spirv->size - i.at) * sizeof(uint32_t)));
}

bool spirv_mend_addresses(struct blob *blob, struct spirv *spirv, struct failure *failure)
{
    struct mender mender = {
        .values = calloc(spirv->id_bound, sizeof *mender.values),
        .next_id = spirv->id_bound,
    };
    struct blob mended;
    bool ok = (mender.values || fail_no_memory(failure)) &&
              spirv_index_init(&mender.index, spirv, failure);
    if (ok) {
        mend(&mender, spirv);
        ok = buffer_finish(&mender.out, &mended, failure);
    }
    spirv_index_fini(&mender.index);
    free(mender.values);
    if (!ok)
        return false;
    memcpy(mended.data + SPIRV_BOUND_WORD * sizeof(uint32_t), &mender.next_id, sizeof(uint32_t));
    blob_fini(blob);
    *blob = mended;
    return spirv_open(blob, spirv, failure);
}
