#include "files.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef bool matcher(const rxj_parameter *parameter, const char *key);

static bool read_file(const char *pattern, const rxj_world *world, tensor_files *files) {
    tensor_file *file = &files->at[files->count];
    char *path = path_of_rank(pattern, world);
    if (!succeeded(rxj_tensors_read(path, &file->tensors))) {
        free(path);
        return false;
    }
    file->path = path;
    file->taken = allocate(rxj_tensors_count(file->tensors), sizeof *file->taken);
    files->count++;
    return true;
}

bool read_files(const options *asked, const rxj_world *world, tensor_files *out) {
    if (asked->inputs && !read_file(asked->inputs, world, out))
        return false;
    if (!asked->weights || (asked->inputs && strcmp(asked->inputs, asked->weights) == 0))
        return true;
    return read_file(asked->weights, world, out);
}

void release_files(tensor_files *files) {
    for (size_t i = 0; i < files->count; i++) {
        rxj_tensors_release(files->at[i].tensors);
        free(files->at[i].taken);
        free(files->at[i].path);
    }
}

static bool is_exact_name(const rxj_parameter *parameter, const char *key) {
    return strcmp(parameter->name, key) == 0;
}

static int fold(char letter) {
    return ispunct((unsigned char)letter) ? '_' : tolower((unsigned char)letter);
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

/* Supplies one parameter, if a tensor that is not yet taken matches it. */
static bool take_match(signature *opened, size_t index, tensor_files *files, matcher *matches) {
    const char *name = opened->parameters[index]->name;
    tensor_file *found_in = NULL;
    size_t found = 0;
    for (tensor_file *file = files->at; file < files->at + files->count; file++) {
        for (size_t i = 0; i < rxj_tensors_count(file->tensors); i++) {
            const char *key = rxj_tensors_name(file->tensors, i);
            if (file->taken[i] || !matches(opened->parameters[index], key))
                continue;
            if (found_in)
                return fail("%s: %s could be '%s' in %s, or '%s' in %s", opened->function->name,
                            name, rxj_tensors_name(found_in->tensors, found), found_in->path, key,
                            file->path);
            found_in = file;
            found = i;
        }
    }
    if (!found_in)
        return true;
    const char *refusal = rxj_tensors_refusal(found_in->tensors, found);
    if (refusal)
        return fail("%s: %s: %s", found_in->path, rxj_tensors_name(found_in->tensors, found),
                    refusal);
    found_in->taken[found] = true;
    return supply(opened, index, rxj_tensors_at(found_in->tensors, found));
}

static bool take_matches(signature *opened, tensor_files *files, matcher *matches) {
    for (size_t i = 0; i < opened->count; i++)
        if (opened->values[i].kind == RXJ_NONE && !take_match(opened, i, files, matches))
            return false;
    return true;
}

/* All exact names go first, so that the tensor for `weight` is not also that for `p_weight`. */
bool supply_from_files(signature *opened, tensor_files *files) {
    return take_matches(opened, files, is_exact_name) &&
           take_matches(opened, files, is_framework_name) &&
           take_matches(opened, files, is_packed_name);
}

void note_contents(const tensor_files *files) {
    for (const tensor_file *file = files->at; file < files->at + files->count; file++) {
        size_t count = rxj_tensors_count(file->tensors);
        fprintf(stderr, "note: %s has %s", file->path, count ? "" : "no tensors");
        for (size_t i = 0; i < count; i++)
            list_item(i, rxj_tensors_name(file->tensors, i));
        fputc('\n', stderr);
    }
}

void warn_of_leftovers(const tensor_files *files) {
    for (const tensor_file *file = files->at; file < files->at + files->count; file++) {
        size_t listed = 0;
        for (size_t i = 0; i < rxj_tensors_count(file->tensors); i++) {
            if (file->taken[i])
                continue;
            if (listed == 0)
                fprintf(stderr, "relaxjit: warning: %s: no parameter takes ", file->path);
            list_item(listed++, rxj_tensors_name(file->tensors, i));
        }
        if (listed)
            fputc('\n', stderr);
    }
}
