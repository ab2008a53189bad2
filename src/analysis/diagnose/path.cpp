// The path is walked backwards, from the worker that finished last. It stays on a worker while that
// works. Where the worker waits, it moves to whichever of the awaited arrived last. A wrong move
// mends itself, since any worker that was early is soon found waiting.
#include "analysis/diagnose/path.h"

#include <bit>
#include <utility>

#include "analysis/diagnose/thresholds.h"

namespace lagline::analysis {
namespace {

/// Bounds the walk's time and memory.
constexpr size_t kMostStances = 16'000'000;
constexpr size_t kMostTicks = 200'000;
constexpr size_t kSparsenessSlots = 4096;

/// Where one worker stands at a tick.
struct Stance {
  /// Null if no snapshot shows it.
  const Snapshot* step = nullptr;
  const StepKind* kind = nullptr;
  bool in_call = false;
  bool waits = false;
  /// When its gap or call ends; for polls, when they are last seen to go on.
  double end_s = 0;

  const Code& code() const { return in_call ? kind->call : kind->gap; }
  double duration_s() const { return in_call ? step->call_s : step->gap_s; }
  double preempted_s() const { return in_call ? step->call_preempted_s : step->gap_preempted_s; }
};

/// The ticks at which all workers have their snapshots.
class CommonTicks {
 public:
  explicit CommonTicks(const Workers& workers)
      : origin_s_(workers.all[0].itinerary().tick_origin_s),
        first_(std::ceil((workers.from_s - origin_s_) / kTickS)),
        last_((workers.until_s - origin_s_) / kTickS),
        sparseness_(kSparsenessSlots) {
    const double most = std::min(kMostTicks, kMostStances / workers.all.size() + 1);
    const auto least =
        static_cast<uint8_t>(std::bit_width<uint64_t>(workers.span_s() / kTickS / most));
    std::ranges::fill(sparseness_, least);
    for (const Worker& worker : workers.all) {
      size_t from = 0;
      for (const Snapshot& step : worker.itinerary().snapshots) {
        const size_t to = slot_of(step.tick);
        for (; from <= to; ++from) sparseness_[from] = std::max(sparseness_[from], step.sparseness);
        from = to;
      }
    }
  }

  int64_t first() const { return first_; }
  int64_t end() const { return last_ + 1; }
  int64_t before(int64_t tick) const {
    return (tick - 1) & -(int64_t{1} << sparseness_[slot_of(tick - 1)]);
  }
  double second_of(int64_t tick) const { return origin_s_ + tick * kTickS; }

 private:
  size_t slot_of(int64_t tick) const {
    return std::clamp(ratio(tick - first_, last_ - first_) * kSparsenessSlots, 0.0,
                      kSparsenessSlots - 1.0);
  }

  double origin_s_;
  int64_t first_;
  int64_t last_;
  std::vector<uint8_t> sparseness_;
};

class Walk {
 public:
  Walk(const Workers& workers, const EvenWork& even)
      : workers_(workers),
        even_(even),
        stances_(workers.all.size()),
        visited_(stances_.size(), -1) {
    for (const Worker& worker : workers.all) {
      cursors_.push_back(worker.itinerary().snapshots.size());
      hosts_.push_back(std::hash<std::string>()(worker.track->rank->host));
    }
    on_ = std::ranges::max_element(workers.all, {},
                                   [](const Worker& each) { return each.itinerary().until_s; }) -
          workers.all.begin();
  }

  std::vector<PathPoint> run() {
    std::vector<PathPoint> points;
    const CommonTicks ticks(workers_);
    for (int64_t later = ticks.end(); (tick_ = ticks.before(later)) >= ticks.first();
         later = tick_) {
      time_s_ = ticks.second_of(tick_);
      length_s_ = std::min((later - tick_) * kTickS, workers_.until_s - time_s_);
      const Snapshot* before = stances_[on_].step;
      for (size_t worker = 0; worker < stances_.size(); ++worker) look_at(worker);
      if (stances_[on_].step == nullptr || (!stances_[on_].waits && may_have_waited(before))) {
        move_to_most_overdue();
      }
      if (stances_[on_].step == nullptr) continue;
      if (stances_[on_].waits) move_to_awaited();
      points.push_back(point());
    }
    return points;
  }

