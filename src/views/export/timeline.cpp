#include "views/export/timeline.h"

#include <fmt/format.h>

#include "analysis/domains/threads/openmp_extension.h"
#include "views/base/words.h"

namespace lagline::views {
namespace {

/// A trace tells of an operation only when it completes. This holds a thread's latest moments back,
/// so that the call that started the operation can learn of it too.
class MomentQueue {
 public:
  MomentQueue(const format::Catalog& catalog, const std::function<void(const Moment&)>& visit)
      : catalog_(catalog), visit_(visit) {}

  void add_call(Moment call) { push(std::move(call)); }

  /// Adds an operation that the latest call completed.
  void complete(const format::Envelope& envelope, int64_t posted_ns) {
    Moment& start = call_that_began(posted_ns);
    Moment& end = moments_.back();
    const Operation operation{envelope, start.name, &start != &end ? ++requests_ : 0};
    start.started.push_back(operation);
    end.completed.push_back(operation);
  }

  void enter(uint32_t name, int64_t ns, uint64_t bytes = 0) {
    open_.push_back(name);
    push({Moment::enter, name, 0, ns, ns, bytes});
  }

  /// Leaves and enters regions until exactly `region` and those around it are open.
  void move_to(uint32_t region, int64_t ns) {
    wanted_.clear();
    for (; region != 0; region = catalog_.regions[region].parent) {
      wanted_.insert(wanted_.begin(), catalog_.regions[region].name);
    }
    const size_t shared =
        std::mismatch(open_.begin(), open_.end(), wanted_.begin(), wanted_.end()).first -
        open_.begin();
    for (; open_.size() > shared; open_.pop_back()) push({Moment::leave, open_.back(), 0, ns, ns});
    while (open_.size() < wanted_.size()) enter(wanted_[open_.size()], ns);
  }

  void drain(size_t kept = 0) {
    for (; moments_.size() > kept; moments_.pop_front()) visit_(moments_.front());
  }

 private:
  static constexpr size_t kHeldBack = 1 << 16;

  void push(Moment moment) {
    moments_.push_back(std::move(moment));
    drain(kHeldBack);
  }

  /// The latest call, if the one that began then is no longer held.
  Moment& call_that_began(int64_t ns) {
    // Traced times are rounded, so the nearest beginning counts.
    constexpr int64_t kRoundingNs = 1000;
    auto moment = std::partition_point(moments_.begin(), moments_.end(), [&](const Moment& each) {
      return each.begin_ns < ns - kRoundingNs;
    });
    Moment* best = &moments_.back();
    for (; moment != moments_.end() && moment->begin_ns <= ns + kRoundingNs; ++moment) {
      const bool nearer = std::abs(moment->begin_ns - ns) < std::abs(best->begin_ns - ns);
      if (moment->kind == Moment::call && nearer) best = &*moment;
    }
    return *best;
  }

