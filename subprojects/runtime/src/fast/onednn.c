/* An operation consists of a oneDNN primitive and a reorder of the weights into that primitive's
 * layout. Both are created once. Versions 2 and 3 differ only in their layout and convolution
 * descriptors. */
#include "fast/onednn.h"

#include <dlfcn.h>
#include <oneapi/dnnl/dnnl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* clang-format off */
#if DNNL_VERSION_MAJOR == 2
#define VERSIONED_FUNCTIONS(X) \
    X(memory_desc_init_by_strides) X(memory_desc_init_by_tag) X(primitive_desc_create) \
    X(dilated_convolution_forward_desc_init)
typedef const dnnl_memory_desc_t *layout;
#else
#define VERSIONED_FUNCTIONS(X) \
    X(memory_desc_create_with_strides) X(memory_desc_create_with_tag) X(memory_desc_destroy) \
    X(convolution_forward_primitive_desc_create)
typedef const_dnnl_memory_desc_t layout;
#endif

#define FUNCTIONS(X) \
    VERSIONED_FUNCTIONS(X) X(version) X(engine_create) X(engine_destroy) \
    X(stream_create) X(stream_wait) X(stream_destroy) \
    X(memory_desc_get_size) X(memory_create) X(memory_destroy) \
    X(primitive_attr_create) X(primitive_attr_set_scratchpad_mode) X(primitive_attr_destroy) \
    X(reorder_primitive_desc_create) X(primitive_desc_query) X(primitive_desc_query_md) \
    X(primitive_desc_destroy) X(primitive_create) X(primitive_execute) X(primitive_destroy)
/* clang-format on */

static struct {
    bool loaded;
    struct nx_error error;
    void (*set_threads)(int); /* of its OpenMP, for the calling thread; NULL if it has none */
    int (*get_threads)(void);
#define X(name) typeof(dnnl_##name) *name;
    FUNCTIONS(X)
#undef X
} dnnl;

#define STRINGIFY(token) #token
#define STRINGIFY_VALUE(macro) STRINGIFY(macro)
/* Upstream's soname has the major version. Debian 13's also has the minor one: libdnnl.so.3.6. */
#define MAJOR_SONAME "libdnnl.so." STRINGIFY_VALUE(DNNL_VERSION_MAJOR)
#define MINOR_SONAME MAJOR_SONAME "." STRINGIFY_VALUE(DNNL_VERSION_MINOR)

#define OK(call) ((dnnl.call) == dnnl_success)

enum layout_index {
    INPUT,
    WEIGHTS,
    OUTPUT,
    ANY_WEIGHTS,
    DESCRIBED,
    PACKED = DESCRIBED,
    SCRATCH,
    LAYOUT_COUNT
};

struct rt_onednn {
    dnnl_engine_t engine;
    dnnl_primitive_attr_t attributes;
    dnnl_primitive_desc_t description;
    dnnl_primitive_t convolution, reorder;
    dnnl_memory_desc_t described[DESCRIBED];
    layout layouts[LAYOUT_COUNT];
};

/* The library is never closed, because its generated code outlives any one program. */
[[nodiscard]] static bool open_library(struct nx_error *error)
{
    constexpr int OPEN_FLAGS = RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE;
    void *library = dlopen(MAJOR_SONAME, OPEN_FLAGS);
    if (!library) {
        nx_fail(error, "cannot load oneDNN: %s", dlerror());
        library = dlopen(MINOR_SONAME, OPEN_FLAGS);
    }
    if (!library)
        return false;
    bool complete = true;
#define X(name) complete = complete && (dnnl.name = dlsym(library, "dnnl_" #name));
    FUNCTIONS(X)
#undef X
    if (!complete)
        return nx_fail(error, "cannot load oneDNN: %s", dlerror());
    if (dnnl.version()->cpu_runtime == DNNL_RUNTIME_OMP) {
        dnnl.get_threads = dlsym(library, "omp_get_max_threads");
        dnnl.set_threads = dnnl.get_threads ? dlsym(library, "omp_set_num_threads") : nullptr;
    }
    if (!dnnl.set_threads && dnnl.version()->cpu_runtime != DNNL_RUNTIME_SEQ)
        return nx_fail(error,
                       "this " MAJOR_SONAME " cannot be kept from starting threads of its own");
    return true;
}

static void load_library(void)
{
    dnnl.loaded = open_library(&dnnl.error);
    if (!dnnl.loaded)
        nx_set_hint(&dnnl.error,
                    "nxcc uses its own convolution kernels; to use oneDNN, install a " MAJOR_SONAME
                    " built for OpenMP");
}

[[nodiscard]] static bool load_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    return dnnl.loaded;
}

