/* Continues a sequence of tokens, with a folder from ModelForCausalLM's save_pretrained.
 * usage: complete FOLDER NEW_TOKENS TOKEN... */
#include "check.h"

#include <relaxjit/relaxjit.h>
#include <stdbool.h>
#include <string.h>

/* The decoder's inputs. The pages of each layer's keys and values come after these. */
enum { IDS, POSITIONS, COLUMNS, SLOTS, MASK, KEPT, PAGES };

typedef struct decoder {
    rxj_instance *instance;
    const rxj_function *main;
    rxj_value *args;
    int64_t *tokens;
    int64_t *counting; /* 0, 1, 2...: one sequence's positions, its columns and its slots */
    bool *is_token;    /* and not padding */
} decoder;

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    check(memory ? NULL : rxj_status_create(RXJ_ERROR_MEMORY, "out of memory"));
    return memory;
}

static void set_input(const decoder *d, size_t index, void *data, void *shape) {
    const rxj_parameter *input = d->main->parameters[index];
    d->args[index] =
        (rxj_value){RXJ_TENSOR, .tensor = {data, {kDLCPU}, input->count, input->dtype, shape}};
}

/* Reads the tokens from `first` to `end`, and returns the likeliest to follow. */
static int64_t read_tokens(const decoder *d, int64_t first, int64_t end) {
    int64_t count = end - first, last = count - 1, one = 1;
    int64_t new_tokens[] = {1, count}, all_tokens[] = {1, end}, best = 0;
    set_input(d, IDS, d->tokens + first, &count);
    set_input(d, POSITIONS, d->counting + first, &count);
    set_input(d, COLUMNS, d->counting + first, new_tokens);
    set_input(d, SLOTS, d->counting, all_tokens);
    set_input(d, MASK, d->is_token, all_tokens);
    set_input(d, KEPT, &last, &one);
    rxj_value result;
    check(rxj_call(d->instance, d->main, d->args, d->main->input_count, &result));
    const float *logits = result.tensor.data;
    for (int64_t token = 1; token < result.tensor.shape[1]; token++)
        best = logits[token] > logits[best] ? token : best;
    rxj_value_release(&result);
    return best;
}

static void start(decoder *d, char **prompt, int64_t length) {
    d->args = allocate(d->main->input_count, sizeof *d->args);
    d->tokens = allocate((size_t)length, sizeof *d->tokens);
    d->counting = allocate((size_t)length, sizeof *d->counting);
    d->is_token = allocate((size_t)length, sizeof *d->is_token);
    for (int64_t i = 0; i < length; i++) {
        d->tokens[i] = *prompt ? strtol(*prompt++, NULL, 10) : 0;
        d->counting[i] = i;
        d->is_token[i] = true;
    }
    for (size_t i = PAGES; i < d->main->input_count; i++) {
        const rxj_parameter *pages = d->main->parameters[i];
        int64_t heads = pages->dims[0].size, features = pages->dims[2].size;
        int64_t shape[] = {heads, length, features};
        set_input(d, i, allocate((size_t)(heads * length * features), pages->dtype.bits / 8),
                  memcpy(allocate(1, sizeof shape), shape, sizeof shape));
    }
}

static void release(const decoder *d) {
    for (size_t i = PAGES; i < d->main->input_count; i++) {
        free(d->args[i].tensor.data);
        free(d->args[i].tensor.shape);
    }
    free(d->args);
    free(d->tokens);
    free(d->counting);
    free(d->is_token);
    rxj_instance_release(d->instance);
}

int main(int argc, char **argv) {
    int64_t prompt = argc - 3, new_tokens = prompt > 0 ? strtol(argv[2], NULL, 10) : 0;
    if (new_tokens < 1 || new_tokens > INT32_MAX) {
        fputs("usage: complete FOLDER NEW_TOKENS TOKEN...\n", stderr);
        return EXIT_FAILURE;
    }
    char path[4096];
    rxj_module *module;
    rxj_executable *executable;
    decoder d;
    snprintf(path, sizeof path, "%s/model.py", argv[1]);
    check(rxj_module_read(path, &module));
    check(rxj_compile(module, NULL, &executable));
    check(rxj_executable_find(executable, "main", &d.main));
    check(rxj_instance_create(executable, NULL, &d.instance));
    snprintf(path, sizeof path, "%s/weights.safetensors", argv[1]);
    check(rxj_bind_file(d.instance, "main", path));

    start(&d, argv + 3, prompt + new_tokens);
    int64_t first = 0, chunk = d.main->parameters[IDS]->dims[0].bound;
    for (; prompt - first > chunk; first += chunk)
        read_tokens(&d, first, first + chunk);
    for (int64_t end = prompt; end < prompt + new_tokens; first = end++) {
        d.tokens[end] = read_tokens(&d, first, end);
        printf("%lld\n", (long long)d.tokens[end]);
    }

    release(&d);
    rxj_executable_release(executable);
    rxj_module_release(module);
}
