#include "daemon/control/client.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/time.h>

static int exchange(int fd, const struct config *config, cJSON **reply) {
    TEXT(request);
    TEXT(answer);
    request_write(config, &request);
    if (request.failed)
        return -ENOMEM;
    if (send(fd, request.data, request.length, MSG_NOSIGNAL) < 0)
        return -errno;
    while (!answer.failed && (answer.length == 0 || answer.data[answer.length - 1] != '\n')) {
        char chunk[16384];
        ssize_t length = read(fd, chunk, sizeof chunk);
        if (length <= 0)
            return length == 0 ? -ECONNRESET : errno == EAGAIN ? -ETIMEDOUT : -errno;
        text_add_bytes(&answer, chunk, (size_t)length);
    }
    return json_parse(&answer, reply);
}

int control_ask(const struct config *config, cJSON **reply, struct error *error) {
    const struct timeval patience = {.tv_sec = PAUSE_WAIT_USEC / USEC_PER_SEC + 3};
    struct sockaddr_un address;
    CLEANUP(cleanup_close) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int status = control_address(config->control_socket, &address);
    if (status == 0 && (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) < 0 ||
                        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) < 0 ||
                        connect(fd, (struct sockaddr *)&address, sizeof address) < 0))
        status = -errno;
    if (status == 0)
        status = exchange(fd, config, reply);
    if (status == 0)
        return take_fd(&fd);

    bool absent = status == -ENOENT || status == -ECONNREFUSED;
    error_set(error, "cannot reach the daemon at %s: %s", config->control_socket,
              absent              ? "it is not running"
              : status == -EACCES ? "only root and the daemon's own user may"
                                  : strerror(-status));
    return absent ? -ENOTCONN : status;
}
