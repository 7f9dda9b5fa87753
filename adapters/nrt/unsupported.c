/* Functions that clients import, but that need Neuron hardware or other processes. The ABI has no
 * status for an unsupported function, so each returns NRT_FAILURE. */
#include "log.h"

#include <stdatomic.h>

static const char no_collectives[] = "collectives across processes are not supported";
static const char no_profiler[] = "the device profiler needs Neuron hardware, and is not supported";
static const char no_breakdown[] =
    "the memory breakdown is not supported; nrt_get_vnc_memory_stats() has the total";

/* The function reads no argument, so it declares none. It logs only its first call, because a
 * client may ignore the status and call it at every step. */
#define DEFINE_UNSUPPORTED(function, reason)                                                       \
    [[gnu::visibility("default")]] enum nrt_status function(void);                                 \
    enum nrt_status function(void)                                                                 \
    {                                                                                              \
        static atomic_flag is_logged = ATOMIC_FLAG_INIT;                                           \
        return atomic_flag_test_and_set(&is_logged)                                                \
                   ? NRT_FAILURE                                                                   \
                   : log_failure(#function, NRT_FAILURE, "%s", reason);                            \
    }

DEFINE_UNSUPPORTED(nrt_cc_create_stream, no_collectives)
DEFINE_UNSUPPORTED(nrta_cc_prepare, no_collectives)
DEFINE_UNSUPPORTED(nrta_cc_schedule, no_collectives)

DEFINE_UNSUPPORTED(nrt_get_memory_usage_breakdown, no_breakdown)
DEFINE_UNSUPPORTED(nrt_memory_usage_breakdown_free, no_breakdown)

DEFINE_UNSUPPORTED(nrt_profile_start, no_profiler)
DEFINE_UNSUPPORTED(nrt_profile_stop, no_profiler)
DEFINE_UNSUPPORTED(nrt_inspect_begin_with_options, no_profiler)
DEFINE_UNSUPPORTED(nrt_inspect_config_allocate, no_profiler)
DEFINE_UNSUPPORTED(nrt_inspect_config_free, no_profiler)
DEFINE_UNSUPPORTED(nrt_inspect_config_set_activity, no_profiler)
DEFINE_UNSUPPORTED(nrt_inspect_config_set_capture_enabled_for_nc, no_profiler)
DEFINE_UNSUPPORTED(nrt_inspect_config_set_defaults, no_profiler)
DEFINE_UNSUPPORTED(nrt_inspect_config_set_enable_inspect, no_profiler)
DEFINE_UNSUPPORTED(nrt_inspect_config_set_inspect_device_profile_mode, no_profiler)
DEFINE_UNSUPPORTED(nrt_inspect_config_set_live_export_enabled, no_profiler)
DEFINE_UNSUPPORTED(nrt_inspect_config_set_neff_cache_dir, no_profiler)
DEFINE_UNSUPPORTED(nrt_inspect_config_set_output_dir, no_profiler)
DEFINE_UNSUPPORTED(nrt_inspect_config_set_staging_arena_mb, no_profiler)
DEFINE_UNSUPPORTED(nrt_inspect_config_set_sys_trace_max_events_per_nc, no_profiler)
DEFINE_UNSUPPORTED(nrt_inspect_export, no_profiler)
DEFINE_UNSUPPORTED(nrt_inspect_get_instance_output_dir, no_profiler)
DEFINE_UNSUPPORTED(nrt_inspect_precache_disable, no_profiler)
DEFINE_UNSUPPORTED(nrt_inspect_precache_enable, no_profiler)
DEFINE_UNSUPPORTED(nrt_inspect_stop, no_profiler)

/* A single rank has nothing to wait for. */
enum nrt_status nrt_barrier(int32_t, uint32_t, uint32_t rank_count)
{
    if (rank_count == 1)
        return NRT_SUCCESS;
    return log_failure(__func__, NRT_FAILURE, "%s, and the barrier has %u ranks", no_collectives,
                       rank_count);
}
