#include "planner/config.h"

#include "ir/containers.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct option option;
typedef rxj_status setter(rxj_config *config, const option *row, const char *key,
                          const char *value);

struct option {
    const char *key; /* one that ends in a dot is followed by a name */
    setter *set;
    size_t member;
    const char *choices[4]; /* each in all its spellings */
};

rxj_config rxj_config_or_default(const rxj_config *config) {
    return config ? *config
                  : (rxj_config){.packing = RXJ_PACK_QUICK,
                                 .graphs = RXJ_GRAPH_CALLS,
                                 .fuse = true,
                                 .in_place = true,
                                 .winograd = true,
                                 .replace_paged_attention = true,
                                 .cublas = true,
                                 .memory_limit = -1,
                                 .device = -1,
                                 .cache_limit = -1};
}

rxj_status rxj_config_create(rxj_config **out) {
    rxj_config *config = malloc(sizeof *config);
    if (!config)
        return rxj_out_of_memory();
    *config = rxj_config_or_default(NULL);
    *out = config;
    return NULL;
}

void rxj_config_release(rxj_config *config) {
    if (!config)
        return;
    for (size_t i = 0; i < config->bounds.count; i++)
        free(config->bounds.at[i].name);
    for (size_t i = 0; i < config->functions.count; i++)
        free((void *)config->functions.at[i].name);
    for (size_t i = 0; i < config->enqueuers.count; i++)
        free(config->enqueuers.at[i]);
    free((void *)config->enqueuers.at);
    free(config->bounds.at);
    free(config->functions.at);
    free(config->passes.at);
    free(config->cache);
    free(config);
}

/* Room for one more item, or NULL; and a copy of `name`. */
static void *grow_with_name(void *items, size_t count, size_t size, const char *name, char **copy) {
    *copy = strdup(name);
    void *grown = *copy ? realloc(items, (count + 1) * size) : NULL;
    if (!grown)
        free(*copy);
    return grown;
}

rxj_status rxj_config_add_function(rxj_config *config, const char *name,
                                   rxj_packed_function *function, void *data) {
    char *copy = NULL;
    rxj_packed *grown =
        grow_with_name(config->functions.at, config->functions.count, sizeof *grown, name, &copy);
    if (!grown)
        return rxj_out_of_memory();
    config->functions.at = grown;
    grown[config->functions.count++] = (rxj_packed){copy, function, data};
    return NULL;
}

rxj_status rxj_config_add_pass(rxj_config *config, rxj_pass_point point, rxj_host_pass *pass,
                               void *data) {
    if (point != RXJ_BEFORE_FUSION && point != RXJ_BEFORE_SCHEDULING)
        return rxj_error(RXJ_ERROR_ARGUMENT, "there is no point %d in the pipeline", (int)point);
    rxj_added_pass *grown = realloc(config->passes.at, (config->passes.count + 1) * sizeof *grown);
    if (!grown)
        return rxj_out_of_memory();
    config->passes.at = grown;
    grown[config->passes.count++] = (rxj_added_pass){point, pass, data};
    return NULL;
}

void rxj_config_observe_passes(rxj_config *config, rxj_pass_observer *observer, void *data) {
    config->observer = observer;
    config->observer_data = data;
}

void rxj_config_observe_progress(rxj_config *config, rxj_progress_observer *observer, void *data) {
    config->progress = observer;
    config->progress_data = data;
}

static rxj_status set_choice(rxj_config *config, const option *row, const char *key,
                             const char *value) {
    char words[64] = "";
    size_t count = row->choices[3] ? 4 : row->choices[2] ? 3 : 2;
    for (size_t i = 0, size = 0; i < count; i++) {
        if (rxj_is_one_of(value, row->choices[i]) && !strchr(value, ' ')) {
            memcpy((char *)config + row->member, &(int){(int)i}, sizeof(int));
            return NULL;
        }
        size += (size_t)snprintf(words + size, sizeof words - size, "%s%.*s",
                                 i == 0          ? ""
                                 : i + 1 < count ? ", "
                                                 : " or ",
                                 (int)strcspn(row->choices[i], " "), row->choices[i]);
    }
    return rxj_error(RXJ_ERROR_ARGUMENT, "%s is %s, not '%s'", key, words, value);
}

static rxj_status set_arch(rxj_config *config, const option *row, const char *key,
                           const char *value) {
    (void)row, (void)key;
    if (!rxj_starts_with(value, "sm_") || strlen(value) >= sizeof config->arch)
        return rxj_error(RXJ_ERROR_ARGUMENT, "'%s' is not a CUDA architecture, such as sm_90",
                         value);
    memcpy(config->arch, value, strlen(value) + 1);
    return NULL;
}

