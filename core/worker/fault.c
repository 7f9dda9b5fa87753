/* The handler stores only addresses and the memory map; the supervisor symbolizes them later. It
 * calls libgcc's unwinder, linked statically, because backtrace() would call dlopen(). */
#include "worker/fault.h"

#include "base/process.h"
#include "worker/threads.h"

#include <stdatomic.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

const int fault_signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGTRAP, SIGSYS, 0};

static struct fault_record *fault;
static pid_t worker_pid;

struct registers {
    uintptr_t pc, sp;
};

#if defined(__x86_64__)
static struct registers read_registers(const mcontext_t *machine)
{
    return (struct registers){machine->gregs[REG_RIP], machine->gregs[REG_RSP]};
}

/* Rewinds the registers to the call instruction that was just executed. */
static void undo_call(mcontext_t *machine)
{
    const greg_t *top = (const greg_t *)machine->gregs[REG_RSP]; /* NOLINT(*-int-to-ptr) */
    machine->gregs[REG_RIP] = *top - 1;
    machine->gregs[REG_RSP] += sizeof *top;
}
#elif defined(__aarch64__)
static struct registers read_registers(const mcontext_t *machine)
{
    return (struct registers){machine->pc, machine->sp};
}

static void undo_call(mcontext_t *machine)
{
    machine->pc = machine->regs[30] - 4;
}
#else
static struct registers read_registers(const mcontext_t *)
{
    return (struct registers){0};
}

static void undo_call(mcontext_t *)
{
}
#endif

struct unwind_state {
    bool past_handler;
    size_t frame_index; /* 1 if frame 0 is already recorded */
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data)
{
    struct unwind_state *unwind_state = data;
    int interrupted = 0;
    uintptr_t pc = _Unwind_GetIPInfo(context, &interrupted);
    unwind_state->past_handler |= interrupted;
    if (!unwind_state->past_handler || pc == 0)
        return _URC_NO_REASON;
    /* A return address lies after its call, and may belong to the next line. */
    fault->frames[unwind_state->frame_index++] = interrupted ? pc : pc - 1;
    fault->frame_count = unwind_state->frame_index;
    return unwind_state->frame_index < MAX_FRAME_COUNT ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* Steps that may fault again come last, so that the data stored before them survives. */
static void record_fault(const siginfo_t *info, mcontext_t *machine)
{
    struct registers registers = read_registers(machine);
    fault->code = info->si_code;
    fault->sender = info->si_code <= 0 ? info->si_pid : 0;
    fault->address = info->si_code > 0 ? (uintptr_t)info->si_addr : 0;
    fault->stack_pointer = registers.sp;
    fault->in_main_thread = gettid() == worker_pid;
    fault->frames[0] = registers.pc;
    fault->frame_count = 1;
    read_text("/proc/self/maps", fault->maps, sizeof fault->maps);

    /* After a call through an invalid pointer there is no unwind table, so start at the caller. */
    struct unwind_state unwind_state = {0};
    if (info->si_signo == SIGSEGV && info->si_code > 0 && info->si_code != SI_KERNEL &&
        fault->address == registers.pc) {
        undo_call(machine);
        unwind_state.frame_index = 1;
    }
    _Unwind_Backtrace(add_frame, &unwind_state);
}

static void on_fault(int signal_number, siginfo_t *info, void *context)
{
    constexpr int RECORDING_TIMEOUT_SECONDS = 5;
    int no_signal = 0;
    if (getpid() == worker_pid) {
        /* If several threads fault, the first records its trace and terminates the process. */
        if (atomic_compare_exchange_strong(&fault->signal, &no_signal, signal_number))
            record_fault(info, &((ucontext_t *)context)->uc_mcontext);
        else
            sleep(RECORDING_TIMEOUT_SECONDS);
    }
    die_by_signal(signal_number);
}

void install_fault_handlers(struct fault_record *record)
{
    fault = record;
    worker_pid = getpid();
    threads_use_signal_stacks();
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (const int *signal_number = fault_signals; *signal_number; signal_number++)
        sigaction(*signal_number, &action, nullptr);
}
