#include "runtime/formats/by_name.h"

#include "runtime/dtype.h"

#include <stdlib.h>
#include <string.h>

/* ---- Names ---- */

/* Not by <ctype.h>, which follows the host's locale. */
static int fold(char letter) {
    if (letter >= 'A' && letter <= 'Z')
        return letter - 'A' + 'a';
    bool is_kept = (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') ||
                   letter <= ' ' || letter > '~';
    return is_kept ? letter : '_';
}

static bool equal_when_folded(const char *a, const char *b) {
    while (*a && fold(*a) == fold(*b))
        a++, b++;
    return !*a && !*b;
}

/* Front ends turn punctuation into underscores. PyTorch's also lowers the case and adds "p_". */
static bool is_framework_name(const rxj_parameter *parameter, const char *key) {
    const char *name = parameter->name;
    return equal_when_folded(name, key) ||
           (strncmp(name, "p_", 2) == 0 && equal_when_folded(name + 2, key));
}

/* A tensor cache has a packed weight under its own name, or as "param_" and its place. */
static bool is_packed_name(const rxj_parameter *parameter, const char *key) {
    const char *place = strrchr(parameter->name, '.');
    return (parameter->alias && equal_when_folded(parameter->alias, key)) ||
           (place && strncmp(key, "param_", strlen("param_")) == 0 &&
            strcmp(key + strlen("param_"), place + 1) == 0);
}

int rxj_is_named(const rxj_parameter *parameter, const char *name, rxj_naming naming) {
    switch (naming) {
    case RXJ_EXACT_NAME: return strcmp(parameter->name, name) == 0;
    case RXJ_FRAMEWORK_NAME: return is_framework_name(parameter, name);
    case RXJ_PACKED_NAME: return is_packed_name(parameter, name);
    default: return false;
    }
}

/* ---- Values ---- */

static bool is(const DLTensor *array, DLDataTypeCode code, uint8_t bits) {
    return rxj_dtype_equal(array->dtype, (DLDataType){(uint8_t)code, bits, 1});
}

/* Both of the machines that we run on are little-endian. */
static int64_t integer_in(const DLTensor *array) {
    uint64_t bits = 0, sign = array->dtype.code == kDLInt ? 1ULL << (array->dtype.bits - 1) : 0;
    memcpy(&bits, array->data, array->dtype.bits / 8U);
    return (int64_t)((bits ^ sign) - sign);
}

/* A file holds nothing but arrays. A tensor is passed as it is: the compiled code checks it. */
static rxj_value value_of(const DLTensor *array, int32_t kind) {
    int64_t count = rxj_tensor_bytes(array) / rxj_dtype_bytes(array->dtype);
    bool is_whole = array->dtype.code != kDLFloat && array->dtype.code != kDLBfloat;
    if (kind == RXJ_SHAPE && is(array, kDLInt, 64) && array->ndim == 1)
        return (rxj_value){kind, .shape = {array->data, (size_t)count}};
    if (kind == RXJ_INTEGER && count == 1 && is_whole)
        return (rxj_value){kind, .integer = integer_in(array)};
    if (kind == RXJ_REAL && count == 1 && is_whole)
        return (rxj_value){kind, .real = (double)integer_in(array)};
    if (kind == RXJ_REAL && count == 1 && is(array, kDLFloat, 32))
        return (rxj_value){kind, .real = *(const float *)array->data};
    if (kind == RXJ_REAL && count == 1 && is(array, kDLFloat, 64))
        return (rxj_value){kind, .real = *(const double *)array->data};
    return (rxj_value){RXJ_TENSOR, .tensor = *array};
}

/* ---- Matching ---- */

typedef struct matching {
    const rxj_tensors *tensors;
    size_t tensor_count;
    bool *taken;
    const rxj_parameter **parameters; /* of each value */
    size_t count;
    rxj_found_weights *found;
} matching;

static size_t field_count(const rxj_parameter *parameter) {
    return parameter->kind == RXJ_TUPLE && parameter->count > 0 ? (size_t)parameter->count : 0;
}

static size_t count_with_fields(const rxj_parameter *const *parameters, size_t count) {
    size_t total = count;
    for (size_t i = 0; i < count; i++)
        total += count_with_fields(parameters[i]->fields, field_count(parameters[i]));
    return total;
}

static void append(matching *m, const rxj_parameter *const *parameters, size_t count) {
    for (size_t i = 0; i < count; i++) /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound) */
        m->parameters[m->count++] = parameters[i];
}

