#include <sysexits.h>

#include "daemon/commands/commands.h"
#include "daemon/commands/local.h"
#include "daemon/control/client.h"

int command_remote(struct config *config) {
    JSON(reply) = NULL;
    struct error error;
    CLEANUP(cleanup_close) int fd = control_ask(config, &reply, &error);
    if (fd < 0)
        return error_report(&error, config->command == COMMAND_STATUS ? HEALTH_UNKNOWN : EX_UNAVAILABLE);

    const char *output = json_string(reply, "output"), *message = json_string(reply, "message");
    double code = json_number(reply, "exit");
    TEXT(text);
    if (message)
        log_line(code == 0 ? LOG_WARNING : LOG_ERR, "%s", message);
    text_add(&text, output ? output : "");
    /* A request that the daemon refused must not read as a verdict. */
    if (config->command == COMMAND_STATUS && !output)
        return HEALTH_UNKNOWN;
    return finish_with(&text, code >= 0 && code < HEALTH_STATES ? (int)code : EX_PROTOCOL);
}