/* Whether LLVM knows it is found out when compiling. */
static rxj_status set_name(rxj_config *config, const option *row, const char *key,
                           const char *value) {
    if (strlen(value) >= sizeof config->cpu || strchr(value, ' '))
        return rxj_error(RXJ_ERROR_ARGUMENT, "%s cannot be '%s'", key, value);
    memcpy((char *)config + row->member, value, strlen(value) + 1);
    return NULL;
}

static rxj_status add_extern(rxj_config *config, const option *row, const char *key,
                             const char *value) {
    (void)row, (void)key;
    return rxj_config_add_function(config, value, NULL, NULL);
}

static rxj_status add_enqueuer(rxj_config *config, const option *row, const char *key,
                               const char *value) {
    (void)row, (void)key;
    char *copy = NULL;
    char **grown = (char **)grow_with_name((void *)config->enqueuers.at, config->enqueuers.count,
                                           sizeof *grown, value, &copy);
    if (!grown)
        return rxj_out_of_memory();
    config->enqueuers.at = grown;
    grown[config->enqueuers.count++] = copy;
    return NULL;
}

/* What follows the whole number that `text` starts with, or NULL if there is none. */
static const char *read_number(const char *text, int64_t *number) {
    char *end = NULL;
    errno = 0;
    *number = strtoll(text, &end, 10);
    return isdigit((unsigned char)*text) && !errno ? end : NULL;
}

rxj_status rxj_read_bytes(const char *name, const char *value, int64_t *bytes) {
    static const struct {
        const char *names;
        int64_t bytes;
    } units[] = {{"B", 1},        {"K k KiB", 1 << 10}, {"M MiB", 1 << 20}, {"G GiB", 1 << 30},
                 {"kB KB", 1000}, {"MB", 1000000},      {"GB", 1000000000}};
    int64_t number = 0, product = 0;
    const char *unit = read_number(value, &number);
    for (size_t i = 0; unit && i < RXJ_COUNT(units); i++) {
        if (rxj_is_one_of(*unit ? unit + (*unit == ' ') : "B", units[i].names) &&
            !__builtin_mul_overflow(number, units[i].bytes, &product)) {
            *bytes = product;
            return NULL;
        }
    }
    return rxj_error(RXJ_ERROR_ARGUMENT,
                     "%s is a whole number of bytes, or of KiB, MiB, GiB, kB, MB or GB, not '%s'",
                     name, value);
}

static rxj_status set_target(rxj_config *config, const option *row, const char *key,
                             const char *value) {
    int64_t device = -1;
    const char *rest =
        rxj_starts_with(value, "cuda:") ? read_number(value + strlen("cuda:"), &device) : NULL;
    bool is_numbered = rest && !*rest && device <= INT16_MAX;
    RXJ_TRY(set_choice(config, row, key, is_numbered ? "cuda" : value));
    config->device = (int)device;
    return NULL;
}

static rxj_status set_bytes(rxj_config *config, const option *row, const char *key,
                            const char *value) {
    return rxj_read_bytes(key, value, (int64_t *)((char *)config + row->member));
}

static rxj_status set_threads(rxj_config *config, const option *row, const char *key,
                              const char *value) {
    (void)row;
    int64_t count = 0;
    const char *rest = read_number(value, &count);
    if (!rest || *rest)
        return rxj_error(RXJ_ERROR_ARGUMENT, "%s is a whole number, not '%s'", key, value);
    config->compile_threads = count;
    return NULL;
}

static rxj_status set_multiprocessors(rxj_config *config, const option *row, const char *key,
                                      const char *value) {
    (void)row;
    int64_t count = 0;
    const char *rest = read_number(value, &count);
    if (!rest || *rest || count < 1 || count > INT16_MAX)
        return rxj_error(RXJ_ERROR_ARGUMENT, "%s is from 1 to %d, not '%s'", key, INT16_MAX, value);
    config->multiprocessors = count;
    return NULL;
}

static rxj_status set_cache(rxj_config *config, const option *row, const char *key,
                            const char *value) {
    (void)row;
    if (!*value)
        return rxj_error(RXJ_ERROR_ARGUMENT, "%s is a folder, on or off", key);
    char *copy = strdup(value);
    if (!copy)
        return rxj_out_of_memory();
    free(config->cache);
    config->cache = copy;
    return NULL;
}

static rxj_status set_bound(rxj_config *config, const option *row, const char *key,
                            const char *value) {
    const char *name = key + strlen(row->key);
    int64_t bound = 0;
    const char *rest = read_number(value, &bound);
    if (!rest || *rest)
        return rxj_error(RXJ_ERROR_ARGUMENT, "the bound of %s is a whole number, not '%s'", name,
                         value);
    for (size_t i = 0; i < config->bounds.count; i++) {
        if (rxj_is(config->bounds.at[i].name, name)) {
            config->bounds.at[i].bound = bound;
            return NULL;
        }
    }
    char *copy = NULL;
    rxj_given_bound *grown =
        grow_with_name(config->bounds.at, config->bounds.count, sizeof *grown, name, &copy);
    if (!grown)
        return rxj_out_of_memory();
    config->bounds.at = grown;
    grown[config->bounds.count++] = (rxj_given_bound){copy, bound};
    return NULL;
}

