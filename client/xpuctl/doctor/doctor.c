/* xpuctl doctor: what this machine shows, what the daemon reports, and a test of each device. */
#include "client/xpuctl/doctor/doctor.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>

#include "client/xpuctl/base/library.h"
#include "client/xpuctl/base/number.h"
#include "client/xpuctl/base/status_poller.h"
#include "client/xpuctl/doctor/machine.h"
#include "client/xpuctl/doctor/self_test.h"
#include "client/xpuctl/output/progress.h"
#include "client/xpuctl/status/devices.h"
#include "client/xpuctl/status/status.h"
#include "proto/base/prefix.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

#define DEFAULT_TIMEOUT_NS (60 * NS_PER_S)

struct doctor {
    const struct cli_options *options;
    uint64_t timeout_ns;
    struct findings findings;
    struct polled_status polled;
    const Xpud__Status *status;    /* NULL if the daemon gave none */
    struct failure status_failure; /* why `status` is NULL */
};

/* Prints the findings so far, so that they are on the screen while a later step waits. */
static bool print_new_findings(struct doctor *doctor, struct failure *failure)
{
    return doctor->options->given[OPTION_JSON] ||
           (findings_print(&doctor->findings, stdout, failure) && report_flush_output(failure));
}

/* ---- The daemon ---- */

static void ask_daemon(struct doctor *doctor)
{
    struct failure *why = &doctor->status_failure;
    struct status_poller *poller = status_poller_new(doctor->options->values[OPTION_SOCKET], why);
    if (poller && status_poller_ask(poller, why)) {
        struct pollfd answered = {status_poller_fd(poller), POLLIN, 0};
        struct timespec timeout = timespec_from_ns(doctor->timeout_ns);
        progress_begin("Waiting for", "the daemon");
        if (TEMP_FAILURE_RETRY(ppoll(&answered, 1, &timeout, NULL)) <= 0)
            fail(why, NO_DAEMON, "the daemon did not answer within %s; is it stopped?",
                 text_duration(doctor->timeout_ns).text);
        else if (status_poller_take(poller, &doctor->polled, why))
            doctor->status = doctor->polled.reply->status;
        progress_end();
    }
    status_poller_free(poller);
}

static void check_device(struct findings *findings, const Xpud__Device *device)
{
    enum result result = RESULT_OK;
    if (device_tone(device) != TONE_GOOD)
        result = device_tone(device) == TONE_BAD ? RESULT_FAILED : RESULT_INFO;
    const Xpud__DeviceProperties *properties = device_properties(device);
    findings->device = device->index;
    findings_add(findings, result, "device", "%u is %s: %s, %s, %s driver %s%s%s", device->index,
                 device->state, properties->name, text_bytes(properties->global_mem_size).text,
                 device->backend, properties->driver_version, device->pci_address[0] ? ", at " : "",
                 device->pci_address);
    findings->device = ANY_DEVICE;
}

static void check_health(struct findings *findings, const Xpud__Status *status)
{
    if (status->healthy)
        findings_add(findings, RESULT_OK, "health", "healthy");
    for (size_t i = 0; i < status->n_problems; i++)
        findings_add(findings, RESULT_FAILED, "health", "%s", status->problems[i]);
    for (size_t i = 0; i < status->n_recent_faults; i++)
        findings_add(findings, RESULT_WARNING, "fault", "%s", status->recent_faults[i]);
    if (status->history && status->history->rows_dropped > 0)
        findings_add(findings, RESULT_WARNING, "history", "rows dropped since it started: %" PRIu64,
                     status->history->rows_dropped);
    if (status->no_sandbox[0])
        findings_add(findings, RESULT_WARNING, "sandbox", "none, so other users are not served: %s",
                     status->no_sandbox);
    else
        findings_add(findings, RESULT_OK, "sandbox", "workers and compilers are confined");
}

static void check_daemon(struct doctor *doctor)
{
    struct findings *findings = &doctor->findings;
    const Xpud__Status *status = doctor->status;
    findings->section = SECTION_DAEMON;
    if (!status) {
        findings_add(findings, RESULT_FAILED, "connection", "%s", doctor->status_failure.message);
        if (doctor->status_failure.code == XPUD__CODE__NO_DAEMON)
            findings_advise(findings, "if the service should be running, 'journalctl -u xpud' "
                                      "says why it is not");
        return;
    }
    findings_add(findings, RESULT_OK, "connection", "xpud %s at %s, process %u, up %s",
                 status->version, doctor->polled.socket_path, status->pid,
                 text_duration(status->uptime_ns).text);
    check_health(findings, status);
    for (size_t i = 0; i < status->n_devices; i++)
        check_device(findings, status->devices[i]);
    for (size_t i = 0; i < status->n_missing_drivers; i++) {
        const char *sentence = status->missing_drivers[i];
        bool is_broken = status_driver_is_broken(status, sentence);
        findings_add(findings, is_broken ? RESULT_FAILED : RESULT_INFO, "driver", "%s", sentence);
        if (is_broken)
            findings_advise(findings, "repair it and restart the daemon, or start the daemon with "
                                      "--drivers to leave it out");
    }
}

/* ---- The devices ---- */

static bool find_device(const struct doctor *doctor, const char *selector, uint32_t *index,
                        struct failure *failure)
{
    xpud_connection *connection = NULL;
    bool ok = library_ok(xpud_connect(doctor->polled.socket_path, &connection), failure) &&
              library_ok(xpud_device_find(connection, selector, index), failure);
    xpud_disconnect(connection);
    return ok;
}

