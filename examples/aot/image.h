/* Reads a square grey image in Netpbm's PGM format, as text or as bytes. */
#pragma once

#include <ctype.h>
#include <relaxjit/runtime.h>
#include <stdbool.h>
#include <stdio.h>

/* Also takes the byte that follows it. Returns -1 if there is none. */
static inline int read_number(FILE *file) {
    int byte = getc(file), number = -1;
    for (bool in_comment = byte == '#'; byte != EOF && (in_comment || isspace(byte));) {
        byte = getc(file);
        in_comment = byte == '#' || (in_comment && byte != '\n');
    }
    for (; isdigit(byte) && number < 65536; byte = getc(file))
        number = (number < 0 ? 0 : number * 10) + byte - '0';
    return number;
}

static inline bool read_pixels(FILE *file, int side, float *pixels) {
    int form = getc(file) == 'P' ? read_number(file) : -1;
    int width = read_number(file), height = read_number(file), white = read_number(file);
    if ((form != 2 && form != 5) || width != side || height != side || white < 1 || white > 255)
        return false;
    for (int i = 0; i < side * side; i++) {
        int grey = form == 2 ? read_number(file) : getc(file);
        if (grey < 0)
            return false;
        pixels[i] = (float)grey / (float)white;
    }
    return true;
}

static inline rxj_status read_image(const char *path, int side, float *pixels) {
    FILE *file = fopen(path, "rb");
    bool is_read = file && read_pixels(file, side, pixels);
    char message[512];
    if (file)
        snprintf(message, sizeof message, "%s is not an 8-bit PGM image of %d by %d pixels", path,
                 side, side);
    else
        snprintf(message, sizeof message, "%s cannot be opened", path);
    if (file)
        fclose(file);
    return is_read ? NULL : rxj_status_create(RXJ_ERROR_FILE, message);
}
