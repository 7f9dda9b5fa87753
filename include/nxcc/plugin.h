/* The nxcc plugin interface.
 *
 * A plugin is a shared object that defines get_command_name() and run_command(). It links against
 * nothing: every service arrives through `struct nxcc_host`.
 *
 * Compatibility: a plugin built against this header works with every later nxcc. Structures carry
 * their size and only grow at the end, enumerators keep their values, and a member left zero
 * always means "the default".
 */
#ifndef NXCC_PLUGIN_H
#define NXCC_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NXCC_PLUGIN_ABI 1

#define NXCC_EXPORT __attribute__((visibility("default")))
#define NXCC_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Records the ABI version in the plugin. Weak, so that any number of its files may include this
 * header. */
extern NXCC_EXPORT __attribute__((weak)) const unsigned nxcc_plugin_abi;
const unsigned nxcc_plugin_abi = NXCC_PLUGIN_ABI;

enum nxcc_status { NXCC_EXIT_OK = 0, NXCC_EXIT_USAGE = 2, NXCC_EXIT_FAILURE = 70 };

/* ---- Flags ---- */

enum nxcc_flag_type {
    NXCC_FLAG_BOOL, /* takes no value */
    NXCC_FLAG_INT,  /* INT to ENUM take one value */
    NXCC_FLAG_FLOAT,
    NXCC_FLAG_STRING, /* `choices` are used only for help and completion */
    NXCC_FLAG_PATH,
    NXCC_FLAG_ENUM,
    NXCC_FLAG_LIST, /* LIST and ENUM_LIST consume the arguments up to the next flag */
    NXCC_FLAG_ENUM_LIST,
    /* Without a value, it is "true". It consumes the next argument only if that is an integer, a
     * boolean or one of `choices`, alone or before a colon; the `=` form accepts any value. */
    NXCC_FLAG_OPTIONAL_VALUE
};

/* Selects the help output that shows a flag. The kind never affects parsing. */
enum nxcc_flag_kind {
    NXCC_KIND_AUTO,     /* INTERNAL if named internal-* or enable-internal-*, else PUBLIC */
    NXCC_KIND_PUBLIC,   /* --help */
    NXCC_KIND_HIDDEN,   /* --help-hidden */
    NXCC_KIND_EARG,     /* experimental; --help-hidden */
    NXCC_KIND_INTERNAL, /* --help-hidden-list */
    NXCC_KIND_HARG      /* never shown */
};

enum nxcc_flag_option {
    NXCC_FLAG_APPEND = 1,  /* repeated uses accumulate; otherwise the last one applies */
    NXCC_FLAG_REQUIRED = 2 /* its absence is a usage error */
};

struct nxcc_flag {
    const char *name; /* without dashes: "output" is --output */
    enum nxcc_flag_type type;
    const char *help;
    const char *default_value; /* in command-line syntax */
    const char *choices;       /* "a|b|c" */
    const char *aliases;       /* with dashes: "--lnc,-lnc" or "-o" */
    const char *negation;      /* with dashes; sets the flag to false: "--no-color" */
    const char *value_name;    /* for the help: "FILE" */
    const char *group;         /* heading in the help */
    const char *twin_of;       /* makes this flag an alias of the named flag */
    const char *deprecated;    /* if set, a use prints a warning that ends with this advice */
    const char *environment;   /* variable that supplies the value when the flag is absent */
    enum nxcc_flag_kind kind;
    unsigned options; /* nxcc_flag_option bits */
};

enum nxcc_origin {
    NXCC_ORIGIN_UNSET, /* not specified, and no default */
    NXCC_ORIGIN_DEFAULT,
    NXCC_ORIGIN_ENVIRONMENT,
    NXCC_ORIGIN_COMMAND_LINE
};

/* One flag's setting. The host owns it until the command returns. */
struct nxcc_value {
    size_t size;
    enum nxcc_origin origin;
    int position;     /* index in argv of the effective use, else 0 */
    const char *text; /* the last value; "true" or "false" for BOOL; NULL when unset */
    int64_t integer;  /* INT; 0 or 1 for BOOL; for OPTIONAL_VALUE, 0 if unset or false */
    double real;      /* FLOAT */
    size_t count;     /* the length of `words`: all values, for lists and APPEND */
    const char *const *words;
    int numeric; /* OPTIONAL_VALUE: 1 if `text` is an integer or a boolean */
};

