#include "probes/cuda/counter_session.h"

namespace lagline::cuda {

using nvidia::call;
using nvidia::Parameters;

Problem CounterSession::plan(nvidia::Context context, uint32_t device) {
  const char* chip = nullptr;
  if (Problem problem = profiler_->find_chip(device, chip)) return problem;
  Parameters<nvidia::CounterAvailability> query({.context = context});
  Status status = profiler_->availability(&query);
  nvidia::Image availability;
  if (status == 0 && availability.allocate(query->image_bytes)) {
    query->image = availability.data;
    status = profiler_->availability(&query);
  }
  const Problem problem = status != 0 ? cupti.explain("read counters", status)
                                      : plan_.make(*profiler_, chip, availability.data, metrics_);
  availability.release();
  if (problem || plan_.passes <= 1) return problem;
  // CUPTI would give NaN, and no error.
  return {
      Message::of("the metrics need %zu passes on %s, and nothing is replayed", plan_.passes, chip),
      "ask for fewer at a time"};
}

Problem CounterSession::set_up(const nvidia::Profiler& profiler, nvidia::Context context,
                               uint32_t device, std::span<const char* const> metrics) {
  profiler_ = &profiler;
  metrics_ = metrics;
  if (Problem problem = plan(context, device)) return problem;
  Parameters<nvidia::RangeEnable> enable({.context = context});
  if (const Status status = profiler.enable(&enable)) return cupti.explain("read counters", status);
  ranges_ = enable->profiler;
  Parameters<nvidia::RangeDataSize> size({ranges_, metrics.data(), metrics.size(), 1, 1});
  if (const Status status = profiler.data_size(&size)) {
    return cupti.explain("size the counters' data", status);
  }
  if (!data_.allocate(size->data_bytes)) return {Message::of("out of memory")};
  return {};
}

Problem CounterSession::begin() {
  driver.synchronize();
  Status status = call(profiler_->initialize_data, {ranges_, data_.bytes, data_.data});
  if (status == 0) {
    status = call(profiler_->configure, {.profiler = ranges_,
                                         .config_bytes = plan_.config.bytes,
                                         .config = plan_.config.data,
                                         .data_bytes = data_.bytes,
                                         .data = data_.data,
                                         .range_kind = nvidia::kUserRange,
                                         .replay = nvidia::kUserReplay,
                                         .max_ranges = 1,
                                         .nesting_levels = 1,
                                         .min_nesting_level = 1,
                                         .pass = 0,
                                         .target_nesting_level = 1});
  }
  if (status == 0) status = call(profiler_->start, {ranges_});
  if (status == 0) status = call(profiler_->push, {ranges_, "lagline"});
  return status != 0 ? cupti.explain("start the counters", status) : Problem{};
}

Problem CounterSession::end(double* values) {
  if (const Status failure = driver.synchronize()) {
    return {Message::of("the program's context failed with %s", driver.explain(failure))};
  }
  Status status = call(profiler_->pop, {ranges_});
  if (status == 0) status = call(profiler_->stop, {.profiler = ranges_});
  Parameters<nvidia::RangeDecode> decode({.profiler = ranges_});
  if (status == 0) status = profiler_->decode(&decode);
  if (status == 0) {
    status = call(profiler_->evaluate, {plan_.host, data_.data, data_.bytes, 0, metrics_.data(),
                                        metrics_.size(), values});
  }
  if (status != 0) return cupti.explain("read the counters back", status);
  if (decode->dropped_ranges > 0) return {Message::of("CUPTI dropped the counters' values")};
  return {};
}

void CounterSession::release() {
  if (ranges_ != nullptr) call(profiler_->disable, {ranges_});
  if (profiler_ != nullptr) plan_.release(*profiler_);
  data_.release();
  *this = {};
}

}  // namespace lagline::cuda
