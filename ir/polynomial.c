#include "ir/polynomial.h"

enum { MAX_TERMS = 64, MAX_DEGREE = 2 * RXJ_MAX_RANK };

rxj_poly rxj_poly_term(rxj_algebra *m, int64_t coefficient, rxj_exprs atoms) {
    m->gave_up |= coefficient == INT64_MIN;
    if (!coefficient || m->gave_up)
        return (rxj_poly){0};
    return (rxj_poly){RXJ_NEW(m->c, rxj_term, coefficient, rxj_copy_exprs(m->c, atoms)), 1, 0};
}

rxj_poly rxj_poly_constant(rxj_algebra *m, int64_t value) {
    return rxj_poly_term(m, value, RXJ_NO_EXPRS);
}

rxj_poly rxj_poly_add(rxj_algebra *m, rxj_poly a, int64_t scale, rxj_poly b) {
    rxj_poly sum = {rxj_alloc(m->c, a.count + b.count, sizeof(rxj_term)), 0, 0};
    for (size_t i = 0, j = 0; i < a.count || j < b.count;) {
        int order = i == a.count   ? 1
                    : j == b.count ? -1
                                   : rxj_compare_lists(a.at[i].atoms, b.at[j].atoms);
        rxj_term term = order <= 0 ? a.at[i++] : (rxj_term){0, b.at[j].atoms};
        int64_t added = 0;
        if (order >= 0)
            m->gave_up |= __builtin_mul_overflow(scale, b.at[j++].coefficient, &added);
        m->gave_up |= __builtin_add_overflow(term.coefficient, added, &term.coefficient);
        m->gave_up |= term.coefficient == INT64_MIN;
        if (term.coefficient)
            sum.at[sum.count++] = term;
    }
    m->gave_up |= sum.count > MAX_TERMS;
    return m->gave_up ? (rxj_poly){0} : sum;
}

static rxj_exprs merge_atoms(rxj_algebra *m, rxj_exprs a, rxj_exprs b) {
    if (!a.count || !b.count)
        return a.count ? a : b;
    rxj_exprs all = {0};
    for (size_t i = 0, j = 0; i < a.count || j < b.count;) {
        bool from_a = j == b.count || (i < a.count && rxj_compare(a.at[i], b.at[j]) <= 0);
        RXJ_PUSH(m->c, all, from_a ? a.at[i++] : b.at[j++]);
    }
    m->gave_up |= all.count > MAX_DEGREE;
    return all;
}

rxj_poly rxj_poly_mul(rxj_algebra *m, rxj_poly a, rxj_poly b) {
    rxj_poly product = {0};
    int64_t scale = 0;
    if (rxj_poly_is_constant(b, &scale))
        return rxj_poly_add(m, product, scale, a);
    RXJ_EACH (x, a) {
        RXJ_EACH (y, b) {
            rxj_term term = {y.coefficient, merge_atoms(m, x.atoms, y.atoms)};
            product = rxj_poly_add(m, product, x.coefficient, (rxj_poly){&term, 1, 0});
        }
    }
    return product;
}

static bool remove_atoms(rxj_algebra *m, rxj_exprs atoms, rxj_exprs removed, rxj_exprs *left) {
    size_t found = 0;
    RXJ_EACH (atom, atoms) {
        if (found < removed.count && rxj_compare(atom, removed.at[found]) == 0)
            found++;
        else
            RXJ_PUSH(m->c, *left, atom);
    }
    return found == removed.count;
}

void rxj_poly_split(rxj_algebra *m, rxj_poly p, rxj_term divisor, rxj_poly *quotient,
                    rxj_poly *rest) {
    *quotient = *rest = (rxj_poly){0};
    RXJ_EACH (term, p) {
        rxj_term part = {term.coefficient / divisor.coefficient, {0}};
        if (term.coefficient % divisor.coefficient == 0 &&
            remove_atoms(m, term.atoms, divisor.atoms, &part.atoms))
            *quotient = rxj_poly_add(m, *quotient, 1, (rxj_poly){&part, 1, 0});
        else
            RXJ_PUSH(m->c, *rest, term);
    }
}

bool rxj_poly_is_constant(rxj_poly p, int64_t *value) {
    if (p.count > 1 || (p.count && p.at[0].atoms.count))
        return false;
    *value = p.count ? p.at[0].coefficient : 0;
    return true;
}

static rxj_expr *magnitude(rxj_context *c, rxj_term term) {
    int64_t factor = term.coefficient < 0 ? -term.coefficient : term.coefficient;
    return rxj_mul(c, rxj_product(c, term.atoms), rxj_int(c, factor));
}

rxj_expr *rxj_poly_expr(rxj_algebra *m, rxj_poly p) {
    rxj_expr *sum = rxj_int(m->c, 0);
    RXJ_EACH (term, p)
        if (term.coefficient > 0 && term.atoms.count)
            sum = rxj_add(m->c, sum, magnitude(m->c, term));
    if (p.count && !RXJ_LAST(p).atoms.count && RXJ_LAST(p).coefficient > 0)
        sum = rxj_add(m->c, sum, magnitude(m->c, RXJ_LAST(p)));
    RXJ_EACH (term, p)
        if (term.coefficient < 0)
            sum = rxj_sub(m->c, sum, magnitude(m->c, term));
    return sum;
}
