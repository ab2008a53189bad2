#include "probes/cuda/device_rounds.h"

namespace lagline::cuda {

void DeviceRounds::end_first(Time computed_until) {
  const UnderWay& first = under_way_[0];
  log_.add(device_, first.posted, first.begin, first.end, computed_until);
  std::copy(under_way_.begin() + 1, under_way_.end(), under_way_.items);
  --under_way_.count;
}

void DeviceRounds::add(const TimedOperation& operation, Time computed_until) {
  // A kernel that depends on another may start as that one winds down.
  const Time ended = operation.begin + recorder::ticks_for_ns(5'000);
  while (!under_way_.empty() && (under_way_[0].end <= ended || under_way_.full())) {
    end_first(computed_until);
  }
  if (!operation.communication) return;
  device_ = operation.device;
  const ExchangeTicket& ticket = operation.exchanges;
  if (std::exchange(ticket_, ticket.first) != ticket.first) kernels_ = 0;
  // The copy engines wait for the other ranks before a copy begins.
  const Time begin =
      ticket.is_copy ? std::min(operation.call_begin, operation.begin) : operation.begin;
  under_way_.push_back({posted_of(ticket, kernels_++), begin, operation.end});
  for (uint32_t i = under_way_.count - 1; i > 0 && under_way_[i].end < under_way_[i - 1].end; --i) {
    std::swap(under_way_.items[i], under_way_.items[i - 1]);
  }
}

void DeviceRounds::finish(Time computed_until) {
  while (!under_way_.empty()) end_first(computed_until);
  log_.write();
}

}  // namespace lagline::cuda
