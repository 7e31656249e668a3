/* The command line: its flags, and what they were set to. */
#pragma once

#include "common.h"

/* In the order of --help. */
typedef enum flag_id {
    FLAG_MODULE,
    FLAG_FUNCTION,
    FLAG_INPUTS,
    FLAG_WEIGHTS,
    FLAG_RANDOM_INPUTS,
    FLAG_DIM,
    FLAG_THREADS,
    FLAG_GROUPS,
    FLAG_SEED,
    FLAG_PROFILE,
    FLAG_PASSES,
    FLAG_PRINT_AFTER_ALL,
    FLAG_TIME_PASSES,
    FLAG_FORMAT,
    FLAG_JSON,
    FLAG_HTML,
    FLAG_TARGET,
    FLAG_ARCH,
    FLAG_TRIPLE,
    FLAG_CPU,
    FLAG_PREFIX,
    FLAG_STORE_WEIGHTS,
    FLAG_BOUND,
    FLAG_MEMORY_LIMIT,
    FLAG_CHECK_BOUNDS,
    FLAG_CONFIG,
    FLAG_TENSOR_OUTPUT,
    FLAG_TEXT_OUTPUT,
    FLAG_BUILD_OUTPUT,
    FLAG_HELP,
    FLAG_COUNT,
} flag_id;

/* A set of flags is a mask of these. */
#define FLAG(name) (1U << FLAG_##name)

enum {
    COMMON_FLAGS = FLAG(MODULE) | FLAG(HELP), /* which every command takes */
    COMPILING = FLAG(TARGET) | FLAG(ARCH) | FLAG(BOUND) | FLAG(MEMORY_LIMIT) | FLAG(CHECK_BOUNDS) |
                FLAG(CONFIG),
};

typedef struct flag {
    const char *name;
    const char *value; /* what --help calls its value; NULL if it takes none */
    const char *help;
    const char *const *choices; /* all that the value may be, ending in NULL; NULL if it is free */
    bool repeats;
} flag;

extern const flag flags[FLAG_COUNT];

enum { MAX_MODULES = 2 };

typedef struct chosen_size {
    char *name;
    int64_t size;
} chosen_size;

typedef struct options {
    unsigned given; /* the flags that were seen */
    const char *modules[MAX_MODULES];
    size_t module_count;
    const char *classes[MAX_MODULES]; /* which module of each file; NULL for its only one */
    size_t class_count;
    const char *function, *inputs, *weights, *output, *passes, *format, *prefix, *weights_form;
    size_t threads;
    int64_t groups, seed;
    chosen_size *dims;
    size_t dim_count;
    rxj_config *config;
} options;

typedef struct command {
    const char *name;
    const char *operands; /* as --help shows them */
    size_t module_count;
    unsigned flags, required;
    bool (*run)(const options *);
    const char *summary, *details;
} command;

/* Reads what follows the command's name, which is `argv[0]`. It stops at --help, and returns false
 * on wrong usage. The caller releases `*out` in any case. */
bool parse_options(const command *chosen, int argc, char **argv, options *out);

void release_options(options *parsed);

/* Reads the operand `index` and shows its warnings. The caller owns `*out`. */
bool read_operand(const options *asked, size_t index, rxj_module **out);
