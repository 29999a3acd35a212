#include "indexing.h"

void kernel_fill(const struct fill *layer, uint8_t *restrict out) {
  for (int32_t i = 0; i < layer->size; i++) out[i] = layer->pattern[i & 3];
}

void kernel_scatter(const struct scatter *layer, const uint8_t *in, uint8_t *restrict out) {
  for (int32_t row = 0; row < layer->extent.rows; row++) {
    uint8_t *to = out + layer->start + kernel_row_start(&layer->view, row);
    for (int32_t i = 0; i < layer->extent.length; i++) to[i * layer->view.step] = *in++;
  }
}

void kernel_slice(const struct slice *layer, const uint8_t *in, uint8_t *restrict out) {
  for (int32_t row = 0; row < layer->extent.rows; row++) {
    const uint8_t *from = in + layer->start + kernel_row_start(&layer->view, row);
    for (int32_t i = 0; i < layer->extent.length; i++) *out++ = from[i * layer->view.step];
  }
}

void kernel_transpose_f32(const struct transpose_f32 *layer, const float *in, float *restrict out) {
  for (int32_t row = 0; row < layer->extent.rows; row++) {
    const float *from = in + kernel_row_start(&layer->view, row);
    for (int32_t i = 0; i < layer->extent.length; i++) *out++ = from[i * layer->view.step];
  }
}
