/* An ONNX file is refused, or becomes a module that prints as what reads back equal. */
#include "tests/fuzz/round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rxj_module *module = NULL;
    rxj_status status = rxj_module_parse_onnx(data, size, "input.onnx", NULL, 0, &module);
    bool is_damaged = rxj_status_code(status) == RXJ_ERROR_FILE;
    if (accepted(status, is_damaged ? RXJ_ERROR_FILE : RXJ_ERROR_SOURCE))
        require_round_trip(module);
    rxj_module_release(module);
    return 0;
}