 private:
  void look_at(size_t worker) {
    // A tick is moved by up to this much.
    constexpr double kTickErrorS = 1e-4;
    const Itinerary& itinerary = workers_.all[worker].itinerary();
    size_t& cursor = cursors_[worker];
    while (cursor > 0 && itinerary.snapshots[cursor - 1].tick >= tick_) --cursor;
    const Stance later = std::exchange(stances_[worker], {});
    if (cursor == itinerary.snapshots.size()) return;
    const Snapshot& step = itinerary.snapshots[cursor];
    if (step.tick != tick_ && step.start_s() > time_s_ + kTickErrorS) return;
    Stance& stance = stances_[worker] = {&step, &itinerary.kinds[step.kind]};
    stance.in_call = step.tick == tick_ ? step.in_call : time_s_ > step.called_s();
    stance.waits = workers_.is_waiting(stance.code().awaits);
    stance.end_s = stance.in_call ? step.end_s : step.called_s();
    if (stance.waits && stance.kind->polls) {
      stance.end_s = later.waits ? later.end_s : std::max(step.end_s, time_s_ + length_s_);
    }
  }

  /// Since the last tick, which found it in the step `later`.
  bool may_have_waited(const Snapshot* later) const {
    const Stance& now = stances_[on_];
    if (later == nullptr || later == now.step) return false;
    const double call_s = workers_.is_waiting(now.kind->call.awaits) ? now.step->call_s : 0;
    return later->start_s() - now.step->end_s + (now.in_call ? 0 : call_s) >
           kHarmlessHoleShare * std::max(later->gap_s, now.step->gap_s) + kClockErrorS;
  }

  double net_duration_s(size_t worker) const {
    const Stance& stance = stances_[worker];
    return (stance.duration_s() - stance.preempted_s()) *
           (1 - workers_.all[worker].taken_at(time_s_).share);
  }

  EvenWork::Expected expected_of(size_t worker) const {
    return even_.expect(worker, stances_[worker].code().place, time_s_, net_duration_s(worker));
  }

  /// Where the steps are too short to be followed, the worker that is latest is the best guess.
  void move_to_most_overdue() {
    double most = -INFINITY;
    for (size_t worker = 0; worker < stances_.size(); ++worker) {
      const Stance& stance = stances_[worker];
      if (stance.step == nullptr) continue;
      const double overdue = stance.waits
                                 ? std::numeric_limits<double>::lowest()
                                 : 1 - ratio(expected_of(worker).even_s, stance.duration_s());
      if (overdue <= most) continue;
      most = overdue;
      on_ = worker;
    }
  }

  void for_each_awaited(size_t waiter, const auto& visit) const {
    const StepKind& kind = *stances_[waiter].kind;
    const bool awaits_threads = stances_[waiter].code().awaits == Awaits::threads;
    if (workers_.kind == Workers::Kind::threads && !awaits_threads) return;
    const auto visit_rank = [&](int rank) {
      const auto found = std::ranges::lower_bound(workers_.all, rank, {}, &Worker::id);
      if (found != workers_.all.end() && found->id == rank) visit(found - workers_.all.begin());
    };
    const std::vector<int32_t>& partners = workers_.all[waiter].itinerary().partners;
    if (workers_.kind == Workers::Kind::ranks && !kind.is_collective) {
      if (kind.peer >= 0) return visit_rank(kind.peer);
      if (!partners.empty())
        return std::for_each(partners.begin(), partners.end(), visit_rank), void();
    }
    for (size_t worker = 0; worker < stances_.size(); ++worker) {
      if (kind.group == 0 ||
          std::ranges::binary_search(workers_.all[worker].itinerary().groups, kind.group)) {
        visit(worker);
      }
    }
  }

