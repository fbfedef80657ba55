#include "daemon/compiler/spirv/spirv_repair.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/compiler/spirv/spirv_edit.h"

struct spirv_block {
    uint32_t start; /* word indices */
    uint32_t end;
    uint32_t branch; /* its branch instruction, or 0 */
    bool reached;
};

/* Blocks are numbered from 1 through the whole module. */
struct sorter {
    const struct spirv *spirv;
    struct spirv_block *blocks;
    uint32_t *block_of_id;
    uint32_t *pending;
    uint32_t pending_count;
    uint32_t first; /* the blocks of the function at hand */
    uint32_t last;
    uint32_t *sorted; /* a copy of the module */
    uint32_t used;
};

/* 0 unless the word is a label of this function. */
static uint32_t target_of(const struct sorter *sorter, struct instruction branch, uint32_t index)
{
    uint32_t id = instruction_word(branch, index);
    uint32_t block = id < sorter->spirv->id_bound ? sorter->block_of_id[id] : 0;
    return block >= sorter->first ? block : 0;
}

/* A block that the scan, now at `position`, has passed over is placed at once. */
static void reach(struct sorter *sorter, uint32_t block, uint32_t position)
{
    if (block == 0 || sorter->blocks[block].reached)
        return;
    sorter->blocks[block].reached = true;
    if (block < position)
        sorter->pending[sorter->pending_count++] = block;
}

/* The words in each case of a switch: 2, or 3 where that is the only way for them to be labels. */
static uint32_t case_words(const struct sorter *sorter, struct instruction branch)
{
    for (uint32_t i = 4; i <= branch.size; i += 2) {
        if (!target_of(sorter, branch, i))
            return 3;
    }
    return 2;
}

static void reach_successors(struct sorter *sorter, struct instruction branch, uint32_t position)
{
    if (branch.opcode == SpvOpBranch) {
        reach(sorter, target_of(sorter, branch, 1), position);
    } else if (branch.opcode == SpvOpBranchConditional) {
        reach(sorter, target_of(sorter, branch, 2), position);
        reach(sorter, target_of(sorter, branch, 3), position);
    } else if (branch.opcode == SpvOpSwitch) {
        uint32_t step = case_words(sorter, branch);
        for (uint32_t i = 2; i < branch.size; i += step)
            reach(sorter, target_of(sorter, branch, i), position);
    }
}

static void place(struct sorter *sorter, const struct spirv_block *block)
{
    uint32_t size = block->end - block->start;
    memcpy(sorter->sorted + sorter->used, sorter->spirv->words + block->start,
           size * sizeof(uint32_t));
    sorter->used += size;
}

/* A block that follows one of its predecessors follows a whole path to it, so all dominators. */
static void sort_function(struct sorter *sorter)
{
    sorter->used = sorter->blocks[sorter->first].start;
    sorter->blocks[sorter->first].reached = true;
    for (uint32_t position = sorter->first; position <= sorter->last; position++) {
        if (sorter->blocks[position].reached)
            sorter->pending[sorter->pending_count++] = position;
        while (sorter->pending_count) {
            const struct spirv_block *block =
                &sorter->blocks[sorter->pending[--sorter->pending_count]];
            place(sorter, block);
            reach_successors(sorter, spirv_at(sorter->spirv, block->branch), position);
        }
    }
    for (uint32_t i = sorter->first; i <= sorter->last; i++) {
        if (!sorter->blocks[i].reached)
            place(sorter, &sorter->blocks[i]);
    }
}

static void sort_module(struct sorter *sorter)
{
    const struct spirv *spirv = sorter->spirv;
    for (struct instruction i = spirv_first(spirv); i.size; i = spirv_next(spirv, i)) {
        bool in_block = sorter->last >= sorter->first;
        if (in_block)
            sorter->blocks[sorter->last].end = i.at;
        if (i.opcode == SpvOpLabel) {
            sorter->blocks[++sorter->last].start = i.at;
            if (instruction_word(i, 1) < spirv->id_bound)
                sorter->block_of_id[instruction_word(i, 1)] = sorter->last;
        } else if (in_block && i.opcode >= SpvOpBranch && i.opcode <= SpvOpSwitch) {
            sorter->blocks[sorter->last].branch = i.at;
        } else if (in_block && i.opcode == SpvOpFunctionEnd) {
            sort_function(sorter);
            sorter->first = sorter->last + 1;
        }
    }
}

bool spirv_order_blocks(struct spirv *spirv, struct failure *failure)
{
    size_t labels = 0;
    for (struct instruction i = spirv_first(spirv); i.size; i = spirv_next(spirv, i))
        labels += i.opcode == SpvOpLabel;
    size_t bytes = spirv->size * sizeof(uint32_t);
    struct sorter sorter = {
        .spirv = spirv,
        .blocks = calloc(labels + 1, sizeof(struct spirv_block)),
        .block_of_id = calloc(spirv->id_bound, sizeof(uint32_t)),
        .pending = calloc(labels + 1, sizeof(uint32_t)),
        .first = 1,
        .sorted = malloc(bytes),
    };
    bool ok = sorter.blocks && sorter.block_of_id && sorter.pending && sorter.sorted;
    if (ok) {
        memcpy(sorter.sorted, spirv->words, bytes);
        sort_module(&sorter);
        memcpy(spirv->words, sorter.sorted, bytes);
    }
    free(sorter.blocks);
    free(sorter.block_of_id);
    free(sorter.pending);
    free(sorter.sorted);
    return ok || fail_no_memory(failure);
}

bool spirv_drop_loop_hints(struct spirv *spirv)
{
    uint32_t kept = SPIRV_HEADER_WORDS;
    for (struct instruction i = spirv_first(spirv); i.size; i = spirv_next(spirv, i)) {
        if (i.opcode == SpvOpLoopMerge)
            continue;
        memmove(spirv->words + kept, i.words, i.size * sizeof(uint32_t));
        kept += i.size;
    }
    bool shrank = kept < spirv->size;
    spirv->size = kept;
    return shrank;
}

static bool mend_failure_order(struct spirv_edit *edit, struct instruction i, UNUSED void *data,
                               UNUSED struct failure *failure)
{
    const uint32_t releases = SpvMemorySemanticsReleaseMask | SpvMemorySemanticsAcquireReleaseMask;
    bool exchanges = i.size == 9 && (i.opcode == SpvOpAtomicCompareExchange ||
                                     i.opcode == SpvOpAtomicCompareExchangeWeak);
    uint32_t order = exchanges ? spirv_constant(&edit->index, i.words[6]) : 0;
    if (!(order & releases)) {
        spirv_edit_copy(edit, i);
        return true;
    }
    if (order & SpvMemorySemanticsAcquireReleaseMask)
        order |= SpvMemorySemanticsAcquireMask;
    uint32_t mended = edit->next_id++;
    SPIRV_ADD(&edit->globals, SpvOpConstant, spirv_id(&edit->index, i.words[6]).type, mended,
              order & ~releases);
    SPIRV_ADD(edit->out, i.opcode, i.words[1], i.words[2], i.words[3], i.words[4], i.words[5],
              mended, i.words[7], i.words[8]);
    return true;
}

bool spirv_mend_failure_orders(struct blob *module, struct failure *failure)
{
    return spirv_edit(module, mend_failure_order, NULL, failure);
}
