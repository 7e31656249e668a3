#include "options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})

const flag flags[FLAG_COUNT] = {
    [FLAG_MODULE] = {"module", "NAME", "the class to read, if the file has several",
                     .repeats = true},
    [FLAG_FUNCTION] = {"function", "NAME", "the function to call (default: main)"},
    [FLAG_INPUTS] = {"inputs", "FILE", "arguments by name: .npz, .safetensors or index.json"},
    [FLAG_WEIGHTS] = {"weights", "FILE", "weights by name, likewise"},
    [FLAG_RANDOM_INPUTS] = {"random-inputs", NULL, "make up the inputs and weights not given"},
    [FLAG_DIM] = {"dim", "NAME=SIZE", "a symbolic size for --random-inputs", .repeats = true},
    [FLAG_THREADS] = {"threads", "N", "how many threads to use (default and most: one a core)"},
    [FLAG_GROUPS] = {"groups", "N", "how many pipeline stages mpirun's ranks form (default: 1)"},
    [FLAG_SEED] = {"seed", "N", "for the module's own random numbers (default: 0)"},
    [FLAG_PROFILE] = {"profile", NULL, "also time each kernel"},
    [FLAG_PASSES] = {"passes", "A,B", "the passes to run, in place of relax.lower"},
    [FLAG_PRINT_AFTER_ALL] = {"print-after-all", NULL, "print the module after each pass"},
    [FLAG_TIME_PASSES] = {"time-passes", NULL, "report the time of each pass"},
    [FLAG_FORMAT] = {"format", "FORMAT", "what to write",
                     CHOICES("tir", "llvm", "llvm-device", "ptx", "asm", "object")},
    [FLAG_JSON] = {"json", NULL, "report as one JSON object"},
    [FLAG_HTML] = {"html", NULL, "draw the plan, as one self-contained page"},
    [FLAG_TARGET] = {"target", "TARGET", "the device (default: cpu)", CHOICES("cpu", "cuda")},
    [FLAG_ARCH] = {"arch", "ARCH", "the GPU, such as sm_90 (default: the device's, or sm_80)"},
    [FLAG_TRIPLE] = {"triple", "TRIPLE", "another system, such as aarch64-linux-gnu"},
    [FLAG_CPU] = {"cpu", "NAME", "another CPU, such as x86-64-v3; build takes a list"},
    [FLAG_PREFIX] = {"prefix", "TEXT", "what each symbol starts with (default: from FILE)"},
    [FLAG_STORE_WEIGHTS] = {"store-weights", "FORM", "how to keep them (default: packed)",
                            CHOICES("packed", "external", "plain")},
    [FLAG_BOUND] = {"bound", "NAME=SIZE", "give or override a symbol's upper bound",
                    .repeats = true},
    [FLAG_MEMORY_LIMIT] = {"memory-limit", "BYTES", "refuse a larger plan, such as 64MiB"},
    [FLAG_CHECK_BOUNDS] = {"check-bounds", NULL, "find the very access that is out of range"},
    [FLAG_CONFIG] = {"config", "KEY=VALUE", "set a compiler option", .repeats = true},
    [FLAG_TENSOR_OUTPUT] = {"output", "FILE", "write the results, as .npz or .safetensors"},
    [FLAG_TEXT_OUTPUT] = {"output", "FILE", "write to FILE, not to standard output"},
    [FLAG_BUILD_OUTPUT] = {"output", "FILE", "the .o or .so to write; the .h goes beside it"},
    [FLAG_HELP] = {"help", NULL, "show this help"},
};

/* What getopt_long returns: 1 for an operand, and our flags above every character. */
enum { OPERAND = 1, FIRST_FLAG = 256 };

static bool parse_count(const char *text, flag_id id, int64_t *out) {
    char *end = NULL;
    errno = 0;
    *out = strtoll(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno)
        return fail("--%s: '%s' is not a whole number", flags[id].name, text);
    return true;
}

static bool set_threads(options *out, const char *text) {
    int64_t count = 0;
    if (!parse_count(text, FLAG_THREADS, &count))
        return false;
    out->threads = (size_t)count;
    return true;
}

/* Splits "left=right". The caller frees `*left`. */
static bool split_pair(const char *pair, flag_id id, char **left, const char **right) {
    const char *equals = strchr(pair, '=');
    if (!equals || equals == pair)
        return fail("--%s takes %s, not '%s'", flags[id].name, flags[id].value, pair);
    *left = need(strndup(pair, (size_t)(equals - pair)));
    *right = equals + 1;
    return true;
}

static bool add_dim(options *out, const char *pair) {
    chosen_size *added = &out->dims[out->dim_count++];
    const char *size = "";
    return split_pair(pair, FLAG_DIM, &added->name, &size) &&
           parse_count(size, FLAG_DIM, &added->size);
}

static bool configure(options *out, const char *key, const char *value) {
    return succeeded(rxj_config_set(out->config, key, value));
}

static bool add_config(options *out, const char *pair) {
    char *key = NULL;
    const char *value = NULL;
    bool ok = split_pair(pair, FLAG_CONFIG, &key, &value) && configure(out, key, value);
    free(key);
    return ok;
}

static bool add_bound(options *out, const char *pair) {
    char *name = NULL;
    const char *size = NULL;
    if (!split_pair(pair, FLAG_BOUND, &name, &size))
        return false;
    char *key = text_of("relaxjit.bound.%s", name);
    bool ok = configure(out, key, size);
    free(key);
    free(name);
    return ok;
}

/* The first stands for every operand, until a second names the next one's. */
static bool add_class(options *out, const char *name) {
    for (size_t i = out->class_count++; i < MAX_MODULES; i++)
        out->classes[i] = name;
    return true;
}