  /// Whether what a worker does now can have ended the call of one that is waiting.
  bool can_release(size_t worker, size_t waiting) const {
    const Stance& other = stances_[worker];
    const Stance& waiter = stances_[waiting];
    const double error_s =
        hosts_[worker] == hosts_[waiting] ? kClockErrorWithinHostS : kClockErrorS;
    if (other.step == nullptr) return false;
    // A thread wakes another from anywhere in its code.
    if (workers_.kind == Workers::Kind::threads && !other.waits) return true;
    // A rank's work may go on beside its exchange, which then ends at about the same time.
    const double beside_s = workers_.by_rounds && !other.in_call && other.step->call_s <= 0
                                ? std::min(other.duration_s(), waiter.duration_s()) / 2
                                : 0;
    if (other.end_s > waiter.end_s + error_s + beside_s) return false;
    if (!waiter.kind->is_collective || other.kind->call.place != waiter.kind->call.place)
      return true;
    // It waits in the same collective, or has left that and is on its way to the next.
    return !other.in_call && other.step->end_s - waiter.end_s < other.step->gap_s / 2 + error_s;
  }

  /// Follows the waiting until it finds a worker at work. If there is none, the path stays.
  void move_to_awaited() {
    constexpr int kLongestChain = 256;
    std::optional<size_t> waiter = on_;
    for (int link = 0; waiter && link < kLongestChain; ++link) {
      visited_[*waiter] = tick_;
      const Stance& own = stances_[*waiter];
      std::optional<size_t> last, last_working;
      const auto is_later = [&](size_t worker, std::optional<size_t> than) {
        return !than || std::abs(stances_[worker].end_s - own.end_s) <
                            std::abs(stances_[*than].end_s - own.end_s);
      };
      for_each_awaited(*waiter, [&](size_t worker) {
        if (visited_[worker] == tick_ || !can_release(worker, *waiter)) return;
        if (is_later(worker, last)) last = worker;
        if (!stances_[worker].waits && is_later(worker, last_working)) last_working = worker;
      });
      if (last_working) on_ = *last_working;
      waiter = last != last_working ? last : std::nullopt;
    }
  }

  /// Returns the length of one waiter's call.
  double count_waiters(PathPoint& point) const {
    double waited_s = 0, sharers = 0;
    // Each tick starts elsewhere, so that all waiters get to tell their call.
    for (size_t i = 0; i < stances_.size(); ++i) {
      const size_t worker =
          (i + static_cast<uint32_t>(tick_) * 2654435761U / 1024) % stances_.size();
      if (!workers_.all[worker].has_share) continue;
      ++sharers;
      const Stance& stance = stances_[worker];
      if (!stance.waits) continue;
      point.waiting += 1 - ratio(stance.preempted_s(), stance.duration_s());
      point.waited_in = stance.kind->call.place;
      point.meets_all = stance.kind->is_collective && workers_.kind == Workers::Kind::ranks;
      waited_s = stance.kind->polls ? INFINITY : stance.duration_s();
    }
    point.waiting /= sharers;
    return waited_s;
  }

