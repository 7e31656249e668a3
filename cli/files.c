#include "files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

/* Supplies one parameter, if a tensor that is not yet taken matches it. */
static bool take_match(signature *opened, size_t index, tensor_files *files, rxj_naming naming) {
    const char *name = opened->parameters[index]->name;
    tensor_file *found_in = NULL;
    size_t found = 0;
    for (tensor_file *file = files->at; file < files->at + files->count; file++) {
        for (size_t i = 0; i < rxj_tensors_count(file->tensors); i++) {
            const char *key = rxj_tensors_name(file->tensors, i);
            if (file->taken[i] || !rxj_is_named(opened->parameters[index], key, naming))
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

bool supply_from_files(signature *opened, tensor_files *files) {
    for (rxj_naming naming = RXJ_EXACT_NAME; naming < RXJ_NAMINGS; naming++)
        for (size_t i = 0; i < opened->count; i++)
            if (opened->values[i].kind == RXJ_NONE && !take_match(opened, i, files, naming))
                return false;
    return true;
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
