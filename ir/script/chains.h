/* TVM joins tensors with one T.if_then_else inside the last operand of another, as deep as there
 * are tensors. A long chain is read without recursion, and made a balanced tree. */
#pragma once

#include "ir/expr.h"
#include "ir/script/syntax.h"

/* The `text` of a call whose items are all of a chain's: conditions and values in turn, and then
 * the last value. */
#define RXJ_CHAIN "chain"

/* Parses the arguments and the closing brackets of `call`, if it starts a long chain. */
bool rxj_parse_chain(rxj_parser *p, struct rxj_syntax *call);

rxj_expr *rxj_balance_chain(rxj_context *c, rxj_expr_kind kind, rxj_exprs items);
