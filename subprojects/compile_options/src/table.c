/* Expands flags.def twice: into the parser's table, and into the columns private to this
 * library. */
#include "table.h"

#include "base/list.h"
#include "flags/flags.h"
#include "target/target.h"

#include <string.h>

#define NXCC_FLAG_STRINGS NXCC_FLAG_STRING

/* ---- The parser's table ---- */

/* The flag is parsed, validated, recorded and forwarded, but has no effect on a CPU. */
#define VENDOR(help) help " Vendor back end only: the host back end ignores it."

#define HIDDEN .kind = NXCC_KIND_HIDDEN
#define EARG .kind = NXCC_KIND_EARG
#define INTERNAL .kind = NXCC_KIND_INTERNAL
#define APPEND .options = NXCC_FLAG_APPEND

#define GENERAL .group = "general"
#define BACK_END .group = "back end"
#define PRECISION .group = "precision"
#define PIPELINE .group = "pipeline"
#define GOLDEN .group = "golden"
#define DEBUG .group = "debugging"
#define METRICS .group = "metrics"
#define GRAPH .group = "graph"
#define PARTITION .group = "partitioning"
#define SCHEDULE .group = "scheduling"
#define MEMORY .group = "memory"
#define KERNELS .group = "kernels"

static const struct nxcc_flag flags[] = {
#define ROW(type_, name_, traits, ...)                                                             \
    {.name = name_, .type = NXCC_FLAG_##type_, .help = __VA_ARGS__},
#define FIELD(type, field, ...) ROW(type, __VA_ARGS__)
#define EXTRA(...)
#include "compile_options/flags.def"
#undef ROW
#undef FIELD
#undef EXTRA
};

const struct nxcc_command_info compile_options_command_info = {
    .size = sizeof compile_options_command_info,
    .summary = "Compile an XLA HLO model to a NEFF",
    .flags = NXCC_FLAGS(flags),
    .usage = "MODEL --target TARGET [-o FILE] [flags]",
    .description = "MODEL is a binary HloModuleProto, HLO text, the directory that "
                   "torch_neuronx.trace passes, or - for standard input.\n\n"
                   "Only the vendor back end, which runs AWS's compiler, generates code for Neuron "
                   "hardware. The host back end's NEFF is for `nxcc run`. `nxcc neff-info FILE` "
                   "describes a NEFF of either kind.",
};

/* ---- The other columns ---- */

constexpr int NXCC_ONLY = COMPILE_FLAG_NXCC_ONLY | COMPILE_FLAG_NOT_IN_CACHE_KEY;
constexpr int UNRECORDED = COMPILE_FLAG_UNRECORDED;
constexpr int NO_CACHE_KEY = COMPILE_FLAG_NOT_IN_CACHE_KEY;
constexpr int AFFECTS_CHECK = COMPILE_FLAG_AFFECTS_CHECK;
constexpr int READS_FILE = COMPILE_FLAG_READS_FILE | COMPILE_FLAG_UNRECORDED;
constexpr int WRITES_FILE = COMPILE_FLAG_WRITES_FILE | COMPILE_FLAG_UNRECORDED;
constexpr int OPTION_STRING = COMPILE_FLAG_OPTION_STRING;
constexpr int AFFECTS_LOWERING = COMPILE_FLAG_AFFECTS_LOWERING;
constexpr int AFFECTS_PLANNING = COMPILE_FLAG_AFFECTS_PLANNING;
constexpr int SELECTS_BACKEND = COMPILE_FLAG_SELECTS_BACKEND | COMPILE_FLAG_RUN_CONTROL;
constexpr int RUN_CONTROL = COMPILE_FLAG_RUN_CONTROL;
constexpr int REQUIRED = COMPILE_FLAG_REQUIRED;
constexpr int SHARED_DIRECTORY = COMPILE_FLAG_SHARED_DIRECTORY;
constexpr int DRIVER = COMPILE_FLAG_UNRECORDED | COMPILE_FLAG_NOT_IN_CACHE_KEY;

#define IS_LIST(type) __builtin_types_compatible_p(COMPILE_FLAG_TYPE_##type, struct nx_string_list)

const struct flag_row flag_rows[] = {
#define ROW(type, name, traits, ...) {name, NXCC_FLAG_##type, IS_LIST(type), traits, NO_FIELD},
#define FIELD(type, field, name, traits, ...)                                                      \
    {name, NXCC_FLAG_##type, IS_LIST(type), traits, offsetof(struct compile_flags, field)},
#define EXTRA FIELD
#include "compile_options/flags.def"
};

const size_t flag_row_count = NX_COUNT(flag_rows);

const struct flag_row *find_flag_row(const char *name)
{
    for (size_t i = 0; i < flag_row_count; i++)
        if (strcmp(flag_rows[i].name, name) == 0)
            return &flag_rows[i];
    return nullptr;
}

const struct flag_row *resolve_alias_row(const struct flag_row *row)
{
    size_t index = (size_t)(row - flag_rows);
    return index < NX_COUNT(flags) && flags[index].twin_of ? find_flag_row(flags[index].twin_of)
                                                           : row;
}

unsigned compile_options_get_flag_traits(const char *name)
{
    const struct flag_row *row = find_flag_row(name);
    unsigned driver_traits = flags_get_driver_traits(name);
    return (row ? resolve_alias_row(row)->traits : 0) |
           (driver_traits & FLAGS_NXCC_ONLY ? NXCC_ONLY : 0) |
           (driver_traits & FLAGS_WRITES_FILE ? COMPILE_FLAG_WRITES_FILE : 0) |
           (driver_traits & FLAGS_RESOURCE_LIMIT ? COMPILE_FLAG_RESOURCE_LIMIT : 0);
}
