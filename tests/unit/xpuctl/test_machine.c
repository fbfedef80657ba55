/* The doctor's look at machines that are staged in a folder. */
#include <elf.h>
#include <stdlib.h>

#include "client/xpuctl/doctor/machine.h"
#include "daemon/tools/tool_search.h"
#include "proto/base/util.h"
#include "tests/support/test.h"

#define NOBODY 65534

static struct failure failure;
static struct findings findings;
static struct machine machine;
static char text[16384];

static void set_up(void)
{
    /* A relative root stays in reach of a user who may not enter the folders above it. */
    ck_assert_int_eq(chdir(test_scratch_path("").text), 0);
    ck_assert_int_eq(clearenv(), 0);
    findings_init(&findings);
    machine = (struct machine){.root = ".", .findings = &findings};
}

static void tear_down(void)
{
    findings_fini(&findings);
}

static void stage_file(const char *name, const char *content, mode_t mode)
{
    ck_assert_int_eq(chmod(test_write_text(name, content).text, mode), 0);
}

static void stage_library(const char *name, bool native)
{
    char start[EI_NIDENT] = ELFMAG;
    start[EI_CLASS] = native == (sizeof(void *) == 8) ? ELFCLASS64 : ELFCLASS32;
    test_write_file(name, start, sizeof start);
}

static void stage_pci(const char *address, const char *class, const char *vendor,
                      const char *driver)
{
    const char *files[][2] = {{"class", class}, {"vendor", vendor}, {"device", "0x56a0\n"}};
    char path[PATH_MAX];
    for (size_t i = 0; i < LENGTH(files); i++) {
        snprintf(path, sizeof path, "sys/bus/pci/devices/%s/%s", address, files[i][0]);
        stage_file(path, files[i][1], 0644);
    }
    char target[PATH_MAX];
    snprintf(path, sizeof path, "sys/bus/pci/devices/%s/driver", address);
    snprintf(target, sizeof target, "../../drivers/%s", driver);
    if (driver[0])
        ck_assert_int_eq(symlink(target, path), 0);
}

static void look(void)
{
    machine_check_system(&machine);
    machine_check_socket(&machine, NULL);
    machine_check_gpus(&machine);
    machine_check_software(&machine);
    FILE *out = fmemopen(text, sizeof text, "w");
    assert_succeeds(findings_print(&findings, out, &failure));
    ck_assert_int_eq(fclose(out), 0);
    ck_assert_uint_eq(findings_count(&findings, RESULT_FAILED), 0);
}

/* `advice` is a part of what it should advise, or NULL if it should give none. */
static void assert_found(enum result result, const char *part, const char *advice)
{
    for (size_t i = 0; i < findings.count; i++) {
        const struct finding *finding = &findings.items[i];
        if (!strstr(finding->message, part))
            continue;
        ck_assert_msg(finding->result == result, "%s: result %d", part, finding->result);
        ck_assert_msg(advice ? finding->advice && strstr(finding->advice, advice)
                             : !finding->advice,
                      "%s: advice %s", part, finding->advice ? finding->advice : "none");
        return;
    }
    ck_abort_msg("expected \"%s\" in: %.3000s", part, text);
}

START_TEST(a_bare_machine_is_told_what_to_install)
{
    look();
    assert_found(RESULT_INFO, "no PCI bus", NULL);
    assert_found(RESULT_WARNING, "/run/xpud/xpud.sock does not exist", "systemctl start xpud");
    assert_found(RESULT_WARNING, "libze_loader.so.1 is not found", "libze1");
    assert_found(RESULT_WARNING, "ld is not found", "binutils");
    assert_found(RESULT_WARNING, TOOL_CLANG " is not found", TOOL_CLANG);
    assert_found(RESULT_WARNING, "bwrap is not found", "bubblewrap");
    assert_found(RESULT_INFO, "libcuda.so.1 is not found", NULL);
    assert_found(RESULT_INFO, "libze_intel_gpu.so.1 is not found", NULL);
}
END_TEST

