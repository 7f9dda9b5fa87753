/* Describes the virtual instance. All but the memory statistics work before nrt_init(). */
#include "runtime.h"

#include "base/number.h"

#include <stdio.h>
#include <stdlib.h>

/* Instance sizes, indexed by their value in the ABI. The value after the last means unknown. */
static const char *const instance_sizes[] = {"xlarge",   "2xlarge",  "4xlarge",
                                             "6xlarge",  "8xlarge",  "24xlarge",
                                             "32xlarge", "48xlarge", "3xlarge"};

static uint32_t get_instance_family(const struct target *target)
{
    if (strcmp(target->name, "inf2") == 0)
        return 4;
    return target->generation == TARGET_TRN1 ? 2 : target->generation == TARGET_TRN2 ? 5 : 14;
}

static uint32_t get_instance_size(const struct target *target)
{
    const char *instance_type = getenv("NEURON_RT_FAKE_INSTANCE_TYPE");
    const char *dot = instance_type ? strchr(instance_type, '.') : nullptr;
    const char *name = dot ? dot + 1 : get_instance_family(target) == 2 ? "32xlarge" : "48xlarge";
    uint32_t size = 0;
    while (size < NX_COUNT(instance_sizes) && strcmp(instance_sizes[size], name) != 0)
        size++;
    return size;
}

/* Returns null after logging the error. */
[[nodiscard]] static const struct emulator_topology *get_topology(const char *function)
{
    struct nx_error error;
    struct emulator_session *session =
        runtime.state == RUNTIME_OPEN ? runtime.session : emulator_refresh_session(&error);
    if (!session)
        (void)log_engine_error(function, NRT_INVALID, &error);
    return session ? emulator_get_topology(session) : nullptr;
}

[[nodiscard]] static enum nrt_status get_core_count(const char *function, bool is_visible_only,
                                                    uint32_t *count)
{
    if (!count)
        return reject_null(function, "count");
    const struct emulator_topology *topology = get_topology(function);
    if (!topology)
        return NRT_INVALID;
    *count = (uint32_t)(is_visible_only ? topology->core_count : topology->total_core_count);
    return NRT_SUCCESS;
}

enum nrt_status nrt_get_total_nc_count(uint32_t *count)
{
    return get_core_count(__func__, false, count);
}

enum nrt_status nrt_get_total_vnc_count(uint32_t *count)
{
    return get_core_count(__func__, false, count);
}

enum nrt_status nrt_get_visible_nc_count(uint32_t *count)
{
    return get_core_count(__func__, true, count);
}

enum nrt_status nrt_get_visible_vnc_count(uint32_t *count)
{
    return get_core_count(__func__, true, count);
}

enum nrt_status nrt_get_version(struct nrt_version *version, size_t size)
{
    static const struct nrt_version abi_version = {
        .major = 2, .detail = "the host runtime of nxcc " NXCC_VERSION};
    if (!version)
        return reject_null(__func__, "version");
    memcpy(version, &abi_version, NX_MIN(size, sizeof abi_version));
    return NRT_SUCCESS;
}

enum nrt_status nrt_get_instance_info(struct nrt_instance_info *info, size_t size)
{
    if (!info)
        return reject_null(__func__, "info");
    const struct emulator_topology *topology = get_topology(__func__);
    if (!topology)
        return NRT_INVALID;
    struct nrt_instance_info value = {.family = get_instance_family(&topology->target),
                                      .size = get_instance_size(&topology->target),
                                      .device_revision = "host"};
    snprintf(value.arch_name, sizeof value.arch_name, "%s", topology->target.arch);
    memcpy(info, &value, NX_MIN(size, sizeof value));
    return NRT_SUCCESS;
}

enum nrt_status nrt_get_vnc_memory_stats(uint32_t core_index, struct nrt_memory_stats *stats,
                                         size_t size, size_t *written_size)
{
    RETURN_IF_ERROR(check_core_index(__func__, core_index));
    if (!stats)
        return reject_null(__func__, "stats");
    const struct emulator_topology *topology = emulator_get_topology(runtime.session);
    struct engine_memory_stats account = engine_get_memory_stats(runtime.client, core_index);
    /* The ABI reports the limit for the default LNC, and clients scale it to the active one. */
    struct nrt_memory_stats value = {account.in_use_bytes, topology->target.core_memory};
    size = NX_MIN(size, sizeof value);
    memcpy(stats, &value, size);
    if (written_size)
        *written_size = size;
    return NRT_SUCCESS;
}

enum nrt_status nrt_debug_log_oom_report(uint32_t core_index)
{
    RETURN_IF_ERROR(check_core_index(__func__, core_index));
    struct engine_memory_stats account = engine_get_memory_stats(runtime.client, core_index);
    return log_failure(__func__, NRT_SUCCESS, "core %u uses %s of %s; its peak was %s", core_index,
                       nx_format_size(account.in_use_bytes).text,
                       nx_format_size(account.limit_bytes).text,
                       nx_format_size(account.peak_bytes).text);
}
