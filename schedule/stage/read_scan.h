#pragma once

#include "schedule/stage/recurrence.h"

/* Adds a stage for each of the scan's outputs, or returns false. */
bool rxj_read_scan(rxj_stage_reader *r, rxj_stmt *stmt);
