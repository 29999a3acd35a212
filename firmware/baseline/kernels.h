/* The kernels that generated code calls: kernel_X takes a constant `struct X`, then its buffers.
 * The generator has checked every shape and range, so no kernel can fail.
 * Images are in NHWC order, and no size is 0. */
#ifndef BASELINE_KERNELS_H
#define BASELINE_KERNELS_H

#include <stdbool.h>
#include <stdint.h>

/* ---- Parts that several kernels share ---- */

/* The range of a fused activation. The flags spare a soft-float core a comparison with infinity. */
struct limits_f32 {
  float low, high;
  bool has_low, has_high;
};

struct limits_i8 {
  int8_t zero_point, low, high;
};

/* The real number multiplier * 2^(shift - 31). */
struct factor {
  int32_t multiplier, shift;
};

/* How a window slides along one axis. `in` and `out` are the sizes of the images. */
struct slide {
  int32_t in, out, taps, stride, dilation, padding;
};

struct window {
  int32_t batches, channels; /* of the input */
  struct slide y, x;
};

/* Where the rows of a strided view start, and the step between the elements of a row. */
struct view {
  int32_t step, rank;
  const struct dimension {
    int32_t size, stride;
  } *dimensions; /* innermost first */
};

struct extent {
  int32_t rows, length;
};

/* One filter of `depth` weights for each output channel. */
struct filters_f32 {
  int32_t channels, depth;
  const float *weights, *biases;
  struct limits_f32 limits;
};

struct filters_i8 {
  int32_t channels, depth;
  const int8_t *weights;
  const int32_t *biases;
  const struct factor *factors;
  bool per_channel; /* if false, one factor serves all channels */
  bool rounds_once;
  struct limits_i8 limits;
};

/* ---- Dense and convolution. The int8 biases have the input's zero point folded in. ---- */

struct dense_f32 {
  int32_t rows;
  struct filters_f32 filters;
};
void kernel_dense_f32(const struct dense_f32 *layer, const float *in, float *out);

struct dense_i8 {
  int32_t rows;
  struct filters_i8 filters;
};
void kernel_dense_i8(const struct dense_i8 *layer, const int8_t *in, int8_t *out);

/* `patch` is scratch for one window of the input. */
struct conv_f32 {
  struct window window;
  struct dense_f32 pixel;
};
void kernel_conv_f32(const struct conv_f32 *layer, const float *in, float *out, float *patch);

struct conv_i8 {
  struct window window;
  struct dense_i8 pixel;
  int8_t input_zero_point;
};
void kernel_conv_i8(const struct conv_i8 *layer, const int8_t *in, int8_t *out, int8_t *patch);

/* ---- Depthwise convolution. The channel is the weights' innermost dimension. ---- */

struct depthwise_f32 {
  struct window window;
  struct filters_f32 filters;
};
void kernel_depthwise_f32(const struct depthwise_f32 *layer, const float *in, float *out);

struct depthwise_i8 {
  struct window window;
  struct filters_i8 filters;
  int8_t input_zero_point;
};
void kernel_depthwise_i8(const struct depthwise_i8 *layer, const int8_t *in, int8_t *out);

/* ---- Reductions ---- */

struct pool_f32 {
  struct window window;
  struct limits_f32 limits;
  bool is_max;
};
void kernel_pool_f32(const struct pool_f32 *layer, const float *in, float *out);

struct pool_i8 {
  struct window window;
  struct limits_i8 limits;
  bool is_max;
};
void kernel_pool_i8(const struct pool_i8 *layer, const int8_t *in, int8_t *out);

/* Two views of the input. `kept` has the first term of each output, and `reduced` steps from that
 * term through all that the output averages. */
struct reduction {
  struct extent outputs, terms;
  struct view kept, reduced;
};

struct mean_f32 {
  struct reduction reduction;
};
void kernel_mean_f32(const struct mean_f32 *layer, const float *in, float *out);

