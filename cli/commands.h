/* What each command does once its flags are read. False is exit status 1. */
#pragma once

#include "options.h"

bool run_command(const options *asked);
bool bench_command(const options *asked);
bool print_command(const options *asked);
bool lower_command(const options *asked);
bool diff_command(const options *asked);
bool emit_command(const options *asked);
bool plan_command(const options *asked);
bool explain_command(const options *asked);
bool build_command(const options *asked);
