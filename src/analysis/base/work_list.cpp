#include "analysis/base/work_list.h"

#include <sched.h>

#include <atomic>
#include <system_error>

namespace lagline::analysis {

unsigned usable_cores() {
  // One cpu_set_t holds only 1,024 CPUs.
  std::vector<cpu_set_t> cpus(16);
  const size_t bytes = cpus.size() * sizeof(cpu_set_t);
  if (sched_getaffinity(0, bytes, cpus.data()) == 0) return CPU_COUNT_S(bytes, cpus.data());
  return std::max(1U, std::thread::hardware_concurrency());
}

std::vector<std::jthread> start_threads(size_t count, const std::function<void()>& work) {
  std::vector<std::jthread> threads;
  try {
    while (threads.size() < count) threads.emplace_back(work);
  } catch (const std::system_error&) {
    return threads;
  }
  return threads;
}

void for_each_in_parallel(size_t items, unsigned threads, const std::function<void(size_t)>& work) {
  if (items == 0) return;
  std::atomic<size_t> next = 0;
  std::vector<std::exception_ptr> errors(items);
  const auto take_turns = [&] {
    for (size_t item = next++; item < items; item = next++) {
      try {
        work(item);
      } catch (const std::exception&) {
        errors[item] = std::current_exception();
      }
    }
  };
  std::vector<std::jthread> helpers =
      start_threads(std::min<size_t>(threads, items) - 1, take_turns);
  take_turns();
  helpers.clear();
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

std::optional<size_t> WorkList::take() {
  std::unique_lock lock(mutex_);
  if (next_ < done_.size()) return next_++;
  while (!loans_.empty()) {
    const Loan loan = loans_.front();
    if (!done_[loan.item] && Clock::now() < loan.due) {
      changed_.wait_until(lock, loan.due);
      continue;
    }
    loans_.pop_front();
    if (!done_[loan.item]) return loan.item;
  }
  return std::nullopt;
}

std::vector<size_t> WorkList::lend(size_t most) {
  // Only an idle thread repeats a lent item, so impatience costs little.
  constexpr std::chrono::seconds kPatience(2);
  const std::lock_guard lock(mutex_);
  std::vector<size_t> items;
  for (; items.size() < most && next_ < done_.size(); ++next_) {
    items.push_back(next_);
    loans_.push_back({next_, Clock::now() + kPatience});
  }
  return items;
}

void WorkList::give_back(size_t item) {
  const std::lock_guard lock(mutex_);
  std::erase_if(loans_, [&](const Loan& loan) { return loan.item == item; });
  loans_.push_front({item, Clock::now()});
  changed_.notify_all();
}

bool WorkList::finish(size_t item) {
  const std::lock_guard lock(mutex_);
  if (done_[item]) return false;
  done_[item] = true;
  --open_;
  changed_.notify_all();
  return true;
}

size_t WorkList::unbegun() const {
  const std::lock_guard lock(mutex_);
  return done_.size() - next_;
}

bool WorkList::all_finished() const {
  const std::lock_guard lock(mutex_);
  return open_ == 0;
}

}  // namespace lagline::analysis
