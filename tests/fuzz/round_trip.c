#include "round_trip.h"

#include "hlo/io.h"
#include "hlo/verify.h"
#include "import/read.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void require_true(bool condition, const char *message, const char *detail)
{
    if (condition)
        return;
    fprintf(stderr, "%s\n%s\n", message, detail);
    abort();
}

static void check_message(const struct nx_error *error)
{
    require_true(strstr(error->message, "case") != nullptr, "the error names no file",
                 error->message);
    require_true(!error->internal, "the error is an internal one", error->message);
    for (const char *cursor = error->message; *cursor; cursor++)
        require_true((unsigned char)*cursor >= ' ' || *cursor == '\n',
                     "the error contains a control character", "");
}

static struct hlo_module *read_back(struct nx_arena *arena, struct nx_bytes bytes)
{
    struct nx_error error;
    struct hlo_module *module = read_model_bytes(arena, bytes, "written", &error);
    require_true(module != nullptr, "the written module cannot be read", error.message);
    return module;
}

static void require_same(struct nx_bytes a, struct nx_bytes b, const char *message,
                         const char *text)
{
    require_true(a.size == b.size && memcmp(a.data, b.data, a.size) == 0, message, text);
}

[[nodiscard]] static bool run_round_trip(struct nx_arena *arena, void *context,
                                         struct nx_error *error)
{
    const struct hlo_module *module =
        read_model_bytes(arena, *(struct nx_bytes *)context, "case", error);
    if (!module) {
        check_message(error);
        return true;
    }
    struct nx_bytes text = hlo_write_text(arena, module), binary = hlo_write_binary(arena, module);
    const char *module_text = (const char *)text.data;
    /* Any module can be written, but only a valid one must round-trip. */
    if (!hlo_verify_module(module, nullptr, error))
        return true;
    const struct hlo_module *from_binary = read_back(arena, binary);
    require_same(binary, hlo_write_binary(arena, from_binary), "the binary changed", module_text);
    require_same(text, hlo_write_text(arena, from_binary),
                 "the text differs after a binary round trip", module_text);
    require_same(text, hlo_write_text(arena, read_back(arena, text)), "the text changed",
                 module_text);
    return true;
}

void check_round_trip(struct nx_bytes bytes)
{
    struct nx_error error;
    require_true(nx_run_guarded(run_round_trip, &bytes, &error), "a small input exhausted memory",
                 error.message);
}