struct mean_i8 {
  struct reduction reduction;
  int32_t bias;
  struct factor factor;
  struct limits_i8 limits;
};
void kernel_mean_i8(const struct mean_i8 *layer, const int8_t *in, int8_t *out);

struct softmax_f32 {
  struct extent extent;
  float beta;
};
void kernel_softmax_f32(const struct softmax_f32 *layer, const float *in, float *out);

/* For an input d steps below its row's largest, the exponential is coarse[d / 16] * fine[d % 16].
 * Both tables have 31 fractional bits. */
struct softmax_i8 {
  struct extent extent;
  const uint32_t *coarse, *fine;
};
void kernel_softmax_i8(const struct softmax_i8 *layer, const int8_t *in, int8_t *out);

/* ---- Element by element. The output may be an input of the same size. ---- */

struct broadcast {
  struct extent extent;
  struct view left, right;
};

enum arithmetic { ARITHMETIC_ADD, ARITHMETIC_SUB, ARITHMETIC_MUL };

struct binary_f32 {
  struct broadcast broadcast;
  enum arithmetic arithmetic;
  struct limits_f32 limits;
};
void kernel_binary_f32(const struct binary_f32 *layer, const float *left, const float *right,
                       float *out);

/* ADD and SUB first bring both sides to one scale, with this many more fractional bits. */
enum { SUM_FRACTION_BITS = 20 };

struct binary_i8 {
  struct broadcast broadcast;
  enum arithmetic arithmetic;
  struct factor left_factor, right_factor, factor;
  int8_t left_zero_point, right_zero_point;
  struct limits_i8 limits;
};
void kernel_binary_i8(const struct binary_i8 *layer, const int8_t *left, const int8_t *right,
                      int8_t *out);

struct relu_f32 {
  int32_t count;
  struct limits_f32 limits;
};
void kernel_relu_f32(const struct relu_f32 *layer, const float *in, float *out);

struct leaky_relu_f32 {
  int32_t count;
  float alpha;
};
void kernel_leaky_relu_f32(const struct leaky_relu_f32 *layer, const float *in, float *out);

struct logistic_f32 {
  int32_t count;
};
void kernel_logistic_f32(const struct logistic_f32 *layer, const float *in, float *out);

struct tanh_f32 {
  int32_t count;
};
void kernel_tanh_f32(const struct tanh_f32 *layer, const float *in, float *out);

/* Any function from one 8-bit type to another, as a table of 256 bytes. */
struct lookup {
  int32_t count;
  const uint8_t *table;
};
void kernel_lookup(const struct lookup *layer, const uint8_t *in, uint8_t *out);

/* ---- Between float32 and an 8-bit type, whose least value is `low`: -128 or 0 ---- */

struct quantize {
  int32_t count;
  float scale;
  int16_t zero_point, low;
};
void kernel_quantize(const struct quantize *layer, const float *in, uint8_t *out);

struct dequantize {
  int32_t count;
  float scale;
  int16_t zero_point, low;
};
void kernel_dequantize(const struct dequantize *layer, const uint8_t *in, float *out);

/* ---- Moving bytes, for padding and concatenation ---- */

/* Repeats the four bytes of `pattern`. */
struct fill {
  int32_t size;
  uint8_t pattern[4];
};
void kernel_fill(const struct fill *layer, uint8_t *out);

/* Copies all of the input to a view of the output that begins at `start`. */
struct scatter {
  struct extent extent;
  int32_t start;
  struct view view;
};
void kernel_scatter(const struct scatter *layer, const uint8_t *in, uint8_t *out);

/* Copies a view of the input that begins at `start` to all of the output. */
struct slice {
  struct extent extent;
  int32_t start;
  struct view view;
};
void kernel_slice(const struct slice *layer, const uint8_t *in, uint8_t *out);

/* Copies the whole input to the output, in the order in which the view walks through it. */
struct transpose_f32 {
  struct extent extent;
  struct view view;
};
void kernel_transpose_f32(const struct transpose_f32 *layer, const float *in, float *out);

#endif
