/* The flags of `emulate`, followed by those of `compile`. */
#include "flags.h"

#include "support/compile_options.h"

static const struct nxcc_flag emulate_flags[] = {
    {.name = "cores",
     .type = NXCC_FLAG_INT,
     .value_name = "N",
     .help = "The number of logical cores. By default, those of one chip of the target."},
    {.name = "strict",
     .type = NXCC_FLAG_BOOL,
     .help = "Fail the compile of a graph that has an error, instead of running it."},
    {.name = "capture",
     .type = NXCC_FLAG_PATH,
     .value_name = "DIR",
     .help = "Write each distinct graph to this directory, for check, shrink and compare."},
    {.name = "summary",
     .type = NXCC_FLAG_PATH,
     .value_name = "FILE",
     .help =
         "Write the findings and each core's peak memory to this file, as JSON or in --format."},
    {.name = "format",
     .type = NXCC_FLAG_ENUM,
     .choices = "text|json|github|sarif|html",
     .help = "Also write the summary in this format: to the file of --summary, or else to standard "
             "output. For json, sarif and html there, PROGRAM's output goes to stderr."},
};

/* Flags with these traits are about one run of `compile`, and not about how a graph compiles. */
constexpr unsigned INAPPLICABLE_TRAITS =
    COMPILE_FLAG_WRITES_FILE | COMPILE_FLAG_RUN_CONTROL | COMPILE_FLAG_SELECTS_BACKEND;

static struct nxcc_flag flags[NX_COUNT(emulate_flags) + COMPILE_FLAG_COUNT];

static struct nxcc_command_info info = {
    .size = sizeof info,
    .summary = "Run a JAX or PyTorch program on virtual NeuronCores",
    .flags = flags,
    .flag_size = sizeof flags[0],
    .usage = "--target TARGET [flags] -- PROGRAM [ARG...]",
    .description =
        "Runs PROGRAM in an environment where JAX finds a platform named neuron, the loader finds "
        "nxcc's libnrt.so.1, and neuronx-cc is the host back end. Every graph runs on this CPU, "
        "and is checked against the target. The findings follow on stderr by source line, with "
        "each core's peak memory. The exit status is the program's if that is not 0, else 70 if a "
        "finding is an error.\n\n"
        "The flags of `compile` apply to every graph, and take precedence over NEURON_CC_FLAGS.",
};

const struct nxcc_command_info *get_command_info(void)
{
    if (info.flag_count)
        return &info;
    memcpy(flags, emulate_flags, sizeof emulate_flags);
    info.flag_count = NX_COUNT(emulate_flags);
    for (size_t i = 0; i < COMPILE_FLAG_COUNT; i++) {
        struct nxcc_flag flag = compile_options_command_info.flags[i];
        unsigned traits = compile_options_get_flag_traits(flag.name);
        flag.group = "flags of compile";
        flag.environment = nullptr;
        if (!(traits & (COMPILE_FLAG_AFFECTS_CHECK | COMPILE_FLAG_AFFECTS_LOWERING)))
            flag.kind = NXCC_KIND_HARG;
        flags[info.flag_count++] = flag;
    }
    return &info;
}

static bool is_compile_flag(const char *name)
{
    for (size_t i = 0; name && i < COMPILE_FLAG_COUNT; i++)
        if (strcmp(compile_options_command_info.flags[i].name, name) == 0)
            return true;
    return false;
}

struct nx_string_list collect_compile_flags(struct command *command)
{
    const struct compile_options *options =
        command_parse_compile_options(command, get_command_info());
    struct nx_string_list arguments = {};
    for (size_t i = 0; i < options->uses.count; i++) {
        const struct compile_flag_use *use = &options->uses.items[i];
        if (!is_compile_flag(use->name))
            continue;
        if (use->traits & INAPPLICABLE_TRAITS) {
            command->host->warning(
                command->host, nullptr,
                nx_format(command->arena, "--%s has no effect on emulate", use->name), nullptr);
            continue;
        }
        /* PROGRAM may change its working directory. */
        struct nx_string_list resolved = compile_options_resolve_input_paths(command->arena, use);
        for (size_t k = 0; k < resolved.count; k++)
            NX_PUSH(command->arena, &arguments, resolved.items[k]);
    }
    return arguments;
}