/* Sets the OpenMP thread count of the calling thread, which oneDNN reads both when it plans and
 * when it runs. Returns the previous count, which belongs to the application and must be restored.
 */
static int swap_thread_count(int thread_count)
{
    if (!dnnl.set_threads)
        return thread_count;
    int previous_count = dnnl.get_threads();
    dnnl.set_threads(thread_count);
    return previous_count;
}

bool rt_onednn_get_version(char *text, size_t size, struct nx_error *error)
{
    if (!load_once()) {
        *error = dnnl.error;
        return false;
    }
    const dnnl_version_t *version = dnnl.version();
    snprintf(text, size, "%d.%d.%d", version->major, version->minor, version->patch);
    return true;
}

struct window {
    dnnl_dims_t stride, gaps, padding;
};

/* If `strides` is null, oneDNN selects the layout. */
[[nodiscard]] static bool describe_array(struct rt_onednn *op, int layout_index, int rank,
                                         const dnnl_dims_t dims, const dnnl_dims_t strides)
{
    dnnl_memory_desc_t *descriptor = &op->described[layout_index];
#if DNNL_VERSION_MAJOR == 2
    op->layouts[layout_index] = descriptor;
    return strides
               ? OK(memory_desc_init_by_strides(descriptor, rank, dims, dnnl_f32, strides))
               : OK(memory_desc_init_by_tag(descriptor, rank, dims, dnnl_f32, dnnl_format_tag_any));
#else
    bool described =
        strides ? OK(memory_desc_create_with_strides(descriptor, rank, dims, dnnl_f32, strides))
                : OK(memory_desc_create_with_tag(descriptor, rank, dims, dnnl_f32,
                                                 dnnl_format_tag_any));
    op->layouts[layout_index] = *descriptor;
    return described;
#endif
}

[[nodiscard]] static bool describe_convolution(struct rt_onednn *op, const struct window *w)
{
    const layout *arrays = op->layouts;
#if DNNL_VERSION_MAJOR == 2
    dnnl_convolution_desc_t problem;
    return OK(dilated_convolution_forward_desc_init(&problem, dnnl_forward_inference,
                                                    dnnl_convolution_direct, arrays[INPUT],
                                                    arrays[ANY_WEIGHTS], nullptr, arrays[OUTPUT],
                                                    w->stride, w->gaps, w->padding, w->padding)) &&
           OK(primitive_desc_create(&op->description, &problem, op->attributes, op->engine,
                                    nullptr));
#else
    return OK(convolution_forward_primitive_desc_create(
        &op->description, op->engine, dnnl_forward_inference, dnnl_convolution_direct,
        arrays[INPUT], arrays[ANY_WEIGHTS], nullptr, arrays[OUTPUT], w->stride, w->gaps, w->padding,
        w->padding, op->attributes));
#endif
}

/* oneDNN's destructors all accept NULL. */
static void release_operation(void *resource)
{
    struct rt_onednn *op = resource;
    dnnl.primitive_destroy(op->reorder);
    dnnl.primitive_destroy(op->convolution);
    dnnl.primitive_desc_destroy(op->description);
    dnnl.primitive_attr_destroy(op->attributes);
#if DNNL_VERSION_MAJOR > 2
    for (int i = 0; i < DESCRIBED; i++)
        dnnl.memory_desc_destroy(op->described[i]);
#endif
    dnnl.engine_destroy(op->engine);
}

/* oneDNN counts dimensions as batch, feature, spatial; or as output feature, input feature,
 * spatial.
 */
[[nodiscard]] static bool describe_dense(struct rt_onednn *op, int layout_index,
                                         const struct rt_band *band)
{
    bool weights = layout_index == WEIGHTS;
    const int64_t *spatial = weights                 ? band->window
                             : layout_index == INPUT ? band->input
                                                     : band->output;
    dnnl_dims_t dims = {weights ? band->output_features : 1,
                        layout_index == OUTPUT ? band->output_features : band->input_features};
    dnnl_dims_t strides = {1, dims[0]};
    int64_t extent = dims[0] * dims[1];
    int rank = (int)band->rank + 2;
    for (int d = rank; d-- > 2; extent *= dims[d]) {
        dims[d] = spatial[d - 2];
        strides[d] = extent;
    }
    strides[0] = weights ? 1 : extent;
    /* Some oneDNN kernels use 32-bit indices. */
    return extent <= INT32_MAX / 8 && describe_array(op, layout_index, rank, dims, strides) &&
           (!weights || describe_array(op, ANY_WEIGHTS, rank, dims, nullptr));
}