  const format::Catalog& catalog_;
  const std::function<void(const Moment&)>& visit_;
  std::deque<Moment> moments_;
  std::vector<uint32_t> open_;
  std::vector<uint32_t> wanted_;
  uint64_t requests_ = 0;
};

}  // namespace

RankTimeline::RankTimeline(const Export& job, size_t row)
    : job_(job),
      row_(row),
      rank_(job.result.ranks[row]),
      file_(job.run.open(rank_.file)),
      catalog_(format::read_catalog(file_, [&](const format::RawRecord& record) {
        if (const auto found = record.as<format::GpuClass>()) gpu_classes_[found->id] = *found;
      })) {
  analysis::name_parallel_regions(catalog_, job.run.symbols);
  show_progress(0);
}

const std::string& RankTimeline::name(uint32_t id) {
  const auto [slot, is_new] = names_.try_emplace(id);
  if (is_new) {
    const format::Name& record = catalog_.names[id];
    const std::string text(record.id != 0 ? record.text : "(unknown)");
    const bool symbol =
        record.domain == format::Domain::cuda || record.domain == format::Domain::nccl;
    slot->second = printable(symbol ? fatbin::demangle(text) : text);
  }
  return slot->second;
}

std::string RankTimeline::caller(uint32_t site) const {
  const auto& path = catalog_.sites[site].path;
  if (path.empty()) return "";
  const auto locations =
      job_.run.symbols.find(catalog_.modules[path[0].module].key, path[0].offset);
  if (locations.empty() || locations[0].function.empty()) return "";
  return printable(frame_text({locations[0].function, locations[0].file, locations[0].line}));
}

void RankTimeline::show_progress(int64_t ns) {
  done_ = std::clamp(1e-9 * ns / job_.result.wall_s, done_, 1.0);
  job_.progress((row_ + done_) / job_.result.ranks.size());
}

void RankTimeline::walk(const Visitor& visit) {
  uint32_t lanes = 0;
  for (const uint32_t thread : file_.traced_threads()) {
    const TimelineLane lane{lanes++, fmt::format("thread {}", thread)};
    walk_thread(thread, [&](const Moment& moment) { visit(lane, moment); });
  }
  if (!gpu_classes_.empty()) walk_streams(std::max(lanes, 1U), visit);
}

void RankTimeline::walk_thread(uint32_t thread, const std::function<void(const Moment&)>& visit) {
  using format::CellKind;
  constexpr uint64_t kEventsPerLook = 1 << 16;
  const Selection& selection = job_.selection;
  MomentQueue queue(catalog_, visit);
  format::TraceReader reader(file_, thread);
  int64_t last_ns = 0;
  uint64_t events = 0;
  while (const format::Event* event = reader.next()) {
    const int64_t begin_ns = std::max(last_ns, event->begin + rank_.to_run_ns);
    const int64_t gap_start_ns = events++ > 0 ? last_ns : begin_ns;
    last_ns = std::max(begin_ns, event->end + rank_.to_run_ns);
    if (events % kEventsPerLook == 0) show_progress(last_ns);
    if (last_ns < selection.from_ns) continue;
    if (gap_start_ns > selection.to_ns) break;

    const format::Cell& cell = catalog_.cells[event->cell];
    queue.move_to(cell.region, selection.clip(gap_start_ns));
    if (begin_ns > selection.to_ns) break;
    const uint32_t name = catalog_.sites[cell.site].name;
    const int64_t end_ns = selection.clip(last_ns);
    if (name == 0) continue;
    if (cell.kind == CellKind::region_begin) {
      queue.enter(name, end_ns, event->bytes);
    } else if (cell.kind == CellKind::region_end) {
      queue.move_to(catalog_.regions[cell.region].parent, end_ns);
    } else {
      queue.add_call({Moment::call, name, cell.site, selection.clip(begin_ns), end_ns, event->bytes,
                      event->count});
      for (const format::Envelope& envelope : event->transfers) {
        queue.complete(envelope, envelope.posted + rank_.to_run_ns);
      }
    }
  }
  queue.move_to(0, selection.clip(last_ns));
  queue.drain();
}

void RankTimeline::walk_streams(uint32_t first_lane, const Visitor& visit) const {
  struct StreamLane {
    TimelineLane lane;
    int64_t free_ns = 0;
  };
  std::map<std::pair<uint32_t, uint32_t>, std::vector<StreamLane>> streams;
  uint32_t next_lane = first_lane;
  file_.read(format::Stream::timeline, [&](const format::RawRecord& record) {
    if (record.type() != format::GpuEvent::kType) return;
    const auto event = *record.as<format::GpuEvent>();
    const auto found = gpu_classes_.find(event.gpu_class);
    const int64_t begin_ns = event.begin + rank_.to_run_ns;
    const int64_t end_ns = begin_ns + std::max<int64_t>(0, event.duration);
    if (found == gpu_classes_.end() || !job_.selection.overlaps(begin_ns, end_ns)) return;
    const format::GpuClass& of = found->second;
    const Moment moment{
        Moment::call, of.name, of.site, job_.selection.clip(begin_ns), job_.selection.clip(end_ns),
        event.bytes};
    std::vector<StreamLane>& lanes = streams[{of.device, event.stream}];
    auto lane = std::find_if(lanes.begin(), lanes.end(), [&](const StreamLane& each) {
      return each.free_ns <= moment.begin_ns;
    });
    if (lane == lanes.end()) {
      const std::string name = fmt::format("GPU {} stream {}", of.device, event.stream);
      lane = lanes.insert(lane, StreamLane{{next_lane++, name, of.device}});
    }
    lane->free_ns = moment.end_ns;
    visit(lane->lane, moment);
  });
}

}  // namespace lagline::views
