/* The run command. */
#include "commands.h"
#include "model.h"
#include "results.h"

static bool print_result(const model *loaded, rxj_value *result) {
    return !is_first_rank(loaded->world) || (fetch_result(loaded, result) && print_results(result));
}

bool run_command(const options *asked) {
    model loaded;
    rxj_value result = {0};
    bool ok =
        load_model(asked, &loaded) && call_model(&loaded, &result) &&
        (asked->output ? write_result(asked, &loaded, &result) : print_result(&loaded, &result));
    rxj_value_release(&result);
    release_model(&loaded);
    return ok;
}
