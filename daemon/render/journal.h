#pragma once

#include "daemon/store/node.h"

/* Logs what has changed since the last call, and tells systemd the summary. */
void journal_report_changes(struct node *node);
