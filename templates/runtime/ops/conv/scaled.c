/* A convolution of float32 images in integers: it quantizes an image once, and hands that to an integer algorithm. */
#include <math.h>

#include "runtime/ops/conv/conv.h"
#include "runtime/ops/layer/narrow.h"

/* The largest sum of squares in any window. */
static double largest_window(const struct geometry *g, const struct extent *pixels) {
  double largest = 0;
  for (int64_t y = 0; y < g->y.out; y++) {
    const struct range down = present_taps(&g->y, y);
    for (int64_t x = 0; x < g->x.out; x++) {
      const struct range across = present_taps(&g->x, x);
      double squares = 0;
      for (size_t ky = down.begin; ky < down.end; ky++) {
        const size_t line = (y * g->y.stride + ky * g->y.dilation - g->y.before) * g->x.in + x * g->x.stride - g->x.before;
        for (size_t kx = across.begin; kx < across.end; kx++) squares += pixels[line + kx * g->x.dilation].squares;
      }
      if (squares > largest) largest = squares;
    }
  }
  return largest;
}

static float scale_of_image(const struct conv_plan *plan, struct matrix image, struct extent *pixels, const struct team *team) {
  const struct blocking_i8 *b = &plan->blocking_i8;
  struct extent extent = measure_matrix(b->isa, team, b->input_bytes == 2 ? pixels : NULL, image);
  /* For int8, the largest window that there could be costs precision only if it has over 100,000 terms. */
  const double largest = extent.high > -extent.low ? extent.high : -extent.low;
  if (isfinite(extent.squares))
    extent.squares = b->input_bytes == 2 ? largest_window(&plan->geometry, pixels) : largest * largest * layer_k(&plan->base.layer->options);
  return scale_within(extent, b->limits);
}

static void run_scaled(const struct window_plan *window, const struct images *images, const struct team *team) {
  struct conv_plan plan = *(const struct conv_plan *)window;
  struct blocking_i8 *b = &plan.blocking_i8;
  const struct geometry *g = &images->geometry;
  const size_t pixels = g->y.in * g->x.in, outputs = g->y.out * g->x.out * g->out_stride;
  struct images part = *images;
  part.input_bytes = images->spare;
  if (b->input_scales == SCALES_OF_TENSOR) {
    const struct matrix all = {images->input, g->batch * pixels, g->in_channels, g->in_channels};
    use_quant(b, quantize_to_range(b->isa, team, images->spare, all));
    plan.algorithm->run(&plan, &part, team);
    return;
  }
  /* An image of int16 is gathered as one of twice as many bytes. */
  part.geometry.batch = 1, part.geometry.in_channels *= b->input_bytes;
  for (size_t i = 0; i < g->batch; i++, part.output += outputs, part.residual = part.residual ? part.residual + outputs : NULL) {
    const struct matrix image = {images->input + i * pixels * g->in_channels, pixels, g->in_channels, g->in_channels};
    b->output.scale = scale_of_image(&plan, image, images->spare, team);
    quantize_matrix(b->isa, team, images->spare, image, b->output.scale, b->input_bytes == 2 ? AS_INT16 : AS_INT8);
    plan.algorithm->run(&plan, &part, team);
  }
}

at_status plan_scaled(struct conv_plan *plan) {
  const struct geometry *g = &plan->geometry;
  const struct blocking_i8 *b = &plan->blocking_i8;
  const bool is_whole = b->input_scales == SCALES_OF_TENSOR;
  const size_t pixel_bytes = b->input_bytes == 2 ? max_size(2 * g->in_channels, sizeof(struct extent)) : g->in_channels;
  plan->window.run = run_scaled;
  plan->window.least_images = is_whole ? max_size(g->batch, 1) : 1;
  plan->window.spare_bytes = round_up(plan->window.least_images * g->y.in * g->x.in * pixel_bytes + 1, CACHE_LINE);
  return plan_layout(&plan->window, plan->base.layer->options.layout);
}
