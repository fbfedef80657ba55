/* The GPUs on the PCI bus, their kernel drivers, and the device files that lead to them. */
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "client/xpuctl/doctor/machine.h"
#include "proto/base/util.h"

#define PCI_FOLDER "/sys/bus/pci/devices"
#define PCI_CLASS_DISPLAY 0x03
#define PCI_VENDOR_INTEL 0x8086
#define PCI_VENDOR_NVIDIA 0x10de

static const struct vendor {
    unsigned long id;
    const char *name;
    const char *drivers[2];
    const char *advice;         /* for a GPU that has neither driver */
    const char *library_advice; /* for a GPU that has a driver, but that the daemon lacks */
} vendors[] = {
    {PCI_VENDOR_INTEL,
     "Intel",
     {"i915", "xe"},
     "it needs i915 or xe, from a kernel that is new enough, and its firmware; see dmesg",
     "libze_intel_gpu must be newer than the GPU: Debian 12's 22.43 knows no Meteor Lake, Lunar "
     "Lake or B580, which need Intel's libze-intel-gpu1"},
    {PCI_VENDOR_NVIDIA,
     "NVIDIA",
     {"nvidia", "nvidia"},
     "install NVIDIA's driver (nvidia-driver) and restart; Secure Boot must accept its module",
     "xpud needs a Volta or a later GPU"},
};

typedef void visit_fn(struct machine *machine, const char *path);

/* Visits the entries whose names match, in order, and returns how many there were. */
static size_t visit_folder(struct machine *machine, const char *folder, const char *pattern,
                           visit_fn *visit)
{
    struct dirent **entries;
    int count = scandir(machine_path(machine, folder).text, &entries, NULL, versionsort);
    if (count < 0) {
        machine->findings->out_of_memory |= errno == ENOMEM;
        return 0;
    }
    size_t matches = 0;
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, entries[i]->d_name);
        if (fnmatch(pattern, entries[i]->d_name, FNM_PERIOD) == 0) {
            visit(machine, path);
            matches++;
        }
        free(entries[i]);
    }
    free(entries);
    return matches;
}

/* ---- The bus ---- */

static unsigned long read_number(const struct machine *machine, const char *folder,
                                 const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return strtoul(machine_first_line(machine, path).text, NULL, 16);
}

/* Returns the name of a PCI function's kernel driver, or an empty text if it has none. */
static struct machine_text read_driver(const struct machine *machine, const char *folder)
{
    char path[PATH_MAX];
    char target[PATH_MAX];
    snprintf(path, sizeof path, "%s/driver", folder);
    ssize_t length = readlink(machine_path(machine, path).text, target, sizeof target - 1);
    target[MAX(length, 0)] = '\0';
    struct machine_text out;
    snprintf(out.text, sizeof out.text, "%s", basename(target));
    return out;
}

static void check_against_daemon(const struct machine *machine, const struct vendor *vendor,
                                 const char *address, const char *gpu)
{
    const Xpud__Status *status = machine->status;
    if (!status) {
        findings_add(machine->findings, RESULT_OK, "gpu", "%s", gpu);
        return;
    }
    for (size_t i = 0; i < status->n_devices; i++) {
        if (strcasecmp(status->devices[i]->pci_address, address) == 0) {
            findings_add(machine->findings, RESULT_OK, "gpu", "%s; the daemon's device %u", gpu,
                         status->devices[i]->index);
            return;
        }
    }
    findings_add(machine->findings, RESULT_WARNING, "gpu", "%s; the daemon has no device there",
                 gpu);
    findings_advise(machine->findings,
                    "see the device files, the libraries and the daemon's drivers below; it looks "
                    "for devices when it starts, and %s",
                    vendor->library_advice);
}