/* A parse error that a lenient parse recorded. */
struct nxcc_problem {
    size_t size;
    int status;          /* the exit status that a strict parse would return */
    const char *code;    /* such as "NCC_EARG002", or NULL */
    const char *flag;    /* the name of the flag that was misused, or NULL */
    const char *word;    /* the invalid argument, or NULL */
    const char *message; /* describes the error */
    const char *hint;    /* such as the nearest name, or NULL */
};

/* A parsed command line. The host owns it until the command returns. */
struct nxcc_arguments {
    size_t size;
    size_t positional_count;
    const char *const *positionals;
    size_t problem_count; /* always 0 without NXCC_PARSE_LENIENT */
    const struct nxcc_problem *const *problems;
};

enum nxcc_parse_option {
    NXCC_PARSE_LENIENT = 1 /* return errors to the caller, and continue parsing */
};

/* ---- Command metadata ---- */

struct nxcc_command_info {
    size_t size;         /* sizeof(struct nxcc_command_info) */
    const char *summary; /* one line for `nxcc --help` */
    int hidden;          /* dispatchable, but absent from `nxcc --help` */
    const struct nxcc_flag *flags;
    size_t flag_count;
    size_t flag_size;        /* sizeof(struct nxcc_flag) */
    const char *usage;       /* what follows the command's name: "MODEL --target T [flags]" */
    const char *description; /* paragraphs for the command's own help */
};

/* Fills flags, flag_count and flag_size from an array: `.flags = NXCC_FLAGS(table)`. */
#define NXCC_FLAGS(table) (table), sizeof(table) / sizeof((table)[0]), sizeof((table)[0])

/* ---- Services ---- */

enum nxcc_log_level {
    NXCC_LOG_TRACE = 0,
    NXCC_LOG_DEBUG = 10,
    NXCC_LOG_INFO = 20,
    NXCC_LOG_WARNING = 30,
    NXCC_LOG_ERROR = 40,
    NXCC_LOG_FATAL = 50,
    NXCC_LOG_USER = 60 /* the only level that the console shows by default */
};

/* Setting an activity level clears the levels after it. */
enum nxcc_activity { NXCC_ACTIVITY_JOB, NXCC_ACTIVITY_PASS, NXCC_ACTIVITY_ITEM };

enum nxcc_tool_option {
    NXCC_TOOL_QUIET = 1,    /* its output is not forwarded */
    NXCC_TOOL_NO_INPUT = 2, /* its standard input is /dev/null */
    /* It inherits stdout and stderr, so its output is neither forwarded nor captured. During
     * run_tool(), it alone handles Ctrl-C, and other interrupts are forwarded to it. */
    NXCC_TOOL_FOREGROUND = 4
};

/* A tool: a subprocess that runs under the supervisor. Its output is forwarded as it arrives. When
 * it terminates, all its descendants are killed. */
struct nxcc_tool {
    size_t size;             /* sizeof(struct nxcc_tool) */
    const char *const *argv; /* NULL-terminated; argv[0] is looked up on PATH */
    const char *directory;   /* its working directory; NULL to inherit */
    /* If set, is called for each output line, without its newline. `stream` is 1 or 2. */
    void (*on_line)(void *context, int stream, const char *line);
    void *context;
    const char *const *environment; /* "NAME=VALUE" additions, NULL-terminated */
    /* If set, is called with `context` several times a second, and once after the tool terminates.
     * Use it to set the activity from a source other than the output, such as a log file. */
    void (*on_poll)(void *context);
    unsigned options;      /* nxcc_tool_option bits */
    size_t capture_bytes;  /* captures this many trailing bytes of each stream */
    double time_limit;     /* in seconds: SIGTERM, then SIGKILL after 2 s */
    uint64_t memory_limit; /* in bytes: SIGKILL if its process tree's RSS exceeds this */
    int *pid;              /* if set, receives its process ID before any callback needs it */
};

enum nxcc_tool_ending {
    NXCC_TOOL_RUNNING,
    NXCC_TOOL_SUCCEEDED,
    NXCC_TOOL_FAILED,      /* it exited with a nonzero status */
    NXCC_TOOL_CRASHED,     /* also status 134 or 139, or a failure after a banner such as [F139] */
    NXCC_TOOL_KILLED,      /* by an external SIGKILL, such as the kernel's; also 137 or [F137] */
    NXCC_TOOL_INTERRUPTED, /* by an external SIGINT, SIGTERM, SIGHUP or SIGQUIT, or by SIGPIPE */
    NXCC_TOOL_TIMED_OUT,
    NXCC_TOOL_OUT_OF_MEMORY, /* it exceeded its memory_limit */
    NXCC_TOOL_CANCELLED,
    NXCC_TOOL_NOT_STARTED
};

