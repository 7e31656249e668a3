/* Calls a built model once, on the bytes of a file, and writes those of its result to another.
 * Prints the monotonic clock when it had the result, and its peak memory in KiB.
 * usage: first_result INPUT OUTPUT */
#include "../examples/c/check.h"

#include <string.h>
#include <time.h>

extern const rxj_library model_library;

static FILE *opened(const char *path, const char *mode) {
    FILE *file = fopen(path, mode);
    if (!file) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    return file;
}

static size_t bytes_of(const DLTensor *tensor) {
    size_t bytes = tensor->dtype.bits / 8U;
    for (int d = 0; d < tensor->ndim; d++)
        bytes *= (size_t)tensor->shape[d];
    return bytes;
}

static void read_input(const char *path, const rxj_parameter *wanted, int64_t *shape,
                       DLTensor *out) {
    for (int d = 0; d < wanted->count; d++)
        shape[d] = wanted->dims[d].size;
    *out = (DLTensor){NULL, {kDLCPU, 0}, wanted->count, wanted->dtype, shape};
    FILE *file = opened(path, "rb");
    out->data = malloc(bytes_of(out));
    if (!out->data || fread(out->data, bytes_of(out), 1, file) != 1)
        check(rxj_status_create(RXJ_ERROR_FILE, "cannot read the input"));
    fclose(file);
}

/* getrusage would count the parent's, from before the exec. */
static long peak_kib(void) {
    char line[256];
    long kib = 0;
    FILE *status = opened("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        kib = strncmp(line, "VmHWM:", 6) == 0 ? strtol(line + 6, NULL, 10) : kib;
    fclose(status);
    return kib;
}

int main(int argc, char **argv) {
    check(argc == 3 ? NULL : rxj_status_create(RXJ_ERROR_ARGUMENT, "expected INPUT OUTPUT"));
    rxj_instance *instance;
    check(rxj_instance_load(&model_library, NULL, &instance));
    const rxj_function *function = rxj_executable_function(rxj_instance_executable(instance), 0);
    int64_t shape[32];
    rxj_value input = {RXJ_TENSOR}, result;
    read_input(argv[1], function->parameters[0], shape, &input.tensor);
    check(rxj_call(instance, function, &input, 1, &result));
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("%lld.%09ld %ld\n", (long long)now.tv_sec, now.tv_nsec, peak_kib());

    FILE *output = opened(argv[2], "wb");
    fwrite(result.tensor.data, bytes_of(&result.tensor), 1, output);
    free(input.tensor.data);
    return fclose(output) != 0;
}