static void check_pci_function(struct machine *machine, const char *folder)
{
    if (read_number(machine, folder, "class") >> 16 != PCI_CLASS_DISPLAY)
        return;
    unsigned long id = read_number(machine, folder, "vendor");
    machine->has_intel_gpu |= id == PCI_VENDOR_INTEL;
    machine->has_nvidia_gpu |= id == PCI_VENDOR_NVIDIA;
    const struct vendor *vendor = NULL;
    for (size_t i = 0; i < LENGTH(vendors); i++) {
        if (vendors[i].id == id)
            vendor = &vendors[i];
    }

    const char *address = basename(folder);
    struct machine_text driver = read_driver(machine, folder);
    char gpu[1024];
    snprintf(gpu, sizeof gpu, "%s %s [%04lx:%04lx], %s%s", address,
             vendor ? vendor->name : "another vendor's", id, read_number(machine, folder, "device"),
             driver.text[0] ? "kernel driver " : "no kernel driver", driver.text);
    if (!vendor) {
        findings_add(machine->findings, RESULT_INFO, "gpu", "%s; xpud cannot use it", gpu);
    } else if (strcmp(driver.text, vendor->drivers[0]) == 0 ||
               strcmp(driver.text, vendor->drivers[1]) == 0) {
        check_against_daemon(machine, vendor, address, gpu);
    } else {
        bool lent = strcmp(driver.text, "vfio-pci") == 0;
        findings_add(machine->findings, RESULT_WARNING, "gpu", "%s", gpu);
        findings_advise(machine->findings, "%s",
                        lent ? "it is set aside for a virtual machine" : vendor->advice);
    }
}

/* ---- Device files ---- */

static void check_device_file(struct machine *machine, const char *path)
{
    struct stat info;
    if (stat(machine_path(machine, path).text, &info) < 0) {
        findings_add(machine->findings, RESULT_WARNING, "device_file", "%s cannot be reached: %s",
                     path, strerror(errno));
        return;
    }
    bool allowed = machine_allows(machine, path, R_OK | W_OK);
    findings_add(machine->findings, allowed ? RESULT_OK : RESULT_WARNING, "device_file",
                 "%s (%s) is %s this user%s", path, machine_describe_mode(&info).text,
                 allowed ? "open to" : "closed to", allowed ? "" : "; the daemon's user needs it");
    if (!allowed)
        machine_advise_access(machine, &info);
}

static void check_nvidia_files(struct machine *machine)
{
    static const char *const patterns[] = {"nvidia[0-9]*", "nvidiactl", "nvidia-uvm"};
    struct machine_text version = machine_first_line(machine, "/proc/driver/nvidia/version");
    if (version.text[0])
        findings_add(machine->findings, RESULT_INFO, "gpu", "%s", version.text);
    machine->has_nvidia_gpu |= machine_allows(machine, "/dev/nvidiactl", F_OK);
    for (size_t i = 0; machine->has_nvidia_gpu && i < LENGTH(patterns); i++) {
        if (visit_folder(machine, "/dev", patterns[i], check_device_file) > 0)
            continue;
        findings_add(machine->findings, RESULT_WARNING, "device_file", "there is no /dev/%s",
                     patterns[i]);
        findings_advise(machine->findings, "run 'nvidia-modprobe -u -c 0' as root; give a "
                                           "container that runs the daemon --gpus all");
    }
}

void machine_check_gpus(struct machine *machine)
{
    struct findings *findings = machine->findings;
    size_t before = findings->count;
    if (visit_folder(machine, PCI_FOLDER, "*", check_pci_function) == 0)
        findings_add(findings, RESULT_INFO, "gpu", "no PCI bus can be seen in " PCI_FOLDER);
    else if (findings->count == before)
        findings_add(findings, RESULT_INFO, "gpu", "there is none on the PCI bus");

    if (visit_folder(machine, "/dev/dri", "renderD*", check_device_file) == 0 &&
        machine->has_intel_gpu) {
        findings_add(findings, RESULT_WARNING, "device_file", "there is no /dev/dri/renderD*");
        findings_advise(findings, "the kernel driver makes it; give a container that runs the "
                                  "daemon --device /dev/dri");
    }
    check_nvidia_files(machine);
}
