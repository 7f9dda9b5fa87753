#include "binary/sharding.h"

#include "hlo.pb-c.h"
#include "hlo/sharding.h"
#include "hlo/wire.h"

#include <stdckdint.h>
#include <string.h>

/* Clears `is_lossless` if text cannot represent all of `message`. Tuples cannot be nested. */
[[nodiscard]] static bool decode_sharding(struct nx_arena *arena, struct nx_bytes message,
                                          bool is_leaf, struct hlo_sharding *out, bool *is_lossless)
{
    static const int64_t replicated = HLO_SHARDING_REPLICATED;
    const Wire__Sharding *decoded =
        wire_unpack_message(arena, &wire__sharding__descriptor, message);
    if (!decoded)
        return false;
    bool is_known = decoded->type >= 0 && decoded->type < HLO_SHARDING_KIND_COUNT &&
                    decoded->named.len == 0 && !(is_leaf && decoded->type == HLO_SHARDING_TUPLE);
    *is_lossless &= is_known && decoded->base.n_unknown_fields == 0;
    *out = (struct hlo_sharding){
        .kind = is_known ? (enum hlo_sharding_kind)decoded->type : HLO_SHARDING_UNKNOWN,
        .grid = REPEATED(decoded, grid),
        .last_kinds = decoded->replicate_last ? (struct hlo_ints){&replicated, 1}
                                              : REPEATED(decoded, last_kinds),
        .devices = {REPEATED(decoded, reshape_dims), REPEATED(decoded, transpose_perm),
                    REPEATED(decoded, devices)},
        .group_id = decoded->group_id,
    };
    if (decoded->is_group)
        out->group = decoded->group_type ? HLO_SHARD_LIKE : HLO_SHARD_AS;
    for (size_t i = 0; out->kind == HLO_SHARDING_TUPLE && i < decoded->n_leaves; i++) {
        struct hlo_sharding leaf;
        if (!decode_sharding(arena, wire_data_to_bytes(decoded->leaves[i]), true, &leaf,
                             is_lossless))
            return false;
        NX_PUSH(arena, &out->leaves, leaf);
    }
    return true;
}

bool hlo_decode_sharding(struct nx_arena *scratch, struct nx_arena *arena, struct nx_bytes message,
                         struct hlo_instruction *instruction, struct nx_error *error)
{
    struct hlo_sharding sharding;
    bool is_lossless = true;
    if (!decode_sharding(scratch, message, false, &sharding, &is_lossless))
        return nx_fail(error, "expected a sharding, found malformed data");
    const char *text = hlo_sharding_to_text(scratch, &sharding);
    hlo_set_bytes(arena, instruction, HLO_ATTR_SHARDING, text, strlen(text));
    if (!is_lossless)
        hlo_set_bytes(arena, instruction, HLO_ATTR_SHARDING_MESSAGE, message.data, message.size);
    return true;
}

struct nx_bytes hlo_serialize_sharding(struct nx_arena *arena, const struct hlo_sharding *sharding)
{
    Wire__Sharding out = WIRE__SHARDING__INIT;
    out.type = sharding->kind;
    struct hlo_ints single_device = HLO_INTS(1), identity = HLO_INTS(0);
    SET_REPEATED(&out, grid,
                 sharding->kind == HLO_SHARDING_MAXIMAL ? single_device : sharding->grid);
    SET_REPEATED(&out, devices, sharding->devices.ids);
    SET_REPEATED(&out, reshape_dims, sharding->devices.dims);
    /* XLA requires a permutation, but text omits an identity permutation. */
    struct hlo_ints permutation = sharding->devices.permutation;
    if (permutation.count == 0 && sharding->devices.dims.count > 0) {
        int64_t product = 1;
        for (size_t i = 0; i < sharding->devices.dims.count; i++)
            /* Wraps only for a sharding that hlo_check_shardings() rejects. */ (void)ckd_mul(
                &product, product, sharding->devices.dims.items[i]);
        out.reshape_dims = nx_copy_array(arena, &product, 1, sizeof product);
        out.n_reshape_dims = 1;
        permutation = identity;
    }
    SET_REPEATED(&out, transpose_perm, permutation);
    out.replicate_last = hlo_ints_equal(sharding->last_kinds, HLO_INTS(HLO_SHARDING_REPLICATED));
    if (!out.replicate_last)
        SET_REPEATED(&out, last_kinds, sharding->last_kinds);
    out.is_group = sharding->group != HLO_SHARD_UNGROUPED;
    out.group_id = sharding->group_id;
    out.group_type = sharding->group == HLO_SHARD_LIKE;
    out.n_leaves = sharding->leaves.count;
    out.leaves = NX_NEW(arena, ProtobufCBinaryData, out.n_leaves);
    for (size_t i = 0; i < out.n_leaves; i++)
        out.leaves[i] =
            wire_bytes_to_data(hlo_serialize_sharding(arena, &sharding->leaves.items[i]));
    return wire_pack_message(arena, &out.base);
}

struct nx_bytes hlo_encode_sharding(struct nx_arena *arena,
                                    const struct hlo_instruction *instruction)
{
    struct nx_bytes message = hlo_get_bytes(instruction, HLO_ATTR_SHARDING_MESSAGE);
    if (message.size > 0)
        return message;
    struct hlo_sharding sharding = {.kind = HLO_SHARDING_UNKNOWN};
    /* A parse failure leaves `sharding` as HLO_SHARDING_UNKNOWN. */
    (void)hlo_parse_sharding(arena, hlo_get_bytes(instruction, HLO_ATTR_SHARDING), &sharding);
    return hlo_serialize_sharding(arena, &sharding);
}
