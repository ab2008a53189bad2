#include "analysis/reduce/process.h"

#include <fmt/format.h>

#include <set>

#include "analysis/reduce/classes.h"
#include "analysis/reduce/ending.h"
#include "analysis/reduce/estimates.h"
#include "analysis/reduce/sampled_functions.h"
#include "analysis/reduce/scan.h"
#include "analysis/reduce/thread_lane.h"
#include "analysis/reduce/totals.h"
#include "format/live.h"

namespace lagline::analysis {
namespace {

constexpr double kFinestBinS = 0.1;
/// While a process is being read, its lanes may have this many bins in all. Only what is kept of it
/// must be smaller.
constexpr size_t kMostBinsInReading = 128 << 10;
/// Narrower bins tell a spell's edges well enough.
constexpr double kBlurringBinS = 0.5;

constexpr std::string_view kHadDenormals =
    "denormal numbers, which are slow, came up in this process, though not first then";

/// Reads the timeline twice: first to learn the baselines, then to hold each slice against them.
class ProcessReader : public ProcessContext {
 public:
  ProcessReader(const Reading& reading, const format::ProcessFile& file,
                const format::Catalog& catalog, const format::Process& identity, Process& process)
      : reading_(reading),
        file_(file),
        catalog_(catalog),
        process_(process),
        places_(reading.places, catalog),
        trails_(4 * reading.most_bins) {
    identify(identity);
    itineraries_.emplace(catalog, clock_, reading.run.manifest.start_unix_ns,
                         reading.itinerary_room);
    rounds_.emplace(catalog, reading.places, clock_,
                    tick_origin_s(reading.run.manifest.start_unix_ns), reading.itinerary_room,
                    start_s_, end_s_);
    for (const format::Cell& cell : catalog.cells) {
      if (cell.kind == format::CellKind::empty_poll) poll_sites_.insert(cell.site);
    }
  }

  void read(const OpenCallTimes& open_calls) {
    Classes classes = learn_classes();
    process_.exchanges = rounds_->finish();
    add_totals(catalog_, classes, looks_, open_calls, clock_, places_, process_);
    add_ending(catalog_, places_, clock_, process_);
    add_thread_tracks(classes);
    for (const auto& extension : process_.extensions) {
      for (Lane& lane : extension->finish(*this)) process_.tracks.push_back({std::move(lane)});
    }
  }

  const format::Catalog& catalog() const override { return catalog_; }
  size_t process_count() const override { return reading_.run.process_files.size(); }
  double seconds(format::Time instant) const override { return clock_.seconds(instant); }
  uint64_t place(const Where& where) override { return reading_.places.add(where); }
  Where where_of_site(uint32_t site) override {
    return reading_.places.where(places_.call(site, 0));
  }
  Where where_of_gap(const format::Cell& cell) override {
    return reading_.places.where(places_.edge(cell));
  }
  std::span<const format::Location> locate(const format::Frame& frame) const override {
    return reading_.run.symbols.find(catalog_.modules[frame.module].key, frame.offset);
  }
  void note_spinning(uint32_t number, double time_s, double asleep_s) override {
    const auto thread = std::ranges::find(process_.threads, number, &Thread::thread);
    if (thread == process_.threads.end()) return;
    thread->spinning_s = std::min(time_s, thread->time.compute_s);
    for (Track& track : process_.tracks) {
      if (track.thread == number && track.lane.kind == Lane::Kind::thread)
        track.spinning_share = ratio(thread->spinning_s, thread->time.compute_s);
    }
    thread->time.compute_s -= thread->spinning_s;
    asleep_s = std::min(asleep_s, thread->time.asleep_s);
    thread->time.asleep_s -= asleep_s;
    thread->spinning_s += asleep_s;
    thread->time.sync_s += thread->spinning_s;
    if (number == process_.main_thread) process_.rank.time = thread->time;
  }
  TimeSplit time_of(uint32_t number) const override {
    const auto thread = std::ranges::find(process_.threads, number, &Thread::thread);
    return thread != process_.threads.end() ? thread->time : TimeSplit{};
  }
  void note_helper() override { process_.is_helper = true; }
  std::optional<Loop>& loop() override { return process_.loop; }
  GpuIdleness& gpu_idleness() override { return gpu_idleness_; }
  Lane make_lane(Lane::Kind kind, std::string name) const override {
    Lane lane = lane_between(start_s_, end_s_, bin_s_);
    lane.kind = kind;
    lane.name = std::move(name);
    return lane;
  }

