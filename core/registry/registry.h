/* Plugin discovery, and the table of commands. Plugin code runs only in child processes. */
#pragma once

#include "base/isolate.h"
#include "base/list.h"
#include "registry/loader.h"

#include <uthash.h>

enum plugin_state { PLUGIN_LOADED, PLUGIN_SHADOWED, PLUGIN_REJECTED };

/* The strings may hold any bytes, except for `command` and `summary`. */
struct plugin_file {
    const char *path, *directory;
    enum plugin_state state;
    unsigned abi;                  /* 0 if not known */
    const char *command, *summary; /* NULL if rejected; the summary is optional */
    bool hidden;
    const struct plugin_file *shadowed_by; /* if shadowed */
    const char *reason, *hint;             /* if rejected; the hint is optional */
    UT_hash_handle hh;
};

struct registry {
    struct nx_arena *arena;
    const char *const *directories;      /* in order of precedence; ends with NULL */
    NX_LIST(struct plugin_file *) files; /* after a scan: by directory, then by name */
    struct plugin_file *commands;        /* the hash table of loaded files, sorted by command */
};

/* Returns a registry with the plugin directories, not yet scanned. */
struct registry *registry_new(struct nx_arena *arena);
/* Returns the first NAME.so, unloaded, or NULL. It has precedence if it provides the command
 * `name`. */
struct plugin_file *registry_find_by_file_name(const struct registry *registry, const char *name);
/* Loads `file` in a child process, and records its state and metadata. */
void registry_probe(const struct registry *registry, struct plugin_file *file);
/* Probes every file except `rejected`, an optional file that has already failed to load. */
void registry_scan(struct registry *registry, struct plugin_file *rejected);
/* After a scan: the file that provides a command, or NULL. */
struct plugin_file *registry_find(const struct registry *registry, const char *command);

/* Returns true if `name` ends in .so; other files are never loaded. */
bool registry_is_plugin_name(const char *name);
/* Rejects a file for the reason in `error`. */
void registry_reject(struct nx_arena *arena, struct plugin_file *file,
                     const struct nx_error *error);
/* Fills `error` for a process that terminated while loading a plugin. `code` is its exit status or
 * signal. */
void registry_explain_load_failure(enum isolated_termination termination, int code,
                                   struct nx_error *error);

/* Loads `file` in a child process, calls `describe` there, and returns its text, or NULL if the
 * child failed. Use it to read a plugin's flag table. */
typedef const char *plugin_describer(struct nx_arena *arena, const struct plugin *plugin,
                                     void *context);
[[nodiscard]] const char *registry_describe(struct nx_arena *arena, const struct plugin_file *file,
                                            plugin_describer *describe, void *context);
