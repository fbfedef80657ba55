/* xpud: the supervisor. server.h has the design. */
#include <signal.h>
#include <stdlib.h>

#include "daemon/log/log.h"
#include "daemon/supervisor/activation.h"
#include "daemon/supervisor/logging/log_writer.h"
#include "daemon/supervisor/options.h"
#include "daemon/supervisor/process/capabilities.h"
#include "daemon/supervisor/process/environment.h"
#include "daemon/supervisor/server.h"
#include "daemon/supervisor/service_manager.h"
#include "daemon/supervisor/settings.h"
#include "daemon/supervisor/tenants/descriptors.h"
#include "proto/base/text.h"

static bool check_config(const struct options *options, struct failure *failure)
{
    /* The service's reload asks this too, and must not fail for a file that it can do without. */
    struct config *config = options->system ? settings_read(options, failure)
                                            : config_read(options->config_path, failure);
    if (!config)
        return false;
    config_free(config);
    text_write_escaped(stdout, options->config_path, false);
    puts(": ok");
    return true;
}

static bool serve(struct options *options, struct failure *failure)
{
    if (activation_take_sockets(options, failure) && server_run(options, failure))
        return true;
    service_report_failed_start(failure->message);
    return false;
}

static int run(int argc, char **argv)
{
    struct options options;
    struct failure failure;
    switch (options_parse(&options, argc, argv, &failure)) {
    case OPTIONS_DONE:
        return EXIT_SUCCESS;
    case OPTIONS_WRONG:
        log_error("%s (see xpud --help)", failure.message);
        return 2;
    case OPTIONS_RUN:
        break;
    }

    if (options.check_config ? check_config(&options, &failure) : serve(&options, &failure))
        return EXIT_SUCCESS;
    log_error("%s", failure.message);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    struct failure failure;
    signal(SIGPIPE, SIG_IGN);
    descriptors_prepare();
    capabilities_withhold();
    if (!environment_drop_client_libraries(&failure) || !log_writer_start(&failure)) {
        log_error("%s", failure.message);
        return EXIT_FAILURE;
    }
    int status = run(argc, argv);
    log_writer_flush();
    return status;
}