[[nodiscard]] static bool build_convolution(struct rt_onednn *op, const struct rt_band *band)
{
    struct window window = {0};
    for (size_t d = 0; d < band->rank; d++) {
        window.stride[d] = band->stride[d];
        window.gaps[d] = band->dilation[d] - 1;
    }
    const char *implementation = nullptr;
    return describe_dense(op, INPUT, band) && describe_dense(op, WEIGHTS, band) &&
           describe_dense(op, OUTPUT, band) && OK(engine_create(&op->engine, dnnl_cpu, 0)) &&
           OK(primitive_attr_create(&op->attributes)) &&
           OK(primitive_attr_set_scratchpad_mode(op->attributes, dnnl_scratchpad_mode_user)) &&
           describe_convolution(op, &window) &&
           OK(primitive_desc_query(op->description, dnnl_query_impl_info_str, 0,
                                   &implementation)) &&
           !strstr(implementation, "ref") && !strstr(implementation, "gemm:") &&
           OK(primitive_create(&op->convolution, op->description));
}

[[nodiscard]] static bool build_reorder(struct rt_onednn *op)
{
    layout *arrays = op->layouts;
    arrays[PACKED] = dnnl.primitive_desc_query_md(op->description, dnnl_query_weights_md, 0);
    arrays[SCRATCH] = dnnl.primitive_desc_query_md(op->description, dnnl_query_scratchpad_md, 0);
    dnnl_primitive_desc_t reorder = nullptr;
    bool is_created = arrays[PACKED] && arrays[SCRATCH] &&
                      OK(reorder_primitive_desc_create(&reorder, arrays[WEIGHTS], op->engine,
                                                       arrays[PACKED], op->engine, nullptr)) &&
                      OK(primitive_create(&op->reorder, reorder));
    dnnl.primitive_desc_destroy(reorder);
    return is_created;
}

const struct rt_onednn *rt_onednn_prepare(struct nx_arena *arena, const struct rt_band *band,
                                          struct rt_onednn_memory_sizes *needs)
{
    if (!load_once())
        return nullptr;
    struct rt_onednn *op = NX_NEW(arena, struct rt_onednn, 1);
    nx_arena_own(arena, release_operation, op);
    int thread_count = swap_thread_count(1);
    bool is_built = build_convolution(op, band) && build_reorder(op);
    swap_thread_count(thread_count);
    if (!is_built)
        return nullptr;
    needs->weight_bytes = dnnl.memory_desc_get_size(op->layouts[PACKED]);
    needs->scratch_bytes = dnnl.memory_desc_get_size(op->layouts[SCRATCH]);
    return op;
}

struct argument {
    int role, layout;
    const void *data;
};

/* Each call creates its own stream and memory handles, so threads share only the primitive. */
[[nodiscard]] static bool execute_primitive(const struct rt_onednn *op, dnnl_primitive_t primitive,
                                            const struct argument *bindings, int count)
{
    dnnl_exec_arg_t arguments[LAYOUT_COUNT] = {{0}};
    dnnl_stream_t stream = nullptr;
    int thread_count = swap_thread_count(1);
    bool ready = OK(stream_create(&stream, op->engine, dnnl_stream_default_flags));
    for (int i = 0; ready && i < count; i++) {
        arguments[i].arg = bindings[i].role;
        ready = OK(memory_create(&arguments[i].memory, op->layouts[bindings[i].layout], op->engine,
                                 (void *)bindings[i].data));
    }
    bool succeeded = ready && OK(primitive_execute(primitive, stream, count, arguments)) &&
                     OK(stream_wait(stream));
    for (int i = 0; i < count; i++)
        dnnl.memory_destroy(arguments[i].memory);
    dnnl.stream_destroy(stream);
    swap_thread_count(thread_count);
    return succeeded;
}

bool rt_onednn_pack(const struct rt_onednn *operation, const float *weights, void *packed)
{
    const struct argument arguments[] = {{DNNL_ARG_FROM, WEIGHTS, weights},
                                         {DNNL_ARG_TO, PACKED, packed}};
    return execute_primitive(operation, operation->reorder, arguments, NX_COUNT(arguments));
}

bool rt_onednn_convolve(const struct rt_onednn *operation, const float *input, const void *packed,
                        float *output, void *scratch)
{
    const struct argument arguments[] = {
        {DNNL_ARG_SRC, INPUT, input},
        {DNNL_ARG_WEIGHTS, PACKED, packed},
        {DNNL_ARG_DST, OUTPUT, output},
        {DNNL_ARG_SCRATCHPAD, SCRATCH, scratch},
    };
    return execute_primitive(operation, operation->convolution, arguments, NX_COUNT(arguments));
}
