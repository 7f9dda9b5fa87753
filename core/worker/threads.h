#pragma once

/* Installs an alternate signal stack in this thread and in all future threads. Without one, no
 * handler can run after a stack overflow. */
void threads_use_signal_stacks(void);