static void open_tuples(matching *m) {
    for (size_t i = 0; i < m->count; i++) {
        const rxj_parameter *parameter = m->parameters[i];
        if (parameter->kind != RXJ_TUPLE)
            continue;
        m->found->values[i] =
            (rxj_value){RXJ_TUPLE, .tuple = {&m->found->values[m->count], field_count(parameter)}};
        append(m, parameter->fields, field_count(parameter));
    }
}

static rxj_status take_match(const matching *m, size_t index, rxj_naming naming) {
    const rxj_parameter *parameter = m->parameters[index];
    const char *chosen = NULL;
    for (size_t i = 0; i < m->tensor_count; i++) {
        const char *key = rxj_tensors_name(m->tensors, i);
        if (m->taken[i] || !rxj_is_named(parameter, key, naming))
            continue;
        if (chosen)
            return rxj_error(RXJ_ERROR_ARGUMENT, "%s could be '%s' or '%s'", parameter->name,
                             chosen, key);
        if (rxj_tensors_refusal(m->tensors, i))
            return rxj_error(RXJ_ERROR_FILE, "%s: %s", key, rxj_tensors_refusal(m->tensors, i));
        chosen = key;
        m->taken[i] = true;
        m->found->values[index] = value_of(rxj_tensors_at(m->tensors, i), parameter->kind);
        m->found->given++;
    }
    return NULL;
}

static rxj_status match(const matching *m) {
    rxj_value *values = m->found->values;
    for (rxj_naming naming = RXJ_EXACT_NAME; naming < RXJ_NAMINGS; naming++)
        for (size_t i = 0; i < m->count; i++)
            RXJ_TRY(values[i].kind == RXJ_NONE ? take_match(m, i, naming) : NULL);
    for (size_t i = 0; i < m->count; i++) {
        if (values[i].kind == RXJ_NONE && m->parameters[i]->attached) {
            values[i] = (rxj_value){RXJ_TENSOR, .tensor = *m->parameters[i]->attached};
            m->found->defaulted++;
        } else if (values[i].kind == RXJ_NONE && !m->found->lack) {
            m->found->lack = m->parameters[i];
        }
    }
    return NULL;
}

rxj_status rxj_find_weights(const rxj_function *function, const rxj_tensors *tensors,
                            bool *ever_taken, rxj_found_weights *out) {
    const rxj_parameter *const *weights = function->parameters + function->input_count;
    size_t total = count_with_fields(weights, function->weight_count);
    matching m = {tensors, tensors ? rxj_tensors_count(tensors) : 0, .found = out};
    *out = (rxj_found_weights){calloc(total + 1, sizeof *out->values)};
    m.parameters = (const rxj_parameter **)calloc(total + 1, sizeof *m.parameters);
    m.taken = calloc(m.tensor_count + 1, sizeof *m.taken);
    rxj_status status = NULL;
    if (out->values && m.parameters && m.taken) {
        append(&m, weights, function->weight_count);
        open_tuples(&m);
        status = match(&m);
        for (size_t i = 0; ever_taken && i < m.tensor_count; i++)
            ever_taken[i] |= m.taken[i];
    } else {
        status = rxj_out_of_memory();
    }
    free((void *)m.parameters);
    free(m.taken);
    return rxj_error_in(function->name, status);
}

rxj_status rxj_require_all_weights(const rxj_function *function, const rxj_found_weights *found) {
    return found->lack ? rxj_error(RXJ_ERROR_ARGUMENT, "%s: no tensor is given for the weight %s",
                                   function->name, found->lack->name)
                       : NULL;
}

static rxj_status bind_found(rxj_instance *instance, const rxj_function *function,
                             const rxj_found_weights *found) {
    RXJ_TRY(rxj_require_all_weights(function, found));
    if (found->defaulted && !found->given) /* it would be as if nothing had been bound */
        return rxj_error(RXJ_ERROR_ARGUMENT, "%s: no tensor has the name of a weight, such as %s",
                         function->name, function->parameters[function->input_count]->name);
    return rxj_bind(instance, function, found->values, function->weight_count);
}

rxj_status rxj_bind_file(rxj_instance *instance, const char *function, const char *path) {
    const rxj_function *named = NULL;
    rxj_tensors *tensors = NULL;
    rxj_found_weights found;
    RXJ_TRY(rxj_executable_find(rxj_instance_executable(instance), function, &named));
    RXJ_TRY(rxj_tensors_read(path, &tensors));
    rxj_status status = rxj_find_weights(named, tensors, NULL, &found);
    status = status ? status : bind_found(instance, named, &found);
    free(found.values);
    rxj_tensors_release(tensors);
    return rxj_error_in(path, status);
}
