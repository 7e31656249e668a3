#include "ops/activations.h"

#include <strings.h>

static const struct {
    const char *name, *formula;
    double alpha, beta; /* the defaults */
} functions[] = {
    {"Relu", "maximum(x, 0)"},
    {"Tanh", "tanh(x)"},
    {"Sigmoid", "sigmoid(x)"},
    {"Affine", "alpha * x + beta", 1, 0},
    {"LeakyRelu", "select(x >= 0, x, alpha * x)", 0.01},
    {"ThresholdedRelu", "select(x <= alpha, 0, x)", 1},
    {"ScaledTanh", "alpha * tanh(beta * x)", 1, 1},
    {"HardSigmoid", "min(1, max(0, alpha * x + beta))", 0.2, 0.5},
    {"Elu", "select(x >= 0, x, alpha * expm1(x))", 1},
    {"Softsign", "x / (1 + fabs(x))"},
    {"Softplus", "maximum(x, 0) + log1p(exp(-fabs(x)))"},
};

static rxj_expr *next_parameter(rxj_definition *d, rxj_exprs *list, bool is_used,
                                double otherwise) {
    if (!is_used || !list->count)
        return rxj_float(d->c, RXJ_FLOAT64, otherwise);
    rxj_expr *first = list->at[0];
    *list = rxj_exprs_from(*list, 1);
    return first;
}

rxj_activations rxj_activations_arg(rxj_definition *d, const char *usual) {
    char *names =
        rxj_format(d->c, "%s", rxj_arg(d, "activations") ? rxj_text_arg(d, "activations") : usual);
    rxj_exprs alphas = rxj_reals_arg(d, "alphas"), betas = rxj_reals_arg(d, "betas");
    rxj_activations all = {0};
    while (names) {
        const char *name = strsep(&names, " ");
        size_t i = 0;
        while (strcasecmp(functions[i].name, name) != 0)
            if (++i == RXJ_COUNT(functions))
                rxj_reject(d, "there is no activation \"%s\"", name);
        const char *formula = functions[i].formula;
        RXJ_PUSH(d->c, all,
                 {formula, next_parameter(d, &alphas, strstr(formula, "alpha"), functions[i].alpha),
                  next_parameter(d, &betas, strstr(formula, "beta"), functions[i].beta),
                  rxj_scalar_arg(d, "clip")});
    }
    return all;
}

rxj_expr *rxj_activate(rxj_definition *d, rxj_activation f, rxj_expr *x) {
    rxj_context *c = d->c;
    rxj_table values = {0};
    if (f.clip)
        x = RXJ_FORMULA(d, "min(bound, max(-bound, x))", rxj_cast(c, x->dtype, f.clip), x);
    rxj_enter(c, &values, "x", x);
    rxj_enter(c, &values, "alpha", rxj_cast(c, x->dtype, f.alpha));
    rxj_enter(c, &values, "beta", rxj_cast(c, x->dtype, f.beta));
    return rxj_formula_of(d, f.formula, &values);
}
