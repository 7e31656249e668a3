/* The commands that turn a module into text: print, diff, emit, plan and explain. */
#include "commands.h"
#include "output.h"

#include <string.h>
#include <unistd.h>

typedef rxj_status describer(const options *asked, rxj_module *const *modules, rxj_text *out);

/* Reads the modules and writes what `describe` makes of them. `size` may be NULL. */
static bool inspect(const options *asked, describer *describe, size_t *size) {
    rxj_module *modules[MAX_MODULES] = {0};
    rxj_text text = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < asked->module_count; i++)
        ok = read_operand(asked, i, &modules[i]);
    ok = ok && succeeded(describe(asked, modules, &text)) && write_text(asked->output, &text);
    if (size)
        *size = text.size;
    rxj_text_release(&text);
    for (size_t i = 0; i < MAX_MODULES; i++)
        rxj_module_release(modules[i]);
    return ok;
}

static rxj_status print(const options *asked, rxj_module *const *modules, rxj_text *out) {
    (void)asked;
    return rxj_module_print(modules[0], out);
}

bool print_command(const options *asked) {
    return inspect(asked, print, NULL);
}

static rxj_status diff(const options *asked, rxj_module *const *modules, rxj_text *out) {
    (void)asked;
    return rxj_module_diff(modules[0], modules[1], out);
}

bool diff_command(const options *asked) {
    size_t difference = 0;
    return inspect(asked, diff, &difference) && difference == 0;
}

static rxj_status emit(const options *asked, rxj_module *const *modules, rxj_text *out) {
    return rxj_module_emit(modules[0], asked->format, asked->config, out);
}

bool emit_command(const options *asked) {
    if (strcmp(asked->format, "object") == 0 && !asked->output && isatty(STDOUT_FILENO))
        return fail("an object file is not written to a terminal; name a file with --output");
    if (asked->given & FLAG(PRINT_AFTER_ALL))
        rxj_config_observe_passes(asked->config, print_after_pass, NULL);
    return inspect(asked, emit, NULL);
}

static rxj_status plan(const options *asked, rxj_module *const *modules, rxj_text *out) {
    const char *format = asked->given & FLAG(JSON)   ? "json"
                         : asked->given & FLAG(HTML) ? "html"
                                                     : "text";
    return rxj_module_plan(modules[0], format, asked->config, out);
}

bool plan_command(const options *asked) {
    return inspect(asked, plan, NULL);
}

static rxj_status explain(const options *asked, rxj_module *const *modules, rxj_text *out) {
    const char *format = asked->given & FLAG(JSON) ? "json" : "text";
    return rxj_module_explain(modules[0], format, asked->config, out);
}

bool explain_command(const options *asked) {
    return inspect(asked, explain, NULL);
}
