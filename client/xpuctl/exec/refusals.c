#include "client/xpuctl/exec/refusals.h"

#include <stdio.h>

#include "client/xpuctl/output/report.h"
#include "proto/base/refusals.h"

#define SHOWN_LINES 20

void refusals_open(struct refusals *refusals)
{
    const char *folder = getenv("TMPDIR");
    snprintf(refusals->path, sizeof refusals->path, "%s/xpuctl-refusals-XXXXXX",
             folder && folder[0] == '/' ? folder : "/tmp");
    int file = mkostemp(refusals->path, O_CLOEXEC);
    if (file < 0) {
        refusals->path[0] = '\0';
        return;
    }
    close(file);
    setenv(REFUSALS_VARIABLE, refusals->path, 1);
    /* To sort the platforms, ocl-icd would itself ask for devices of every type. */
    setenv("OCL_ICD_PLATFORM_SORT", "none", 1);
}

void refusals_print(const struct refusals *refusals)
{
    FILE *file = refusals->path[0] ? fopen(refusals->path, "re") : NULL;
    if (!file)
        return;
    char lines[SHOWN_LINES + 1][REFUSAL_BYTES + 2];
    size_t count = 0;
    while (count <= SHOWN_LINES && fgets(lines[count], sizeof *lines, file)) {
        size_t earlier = 0;
        while (strcmp(lines[earlier], lines[count]) != 0)
            earlier++;
        count += earlier == count;
    }
    fclose(file);
    if (count > 0)
        fputs("What the program asked for and did not get:\n", stderr);
    for (size_t i = 0; i < count; i++) {
        fputs("  ", stderr);
        report_lines(stderr, i < SHOWN_LINES ? lines[i] : "and more");
    }
}

void refusals_close(struct refusals *refusals)
{
    if (refusals->path[0])
        unlink(refusals->path);
}
