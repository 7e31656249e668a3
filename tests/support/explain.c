#include "tests/support/explain.h"

#include <string.h>

json_t *explained(const rxj_module *module, rxj_config *config) {
    rxj_text text = {0};
    EXPECT_OK(rxj_module_explain(module, "json", config, &text));
    json_t *all = json_loads(text.data, 0, NULL);
    json_t *kernels = json_incref(json_object_get(all, "kernels"));
    ck_assert_ptr_nonnull(kernels);
    json_decref(all);
    rxj_text_release(&text);
    rxj_config_release(config);
    return kernels;
}

const char *explained_text(const json_t *kernel, const char *list, size_t index, const char *key) {
    const json_t *item = json_array_get(json_object_get(kernel, list), index);
    const char *text = json_string_value(json_object_get(item, key));
    return text ? text : "";
}

static bool has_line(const char *text, const char *words) {
    for (; *(text += strspn(text, " \n")); text += strcspn(text, "\n"))
        if (strncmp(text, words, strlen(words)) == 0)
            return true;
    return false;
}

bool plan_has(const rxj_module *module, rxj_config *config, const char *words) {
    json_t *kernels = explained(module, config);
    bool found = false;
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const json_t *kernel = json_array_get(kernels, i);
        for (size_t j = 0; j < json_array_size(json_object_get(kernel, "stages")); j++)
            found |= has_line(explained_text(kernel, "stages", j, "plan"), words);
    }
    json_decref(kernels);
    return found;
}
