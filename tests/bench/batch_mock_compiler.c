/* A mock of AWS's compiler for batch.py. The model's first line specifies the MiB to allocate, the
 * duration in seconds, and the fraction of that duration over which memory grows. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static double get_monotonic_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void sleep_until(double deadline)
{
    double remaining_seconds = deadline - get_monotonic_seconds();
    if (remaining_seconds > 0)
        usleep((useconds_t)(remaining_seconds * 1e6));
}

int main(int argc, char **argv)
{
    if (argc < 5)
        return fputs("NeuronX Compiler version 2.99.0.0+0\n", stderr) < 0;
    double start = get_monotonic_seconds(), parameters[3] = {0};
    FILE *model = fopen(argv[2], "r");
    if (!model)
        return 70;
    /* NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion) */
    int count = fscanf(model, "// %lf %lf %lf", parameters, parameters + 1, parameters + 2);
    fclose(model);
    if (count != 3)
        return 70;
    size_t mebibytes = (size_t)parameters[0];
    for (size_t i = 0; i < mebibytes; i++) {
        sleep_until(start + parameters[1] * parameters[2] * (double)i / (double)mebibytes);
        if (mmap(nullptr, 1 << 20, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED)
            return 70;
    }
    sleep_until(start + parameters[1]);
    FILE *output = strcmp(argv[3], "--output") == 0 ? fopen(argv[4], "w") : nullptr;
    return !output || fputs("neff\n", output) < 0 || fclose(output) != 0;
}