 private:
  void identify(const format::Process& identity) {
    Rank& rank = process_.rank;
    rank.host = identity.host;
    rank.pid = identity.pid;
    rank.executable = identity.executable;
    // Unsigned, so that a forged offset wraps.
    uint64_t offset = identity.unix_offset_ns;
    offset -= reading_.run.manifest.start_unix_ns;
    clock_.to_run_ns = rank.to_run_ns = static_cast<int64_t>(offset);

    start_s_ = process_.first_call_s = seconds(identity.start);
    end_s_ = std::max(start_s_, seconds(catalog_.end ? catalog_.end->time : file_.last_write_ns()));
    rank.start_s = std::max(0.0, start_s_ - std::max<int64_t>(identity.age_ns, 0) * kSecondsPerNs);
    rank.wall_s = end_s_ - rank.start_s;
    rank.running = !catalog_.end && !catalog_.exit && format::is_running(identity).value_or(false);
    while (end_s_ / bin_s_ > reading_.most_bins) bin_s_ *= 2;
    fine_bin_s_ = bin_s_ < kBlurringBinS ? bin_s_ : kFinestBinS;
    const double lanes = std::max<uint32_t>(catalog_.threads.size(), 1);
    while (fine_bin_s_ < bin_s_ && lanes * (end_s_ - start_s_) / fine_bin_s_ > kMostBinsInReading)
      fine_bin_s_ *= 2;

    process_.parent_pid = identity.parent_pid;
    process_.forked = identity.forked;
    process_.launcher_rank = identity.launcher_rank;
    process_.launcher_size = identity.launcher_size;
    process_.step_name = identity.step;
    process_.traced = identity.traced;
    if (catalog_.world) {
      process_.world_rank = catalog_.world->rank;
      process_.world_size = catalog_.world->size;
    }
  }

  Lane lane_between(double start_s, double end_s, double bin_s) const {
    start_s = std::clamp(start_s, start_s_, end_s_);
    end_s = std::clamp(end_s, start_s, end_s_);
    Lane lane{.bin_s = bin_s, .first_bin = static_cast<size_t>(start_s / bin_s)};
    lane.bins.resize(static_cast<size_t>(end_s / bin_s) + 1 - lane.first_bin);
    return lane;
  }

  Classes learn_classes() {
    Classes classes(catalog_, places_, end_s_ - start_s_);
    const auto learn = [&](Slice& slice) {
      extend_life(slice.thread, slice.start_s, slice.end_s);
      classes.learn(slice);
    };
    read_slices(file_, clock_, learn, [this](const format::RawRecord& raw) { keep(raw); });
    thin_sides();
    process_.sides.shrink_to_fit();
    if (inexact_) {
      classes = Classes(catalog_, places_, end_s_ - start_s_);
      for_each_slice(learn);
    }
    classes.settle();
    return classes;
  }

  void for_each_slice(const std::function<void(Slice&)>& visit) {
    const auto sleeps = [&](uint32_t id) {
      const format::Cell& cell = catalog_.cells[id];
      const format::Name& name = catalog_.name_of_site(cell.site);
      const Use use = use_of(name, cell.kind);
      return use != Use::local && (use != Use::wait || name.domain != Domain::mpi);
    };
    read_slices(file_, clock_, [&](Slice& slice) {
      if (inexact_)
        estimate_off_core(slice, looks_[slice.thread], timed_threads_.contains(slice.thread),
                          sleeps);
      visit(slice);
    });
  }

  void extend_life(uint32_t thread, double start_s, double end_s) {
    auto& life = lives_.try_emplace(thread, start_s, end_s).first->second;
    life = {std::min(life.first, start_s), std::max(life.second, end_s)};
  }

  void keep(const format::RawRecord& raw) {
    if (const auto witness = raw.as<format::Witness>()) {
      keep_witness(*witness);
      for (const auto& extension : process_.extensions) extension->read_timeline(raw, *this);
    } else if (const auto transfer = raw.as<format::Transfer>()) {
      keep_side(*transfer);
    } else if (const auto snapshots = raw.as<format::Snapshots>()) {
      itineraries_->read(*snapshots);
    } else if (const auto denormals = raw.as<format::Denormals>()) {
      process_.rank.had_denormals |= denormals->underflowed;
      if (denormals_.size() < 2)
        denormals_.push_back({seconds(denormals->clear), seconds(denormals->set)});
    } else if (const auto cpus = raw.as<format::HostCpus>()) {
      process_.cpus = *cpus;
    } else if (!rounds_->read(raw)) {
      samples_.read(raw, clock_);
      if (const auto memory = raw.as<format::Memory>()) note_growth(*memory, peak_bytes_, looks_);
      for (const auto& extension : process_.extensions) extension->read_timeline(raw, *this);
      trails_.read(raw, catalog_, clock_);
    }
  }

