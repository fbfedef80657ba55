/* What `xpuctl doctor` has found, in the order of finding it. */
#pragma once

#include "client/xpuctl/output/json.h"

enum section {
    SECTION_MACHINE,
    SECTION_DAEMON,
    SECTION_SELF_TEST,
};

enum result {
    RESULT_INFO,
    RESULT_OK,
    RESULT_WARNING,
    RESULT_FAILED,
};

#define ANY_DEVICE UINT32_MAX

struct finding {
    enum section section;
    uint32_t device;
    const char *check; /* a fixed word, for scripts */
    enum result result;
    char *message;
    char *advice; /* or NULL */
};

struct findings {
    enum section section; /* the next finding gets this section, and the device below */
    uint32_t device;
    struct finding *items;
    size_t count;
    size_t printed;
    bool out_of_memory; /* reported on printing, so that adding needs no check */
};

void findings_init(struct findings *findings);
void findings_fini(struct findings *findings);

void findings_add(struct findings *findings, enum result result, const char *check,
                  const char *format, ...) __attribute__((format(printf, 4, 5)));

/* Adds advice on what to do to the last finding. */
void findings_advise(struct findings *findings, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

size_t findings_count(const struct findings *findings, enum result result);

/* Prints the findings that have not been printed yet. */
bool findings_print(struct findings *findings, FILE *out, struct failure *failure);

json_t *findings_json(const struct findings *findings);