/* A started tool. The host updates it in wait_tools(). */
struct nxcc_process {
    size_t size;
    void *context; /* from nxcc_tool.context */
    enum nxcc_tool_ending ending;
    int status;     /* after termination: the value that run_tool() would return */
    int signal;     /* for CRASHED, KILLED, INTERRUPTED and OUT_OF_MEMORY; else 0 */
    double seconds; /* elapsed time, up to its termination */
    uint64_t
        resident_bytes; /* process tree RSS: at most 25 ms old with a memory_limit, else 200 ms */
    uint64_t peak_bytes;
    const char *output, *errors; /* captured stdout and stderr, each NUL-terminated */
    size_t output_size, errors_size;
};

enum nxcc_cancel {
    NXCC_CANCEL_GENTLY, /* SIGTERM, then SIGKILL after 2 s */
    NXCC_CANCEL_NOW
};

enum nxcc_failure_option {
    NXCC_FAILURE_MAY_RETRY = 1, /* the report's retry.may_help */
    NXCC_FAILURE_IS_BUG = 2,    /* save a reproducer, as for a crash */
    /* Nothing has failed yet: print `advice` only if the command is killed later. */
    NXCC_FAILURE_IF_KILLED = 4
};

/* Describes a command's failure, usually that of a tool. Any string may be NULL. */
struct nxcc_failure {
    size_t size;
    const char *summary;   /* the headline: "the linker rejected the model" */
    const char *code;      /* without brackets */
    const char *message;   /* one line */
    const char *signature; /* equal for two runs of one failure; NULL derives it from `message` */
    const char *job, *pass, *instruction, *source; /* all NULL uses the current activity */
    const char *detail;                            /* one line about the instruction */
    const char *advice;                            /* the next steps: up to four lines */
    const char *retry_reason;                      /* why a retry may help, or will not */
    unsigned options;                              /* nxcc_failure_option bits */
};

struct nxcc_host {
    size_t size;
    unsigned abi;
    const char *version;      /* of nxcc */
    const char *program_name; /* as invoked, without its directory */
    int argc;                 /* the original command line, driver flags included */
    const char *const *argv;

    /* Parses run_command()'s arguments by get_command_info()'s table. Returns NULL when the
     * command is finished, because help or an error was printed: return *status then. */
    const struct nxcc_arguments *(*parse)(struct nxcc_host *host, int argc, char **argv,
                                          unsigned options, int *status);
    /* After parse(): returns the value of the command or driver flag `name`, or NULL if there is no
     * such flag. */
    const struct nxcc_value *(*value)(struct nxcc_host *host, const char *name);
    /* After parse(): returns the original arguments from argv[1] on, without the flags in `names`.
     * Both lists are NULL-terminated. */
    const char *const *(*command_line_without)(struct nxcc_host *host, const char *const *names);

    /* Writes one record. Control characters are escaped. `logger` may be NULL. */
    void (*log)(struct nxcc_host *host, enum nxcc_log_level level, const char *logger,
                const char *format, ...) NXCC_PRINTF(4, 5);
    /* Print `message` on stderr at any verbosity, and log it. `code` and `hint` may be NULL.
     * `message` may have several lines. */
    void (*error)(struct nxcc_host *host, const char *code, const char *message, const char *hint);
    void (*warning)(struct nxcc_host *host, const char *code, const char *message,
                    const char *hint);
    /* Reports an internal error of the command. Return the result from run_command(). A NULL
     * `location` means the current job. */
    int (*internal_error)(struct nxcc_host *host, const char *error_class, const char *location,
                          const char *message);
    /* Prints a closing line such as "Compiler status PASS" on stdout at any verbosity. */
    void (*status_line)(struct nxcc_host *host, const char *text);
    /* Starts logging to --logfile's default, if the user named no log file. From then on, each job
     * prints a dot under --verbose=35. */
    void (*open_default_log)(struct nxcc_host *host);

    /* Sets the current activity, for the progress line and any diagnosis. A NULL `name` clears
     * `level`. `source` is a location in the user's code, such as "model.py:12", or NULL. Below the
     * job level, both calls only write to memory. Clearing the job also hides the progress line
     * until the next job: do that before printing results. */
    void (*activity)(struct nxcc_host *host, enum nxcc_activity level, const char *name,
                     const char *source);
    void (*progress)(struct nxcc_host *host, uint64_t done, uint64_t total);