START_TEST(each_gpu_has_its_kernel_driver)
{
    stage_pci("0000:00:02.0", "0x030000\n", "0x8086\n", "xe");
    stage_pci("0000:00:1f.0", "0x060100\n", "0x8086\n", "lpc_ich");
    stage_pci("0000:01:00.0", "0x030200\n", "0x10de\n", "nouveau");
    stage_pci("0000:02:00.0", "0x030200\n", "0x10de\n", "vfio-pci");
    stage_pci("0000:03:00.0", "0x038000\n", "0x8086\n", "");
    stage_pci("0000:04:00.0", "0x030000\n", "0x1002\n", "amdgpu");
    look();
    assert_found(RESULT_OK, "0000:00:02.0 Intel [8086:56a0], kernel driver xe", NULL);
    assert_found(RESULT_WARNING, "NVIDIA [10de:56a0], kernel driver nouveau", "NVIDIA's driver");
    assert_found(RESULT_WARNING, "vfio-pci", "virtual machine");
    assert_found(RESULT_WARNING, "0000:03:00.0 Intel [8086:56a0], no kernel driver", "i915 or xe");
    assert_found(RESULT_INFO, "amdgpu; xpud cannot use it", NULL);
    ck_assert_ptr_null(strstr(text, "lpc_ich"));
    assert_found(RESULT_WARNING, "there is no /dev/dri/renderD*", "--device /dev/dri");
    assert_found(RESULT_WARNING, "there is no /dev/nvidia-uvm", "nvidia-modprobe");
    assert_found(RESULT_WARNING, "libcuda.so.1 is not found", "libcuda1");
    assert_found(RESULT_WARNING, "libze_intel_gpu.so.1 is not found", "Debian's libze-intel-gpu1");
}
END_TEST

START_TEST(a_gpu_that_the_daemon_lacks_is_pointed_out)
{
    stage_pci("0000:3b:00.0", "0x030200\n", "0x10de\n", "nvidia");
    stage_pci("0000:5e:00.0", "0x030200\n", "0x10de\n", "nvidia");
    stage_pci("0000:00:02.0", "0x030000\n", "0x8086\n", "xe");
    Xpud__Device device = XPUD__DEVICE__INIT;
    device.index = 3;
    device.pci_address = "0000:3b:00.0";
    Xpud__Device *devices[] = {&device};
    Xpud__Status status = XPUD__STATUS__INIT;
    status.devices = devices;
    status.n_devices = 1;
    machine.status = &status;
    look();
    machine.status = NULL;
    assert_found(RESULT_OK, "kernel driver nvidia; the daemon's device 3", NULL);
    assert_found(RESULT_WARNING, "0000:5e:00.0", "the daemon's drivers");
    assert_found(RESULT_WARNING, "0000:00:02.0", "22.43 knows no Meteor Lake");
}
END_TEST

START_TEST(files_that_are_closed_to_the_user_are_explained)
{
    stage_file("dev/dri/renderD128", "", 0060);
    stage_file("dev/dri/renderD129", "", 0666);
    stage_file("dev/dri/card0", "", 0);
    ck_assert_int_eq(mknod("xpud.sock", S_IFSOCK, 0), 0);
    ck_assert_int_eq(setenv("XPUD_SOCKET", "/xpud.sock", 1), 0);
    const char *folders[] = {".", "dev", "dev/dri"};
    for (size_t i = 0; i < LENGTH(folders); i++)
        ck_assert_int_eq(chmod(folders[i], 0755), 0);
    /* Root may open anything, so it takes the place of the owner, whom the mode keeps out. */
    bool root = geteuid() == 0;
    if (root) {
        ck_assert_int_eq(chown("dev/dri/renderD128", NOBODY, NOBODY), 0);
        ck_assert_int_eq(seteuid(NOBODY), 0);
    }
    look();
    if (root)
        ck_assert_int_eq(seteuid(0), 0);
    assert_found(RESULT_WARNING, "/dev/dri/renderD128 (0060 ", "usermod -aG");
    assert_found(RESULT_OK, "/dev/dri/renderD129 (0666 ", NULL);
    assert_found(RESULT_WARNING, "/xpud.sock (0000 ", "ask its owner");
    ck_assert_ptr_null(strstr(text, "card0"));
}
END_TEST

START_TEST(both_places_of_the_socket_are_looked_at)
{
    ck_assert_int_eq(setenv("XDG_RUNTIME_DIR", "/run/user/7", 1), 0);
    stage_file("run/xpud/xpud.sock/made-by-a-mount", "", 0644);
    ck_assert_int_eq(mknod(test_scratch_path("run/user/7/xpud/xpud.sock").text, S_IFSOCK | 0600, 0),
                     0);
    look();
    assert_found(RESULT_OK, "/run/user/7/xpud/xpud.sock (0600 ", NULL);
    assert_found(RESULT_WARNING, "/run/xpud/xpud.sock is a folder", "mount the folder");
}
END_TEST