  void keep_witness(const format::Witness& witness) {
    if (witness.thread >= format::kMaxThreads) return;
    const Look look = look_of(witness, clock_);
    std::vector<Look>& looks = looks_[witness.thread];
    if (!looks.empty() && look.end_s < looks.back().end_s) return;
    // Where even the finest bins hold several looks, they are joined, so memory stays bounded.
    if (looks.empty() || fine_bin_s_ == kFinestBinS ||
        look.end_s - looks.back().start_s > fine_bin_s_ / 2 || !looks.back().join(look)) {
      looks.push_back(look);
    }
    extend_life(witness.thread, look.start_s, look.end_s);
    inexact_ = inexact_ || !witness.exact;
    if (witness.exact) timed_threads_.insert(witness.thread);
    if (witness.competitor.empty()) return;
    std::string text =
        fmt::format("{} (pid {}) ran on its core", witness.competitor, witness.competitor_pid);
    std::vector<Remark>& remarks = remarks_[witness.thread];
    if (!remarks.empty() && remarks.back().text == text &&
        look.start_s < remarks.back().end_s + 1 + bin_s_) {
      remarks.back().end_s = look.end_s;
    } else if (remarks.size() < 256) {
      remarks.push_back(
          {look.start_s, look.end_s, Cause::preempted, std::move(text), witness.competitor_pid});
    }
  }

  void keep_side(const format::Transfer& transfer) {
    const format::Envelope& envelope = transfer.envelope;
    if (envelope.kind > format::TransferKind::collective ||
        format::sample_hash(envelope.context, envelope.sequence) > side_threshold_) {
      return;
    }
    const auto duration_s = [](format::Time ns) {
      return static_cast<float>(std::clamp<int64_t>(ns, 0, kLongestNs) * kSecondsPerNs);
    };
    const bool collective = envelope.kind == format::TransferKind::collective;
    const bool is_exchange = transfer.exchange != 0;
    const int size =
        is_exchange
            ? catalog_.communicators[catalog_.exchanges[transfer.exchange].communicator].size
            : group_size(catalog_, envelope.group);
    process_.sides.push_back(
        {.context = envelope.context,
         .sequence = envelope.sequence,
         .tag = collective ? 0 : envelope.tag,
         .peer = collective ? size : envelope.peer,
         .size_bucket = static_cast<uint8_t>(format::size_bucket(envelope.bytes)),
         .kind = envelope.kind,
         .polled = poll_sites_.contains(transfer.site),
         .is_immediate =
             !is_exchange && catalog_.name_of_site(transfer.site).role == format::Role::local,
         .is_exchange = is_exchange,
         .delay_s = duration_s(transfer.delay),
         .duration_s = duration_s(transfer.duration),
         .site = is_exchange ? format::kMaxSites + transfer.exchange : transfer.site,
         .posted_s = seconds(envelope.posted)});
    if (process_.sides.size() >= 2 * reading_.most_sides) thin_sides();
  }

  /// Keeps the lowest hashes, as the recorder does, so that the other sides keep the same ones.
  void thin_sides() {
    while (process_.sides.size() > reading_.most_sides) {
      if (side_threshold_ == 0) return process_.sides.resize(reading_.most_sides);
      side_threshold_ /= 2;
      std::erase_if(process_.sides, [this](const Side& side) {
        return format::sample_hash(side.context, side.sequence) > side_threshold_;
      });
    }
  }

  /// Whether it hardly ran, beside the first thread. On a busy machine it still waits for a core
  /// each time it wakes, though not as a starved thread does. False in a run without CPU times.
  bool hardly_ran(uint32_t thread) {
    const auto sum_s = [this](uint32_t of, double share_of_preempted) {
      double found_s = 0;
      for (const Look& look : looks_[of]) {
        found_s += look.cpu_s > 0 ? look.cpu_s + share_of_preempted * look.preempted_s : 0;
      }
      return found_s;
    };
    return sum_s(thread, 0) < 0.01 * sum_s(0, 1) && sum_s(thread, 1) < 0.5 * sum_s(0, 1);
  }

