#include "planner/config.h"

#include <stdio.h>
#include <stdlib.h>

/* Each but the last chooses between two words; the second sets its flag. */
static const struct option {
    const char *key, *off, *on;
    size_t flag;
} options[] = {
    {"relaxjit.target", "cpu", "cuda", offsetof(rxj_config, for_cuda)},
    {"relaxjit.fuse", "false False 0", "true True 1", offsetof(rxj_config, fuse)},
    {"relaxjit.profile", "false False 0", "true True 1", offsetof(rxj_config, profile)},
    {"relaxjit.verify", "false False 0", "true True 1", offsetof(rxj_config, verify)},
    {"relaxjit.arch", NULL, NULL, 0},
};

rxj_config rxj_config_or_default(const rxj_config *config) {
    return config ? *config : (rxj_config){.arch = "sm_80", .fuse = true};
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
    free(config);
}

static rxj_status set_arch(rxj_config *config, const char *value) {
    if (!rxj_starts_with(value, "sm_") || strlen(value) >= sizeof config->arch)
        return rxj_error(RXJ_ERROR_ARGUMENT, "'%s' is not a CUDA architecture, such as sm_90",
                         value);
    memcpy(config->arch, value, strlen(value) + 1);
    return NULL;
}

static rxj_status set_flag(rxj_config *config, const struct option *option, const char *value) {
    bool is_on = rxj_is_one_of(value, option->on);
    if ((!is_on && !rxj_is_one_of(value, option->off)) || strchr(value, ' '))
        return rxj_error(RXJ_ERROR_ARGUMENT, "%s is %.*s or %.*s, not '%s'", option->key,
                         (int)strcspn(option->off, " "), option->off, (int)strcspn(option->on, " "),
                         option->on, value);
    *((bool *)config + option->flag) = is_on;
    return NULL;
}

rxj_status rxj_config_set(rxj_config *config, const char *key, const char *value) {
    char keys[256] = "";
    size_t size = 0;
    for (const struct option *option = options; option < options + RXJ_COUNT(options); option++) {
        if (rxj_is(key, option->key))
            return option->on ? set_flag(config, option, value) : set_arch(config, value);
        size += (size_t)snprintf(keys + size, sizeof keys - size, "%s%s", size ? ", " : "",
                                 option->key);
    }
    return rxj_error(RXJ_ERROR_ARGUMENT, "no option is named '%s'; there are: %s", key, keys);
}
