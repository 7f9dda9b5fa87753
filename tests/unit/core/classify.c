#include "common/classify.h"

#include "../unit.h"

#include <signal.h>

static void expect_termination(struct exit_info exit_info, enum termination_kind kind, int banner,
                               int exit_status)
{
    struct termination termination = classify_termination(&exit_info);
    ck_assert_int_eq(termination.kind, kind);
    ck_assert_int_eq(get_banner_number(termination), banner);
    ck_assert_int_eq(termination.exit_status, exit_status);
}

START_TEST(a_status_passes_through)
{
    expect_termination((struct exit_info){0}, TERMINATION_SUCCESS, 0, 0);
    for (int status = 1; status < 256; status++)
        if (status != 134 && status != 137 && status != 139)
            expect_termination((struct exit_info){.status = status}, TERMINATION_FAILURE, 0,
                               status);
    expect_termination((struct exit_info){.status = 70, .reported_bug = true},
                       TERMINATION_INTERNAL_ERROR, 0, 70);
}
END_TEST

START_TEST(signals_and_their_statuses_get_banners)
{
    expect_termination((struct exit_info){.signal = SIGABRT}, TERMINATION_CRASH, 134, 70);
    expect_termination((struct exit_info){.signal = SIGKILL}, TERMINATION_KILLED, 137, 70);
    expect_termination((struct exit_info){.signal = SIGSEGV}, TERMINATION_CRASH, 139, 70);
    expect_termination((struct exit_info){.signal = SIGILL}, TERMINATION_CRASH, 132, 70);
    expect_termination((struct exit_info){.status = 134}, TERMINATION_CRASH, 134, 70);
    expect_termination((struct exit_info){.status = 137}, TERMINATION_KILLED, 137, 70);
    expect_termination((struct exit_info){.status = 139}, TERMINATION_CRASH, 139, 70);
    expect_termination((struct exit_info){.signal = SIGPIPE}, TERMINATION_INTERRUPTED, 0, 141);
}
END_TEST

START_TEST(limits_and_interrupts_override_the_signal)
{
    expect_termination((struct exit_info){.signal = SIGKILL, .deadline_exceeded = true},
                       TERMINATION_TIMEOUT, 0, 70);
    expect_termination((struct exit_info){.deadline_exceeded = true}, TERMINATION_TIMEOUT, 0, 70);
    expect_termination((struct exit_info){.signal = SIGKILL, .memory_limit_exceeded = true},
                       TERMINATION_MEMORY_LIMIT, 137, 70);
    expect_termination((struct exit_info){.signal = SIGKILL, .interrupt = SIGINT},
                       TERMINATION_INTERRUPTED, 0, 130);
}
END_TEST

START_TEST(tool_signal_applies_only_if_the_command_fails)
{
    expect_termination((struct exit_info){.tool_signal = SIGSEGV}, TERMINATION_SUCCESS, 0, 0);
    expect_termination((struct exit_info){.status = 1, .tool_signal = SIGSEGV}, TERMINATION_CRASH,
                       139, 70);
    expect_termination((struct exit_info){.signal = SIGABRT, .tool_signal = SIGSEGV},
                       TERMINATION_CRASH, 134, 70);
}
END_TEST

UNIT_TESTS(classify_termination, a_status_passes_through, signals_and_their_statuses_get_banners,
           limits_and_interrupts_override_the_signal, tool_signal_applies_only_if_the_command_fails)
