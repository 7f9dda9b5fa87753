/* `nxcc count FILE...`: a complete plugin, with flags, logging, progress and errors. */
#include <nxcc/plugin.h>

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const struct nxcc_flag flags[] = {
    {.name = "unit",
     .type = NXCC_FLAG_ENUM,
     .help = "What to count",
     .default_value = "lines",
     .choices = "lines|bytes",
     .aliases = "-u"},
};

static const struct nxcc_command_info info = {
    .size = sizeof info,
    .summary = "Count the lines or bytes of files",
    .flags = NXCC_FLAGS(flags),
    .usage = "FILE... [flags]",
};

const char *get_command_name(void)
{
    return "count";
}

const struct nxcc_command_info *get_command_info(void)
{
    return &info;
}

/* Returns the count, or minus an errno. */
static long count_file(const char *path, int lines_only)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return -errno;
    long count = 0;
    for (int byte = getc(file); byte != EOF; byte = getc(file))
        count += !lines_only || byte == '\n';
    if (ferror(file))
        count = -errno;
    fclose(file);
    return count;
}

int run_command(struct nxcc_host *host, int argc, char **argv)
{
    int status;
    const struct nxcc_arguments *arguments = host->parse(host, argc, argv, 0, &status);
    if (!arguments)
        return status;
    int lines_only = strcmp(host->value(host, "unit")->text, "lines") == 0;

    for (size_t i = 0; i < arguments->positional_count; i++) {
        const char *path = arguments->positionals[i];
        host->activity(host, NXCC_ACTIVITY_JOB, path, NULL);
        host->progress(host, i, arguments->positional_count);
        host->log(host, NXCC_LOG_INFO, "count", "reading %s", path);

        long count = count_file(path, lines_only);
        if (count < 0) {
            char message[512];
            snprintf(message, sizeof message, "cannot read %s: %s", path, strerror((int)-count));
            host->error(host, NULL, message, NULL);
            return NXCC_EXIT_FAILURE;
        }
        printf("%ld %s\n", count, path);
    }
    return NXCC_EXIT_OK;
}