/* Reports what holds this user's jobs on the device back. Returns false if they would never run. */
static bool check_own_tenant(struct findings *findings, const Xpud__Status *status, uint32_t device)
{
    for (size_t i = 0; i < status->n_tenants; i++) {
        const Xpud__TenantStatus *tenant = status->tenants[i];
        if (tenant->device != device || strcmp(tenant->tenant, status->own_tenant) != 0)
            continue;
        if (tenant->suspended) {
            findings_add(findings, RESULT_FAILED, "tenant",
                         "%s is suspended, so its jobs wait and the device was not tested",
                         tenant->tenant);
            findings_advise(findings, "run 'xpuctl resume', or ask the administrator who "
                                      "suspended it");
            return false;
        }
        if (tenant->held_by_cap)
            findings_add(findings, RESULT_INFO, "tenant",
                         "%s has used up its max_share for now, so the test may wait",
                         tenant->tenant);
        if (tenant->moved_bytes > 0)
            findings_add(findings, RESULT_INFO, "tenant",
                         "%s has memory on the host, so the test waits for that to return",
                         tenant->tenant);
    }
    return true;
}

static bool test_devices(struct doctor *doctor, struct failure *failure)
{
    struct findings *findings = &doctor->findings;
    const char *selector = doctor->options->values[OPTION_DEVICE];
    uint32_t only = ANY_DEVICE;
    findings->section = SECTION_SELF_TEST;
    if (selector && !find_device(doctor, selector, &only, failure)) {
        findings_add(findings, RESULT_FAILED, "context", "%s", failure->message);
        return print_new_findings(doctor, failure);
    }
    for (size_t i = 0; i < doctor->status->n_devices; i++) {
        const Xpud__Device *device = doctor->status->devices[i];
        if (selector ? device->index != only : strcmp(device->state, "denied") == 0)
            continue;
        findings->device = device->index;
        if (check_own_tenant(findings, doctor->status, device->index)) {
            if (!print_new_findings(doctor, failure))
                return false;
            self_test_run(doctor->polled.socket_path, device->index, doctor->timeout_ns, findings);
        }
        if (!print_new_findings(doctor, failure))
            return false;
    }
    return true;
}

/* ---- The command ---- */

static bool examine(struct doctor *doctor, struct failure *failure)
{
    char prefix[PATH_MAX];
    struct machine machine = {.root = "", .findings = &doctor->findings};
    if (prefix_find(prefix))
        machine.prefix = prefix;
    machine_check_system(&machine);
    if (!print_new_findings(doctor, failure))
        return false;
    ask_daemon(doctor);
    machine.status = doctor->status;
    machine_check_socket(&machine, doctor->options->values[OPTION_SOCKET]);
    machine_check_gpus(&machine);
    machine_check_software(&machine);
    check_daemon(doctor);
    return print_new_findings(doctor, failure) &&
           (!doctor->status || test_devices(doctor, failure));
}

static bool conclude(const struct doctor *doctor, struct failure *failure)
{
    size_t failed = findings_count(&doctor->findings, RESULT_FAILED);
    size_t warnings = findings_count(&doctor->findings, RESULT_WARNING);
    if (doctor->options->given[OPTION_JSON]) {
        struct json_member members[] = {
            {"version", json_text(RELEASE_VERSION)},
            {"ok", json_boolean(failed == 0)},
            {"checks", findings_json(&doctor->findings)},
        };
        return json_print(json_members(members, LENGTH(members)), failure);
    }
    putchar('\n');
    terminal_write(stdout, failed ? TONE_BAD : TONE_GOOD, failed ? "NOT WELL" : "All is well");
    printf(": %zu failed, %zu warning%s\n", failed, warnings, warnings == 1 ? "" : "s");
    return true;
}

static enum exit_status run_doctor(const struct cli_options *options)
{
    struct doctor doctor = {.options = options, .timeout_ns = DEFAULT_TIMEOUT_NS};
    struct failure failure;
    const char *timeout = options->values[OPTION_TIMEOUT];
    if (timeout && !number_parse_timeout(timeout, &doctor.timeout_ns, &failure))
        return report_usage(doctor_command.name, &failure);

    findings_init(&doctor.findings);
    enum exit_status status = EXIT_DONE;
    if (!examine(&doctor, &failure) || !conclude(&doctor, &failure) ||
        !report_flush_output(&failure))
        status = report_failure(&failure);
    else if (!doctor.status)
        status = report_failure(&doctor.status_failure);
    else if (findings_count(&doctor.findings, RESULT_FAILED) > 0)
        status = EXIT_FAILED;
    findings_fini(&doctor.findings);
    message_free(doctor.polled.reply);
    return status;
}

const struct cli_command doctor_command = {
    .name = "doctor",
    .summary = "Explain why a device is missing, and test each device",
    .synopsis = "[--device D] [--timeout TIME]",
    .details = "Paste its output into a bug report. It shows what this user sees of the machine,\n"
               "which needs no daemon, and then what the daemon reports. Last it runs a few jobs\n"
               "on each device, or on D alone, and checks their results.\n\n"
               "--timeout is for the daemon's answer and for each device (default: 60s).\n"
               "It exits with 1 if a check fails, and with 3 if no daemon answers.\n",
    .examples = "  xpuctl doctor\n"
                "  xpuctl doctor --device gpu --timeout 10s\n"
                "  xpuctl doctor --json | jq '.checks[] | select(.result == \"failed\")'\n",
    .options = OPTION_BIT(OPTION_DEVICE) | OPTION_BIT(OPTION_TIMEOUT),
    .run = run_doctor,
};
