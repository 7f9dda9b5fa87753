#pragma once

/* Crashes the process in the way that `cause` names. Returns if `cause` is unknown. */
void trigger_crash(const char *cause);
