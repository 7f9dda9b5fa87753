#include "trace.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Further executions are dropped until the client fetches the events. */
constexpr size_t MAX_SPAN_COUNT = 1 << 19;
constexpr uint64_t ALL_CORES = UINT64_MAX;

struct nrt_trace_config {
    bool is_core_disabled[EMULATOR_MAX_CORE_COUNT];
};

struct nrt_trace_fetch_options {
    uint64_t core_index;
};

/* One execution, which is reported as a start event and a stop event. */
struct span {
    uint64_t tracking_id, core_index, start_time, stop_time;
};

atomic_bool is_tracing;

static pthread_mutex_t trace_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct nrt_trace_config config;
    struct span *spans; /* MAX_SPAN_COUNT entries while the trace runs, else null */
    size_t span_count;
    uint64_t last_tracking_id;
} trace;

void lock_trace(void)
{
    pthread_mutex_lock(&trace_mutex);
}

void unlock_trace(void)
{
    pthread_mutex_unlock(&trace_mutex);
}

void end_traced_execution(size_t core_index, uint64_t start_time)
{
    uint64_t stop_time = nx_get_monotonic_ns();
    lock_trace();
    if (trace.spans && trace.span_count < MAX_SPAN_COUNT &&
        !trace.config.is_core_disabled[core_index])
        trace.spans[trace.span_count++] =
            (struct span){++trace.last_tracking_id, core_index, start_time, stop_time};
    unlock_trace();
}

/* ---- Starting and stopping ---- */

enum nrt_status nrt_sys_trace_config_allocate(struct nrt_trace_config **config)
{
    if (!config)
        return reject_null(__func__, "config");
    *config = calloc(1, sizeof **config);
    return *config ? NRT_SUCCESS : report_out_of_memory(__func__);
}

void nrt_sys_trace_config_free(struct nrt_trace_config *config)
{
    free(config);
}

void nrt_sys_trace_config_set_capture_enabled_for_nc(struct nrt_trace_config *config,
                                                     uint32_t core_index, bool is_enabled)
{
    if (config && core_index < EMULATOR_MAX_CORE_COUNT)
        config->is_core_disabled[core_index] = !is_enabled;
}

enum nrt_status nrt_sys_trace_start(struct nrt_trace_config *config)
{
    lock_trace();
    if (!trace.spans)
        trace.spans = malloc(MAX_SPAN_COUNT * sizeof *trace.spans);
    trace.config = config ? *config : (struct nrt_trace_config){};
    bool is_started = is_tracing = trace.spans != nullptr;
    unlock_trace();
    return is_started ? NRT_SUCCESS : report_out_of_memory(__func__);
}

enum nrt_status nrt_sys_trace_stop(void)
{
    lock_trace();
    is_tracing = false;
    free(trace.spans);
    trace.spans = nullptr;
    trace.span_count = 0;
    unlock_trace();
    return NRT_SUCCESS;
}

/* ---- Fetching ---- */

enum nrt_status nrt_sys_trace_fetch_options_allocate(struct nrt_trace_fetch_options **options)
{
    if (!options)
        return reject_null(__func__, "options");
    *options = malloc(sizeof **options);
    if (!*options)
        return report_out_of_memory(__func__);
    (*options)->core_index = ALL_CORES;
    return NRT_SUCCESS;
}

void nrt_sys_trace_fetch_options_free(struct nrt_trace_fetch_options *options)
{
    free(options);
}

void nrt_sys_trace_fetch_options_set_nc_idx(struct nrt_trace_fetch_options *options,
                                            uint64_t core_index)
{
    if (options)
        options->core_index = core_index;
}

static void print_event(FILE *stream, const char *separator, const struct span *span,
                        const char *phase, uint64_t time)
{
    fprintf(stream,
            "%s{\"event_type\":\"nc_exec_running\",\"phase\":\"%s\",\"tracking_id\":%" PRIu64
            ",\"nc_idx\":%" PRIu64 ",\"timestamp_ns\":%" PRIu64
            ",\"data\":{\"nc_timestamp_ns\":%" PRIu64 "}}",
            separator, phase, span->tracking_id, span->core_index, time, time);
}

/* Prints the spans of `core_index`, and removes them from the trace. */
static void drain_spans(FILE *stream, uint64_t core_index)
{
    size_t retained_count = 0;
    fputs("{\"events\":[", stream);
    for (size_t i = 0; i < trace.span_count; i++) {
        const struct span *span = &trace.spans[i];
        if (core_index != ALL_CORES && span->core_index != core_index) {
            trace.spans[retained_count++] = *span;
            continue;
        }
        print_event(stream, i > retained_count ? "," : "", span, "start", span->start_time);
        print_event(stream, ",", span, "stop", span->stop_time);
    }
    fputs("]}", stream);
    trace.span_count = retained_count;
}

enum nrt_status nrt_sys_trace_fetch_events(char **json, size_t *size,
                                           const struct nrt_trace_fetch_options *options)
{
    if (!json || !size)
        return reject_null(__func__, json ? "size" : "json");
    FILE *stream = open_memstream(json, size);
    if (!stream)
        return report_out_of_memory(__func__);
    lock_trace();
    drain_spans(stream, options ? options->core_index : ALL_CORES);
    unlock_trace();
    bool has_error = ferror(stream);
    if (fclose(stream) == 0 && !has_error)
        return NRT_SUCCESS;
    free(*json);
    *json = nullptr;
    return report_out_of_memory(__func__);
}

void nrt_sys_trace_buffer_free(char *json)
{
    free(json);
}