  PathPoint point() const {
    const Stance& stance = stances_[on_];
    const Code& code = stance.code();
    PathPoint point{.time_s = time_s_,
                    .length_s = static_cast<float>(length_s_),
                    .worker = static_cast<uint32_t>(on_),
                    .is_transfer = stance.waits,
                    .is_io = stance.waits && stance.kind->is_io,
                    .place = workers_.code_at(code.place)};
    if (stance.waits) {
      const double left_s = std::min(stance.duration_s(), stance.end_s - time_s_ + length_s_);
      point.taken_s = point.preempted_s =
          length_s_ * std::min(1.0, ratio(stance.preempted_s(), left_s));
      return point;
    }
    point.duration_s = net_duration_s(on_);
    point.taken_s = length_s_ * (1 - ratio(point.duration_s, stance.duration_s(), 1));
    point.preempted_s = length_s_ * ratio(stance.preempted_s(), stance.duration_s());
    point.asleep_s = stance.in_call ? 0 : stance.step->gap_blocked_s;
    point.start_s = stance.end_s - stance.duration_s();
    point.end_s = stance.end_s;
    point.expected = expected_of(on_);
    const double elapsed_s = time_s_ - point.start_s;
    point.is_overdue = elapsed_s > point.expected.even_s;
    point.is_late = elapsed_s > point.expected.even_s + std::max(0.0, point.expected.surplus_s);
    point.usual_s = code.usual_s;
    const double late_s = std::min<double>(count_waiters(point), point.duration_s - code.usual_s);
    point.has_stalled =
        code.usual_s > 0 && late_s > kScattersForStall * code.scatter_s + kClockErrorS;
    // Taking a stall out gains all of its time, however slow the core was meanwhile.
    if (point.has_stalled && point.is_late && !workers_.all[on_].taken_at(time_s_).is_claimed) {
      point.duration_s = stance.duration_s() - stance.preempted_s();
      point.taken_s = point.preempted_s;
    }
    return point;
  }

  const Workers& workers_;
  const EvenWork& even_;
  std::vector<Stance> stances_;
  /// By worker: its first snapshot that is not before the tick.
  std::vector<size_t> cursors_;
  std::vector<size_t> hosts_;
  /// By worker: the last tick at which the waiting was followed through it.
  std::vector<int64_t> visited_;
  size_t on_ = 0;
  int64_t tick_ = 0;
  double time_s_ = 0;
  double length_s_ = 0;
};

std::vector<PathPoint> points_of_window(const EvenWork& even, size_t worker, size_t window) {
  const double start_s = even.windows().start_s(window);
  const double end_s = even.windows().start_s(window + 1);
  std::vector<PathPoint> points;
  for (const uint64_t place : even.places_of(worker)) {
    const Spent spent = even.spent(worker, place, {window, window + 1});
    if (spent.time_s <= 0 || spent.count <= 0) continue;
    PathPoint& point = points.emplace_back(PathPoint{.time_s = (start_s + end_s) / 2,
                                                     .length_s = spent.time_s,
                                                     .worker = static_cast<uint32_t>(worker),
                                                     .place = place});
    point.expected = even.expect(worker, place, point.time_s, spent.time_s / spent.count);
    point.duration_s = point.expected.even_s + point.expected.surplus_s;
  }
  return points;
}

std::vector<PathPoint> busiest_by_window(const Workers& workers, const EvenWork& even) {
  std::vector<PathPoint> path;
  for (size_t window = 0; window < even.windows().count; ++window) {
    std::vector<PathPoint> busiest;
    double most_s = -INFINITY;
    for (size_t worker = 0; worker < workers.all.size(); ++worker) {
      std::vector<PathPoint> points = points_of_window(even, worker, window);
      double surplus_s = 0;
      for (const PathPoint& point : points)
        surplus_s += point.fragments() * point.expected.surplus_s;
      if (surplus_s <= most_s || points.empty()) continue;
      most_s = surplus_s;
      busiest = std::move(points);
    }
    path.insert(path.end(), busiest.begin(), busiest.end());
  }
  return path;
}

}  // namespace

Path find_path(const Workers& workers, const EvenWork& even) {
  const auto has_snapshots = [](const Worker& each) { return !each.itinerary().snapshots.empty(); };
  // Processes without MPI do not tell whom they wait for.
  if (workers.kind == Workers::Kind::processes ||
      std::ranges::count_if(workers.all, has_snapshots) < kNearlyAll * workers.all.size()) {
    return {false, busiest_by_window(workers, even)};
  }
  return {true, Walk(workers, even).run()};
}

}  // namespace lagline::analysis
