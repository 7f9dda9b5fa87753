/* The library through which the Python module uses the engine and the emulator in its own process.
 * python/nxcc/_bridge.py calls these functions through ctypes, with the GIL held. A failure raises
 * RuntimeError. A result with structure is a str of JSON. */
#pragma once

#include "base/json.h"
#include "cpython.h"

#define BRIDGE_EXPORT [[gnu::visibility("default")]]

struct bridge_program;
struct engine_buffer;

/* Loads the host NEFF at `path`. */
BRIDGE_EXPORT struct bridge_program *nxcc_load_program(const char *path);
BRIDGE_EXPORT void nxcc_free_program(struct bridge_program *program);
/* Returns {"rank_count", "inputs", "outputs"}. Each input and output has "name", "label", "dtype"
 * and "shape". */
BRIDGE_EXPORT PyObject *nxcc_describe_program(const struct bridge_program *program);
/* Returns the indices of the inputs that `key` matches. */
BRIDGE_EXPORT PyObject *nxcc_find_inputs(const struct bridge_program *program, const char *key);
/* Returns uninitialized memory for an output, whose address is stored in `*data`. The engine caches
 * freed buffers, so a repeated call takes no page faults. A program must have been loaded. */
BRIDGE_EXPORT struct engine_buffer *nxcc_allocate_buffer(size_t size, void **data);
BRIDGE_EXPORT void nxcc_free_buffer(struct engine_buffer *buffer);
/* Executes `program` without the GIL. `inputs` and `outputs` are lists of contiguous, aligned
 * arrays for each rank in turn. Returns false if SIGINT cancelled the execution, which is possible
 * only if `is_interruptible`. Only the main thread may set that. */
BRIDGE_EXPORT bool nxcc_execute_program(const struct bridge_program *program, PyObject *inputs,
                                        PyObject *outputs, bool is_interruptible);

/* Creates a workspace in the empty `directory`. `flags` is a list of bytes objects, and
 * `capture_directory` may be null. Returns the "NAME=VALUE" settings of the environment, with each
 * byte as one character, since they need not be UTF-8. */
BRIDGE_EXPORT PyObject *nxcc_start_emulation(const char *directory, const char *nxcc_path,
                                             const char *adapter_directory, PyObject *flags,
                                             size_t core_count, bool is_strict,
                                             const char *capture_directory);
/* Returns {"summary", "text"} for the emulation that the environment names. */
BRIDGE_EXPORT PyObject *nxcc_summarize_emulation();

/* ---- For the bridge's own files ---- */

typedef json_t *bridge_json_function(struct nx_arena *arena, const void *context,
                                     struct nx_error *error);

void bridge_raise_error(const struct nx_error *error);
/* Runs `function`, which returns a new reference or fails, in a guard. Returns the text of its
 * result, or raises its error and returns null. */
PyObject *bridge_call_json_function(bridge_json_function *function, const void *context);
