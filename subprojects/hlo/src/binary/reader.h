/* Internal interface of the binary reader. The first error is sticky: after it, reader_read_field()
 * returns false for every message. */
#pragma once

#include "binary/memo.h"
#include "hlo.pb-c.h"
#include "hlo/reading.h"
#include "hlo/wire.h"

struct reader {
    struct nx_bytes file;
    const char *file_name;
    struct nx_arena *arena;   /* the module's */
    struct nx_arena *scratch; /* freed after reading */
    struct nx_error *error;
    bool failed;

    struct memo opcodes, shapes, origins, attributes;
    struct hlo_frames frames;
    struct nx_text frontend, settings; /* of the module */
    NX_LIST(struct nx_bytes) payloads;
    size_t expanded_ranks, payload_bytes;
};

/* Both return false. reader_locate_error() adds the byte offset to an error that is already set. */
bool reader_fail(struct reader *r, const uint8_t *position, const char *format, ...)
    NX_PRINTF(3, 4);
bool reader_locate_error(struct reader *r, const uint8_t *position);

void reader_fail_malformed(struct reader *r, const struct wire_cursor *cursor,
                           const struct wire_field *field, const char *description);

/* Reads the next field. `description` names the message in errors, such as "an instruction". */
[[gnu::always_inline]] static inline bool reader_read_field(struct reader *r,
                                                            struct wire_cursor *cursor,
                                                            struct wire_field *field,
                                                            const char *description)
{
    if (r->failed || cursor->position == cursor->end)
        return false;
    if (wire_read_field(cursor, field))
        return true;
    reader_fail_malformed(r, cursor, field, description);
    return false;
}

/* Both set `r->failed` if `field` has a different wire type. */
struct nx_bytes reader_get_bytes(struct reader *r, const struct wire_field *field);
int64_t reader_get_integer(struct reader *r, const struct wire_field *field);
/* Appends the values of a repeated field, packed or not, to `list`. */
void reader_append_integers(struct reader *r, const struct wire_field *field, hlo_int_list *list);

/* If either of the next two fails, the caller adds the byte offset to the error. */
[[nodiscard]] bool hlo_decode_opcode(struct reader *r, struct nx_bytes name, enum hlo_opcode *out);
[[nodiscard]] const struct hlo_shape *hlo_try_decode_shape(struct reader *r,
                                                           struct nx_bytes message);
/* The following functions return NULL or false after an error. */
[[nodiscard]] const struct hlo_shape *hlo_decode_shape(struct reader *r, struct nx_bytes message);
[[nodiscard]] const struct hlo_origin *hlo_decode_origin(struct reader *r, struct nx_bytes message);
/* Also returns NULL if the producer elided the values. */
[[nodiscard]] const void *const *hlo_decode_literal(struct reader *r, struct nx_bytes message,
                                                    const struct hlo_shape *shape);

/* Decodes the literal of a custom call, whose shape is independent of the instruction's. */
void hlo_decode_shaped_literal(struct reader *r, struct nx_bytes message,
                               struct hlo_instruction *instruction);
/* Returns the attributes as entries, allocated in `r->scratch`. */
struct nx_bytes hlo_decode_frontend(struct reader *r, const Wire__Frontend *decoded);

/* Decodes one module-level `field`. Ignores the fields that nxcc does not use. */
void hlo_decode_setting(struct reader *r, struct hlo_module *module,
                        const struct wire_field *field);

/* `fields` holds the attribute fields. On failure, the caller adds the byte offset to the error. */
[[nodiscard]] bool hlo_decode_attributes(struct reader *r, struct nx_bytes fields,
                                         struct hlo_instruction *instruction);
