/* The lower command. As in LLVM's tools, what it says about each pass goes to standard error. */
#include "commands.h"
#include "output.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct pass_time {
    char *name;
    double seconds;
} pass_time;

typedef struct pass_log {
    bool prints;
    pass_time *times;
    size_t count;
    double total;
} pass_log;

/* A pass that runs twice has one row. */
static void add_time(pass_log *log, const char *pass, double seconds) {
    size_t row = 0;
    while (row < log->count && strcmp(log->times[row].name, pass) != 0)
        row++;
    if (row == log->count) {
        log->times = need(realloc(log->times, ++log->count * sizeof *log->times));
        log->times[row] = (pass_time){need(strdup(pass)), 0};
    }
    log->times[row].seconds += seconds;
    log->total += seconds;
}

static rxj_status observe(void *data, const char *pass, double seconds, const rxj_module *outcome) {
    pass_log *log = data;
    add_time(log, pass, seconds);
    return log->prints ? print_after_pass(NULL, pass, seconds, outcome) : NULL;
}

static int slower_first(const void *a, const void *b) {
    const pass_time *x = a, *y = b;
    return (x->seconds < y->seconds) - (x->seconds > y->seconds);
}

static void print_time(const pass_log *log, const char *name, double seconds) {
    fprintf(stderr, "%10.6f (%5.1f%%)  %s\n", seconds, seconds > 0 ? 100 * seconds / log->total : 0,
            name);
}

static void print_times(pass_log *log) {
    if (log->count)
        qsort(log->times, log->count, sizeof *log->times, slower_first);
    fputs("===--- Pass execution timing report ---===\n  ---Wall Time, s---  --- Name ---\n",
          stderr);
    for (size_t i = 0; i < log->count; i++)
        print_time(log, log->times[i].name, log->times[i].seconds);
    print_time(log, "Total", log->total);
}

bool lower_command(const options *asked) {
    pass_log log = {.prints = asked->given & FLAG(PRINT_AFTER_ALL)};
    rxj_module *module = NULL, *lowered = NULL;
    rxj_text text = {0};
    rxj_config_observe_passes(asked->config, observe, &log);
    bool ok = read_operand(asked, 0, &module) &&
              succeeded(rxj_module_lower(module, asked->passes, asked->config, &lowered)) &&
              succeeded(rxj_module_print(lowered, &text)) && write_text(asked->output, &text);
    if (ok && asked->given & FLAG(TIME_PASSES))
        print_times(&log);
    for (size_t i = 0; i < log.count; i++)
        free(log.times[i].name);
    free(log.times);
    rxj_text_release(&text);
    rxj_module_release(lowered);
    rxj_module_release(module);
    return ok;
}
