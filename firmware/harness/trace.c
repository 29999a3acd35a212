/* Each operator's own time, live heap and outputs, sent to the host as the operator ends. */
#include "harness.h"

#define DEEPEST_NESTING 12
#define CAPTURE_CHUNK 1024u

typedef struct {
  uint32_t id, heap_live;
  uint64_t time;
  uint32_t nested_calls;
} open_operator;

static open_operator open[DEEPEST_NESTING];
static unsigned depth;
static uint64_t step_time;
static bool reporting;
static uint32_t first_captured, end_captured;

void mb_trace_select(bool report, uint32_t first_capture, uint32_t end_capture) {
  reporting = report;
  first_captured = first_capture;
  end_captured = end_capture < mb_operator_count ? end_capture : mb_operator_count;
}

void mb_trace_expect(uint32_t first_slot, const uint32_t *checksums, uint32_t count) {
  const uint32_t slots = mb_further_slots[mb_operator_count];
  for (uint32_t i = 0; i < count && first_slot + i < slots; i++) {
    mb_slot_checksums[first_slot + i] = checksums[i];
  }
}

static void charge_running_operator(void) {
  const uint64_t time = mb_stopwatch_take();
  step_time += time;
  if (depth) open[depth - 1].time += time;
}

void mb_trace_note_heap(uint32_t live) {
  for (unsigned i = 0; i < depth; i++) {
    if (live > open[i].heap_live) open[i].heap_live = live;
  }
}

void mb_trace_enter(unsigned subgraph, unsigned index) {
  if (depth == DEEPEST_NESTING) {
    mb_log_error("operators nest deeper than the harness can follow\n");
    __builtin_trap();
  }
  charge_running_operator();
  if (depth) open[depth - 1].nested_calls++;
  mb_running_operator = subgraph << 16 | index;
  open[depth++] = (open_operator){mb_running_operator, mb_heap_live(), 0, 0};
}

/* An empty frame says that the tensor is the one that the host expects. */
static void capture(uint32_t slot, const uint8_t *data) {
  uint32_t left = mb_slot_sizes[slot];
  if (mb_crc32(0, data, left) == mb_slot_checksums[slot]) left = 0;
  do {
    const uint32_t size = left < CAPTURE_CHUNK ? left : CAPTURE_CHUNK;
    mb_event(MB_CAPTURE, &slot, sizeof slot, data, size);
    data += size;
    left -= size;
  } while (left > 0);
}

void mb_trace_output(unsigned position, const void *data) {
  const uint32_t index = mb_running_operator;
  if (!data || index < first_captured || index >= end_captured) return;
  const uint32_t slot = position ? mb_further_slots[index] + position - 1 : index;
  if (slot < mb_further_slots[index + 1]) capture(slot, data);
}

void mb_trace_leave(const void *output) {
  if (!depth) return;
  charge_running_operator();
  mb_trace_output(0, output);
  const open_operator *ended = &open[--depth];
  mb_running_operator = depth ? open[depth - 1].id : MB_UNKNOWN;
  mb_last_step.finished_operator = ended->id;
  if (!reporting) return;
  mb_heap_check(); /* freeing a block can hide the damage before the step ends */
  mb_event(MB_OPERATOR, ended, 5 * sizeof(uint32_t), NULL, 0);
}

uint64_t mb_trace_finish(void) {
  const uint64_t time = step_time + mb_stopwatch_take();
  step_time = depth = 0;
  mb_running_operator = MB_UNKNOWN;
  mb_trace_select(false, 0, 0);
  return time;
}
