/* Frames sent during a step, such as the runtime's text. The stopwatch is stopped meanwhile. */
#include "harness.h"

#define LONGEST_TEXT 1024

mb_step mb_last_step = {.failed_operator = MB_UNKNOWN, .finished_operator = MB_UNKNOWN};
uint32_t mb_running_operator = MB_UNKNOWN;

void mb_event(uint32_t kind, const void *words, size_t words_size, const void *data, size_t size) {
  mb_last_step.events++;
  mb_send(kind, words, words_size, data, size);
}

void mb_out_of_memory(size_t wanted) { mb_last_step.wanted_memory = wanted ? wanted : MB_UNKNOWN; }

void mb_log_bytes(bool is_error, const char *text, size_t size) {
  const bool was_running = mb_stopwatch_running();
  mb_stopwatch_pause();
  const uint32_t words[] = {is_error, mb_running_operator};
  mb_event(MB_LOG, words, sizeof words, text, size < LONGEST_TEXT ? size : LONGEST_TEXT);
  if (was_running) mb_stopwatch_resume();
}

static void log_string(bool is_error, const char *text) {
  size_t size = 0;
  while (text[size]) size++;
  mb_log_bytes(is_error, text, size);
}

void mb_log(const char *text) { log_string(false, text); }
void mb_log_error(const char *text) { log_string(true, text); }
