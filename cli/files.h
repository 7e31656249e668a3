/* The tensor files of a call, and which of their tensors a parameter's name stands for. */
#pragma once

#include "options.h"
#include "ranks.h"
#include "signature.h"

typedef struct tensor_file {
    char *path;
    rxj_tensors *tensors;
    bool *taken; /* for each tensor, whether it is some parameter's */
} tensor_file;

/* Both are searched for every name, since only a module with `num_input` says what is a weight. */
typedef struct tensor_files {
    tensor_file at[2];
    size_t count;
} tensor_files;

/* Reads --inputs and --weights into a zeroed `*out`, which the caller releases in any case. */
bool read_files(const options *asked, const rxj_world *world, tensor_files *out);
void release_files(tensor_files *files);

/* Supplies each parameter for which the files have a tensor. */
bool supply_from_files(signature *opened, tensor_files *files);

/* Says on standard error what each file has. */
void note_contents(const tensor_files *files);

/* Warns of the tensors that no parameter took. */
void warn_of_leftovers(const tensor_files *files);
