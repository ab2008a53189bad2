// Which lines of Python gave the GPU its work. Up to about a thousand launches a second are traced
// back, chosen at random.
#pragma once

#include "probes/cuda/probe.h"

namespace lagline::cuda {

struct LaunchLine {
  /// As in `format::GpuLineTotal`.
  uint16_t line = 0;
  /// How many launches it stands for; 0 if it was not chosen.
  uint16_t weight = 0;
};

void prepare_launch_lines();
/// Draws whether the launch that the calling thread is making is chosen. It has no line yet.
LaunchLine draw_launch(Time now);
/// Finds the line of a chosen launch. That is slow, and in vain for one that will not be timed.
void find_launch_line(LaunchLine& launch);
void add_line_time(LaunchLine line, uint32_t name, Time duration);
/// Writes up to `budget` of the totals that have changed.
void write_line_totals(uint32_t budget);

}  // namespace lagline::cuda
