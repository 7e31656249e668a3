/* Reads a small square image in Netpbm's grey format, PGM, as text or as bytes. */
#pragma once

#include <relaxjit/runtime.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Passes over spaces and comments. Returns -1 if no number follows. */
static inline long read_number(char **at) {
    *at += strspn(*at, " \t\r\n");
    while (**at == '#') {
        *at += strcspn(*at, "\r\n");
        *at += strspn(*at, " \t\r\n");
    }
    return **at >= '0' && **at <= '9' ? strtol(*at, at, 10) : -1;
}

/* A NUL follows the `size` bytes. */
static inline bool read_pixels(char *bytes, size_t size, long side, float *pixels) {
    bool is_text = strncmp(bytes, "P2", 2) == 0;
    if (!is_text && strncmp(bytes, "P5", 2) != 0)
        return false;
    char *at = bytes + 2;
    long width = read_number(&at), height = read_number(&at), white = read_number(&at);
    if (width != side || height != side || white < 1 || white > 255 ||
        bytes + size - at <= side * side)
        return false;
    for (long i = 0; i < side * side; i++) {
        long grey = is_text ? read_number(&at) : (unsigned char)*++at;
        if (grey < 0)
            return false;
        pixels[i] = (float)grey / (float)white;
    }
    return true;
}

static inline rxj_status read_image(const char *path, long side, float *pixels) {
    char bytes[1 << 16] = "", message[512];
    snprintf(message, sizeof message, "%s cannot be opened", path);
    FILE *file = fopen(path, "rb");
    if (!file)
        return rxj_status_create(RXJ_ERROR_FILE, message);
    size_t size = fread(bytes, 1, sizeof bytes - 1, file);
    fclose(file);
    snprintf(message, sizeof message, "%s is not an 8-bit PGM image of %ld by %ld pixels", path,
             side, side);
    return read_pixels(bytes, size, side, pixels) ? NULL
                                                  : rxj_status_create(RXJ_ERROR_FILE, message);
}