static bool store_flag(options *out, flag_id id, const char *value) {
    switch (id) {
    case FLAG_MODULE: return add_class(out, value);
    case FLAG_FUNCTION: out->function = value; return true;
    case FLAG_INPUTS: out->inputs = value; return true;
    case FLAG_WEIGHTS: out->weights = value; return true;
    case FLAG_PASSES: out->passes = value; return true;
    case FLAG_FORMAT: out->format = value; return true;
    case FLAG_PREFIX: out->prefix = value; return true;
    case FLAG_STORE_WEIGHTS: out->weights_form = value; return true;
    case FLAG_BUILD_OUTPUT:
    case FLAG_TENSOR_OUTPUT:
    case FLAG_TEXT_OUTPUT: out->output = value; return true;
    case FLAG_THREADS: return set_threads(out, value);
    case FLAG_GROUPS: return parse_count(value, id, &out->groups);
    case FLAG_SEED: return parse_count(value, id, &out->seed);
    case FLAG_DIM: return add_dim(out, value);
    case FLAG_CONFIG: return add_config(out, value);
    case FLAG_TARGET: return configure(out, "relaxjit.target", value);
    case FLAG_ARCH: return configure(out, "relaxjit.arch", value);
    case FLAG_TRIPLE: return configure(out, "relaxjit.triple", value);
    case FLAG_CPU: return configure(out, "relaxjit.cpu", value);
    case FLAG_BOUND: return add_bound(out, value);
    case FLAG_MEMORY_LIMIT: return configure(out, "relaxjit.memory_limit", value);
    case FLAG_CHECK_BOUNDS: return configure(out, "relaxjit.check_bounds", "true");
    case FLAG_PROFILE: return configure(out, "relaxjit.profile", "true");
    default: return true;
    }
}

static bool check_choice(const flag *seen, const char *value) {
    for (const char *const *choice = seen->choices; *choice; choice++)
        if (strcmp(*choice, value) == 0)
            return true;
    fail("--%s cannot be '%s'", seen->name, value);
    fputs("note: the choices are ", stderr);
    for (size_t i = 0; seen->choices[i]; i++)
        list_item(i, seen->choices[i]);
    fputc('\n', stderr);
    return false;
}

static bool take_flag(options *out, flag_id id, const char *value) {
    const flag *seen = &flags[id];
    if (out->given & 1U << id && !seen->repeats)
        return fail("--%s is given twice", seen->name);
    out->given |= 1U << id;
    return (!seen->choices || check_choice(seen, value)) && store_flag(out, id, value);
}

static bool take_operand(const command *chosen, options *out, const char *operand) {
    if (out->module_count >= chosen->module_count)
        return fail("%s takes only %s, but '%s' follows", chosen->name, chosen->operands, operand);
    out->modules[out->module_count++] = operand;
    return true;
}

/* Takes what getopt_long found in `word`. */
static bool take(const command *chosen, options *out, int found, const char *word) {
    switch (found) {
    case OPERAND: return take_operand(chosen, out, word);
    case 'h': return take_flag(out, FLAG_HELP, "");
    case ':': return fail("%s needs a value", word);
    case '?':
        return optopt >= FIRST_FLAG ? fail("--%s takes no value", flags[optopt - FIRST_FLAG].name)
                                    : fail("%s has no flag %s", chosen->name, word);
    default: return take_flag(out, (flag_id)(found - FIRST_FLAG), optarg);
    }
}

static void describe_flags(unsigned set, struct option *out) {
    for (int id = 0; id < FLAG_COUNT; id++) {
        int takes = flags[id].value ? required_argument : no_argument;
        if (set & 1U << id)
            *out++ = (struct option){flags[id].name, takes, NULL, FIRST_FLAG + id};
    }
}

static bool check_complete(const command *chosen, const options *parsed) {
    if (parsed->module_count < chosen->module_count)
        return fail("%s needs %s", chosen->name, chosen->operands);
    if (parsed->class_count > chosen->module_count)
        return fail("--module is given more often than there are files");
    for (int id = 0; id < FLAG_COUNT; id++)
        if (chosen->required & ~parsed->given & 1U << id)
            return fail("%s needs --%s", chosen->name, flags[id].name);
    if (parsed->given & FLAG(JSON) && parsed->given & FLAG(HTML))
        return fail("--json and --html exclude each other");
    if (parsed->dim_count && !(parsed->given & FLAG(RANDOM_INPUTS)))
        return fail("--dim needs --random-inputs");
    return true;
}

bool parse_options(const command *chosen, int argc, char **argv, options *out) {
    *out = (options){.function = "main", .dims = allocate((size_t)argc, sizeof *out->dims)};
    struct option known[FLAG_COUNT + 1] = {0};
    describe_flags(chosen->flags | COMMON_FLAGS, known);
    bool ok = succeeded(rxj_config_create(&out->config));
    while (ok) {
        const char *word = argv[optind];
        /* "-" keeps the words in order, and ":" leaves the messages to us. */
        int found = getopt_long(argc, argv, "-:h", known, NULL);
        if (found == -1)
            break;
        ok = take(chosen, out, found, word);
        if (out->given & FLAG(HELP))
            return true;
    }
    while (ok && optind < argc)
        ok = take_operand(chosen, out, argv[optind++]);
    return ok && check_complete(chosen, out);
}

void release_options(options *parsed) {
    for (size_t i = 0; i < parsed->dim_count; i++)
        free(parsed->dims[i].name);
    free(parsed->dims);
    rxj_config_release(parsed->config);
}

bool read_operand(const options *asked, size_t index, rxj_module **out) {
    if (!succeeded(rxj_module_read_class(asked->modules[index], asked->classes[index], out)))
        return false;
    fputs(rxj_module_warnings(*out), stderr);
    return true;
}
