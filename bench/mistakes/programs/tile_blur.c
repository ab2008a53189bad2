// Blurs an image tile by tile, with fresh planes for each. Freeing them leaves so much at the top
// of the heap that glibc gives it back to the kernel, and the next tile faults it in again.
#include "common.h"

enum { kTiles = 8500, kSide = 160, kPixels = kSide * kSide, kPlanes = 6, kRowPasses = 3 };

static void blur_columns(const float* restrict from, float* restrict to) {
  memcpy(to, from, kSide * sizeof *to);
  for (int i = kSide; i < kPixels; ++i) to[i] = 0.5F * (from[i] + from[i - kSide]);
}

static void blur_rows(float* pixels) {
  for (int i = 1; i < kPixels; ++i) pixels[i] = 0.25F * pixels[i] + 0.75F * pixels[i - 1];
}

PLACE static float blur_tile(int tile) {
  float* planes[kPlanes];
  for (int i = 0; i < kPlanes; ++i) {
    planes[i] = malloc(kPixels * sizeof(float));
    if (!planes[i]) abort();
  }
  for (int i = 0; i < kPixels; ++i) planes[0][i] = (float)((i ^ tile) & 255);
  for (int i = 1; i < kPlanes; ++i) blur_columns(planes[i - 1], planes[i]);
  for (int pass = 0; pass < kRowPasses; ++pass) blur_rows(planes[kPlanes - 1]);
  const float sample = planes[kPlanes - 1][tile % kPixels];
  for (int i = 0; i < kPlanes; ++i) free(planes[i]);
  return sample;
}

int main(void) {
  double sum = 0;
  for (int tile = 0; tile < kTiles; ++tile) sum += blur_tile(tile);
  printf("%f\n", sum);
}