    /* Declares an input file or directory. `path` is as on the command line; "-" is standard input.
     * A crash reproducer includes it. If the file is also the report, the log or a claimed output,
     * this prints an error and exits with status 70, so declare inputs first. */
    void (*declare_input)(struct nxcc_host *host, const char *path);
    /* Declares a file or directory to remove when the command terminates, for any reason. */
    void (*declare_temporary)(struct nxcc_host *host, const char *path);
    /* Backs up any existing file at `path`. Unless the command returns 0, the new file at `path` is
     * removed and the backup is restored. Runs that guard the same path are serialized by a lock.
     * Returns 0, or a negated errno. */
    int (*guard_output)(struct nxcc_host *host, const char *path);

    /* Returns the tool's exit status, 128 + the signal that killed it, or a negated errno if it did
     * not start. If it crashed and the command then fails, nxcc diagnoses the crash. */
    int (*run_tool)(struct nxcc_host *host, const struct nxcc_tool *tool);
    /* Returns the path of AWS's compiler: `named` if not NULL, else NXCC_VENDOR_CC, else the first
     * neuronx-cc on PATH. Never returns nxcc itself. Returns NULL if there is none. */
    const char *(*find_vendor_compiler)(struct nxcc_host *host, const char *named);

    /* Declares an output file or directory. `path` is as on the command line. A crash reproducer
     * redirects it to its own directory. guard_output() implies this call. If the file is also the
     * report or the log, this prints an error and exits with status 70. */
    void (*declare_output)(struct nxcc_host *host, const char *path);

    /* Registers `path` exclusively for one output. Call it once per output, after creating its
     * directory and before writing. Returns NULL, or an error message if the file, under any name,
     * is an input, another claimed output, the report, the log, or the target of stdout or stderr.
     * Claiming /dev/stdout redirects nxcc's messages to stderr. */
    const char *(*claim_output)(struct nxcc_host *host, const char *path);
    /* Returns this command's use of `path`, such as "the input m.hlo", or NULL. Call it before
     * removing a file. */
    const char *(*use_of_file)(struct nxcc_host *host, const char *path);
    /* Starts a tool without blocking. Never returns NULL: a tool that cannot start has the ending
     * NXCC_TOOL_NOT_STARTED. `tool` and its strings need not outlive the call. nxcc does not
     * diagnose the tool's termination; the command must check it. Use each process from one thread
     * at a time. */
    struct nxcc_process *(*start_tool)(struct nxcc_host *host, const struct nxcc_tool *tool);
    /* Reads the output of `processes` and calls their callbacks until one has terminated, and
     * returns its index. NULL entries are skipped. Returns -1 if all entries are NULL, or after a
     * timeout of `seconds` unless that is negative. Limits are also enforced between calls, but
     * output is not read. */
    int (*wait_tools)(struct nxcc_host *host, struct nxcc_process *const *processes, size_t count,
                      double seconds);
    /* Signals a tool to stop, without blocking. wait_tools() reports its termination. */
    void (*cancel_tool)(struct nxcc_host *host, struct nxcc_process *process, enum nxcc_cancel how);
    /* Frees `process`, after killing it if it is still running. `process` may be NULL. */
    void (*release_tool)(struct nxcc_host *host, struct nxcc_process *process);
    /* The absolute path of the running nxcc, for a command whose tools are nxcc's commands. */
    const char *program_path;
    /* Returns the bytes available without swapping, within the limits of the machine and this
     * process's cgroups. */
    uint64_t (*available_memory)(struct nxcc_host *host);

    /* Declares a lock file to remove when the command terminates, unless another run holds it by
     * then. Call it before creating the file. The file is removed if it contains exactly `text`,
     * which must be under 256 bytes and unique to this run; or, if `text` is NULL, if no process
     * holds a flock() on it. */
    void (*declare_lock)(struct nxcc_host *host, const char *path, const char *text);
    /* If the command then fails, nxcc prints `failure` as its diagnosis, and writes it to the
     * report. It supplements the diagnosis of a tool's termination. The strings are copied; a later
     * call replaces them. */
    void (*explain_failure)(struct nxcc_host *host, const struct nxcc_failure *failure);
};

/* ---- Plugin entry points ---- */

/* Required. Returns the command's name, which is independent of the file name. */
NXCC_EXPORT const char *get_command_name(void);
/* Required. argv[0] is the command's name. Returns the exit status. */
NXCC_EXPORT int run_command(struct nxcc_host *host, int argc, char **argv);
/* Optional. */
NXCC_EXPORT const struct nxcc_command_info *get_command_info(void);

#ifdef __cplusplus
}
#endif

#endif
