/* --help, made from the tables of commands and flags. */
#pragma once

#include "options.h"

#include <stdio.h>

void print_overview(FILE *stream, const command *commands, size_t count);
void print_usage(FILE *stream, const command *chosen);
void print_help(const command *chosen);
