/* The build command: an object or a shared library, its header, and perhaps its weights. */
#include "commands.h"
#include "output.h"
#include "progress.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* libmodel.so and model.o give "model_". The caller frees it. */
static char *prefix_for(const char *path) {
    const char *name = basename(path);
    name += has_suffix(name, ".so") && strncmp(name, "lib", 3) == 0 ? 3 : 0;
    char *prefix = text_of("%s%.*s_", isdigit((unsigned char)*name) ? "_" : "",
                           (int)(strrchr(name, '.') - name), name);
    for (char *at = prefix; *at; at++)
        *at = isalnum((unsigned char)*at) ? *at : '_';
    return prefix;
}

/* The shell only splits $CC into words, as make does; the files are its arguments. */
static bool run_linker(const char *object, const char *library) {
    static const char script[] = "exec ${CC:-cc} -shared -Wl,-Bsymbolic -o \"$1\" \"$2\" -lm";
    const char *words[] = {"sh", "-c", script, "relaxjit", library, object, NULL};
    int status = 0, error = run_on_drafts("/bin/sh", words, &status);
    if (error)
        return fail("cannot run the linker: %s", strerror(error));
    if (is_interrupted())
        return false;
    return status == 0 ||
           fail("linking failed; CC names a C compiler for the target, or build an object (.o)");
}

/* The object is a draft too, which is never committed. */
static bool link_into(const draft *library, const rxj_text *object) {
    if (!library->target)
        return fail("%s: a shared library must be a regular file", library->path);
    draft input;
    bool ok = begin_draft(library->path, &input) && fill_draft(&input, object) &&
              run_linker(input.file, library->file);
    end_draft(&input);
    return ok;
}

/* `path` with another extension. The caller frees it. */
static char *sibling(const char *path, const char *extension) {
    return text_of("%.*s%s", (int)(strrchr(path, '.') - path), path, extension);
}

typedef struct products {
    rxj_text object, header, warnings;
    char *weights_path;
    draft weights; /* it is begun with its first bytes, if there are any */
    FILE *stream;
} products;

static rxj_status cannot_write(const char *path, int error) {
    char *message = text_of("%s: %s", path, strerror(error));
    rxj_status status = rxj_status_create(RXJ_ERROR_FILE, message);
    free(message);
    return status;
}

static rxj_status write_weights(void *data, const void *bytes, size_t size) {
    products *made = data;
    if (!made->stream && !begin_draft(made->weights_path, &made->weights))
        return rxj_status_create(RXJ_ERROR_FILE, "the weights cannot be written");
    made->stream = made->stream ? made->stream : fopen(made->weights.file, "wbe");
    if (!made->stream || fwrite(bytes, size, 1, made->stream) != 1)
        return cannot_write(made->weights_path, errno);
    return is_interrupted() ? cannot_write(made->weights_path, EINTR) : NULL;
}

/* All are complete before any replaces an earlier one, so that they always match. */
static bool write_products(const char *path, const products *made) {
    char *header_path = sibling(path, ".h");
    draft code = {0}, declarations = {0};
    bool ok = begin_draft(path, &code) && begin_draft(header_path, &declarations) &&
              (has_suffix(path, ".so") ? link_into : fill_draft)(&code, &made->object) &&
              fill_draft(&declarations, &made->header) && !is_interrupted() &&
              commit_draft(&made->weights) && commit_draft(&code) && commit_draft(&declarations);
    end_draft(&code);
    end_draft(&declarations);
    free(header_path);
    return ok;
}

static int32_t form_of(const char *word) {
    return !word || strcmp(word, "packed") == 0 ? RXJ_PACKED_WEIGHTS
           : strcmp(word, "external") == 0      ? RXJ_EXTERNAL_WEIGHTS
                                                : RXJ_PLAIN_WEIGHTS;
}

static bool compile(const options *asked, const rxj_module *module, const rxj_tensors *weights,
                    products *made) {
    char *prefix = prefix_for(asked->output);
    rxj_build_options chosen = {.size = sizeof chosen,
                                .prefix = asked->prefix ? asked->prefix : prefix,
                                .weights = weights,
                                .form = form_of(asked->weights_form),
                                .weights_file = basename(made->weights_path),
                                .write_weights = write_weights,
                                .write_data = made};
    progress *line = begin_progress(asked->config);
    rxj_status status =
        end_progress(line, rxj_module_build_with(module, asked->config, &chosen, &made->object,
                                                 &made->header, &made->warnings));
    if (made->stream && fclose(made->stream) != 0 && !status)
        status = cannot_write(made->weights_path, errno);
    if (made->warnings.size)
        fputs(made->warnings.data, stderr);
    free(prefix);
    return succeeded(status);
}

bool build_command(const options *asked) {
    const char *path = asked->output;
    if (!has_suffix(path, ".so") && !has_suffix(path, ".o"))
        return fail("%s: the output is an object (.o) or a shared library (.so)", path);
    rxj_module *module = NULL;
    rxj_tensors *weights = NULL;
    products made = {.weights_path = sibling(path, ".weights")};
    bool ok = read_operand(asked, 0, &module) &&
              (!asked->weights || succeeded(rxj_tensors_read(asked->weights, &weights))) &&
              compile(asked, module, weights, &made) && write_products(path, &made);
    end_draft(&made.weights);
    free(made.weights_path);
    rxj_text_release(&made.object);
    rxj_text_release(&made.header);
    rxj_text_release(&made.warnings);
    rxj_tensors_release(weights);
    rxj_module_release(module);
    return ok;
}
