#include "tests/support/other_cpus.h"

#include "ir/script/script.h"
#include "jit/module.h"
#include "jit/pipeline.h"

static const rxj_machine wide = {false,   64,
                                 32,      48 << 10,
                                 2 << 20, .dots = RXJ_VPDPBUSD | RXJ_PMADDWD | RXJ_VDPBF16PS},
                         narrow = {false, 16, 32, 4 << 10, 16 << 10, .dots = RXJ_SDOT | RXJ_BFDOT};

static rxj_string schedule_for(rxj_context *c, const rxj_program *program, const void *machine) {
    rxj_pass_context p = {c, rxj_config_or_default(NULL), machine};
    p.config.verify = true;
    return rxj_print_script(c, rxj_lower_for_target(&p, program));
}

rxj_status schedule_for_other_cpu(const rxj_module *module, bool is_wide, rxj_module **out) {
    rxj_text text = {0};
    rxj_status status = rxj_module_text(module, schedule_for, is_wide ? &wide : &narrow, &text);
    if (!status)
        status = rxj_module_parse(text.data, text.size, "scheduled.py", out);
    rxj_text_release(&text);
    return status;
}
