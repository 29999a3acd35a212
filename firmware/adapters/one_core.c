/* The Pico SDK's copy of CMSIS-NN hands half of two kernels to the second core. A benchmark has
 * one core, so that half runs at once, before the first core's own. */
#include <stdint.h>

static uint32_t result;

void multicore_reset_core1(void) {}
void multicore_launch_core1(void (*work)(void)) { work(); }
void multicore_fifo_push_blocking(uint32_t value) { result = value; }
uint32_t multicore_fifo_pop_blocking(void) { return result; }
