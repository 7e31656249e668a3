/* What the readers of a prim func's signature, statements, loops and blocks share. */
#pragma once

#include "ir/script/reader.h"

typedef struct rxj_kernel_reader {
    rxj_reader *r;
    struct rxj_kernel *kernel;
    bool is_modern;
    struct rxj_stmt *block; /* whose header is being read */
    rxj_map loops;          /* a loop's variable to the loop */
    rxj_map lets;           /* the variables that assignments bind */
    rxj_table reassigned;   /* the names that more than one statement assigns */
} rxj_kernel_reader;

/* ---- The signature (read_kernel.c) ---- */

/* Whether `name = call` matches a T.handle parameter, which then becomes a buffer. */
bool rxj_match_parameter(rxj_kernel_reader *k, rxj_syntax *name, rxj_syntax *call);

/* ---- Statements (read_tir.c) ---- */

/* `block` is the block whose body this is, or NULL. */
rxj_stmts rxj_read_suite(rxj_kernel_reader *k, rxj_syntaxes suite, struct rxj_stmt *block);
rxj_expr *rxj_read_condition(rxj_kernel_reader *k, rxj_syntax *node);

/* ---- Loops (read_loop.c) ---- */

/* Sets `min` and `extent`, in one dtype. `start` may be NULL. */
void rxj_read_domain(rxj_kernel_reader *k, struct rxj_stmt *stmt, rxj_syntax *start,
                     rxj_syntax *stop);
rxj_stmt *rxj_read_loop(rxj_kernel_reader *k, rxj_syntax *node);

/* Makes `stmt` the loop of a T.launch_thread, but for its body. `name` may be NULL. */
void rxj_read_launch(rxj_kernel_reader *k, struct rxj_stmt *stmt, rxj_syntax *call,
                     rxj_syntax *name);

/* ---- Blocks (read_block.c) ---- */

/* The block that `node` stands directly in. */
struct rxj_stmt *rxj_block_around(rxj_kernel_reader *k, rxj_syntax *node);

/* `names = T.axis.*(...)` */
void rxj_read_axes(rxj_kernel_reader *k, rxj_syntax *names, rxj_syntax *call);

/* Whether `call` describes its block, rather than doing anything. */
bool rxj_read_block_header(rxj_kernel_reader *k, rxj_syntax *call);