#define CHOICE(member, ...)                                                                        \
    set_choice, offsetof(rxj_config, member), {                                                    \
        __VA_ARGS__                                                                                \
    }
#define NO_OR_YES "false False 0", "true True 1"

static const option options[] = {
    {"relaxjit.target", set_target, offsetof(rxj_config, for_cuda), {"cpu", "cuda"}},
    {"relaxjit.arch", set_arch},
    {"relaxjit.triple", set_name, offsetof(rxj_config, triple)},
    {"relaxjit.cpu", set_name, offsetof(rxj_config, cpu)},
    {"relaxjit.extern", add_extern},
    {"relaxjit.enqueues", add_enqueuer},
    {"relaxjit.graphs", CHOICE(graphs, NO_OR_YES, "regions", "branches")},
    {"relaxjit.cublas", CHOICE(cublas, NO_OR_YES, "always")},
    {"relaxjit.multiprocessors", set_multiprocessors},
    {"relaxjit.tf32", CHOICE(tf32, NO_OR_YES)},
    {"relaxjit.dependent_launch", CHOICE(dependent_launch, NO_OR_YES)},
    {"relaxjit.planner", CHOICE(planner, "arena", "tokens", "none")},
    {"relaxjit.packing", CHOICE(packing, "greedy", "quick", "thorough")},
    {"relaxjit.in_place", CHOICE(in_place, NO_OR_YES)},
    {"relaxjit.bound.", set_bound},
    {"relaxjit.memory_limit", set_bytes, offsetof(rxj_config, memory_limit)},
    {"relaxjit.poison", CHOICE(poison, NO_OR_YES)},
    {"relaxjit.fuse", CHOICE(fuse, NO_OR_YES)},
    {"relaxjit.noalias", CHOICE(noalias, NO_OR_YES)},
    {"relaxjit.winograd", CHOICE(winograd, NO_OR_YES)},
    {"relaxjit.replace_paged_attention", CHOICE(replace_paged_attention, NO_OR_YES)},
    {"relaxjit.quantize_data", CHOICE(quantize_data, NO_OR_YES)},
    {"relaxjit.link_params", CHOICE(link_params, NO_OR_YES)},
    {"relaxjit.check_bounds", CHOICE(check_bounds, NO_OR_YES)},
    {"relaxjit.profile", CHOICE(profile, NO_OR_YES)},
    {"relaxjit.perf", CHOICE(perf, NO_OR_YES)},
    {"relaxjit.verify", CHOICE(verify, NO_OR_YES)},
    {"relaxjit.cache", set_cache},
    {"relaxjit.cache_limit", set_bytes, offsetof(rxj_config, cache_limit)},
    {"relaxjit.compile_threads", set_threads},
    {"relax.backend.use_cuda_graph", CHOICE(use_cuda_graph, NO_OR_YES)},
};

rxj_status rxj_config_set(rxj_config *config, const char *key, const char *value) {
    char keys[1024] = "";
    size_t size = 0;
    for (const option *row = options; row < options + RXJ_COUNT(options); row++) {
        bool takes_name = row->key[strlen(row->key) - 1] == '.';
        if (takes_name ? rxj_starts_with(key, row->key) && !rxj_is(key, row->key)
                       : rxj_is(key, row->key))
            return row->set(config, row, key, value);
        size += (size_t)snprintf(keys + size, sizeof keys - size, "%s%s%s", size ? ", " : "",
                                 row->key, takes_name ? "NAME" : "");
    }
    return rxj_error(RXJ_ERROR_ARGUMENT, "no option is named '%s'; there are: %s", key, keys);
}

const char *rxj_config_text(rxj_context *c, const rxj_config *config) {
    rxj_string text = {0};
    rxj_appendf(c, &text, "%s %s %s %" PRId64, config->arch, config->triple, config->cpu,
                config->memory_limit);
    rxj_appendf(c, &text, " %" PRId64, config->multiprocessors);
    for (const option *row = options; row < options + RXJ_COUNT(options); row++)
        if (row->choices[0])
            rxj_appendf(c, &text, " %d", *(const int *)((const char *)config + row->member));
    RXJ_EACH (given, config->bounds)
        rxj_appendf(c, &text, " bound %zu %s %" PRId64, strlen(given.name), given.name,
                    given.bound);
    RXJ_EACH (function, config->functions)
        rxj_appendf(c, &text, " extern %zu %s", strlen(function.name), function.name);
    RXJ_EACH (name, config->enqueuers)
        rxj_appendf(c, &text, " enqueues %zu %s", strlen(name), name);
    return text.at;
}
