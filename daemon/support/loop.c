#include "daemon/support/loop.h"

#include <signal.h>

int loop_new(sd_event **event) {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGCHLD, SIG_DFL); /* if it was inherited as ignored, children would vanish unreported */
    signal(SIGPIPE, SIG_IGN);
    return sd_event_new(event);
}

int timer_new(sd_event *event, sd_event_source **timer, sd_event_time_handler_t handler, void *context) {
    int status = sd_event_add_time(event, timer, CLOCK_MONOTONIC, UINT64_MAX, 1, handler, context);
    return status < 0 ? status : 0;
}

void timer_arm_at(sd_event_source *timer, uint64_t usec) {
    sd_event_source_set_time(timer, usec);
    sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

void timer_arm(sd_event_source *timer, uint64_t delay_usec) {
    timer_arm_at(timer, now_usec(CLOCK_MONOTONIC) + delay_usec);
}
