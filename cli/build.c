/* The build command: an object or a shared library, and its header. */
#include "commands.h"
#include "output.h"
#include "progress.h"

#include <ctype.h>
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

/* Both are complete before either replaces an earlier one, so that the two always match. */
static bool write_pair(const char *path, const rxj_text *object, const rxj_text *header) {
    char *header_path = text_of("%.*s.h", (int)(strrchr(path, '.') - path), path);
    draft code = {0}, declarations = {0};
    bool ok = begin_draft(path, &code) && begin_draft(header_path, &declarations) &&
              (has_suffix(path, ".so") ? link_into : fill_draft)(&code, object) &&
              fill_draft(&declarations, header) && !is_interrupted() && commit_draft(&code) &&
              commit_draft(&declarations);
    end_draft(&code);
    end_draft(&declarations);
    free(header_path);
    return ok;
}

bool build_command(const options *asked) {
    const char *path = asked->output;
    if (!has_suffix(path, ".so") && !has_suffix(path, ".o"))
        return fail("%s: the output is an object (.o) or a shared library (.so)", path);
    char *prefix = prefix_for(path);
    rxj_module *module = NULL;
    rxj_text object = {0}, header = {0};
    bool ok = read_operand(asked, 0, &module);
    if (ok) {
        progress *line = begin_progress(asked->config);
        rxj_status status = rxj_module_build(
            module, asked->config, asked->prefix ? asked->prefix : prefix, &object, &header);
        ok = succeeded(end_progress(line, status)) && write_pair(path, &object, &header);
    }
    rxj_text_release(&object);
    rxj_text_release(&header);
    rxj_module_release(module);
    free(prefix);
    return ok;
}