  void add_thread_tracks(Classes& classes) {
    std::map<uint32_t, ThreadLane> lanes;
    for (const auto& [thread, life] : lives_) {
      const format::ThreadState& state = catalog_.states[thread];
      const double end_s = state.open_site != 0 ? end_s_ : life.second;
      lanes.try_emplace(thread, lane_between(life.first, end_s, fine_bin_s_), classes);
      itineraries_->begin(thread, life.first, life.second, classes);
    }
    for_each_slice([&](Slice& slice) {
      const auto lane = lanes.find(slice.thread);
      if (lane == lanes.end()) return;
      const std::vector<Part>& parts = classes.parts_of(slice);
      lane->second.add(slice, parts);
      itineraries_->add(slice, parts, classes);
    });
    for (auto& [thread, lane] : lanes) {
      const format::ThreadState& state = catalog_.states[thread];
      if (state.open_site != 0) {
        lane.add_open_call(seconds(state.open_since), end_s_,
                           use_of(catalog_.name_of_site(state.open_site), format::CellKind::call));
      }
      Track track =
          lane.finish(thread, looks_[thread], samples_.of_thread(catalog_, thread), denormals_);
      if (fine_bin_s_ < bin_s_) track.brief = scan_for_brief(track.lane, bin_s_);
      track.lane.widen(bin_s_);
      track.main = thread == process_.main_thread;
      const Activity total = track.lane.total();
      const double busy_s = total.work_s + total.total_excess_s();
      const double least_s = 0.02 * (end_s_ - start_s_);
      track.itinerary = itineraries_->take(thread, classes);
      // A watchdog's sleep between its calls holds nobody up. That of a team's member does.
      const bool only_sleeps = hardly_ran(thread) && !track.itinerary.meets_threads &&
                               total.usual_io_s + total.excess_s.of(Cause::io) < least_s;
      // The first thread may only wait for the others, and is then their victim.
      if (!track.main && thread != 0 && (busy_s < least_s || only_sleeps)) continue;
      track.lane.name = fmt::format("thread {}", thread);
      for (Remark& remark : remarks_[thread]) track.lane.remarks.push_back(std::move(remark));
      if (!denormals_.empty()) {
        track.lane.remarks.push_back({0, end_s_, Cause::unexplained, std::string(kHadDenormals)});
        track.lane.remarks.push_back({0, end_s_, Cause::more_work, std::string(kHadDenormals)});
      }
      samples_.describe(catalog_, track);
      track.trail = trails_.take(thread);
      track.affinity = catalog_.threads[thread].affinity;
      process_.tracks.push_back(std::move(track));
    }
    if (process_.tracks.size() == 1 && process_.tracks[0].main) process_.tracks[0].lane.name = "";
  }

  const Reading& reading_;
  const format::ProcessFile& file_;
  const format::Catalog& catalog_;
  Process& process_;
  ProcessPlaces places_;
  TrailReader trails_;
  RunClock clock_;
  std::optional<ItineraryReader> itineraries_;
  std::optional<RoundReader> rounds_;
  GpuIdleness gpu_idleness_;
  double start_s_ = 0;
  double end_s_ = 0;
  double bin_s_ = kFinestBinS;
  double fine_bin_s_ = kFinestBinS;
  Looks looks_;
  int64_t peak_bytes_ = 0;
  std::vector<FlagRaised> denormals_;
  SampledFunctions samples_;
  bool inexact_ = false;
  /// Those whose context switches were timed, at least for a while.
  std::set<uint32_t> timed_threads_;
  std::set<uint32_t> poll_sites_;
  uint32_t side_threshold_ = UINT32_MAX;
  /// By thread.
  std::map<uint32_t, std::pair<double, double>> lives_;
  std::map<uint32_t, std::vector<Remark>> remarks_;
};

}  // namespace

int group_size(const format::Catalog& catalog, uint32_t group) {
  const auto found = catalog.groups.find(group);
  if (found == catalog.groups.end()) return 0;
  int64_t size = 0;
  for (const format::GroupRange& range : found->second) size += range.count;
  return std::min<int64_t>(size, INT32_MAX);
}

std::optional<Process> read_process(const Reading& reading, const format::ProcessFile& file,
                                    size_t index) {
  Process process;
  process.rank.file = index;
  process.extensions = make_extensions();
  bool has_pulses = false;
  format::Catalog catalog = format::read_catalog(file, [&](const format::RawRecord& raw) {
    has_pulses = has_pulses || raw.type() == format::Pulse::kType;
    for (const auto& extension : process.extensions) extension->read_catalog(raw);
  });
  if (!catalog.process) return std::nullopt;
  complete_names(catalog, reading.run.symbols);
  // A run from before there were pulses keeps the totals that it has always had.
  const format::Time end = catalog.end ? catalog.end->time : file.last_write_ns();
  const OpenCallTimes open_calls = has_pulses ? count_open_calls(catalog, end) : OpenCallTimes{};
  bound_estimates(catalog, end);
  ProcessReader(reading, file, catalog, *catalog.process, process).read(open_calls);
  if (!reading.before_replay || !process.can_be_replayed()) file.verify();
  process.damaged = catalog.invalid_records > 0;
  process.note_damage(file.damaged_blocks());
  return process;
}

}  // namespace lagline::analysis
