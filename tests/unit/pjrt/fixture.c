#include "fixture.h"

struct call_result call_slot(enum slot slot, void *arguments)
{
    pjrt_function *const *slots = GetPjrtApi()->slots;
    struct pjrt_error *error = slots[slot](arguments);
    if (!error)
        return (struct call_result){0, ""};
    struct pjrt_int_args code = {{sizeof code, nullptr}, {error}, 0};
    struct pjrt_list_args message = {{sizeof message, nullptr}, {error}, nullptr, 0};
    ck_assert_ptr_null(slots[ERROR_GET_CODE](&code));
    ck_assert_ptr_null(slots[ERROR_MESSAGE](&message));
    struct call_result result = {code.value, nx_strndup(test_arena, message.items, message.count)};
    struct pjrt_object_args destruction = {{sizeof destruction, nullptr}, {error}};
    slots[ERROR_DESTROY](&destruction);
    return result;
}

struct pjrt_client *get_client()
{
    struct pjrt_create_client_args args = {};
    CALL(CLIENT_CREATE, &args);
    return args.client;
}

struct pjrt_device *get_device(int32_t id)
{
    struct pjrt_lookup_args args = {.self.client = get_client(), .id = id};
    CALL(CLIENT_LOOKUP_DEVICE, &args);
    return args.device;
}
