// Numbered items of work, done by this process's threads and by whoever they are lent to.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace lagline::analysis {

/// The cores of the affinity mask.
unsigned usable_cores();

/// Starts up to `count` threads. A limit on threads only makes the work slower, so the caller must
/// be able to do without them.
std::vector<std::jthread> start_threads(size_t count, const std::function<void()>& work);

/// Calls `work` for 0 to `items` - 1. If any call throws, so does this, in the end.
void for_each_in_parallel(size_t items, unsigned threads, const std::function<void(size_t)>& work);

/// An item that was lent and does not come back is done here after all, so a borrower that fails or
/// stalls costs only time. Safe from any thread.
class WorkList {
 public:
  explicit WorkList(size_t items) : done_(items), open_(items) {}

  /// The next item to do here. Waits while others may still deliver; absent once none is left.
  std::optional<size_t> take();
  /// Up to `most` of the items that nobody has begun.
  std::vector<size_t> lend(size_t most);
  /// The borrower cannot do it.
  void give_back(size_t item);
  /// True for the first to finish the item, whose result is the one to keep.
  bool finish(size_t item);

  size_t size() const { return done_.size(); }
  size_t unbegun() const;
  bool all_finished() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Loan {
    size_t item = 0;
    Clock::time_point due;
  };

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<bool> done_;
  size_t open_;
  size_t next_ = 0;
  /// By when they are due.
  std::deque<Loan> loans_;
};

}  // namespace lagline::analysis
