#include "tests/standin/runtime/environment.h"
#include "tests/standin/runtime/runtime.h"

#include <limits.h>

static _Noreturn void reject(const char *variable) {
    fprintf(stderr, "stand-in: cannot read %s; see docs/internals/stand-in.md\n", variable);
    abort();
}

/* Reads a number from 0 to `most`, and then `separator`. */
static long take_number(const char *variable, const char **text, long most, char separator) {
    char *end;
    long number = strtol(*text, &end, 10);
    if (end == *text || *end != separator || number < 0 || number > most)
        reject(variable);
    *text = end + 1;
    return number;
}

static long number_or(const char *variable, long most, long otherwise) {
    const char *text = getenv(variable);
    return text ? take_number(variable, &text, most, '\0') : otherwise;
}

standin_machine machine_from_environment(void) {
    return (standin_machine){
        .has_driver = number_or("STANDIN_DRIVER", 1, 1),
        .device_count = (int)number_or("STANDIN_DEVICES", MAX_DEVICES, 1),
        .runtime_version = (int)number_or("STANDIN_VERSION", INT_MAX, CUDART_VERSION),
        .compute_capability = (int)number_or("STANDIN_CAPABILITY", 999, 90),
        .memory_bytes = (size_t)number_or("STANDIN_MEMORY", LONG_MAX, 80L << 30),
        .taken_devices = (unsigned)number_or("STANDIN_TAKEN", UCHAR_MAX, 0),
    };
}

/* STANDIN_FAIL = [name] ":" nth ":" error */
planned_failure failure_from_environment(void) {
    static const char variable[] = "STANDIN_FAIL";
    planned_failure failure = {0};
    const char *text = getenv(variable);
    if (!text)
        return failure;
    const char *colon = strchr(text, ':');
    if (!colon)
        reject(variable);
    snprintf(failure.name, sizeof failure.name, "%.*s", (int)(colon - text), text);
    text = colon + 1;
    failure.nth = take_number(variable, &text, LONG_MAX, ':');
    failure.error = (int)take_number(variable, &text, cudaErrorUnknown, '\0');
    return failure;
}
