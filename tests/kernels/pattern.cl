/* Memory in which every word depends on its place, so that one that is lost or misplaced shows. */

static uint word_at(uint seed, uint index)
{
    return (index + 1) * 2654435761u ^ seed * 40503u;
}

/* Counts the words that are not those of `old_seed`, unless that is 0, and writes the next ones. */
kernel void advance(global uint *words, uint old_seed, uint new_seed, global uint *wrong)
{
    uint index = get_global_id(0);
    if (old_seed != 0 && words[index] != word_at(old_seed, index))
        atomic_inc(wrong);
    words[index] = word_at(new_seed, index);
}
