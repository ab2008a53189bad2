// Lends CUPTI buffers, and turns the records that come back into totals and timed operations.
#pragma once

#include "probes/cuda/probe.h"

namespace lagline::cuda {

/// CUPTI may make a graph's records a little after its launch.
inline constexpr int64_t kSettlingMs = 300;

/// Must come before anything is traced.
void share_buffers_among_threads();
/// Gives CUPTI the recorder's clock.
Status use_own_clock();
/// Gives it another. Records that still come are counted but not timed.
void use_other_clock(uint64_t (*clock)());
/// With none to give, CUPTI drops records and counts them.
void lend_buffer(uint8_t** memory, size_t* bytes, size_t* max_records);
bool is_own_buffer(const uint8_t* memory);
void take_buffer(uint8_t* memory, size_t bytes, size_t used_bytes);
bool has_lent_buffers();
/// Takes the GPU operations of the calls up to this one out of another tool's buffer. Returns how
/// many bytes are left.
size_t without_records_until(uint32_t correlation, uint8_t* memory, size_t used_bytes);

/// Fetches finished records; if `forced`, unfinished ones too. It adds no fence.
void flush_activity(bool forced);
/// No record that is yet to come began before this time.
Time activity_settled_until(Time now);

}  // namespace lagline::cuda
