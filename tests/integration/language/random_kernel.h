/*
 * Random kernels whose results are defined, with barriers, diverging sub-groups, private arrays,
 * structs and atomic operations. A kernel is a tree, which random_kernel.c makes, random_print.c
 * writes as OpenCL C, and random_evaluate.c runs in plain C. All values are 32-bit and unsigned.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>

enum {
    GROUPS = 3,
    MOST_ITEMS = 96, /* in a work-group */
    VARIABLES = 8,
    ARRAY_LENGTH = 13,
    RECORDS = 3, /* in a private array of structs */
    COUNTERS = 4,
    DEEPEST = 3, /* of nested blocks */
    MOST_NODES = 4096,
};

/* Among which items a value is the same, or which items take a branch together. */
enum uniformity {
    ACROSS_GROUP,
    ACROSS_SUB_GROUP,
    PER_ITEM
};

/* The comments say what the operands a, b and c are for, and `number`. */
enum node_kind {
    /* Expressions */
    CONSTANT,     /* number */
    VARIABLE,     /* number */
    LOOP_COUNTER, /* of the loop at depth `number` */
    GROUP_ID,
    SUB_GROUP_ID,
    LOCAL_ID,
    ELEMENT, /* a, of the private array */
    FIELD,   /* number, of record a */
    PLUS,    /* this and the next five take a and b */
    MINUS,
    TIMES,
    EXCLUSIVE_OR,
    ROTATED,
    SMALLER,

    /* Statements. `number` is the variable that gets the result, unless the comment has another
     * use. */
    ASSIGN,        /* a */
    SET_ELEMENT,   /* a to b */
    SET_FIELD,     /* number, of record a, to b */
    MIX_RECORDS,   /* record a becomes a function of record b, which is passed by value */
    COUNT,         /* updates global counter `number` with a */
    IF,            /* runs b if a's bit 2 is set, and c if not */
    LOOP,          /* at depth `number`, runs b up to a % 4 times, until c's bits 1 and 2 are set */
    RETURN_IF,     /* a's bits 1 and 2 are set */
    SHUFFLE,       /* a, from lane b */
    SUB_GROUP_SUM, /* of a; so are the next two */
    SUB_GROUP_SCAN,
    SUB_GROUP_VOTE,
    SUB_GROUP_EXCHANGE, /* a, from lane b, through local memory */
    GROUP_EXCHANGE,     /* a, from item b, through local memory */
    GROUP_ATOMIC_SUM,   /* of a, in local memory */
    GROUP_SCAN,         /* of a */
};

struct node {
    enum node_kind kind;
    uint32_t number;
    const struct node *a, *b, *c;
    const struct node *next; /* statement of the same block */
};

struct random_kernel {
    uint32_t seed;
    uint32_t shape[3];
    uint32_t items; /* in a work-group */
    uint32_t sub_group_size;
    const struct node *body;
    struct node nodes[MOST_NODES];
    size_t node_count;
    unsigned short random[3];
};

/* A kernel's only argument. Each item leaves a hash of all its private memory. */
struct outcome {
    uint32_t counters[COUNTERS];
    uint32_t hashes[GROUPS * MOST_ITEMS];
};

void random_kernel_make(struct random_kernel *kernel, uint32_t seed);

/* A source has the preamble once, and then kernels, each named "seed_" and its seed. */
void random_print_preamble(FILE *text);
void random_print_kernel(FILE *text, const struct random_kernel *kernel);

void random_evaluate(const struct random_kernel *kernel, struct outcome *outcome);