START_TEST(software_is_found_where_the_daemon_would_find_it)
{
    static const char cache[] = "glibc-ld.so.cache1.1\0\3\0/gone/libnvidia-ml.so.1\0"
                                "/lib32/libcuda.so.1\0/opt/nv/libcuda.so.1";
    test_write_file("etc/ld.so.cache", cache, sizeof cache);
    stage_library("lib32/libcuda.so.1", false);
    stage_library("opt/nv/libcuda.so.580.1", true);
    ck_assert_int_eq(symlink("libcuda.so.580.1", "opt/nv/libcuda.so.1"), 0);
    stage_library("usr/lib64/libze_loader.so.1", true);
    stage_library("mine/libze_loader.so.1", true);
    stage_library("usr/lib64/libze_intel_gpu.so.1", true);
    stage_file("opt/xpud/libexec/xpud/tools/" TOOL_CLANG, "", 0755);
    stage_file("usr/bin/" TOOL_TRANSLATOR, "", 0644);
    stage_file("usr/bin/bwrap", "", 0755);
    stage_file("proc/sys/user/max_user_namespaces", "0\n", 0644);
    stage_file("proc/sys/kernel/unprivileged_userns_clone", "1\n", 0644);
    ck_assert_int_eq(setenv("LD_LIBRARY_PATH", "/absent::/mine", 1), 0);
    machine.prefix = "/opt/xpud";
    look();
    assert_found(RESULT_OK, "/opt/nv/libcuda.so.1 is libcuda.so.580.1", NULL);
    assert_found(RESULT_OK, "/mine/libze_loader.so.1", NULL);
    assert_found(RESULT_OK, "/usr/lib64/libze_intel_gpu.so.1", NULL);
    assert_found(RESULT_INFO, "libnvidia-ml.so.1 is not found", NULL);
    assert_found(RESULT_OK, "/opt/xpud/libexec/xpud/tools/" TOOL_CLANG, NULL);
    assert_found(RESULT_WARNING, TOOL_TRANSLATOR " is not found", TOOL_TRANSLATOR);
    assert_found(RESULT_OK, "/usr/bin/bwrap", NULL);
    assert_found(RESULT_WARNING, "max_user_namespaces is 0", "its sandbox");
    ck_assert_ptr_null(strstr(text, "unprivileged_userns_clone"));
}
END_TEST

START_TEST(a_loader_that_is_too_old_for_sycl_is_explained)
{
    stage_library("usr/lib/libze_loader.so.1.8.12", true);
    stage_library("new/libze_loader.so.1.20.6", true);
    ck_assert_int_eq(symlink("libze_loader.so.1.8.12", "usr/lib/libze_loader.so.1"), 0);
    ck_assert_int_eq(symlink("libze_loader.so.1.20.6", "new/libze_loader.so.1"), 0);
    ck_assert_int_eq(setenv("LD_LIBRARY_PATH", "/new", 1), 0);
    look();
    assert_contains(text, "is libze_loader.so.1.20.6");
    ck_assert_ptr_null(strstr(text, "too old"));

    ck_assert_int_eq(unsetenv("LD_LIBRARY_PATH"), 0);
    look();
    assert_found(RESULT_INFO, "loader 1.8 is too old for SYCL", "1.20 or later");
}
END_TEST

START_TEST(the_report_holds_no_secret_and_no_escape)
{
    stage_file("usr/lib/os-release", "ID=x\nPRETTY_NAME=\"Odd \033[2J 12\"\n", 0644);
    stage_file(".dockerenv", "", 0644);
    ck_assert_int_eq(setenv("XPUD_TOKEN", "hunter2", 1), 0);
    ck_assert_int_eq(setenv("CUDA_VISIBLE_DEVICES", "0\n  ok  forged", 1), 0);
    look();
    assert_contains(text, "distribution Odd \\x1b[2J 12\n");
    assert_contains(text, "CUDA_VISIBLE_DEVICES=0\\x0a  ok  forged\n");
    assert_found(RESULT_INFO, "/.dockerenv", NULL);
    ck_assert_ptr_null(strstr(text, "hunter2"));
    ck_assert_ptr_null(strchr(text, '\033'));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("machine");
    TCase *tcase = test_case(suite, "machine");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_test(tcase, a_bare_machine_is_told_what_to_install);
    tcase_add_test(tcase, each_gpu_has_its_kernel_driver);
    tcase_add_test(tcase, a_gpu_that_the_daemon_lacks_is_pointed_out);
    tcase_add_test(tcase, files_that_are_closed_to_the_user_are_explained);
    tcase_add_test(tcase, both_places_of_the_socket_are_looked_at);
    tcase_add_test(tcase, software_is_found_where_the_daemon_would_find_it);
    tcase_add_test(tcase, a_loader_that_is_too_old_for_sycl_is_explained);
    tcase_add_test(tcase, the_report_holds_no_secret_and_no_escape);
    return suite;
}
