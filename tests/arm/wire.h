/* Values over a pipe, between a test and the program that runs its code on Arm.
 *
 * A request is an order, a handle, a name and a tuple. Its reply is an error's code and message, a
 * result, and the tuple as the order left it. Both sides are little-endian, with 64-bit pointers.
 */
#pragma once

#include <relaxjit/runtime.h>
#include <stdio.h>

/* Each is the public function of that name. A handle is an address on the other side. */
typedef enum order { OPEN, CREATE, RELEASE, SEED, BIND, CALL, CALL_BUILTIN } order;

/* These end the process if the other side has gone. */
void send_integer(FILE *to, int64_t integer);
void send_text(FILE *to, const char *text);
void send_value(FILE *to, const rxj_value *value);

/* What is received lasts until forget_received. Each tensor ends at a page that cannot be read. */
int64_t receive_integer(FILE *from);
const char *receive_text(FILE *from);
rxj_value receive_value(FILE *from);
void forget_received(void);

size_t bytes_of(const DLTensor *tensor);

/* Each side defines these, for objects and closures. */
int64_t handle_of(const rxj_value *opaque);
rxj_value value_of(int64_t handle);

_Noreturn void give_up(const char *why);
