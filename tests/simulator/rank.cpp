#include "simulator/rank.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "format/hang_records.h"
#include "format/hash.h"
#include "format/layout.h"
#include "format/sample_records.h"

namespace lagline::simulator {
namespace {

using format::Domain;
using format::Role;
using format::Stream;

constexpr double kLookS = format::kSliceNs * 1e-9;
constexpr double kFaultS = 1e-6;
constexpr double kProbeNs = 600;
constexpr double kMajorFaultS = 1e-3;
constexpr double kSampleS = 0.02;
// The simulated core, in a second of quiet work.
constexpr double kCycles = 3e9;
constexpr double kInstructions = 4e9;
constexpr double kStalledCycles = 6e8;
constexpr double kCacheMisses = 3e6;
enum SampledSpot : uint32_t { kWorking = 1, kWaiting, kIntruding, kMainSpot };
constexpr char kModuleKey[] = "5100a7ed";
constexpr uint64_t kMainOffset = 0x100;

constexpr format::Name kNames[] = {
    {kInit, Domain::mpi, Role::setup, "MPI_Init"},
    {kFinalize, Domain::mpi, Role::setup, "MPI_Finalize"},
    {kIsend, Domain::mpi, Role::local, "MPI_Isend"},
    {kWaitall, Domain::mpi, Role::exchange, "MPI_Waitall"},
    {kAllreduce, Domain::mpi, Role::collective, "MPI_Allreduce"},
    {kSend, Domain::mpi, Role::exchange, "MPI_Send"},
    {kRecv, Domain::mpi, Role::exchange, "MPI_Recv"},
    {kWrite, Domain::io, Role::io, "write"},
    {kMasterSend, Domain::mpi, Role::exchange, "MPI_Send"},
    {kMasterRecv, Domain::mpi, Role::exchange, "MPI_Recv"},
    {kBcast, Domain::mpi, Role::collective, "MPI_Bcast"},
    {kFork, Domain::thread, Role::collective, "pthread_barrier_wait"},
    {kJoin, Domain::thread, Role::collective, "pthread_barrier_wait"},
    {kSynchronize, Domain::cuda, Role::device, "cudaDeviceSynchronize"},
    {kKernel, Domain::cuda, Role::kernel, "relax"},
    {kFirstPhase, Domain::mpi, Role::local, "MPI_Wtime"}};

uint64_t offset_of(uint32_t site) { return 0x1000 + 16 * site; }
format::Spot further_spot(uint32_t index) {
  const uint64_t function = 0x100000 + 0x100 * (index / 16);
  return {kMainSpot + 1 + index, {1, function + 1 + index % 16}, function};
}
int64_t nanoseconds(double time_s) { return std::llround(time_s * 1e9); }

}  // namespace

format::SymbolTable program_symbols(const Job& job) {
  format::SymbolTable symbols;
  symbols.add(kModuleKey, kMainOffset, {{"main", "/src/main.c", 7}});
  for (uint32_t site = 1; site <= kFirstPhase + job.phases + job.setup_sites; ++site) {
    symbols.add(kModuleKey, offset_of(site), {{"advance", "/src/solver.c", 10 * site}});
  }
  for (int index = 0; index < job.spots; ++index) {
    const format::Location where{fmt::format("kernel_{}", index / 16), "/src/kernels.c",
                                 index + 1U};
    symbols.add(kModuleKey, further_spot(index).frame.offset, {where});
  }
  return symbols;
}

Rank::Rank(const Job& job, int rank, uint32_t thread, std::shared_ptr<Output> output)
    : job_(job),
      rank_(rank),
      thread_(thread),
      output_(std::move(output)),
      now_s_(job.start_s + 0.01),
      last_end_s_(now_s_),
      slice_start_s_(now_s_),
      last_look_s_(now_s_),
      next_look_s_(now_s_ + kLookS * (1 + rank * 37 % 100) / 100) {
  if (std::cmp_not_equal(thread, job.faulty_thread)) return;
  std::copy_if(
      job.faults.begin(), job.faults.end(), std::back_inserter(faults_),
      [&](const Fault& fault) { return fault.first_rank <= rank && rank <= fault.last_rank; });
}

Rank::Rank(const Job& job, int rank, const std::filesystem::path& folder)
    : Rank(job, rank, 0, std::make_shared<Output>()) {
  if (folder.empty() || rank == job.missing_rank || rank % job.parts != job.part) return;
  output_->file =
      folder / fmt::format("{}-{}-{}{}", job.step_name, job.start_s, rank, format::kProcessSuffix);
  write_definitions();
}

Rank::Rank(const Rank& first, uint32_t thread)
    : Rank(first.job_, first.rank_, thread, first.output_) {
  if (!file_.empty()) write_thread();
}

/// Each host's monotonic clock has its own origin.
format::Time Rank::instant(double time_s) const {
  const int host = rank_ / job_.ranks_per_host;
  return nanoseconds(time_s * (1 + host * job_.drift)) + (1 + host) * 1'000'000'000'000;
}

int64_t Rank::unix_offset_ns() const {
  const int host = rank_ / job_.ranks_per_host;
  return kStartUnixNs - instant(0) + nanoseconds(host * job_.skew_s);
}

void Rank::write_thread() {
  const std::string cpu = std::to_string(rank_ % job_.ranks_per_host * job_.threads + thread_);
  const auto tid = static_cast<int32_t>(1000 + rank_ + 100'000 * thread_);
  writer_.add(Stream::catalog, format::Thread{thread_, tid, instant(now_s_), "solver", cpu});
}

void Rank::write_definitions() {
  const int host = rank_ / job_.ranks_per_host;
  const std::string host_name = fmt::format("node{:02}", host);
  const auto add = [&](const auto& record) { writer_.add(Stream::catalog, record); };
  add(format::Process{.host = host_name,
                      .pid = 1000 + rank_,
                      .executable = "/bin/solver",
                      .start = instant(now_s_),
                      .unix_offset_ns = unix_offset_ns(),
                      .clock = "monotonic",
                      .launcher_rank = rank_,
                      .launcher_size = job_.ranks,
                      .step = job_.step_name,
                      .traced = job_.trace,
                      .boot_id = "simulated"});
  add(format::World{rank_, job_.ranks, "simulated"});
  add(format::Module{1, "/bin/solver", kModuleKey});
  add(format::GroupRange{kWorld, 0, job_.ranks, 1});
  write_thread();
  for (const format::Name& name : kNames) add(name);
  add(format::Name{kRegion, Domain::user, Role::region, job_.label});
  add(format::Region{1, 0, kRegion});
  for (uint32_t id = 1; id <= kFirstPhase + job_.phases + job_.setup_sites; ++id) {
    format::Site site{id, std::min<uint32_t>(id, kFirstPhase)};
    site.path.push_back({1, offset_of(id)});
    site.path.push_back({1, kMainOffset});
    add(site);
  }
  for (int index = 0; index < job_.spots; ++index) add(further_spot(index));
  for (uint32_t id = kWorking; job_.samples && id <= kIntruding; ++id) {
    add(format::Spot{id, {1, offset_of(id)}, offset_of(id) - 1});
  }
  if (job_.samples) {
    add(format::Spot{kMainSpot, {1, kMainOffset}, kMainOffset - 1});
    format::StackNodes callers{format::kFirstStackNode};
    callers.nodes.push_back({kMainSpot, format::kNoCallers});
    writer_.add(Stream::timeline, callers);
  }
  for (const char* source : {"switches", "speed-probe", "page-faults"}) {
    add(format::Source{source, job_.witnesses, job_.witnesses ? "" : "switched off"});
  }
  if (job_.gpu) Gpu::define(writer_, rank_, kKernel, kSynchronize);
  writer_.flush(instant(now_s_));
}

double Rank::strength(Fault::Kind kind, double time_s) const {
  double sum = 0;
  for (const Fault& fault : faults_) {
    if (fault.kind == kind && fault.start_s <= time_s && time_s < fault.end_s)
      sum += fault.strength;
  }
  return sum;
}

double Rank::taken_s(Fault::Kind kind, double start_s, double end_s) const {
  double sum_s = 0;
  for (const Fault& fault : faults_) {
    const double shared_s = std::min(end_s, fault.end_s) - std::max(start_s, fault.start_s);
    if (fault.kind == kind && shared_s > 0) sum_s += shared_s * fault.strength;
  }
  return sum_s;
}

void Rank::compute(double work_s) {
  while (work_s > 1e-12) {
    double change_s = INFINITY;
    for (const Fault& fault : faults_) {
      if (fault.end_s > now_s_)
        change_s = std::min(change_s, fault.start_s > now_s_ ? fault.start_s : fault.end_s);
    }
    const auto at = [&](Fault::Kind kind) { return strength(kind, now_s_); };
    const double on_core =
        std::max(1e-6, 1 - at(Fault::hog) - at(Fault::steal) - at(Fault::throttle) -
                           at(Fault::sleep) - at(Fault::paging));
    const double rate = on_core / (1 + at(Fault::slow_core) + at(Fault::page_faults) +
                                   at(Fault::work) + at(Fault::bytes) + at(Fault::memory) +
                                   at(Fault::clock) + at(Fault::sibling) + at(Fault::intruder));
    const double time_s = std::min(work_s / rate, change_s - now_s_);
    gap_blocked_s_ += time_s * (at(Fault::sleep) + at(Fault::paging));
    gap_instructions_ += time_s * rate * (1 + at(Fault::work) + at(Fault::bytes)) * kInstructions;
    if (!file_.empty()) stretches_.push_back({now_s_, now_s_ + time_s, rate, last_site_});
    work_s -= time_s * rate;
    now_s_ = std::min(now_s_ + time_s, change_s);
  }
}

void Rank::sleep(double time_s) {
  faults_.push_back({Fault::sleep, rank_, rank_, now_s_, now_s_ + time_s, 1});
  gap_blocked_s_ += time_s;
  now_s_ += time_s;
}

void Rank::run_kernel(double work_s) {
  const double end_s = now_s_ + work_s * (1 + strength(Fault::slow_gpu, now_s_));
  if (!file_.empty()) gpu_.run(writer_, instant(now_s_), instant(end_s));
  call(kSynchronize, end_s);
}

Rank::CellState& Rank::cell_for(uint32_t site, const CallFacts& facts) {
  const uint32_t size = format::size_bucket(facts.bytes);
  const uint32_t work = job_.pmu ? format::work_bucket(gap_instructions_) : 0;
  const auto [slot, is_new] =
      cell_indices_.try_emplace({site, last_site_, size, static_cast<uint32_t>(facts.peer),
                                 static_cast<uint32_t>(facts.kind), work},
                                cells_.size());
  if (is_new) {
    cells_.push_back({++output_->cells});
    writer_.add(Stream::catalog,
                format::Cell{output_->cells, facts.kind, thread_, site, last_site_, region_, size,
                             facts.peer, site == kAllreduce || site == kBcast ? kWorld : 0, work});
  }
  return cells_[slot->second];
}

void Rank::call(uint32_t site, double end_s, const CallFacts& facts) {
  const double begin_s = now_s_;
  now_s_ = std::max(now_s_, end_s);
  if (file_.empty()) return;
  look_until(now_s_);
  CellState& cell = cell_for(site, facts);
  format::Sums step{1, instant(begin_s) - instant(last_end_s_), instant(now_s_) - instant(begin_s),
                    facts.bytes};
  if (job_.exact && job_.witnesses && !faults_.empty()) {
    const auto preempted_ns = [&](double from_s, double to_s) {
      return nanoseconds(taken_s(Fault::hog, from_s, to_s) +
                         taken_s(Fault::throttle, from_s, to_s));
    };
    step.gap_preempted_ns = preempted_ns(last_end_s_, begin_s);
    step.call_preempted_ns = preempted_ns(begin_s, now_s_);
    step.gap_blocked_ns = nanoseconds(gap_blocked_s_);
  }
  cell.recent[cell.total.count % cell.recent.size()] = {step.gap, step.call};
  cell.total.add(step);
  if (job_.snapshots) take_snapshot(cell.id, step);

  // About a hundred steps a second, and the first, have their transfers sampled.
  const double threshold = 100 * job_.step_s * UINT32_MAX;
  for (const format::Envelope& envelope : facts.transfers) {
    if (!job_.transfers) break;
    if (envelope.sequence > 0 &&
        format::sample_hash(envelope.context, envelope.sequence) > threshold)
      continue;
    writer_.add(Stream::timeline,
                format::Transfer{0, site, envelope, instant(begin_s) - envelope.posted, step.call});
  }
  if (job_.trace) {
    writer_.add_event(
        thread_, {cell.id, instant(begin_s), instant(now_s_), facts.bytes, 1, facts.transfers});
  }
  if (facts.kind == format::CellKind::region_begin) region_ = 1;
  if (facts.kind == format::CellKind::region_end) region_ = 0;
  last_site_ = site;
  last_end_s_ = now_s_;
  gap_blocked_s_ = 0;
  gap_instructions_ = 0;
}

/// Of a step that has just ended.
void Rank::take_snapshot(uint32_t cell, const format::Sums& step) {
  using format::kSnapshotUnitNs;
  using format::kTickNs;
  // As the observer does, it thins out a long run of short steps.
  const uint32_t sparseness =
      job_.step_s > 0.05 ? 0 : std::min<uint32_t>(3, std::bit_width<uint64_t>(now_s_ / 60));
  const int64_t end_ns = instant(now_s_) + unix_offset_ns();
  const int64_t tick = end_ns / kTickNs >> sparseness << sparseness;
  if (tick * kTickNs <= end_ns - step.call - step.gap) return;
  if (snapshots_.steps.full() || snapshots_.sparseness != sparseness) write_snapshots();
  if (snapshots_.steps.empty()) {
    snapshots_ = {
        .thread = thread_, .origin = tick * kTickNs - unix_offset_ns(), .sparseness = sparseness};
    last_tick_ = tick;
    last_end_units_ = tick * kTickNs / kSnapshotUnitNs;
  }
  const auto units = [](int64_t ns) { return static_cast<uint64_t>(ns / kSnapshotUnitNs); };
  const uint64_t since = units(end_ns - step.call - step.gap);
  const uint64_t begin = units(end_ns - step.call);
  snapshots_.steps.push_back(
      {static_cast<uint32_t>(tick - last_tick_), cell, tick * kTickNs > end_ns - step.call,
       static_cast<int64_t>(since) - last_end_units_, begin - since, units(end_ns) - begin,
       units(step.gap_preempted_ns), units(step.call_preempted_ns), units(step.gap_blocked_ns)});
  last_tick_ = tick;
  last_end_units_ = end_ns / kSnapshotUnitNs;
}

void Rank::write_snapshots() {
  if (!snapshots_.steps.empty()) writer_.add(Stream::timeline, snapshots_);
  snapshots_.steps.count = 0;
}

void Rank::look_until(double time_s) {
  while (next_look_s_ < time_s) {
    write_witness(last_look_s_, next_look_s_);
    if (job_.samples) write_samples(last_look_s_, next_look_s_);
    write_slice();
    while (!stretches_.empty() && stretches_.front().end_s <= next_look_s_) stretches_.pop_front();
    if (++looks_ % 10 == 0) flush(next_look_s_);
    last_look_s_ = next_look_s_;
    next_look_s_ += kLookS;
  }
}

void Rank::write_slice() {
  if (last_end_s_ <= slice_start_s_) return;
  writer_.add(Stream::timeline,
              format::Slice{thread_, instant(slice_start_s_), instant(last_end_s_)});
  const double negligible_ns = (last_end_s_ - slice_start_s_) * 1e6;
  slice_start_s_ = last_end_s_;
  int rows = 0;
  format::SliceRow rest;
  for (CellState& cell : cells_) {
    format::SliceRow row{cell.id, cell.total};
    row.sums.add(cell.sliced, -1);
    cell.sliced = cell.total;
    if (row.sums.count == 0) continue;
    if (++rows > job_.rows) {
      rest.sums.add(row.sums).count = 0;
      continue;
    }
    const auto sample = [&](auto& samples, float duration_ns, int64_t sum_ns) {
      if (row.sums.count == 1 || sum_ns < negligible_ns) return;
      const float octaves = std::log2(std::max(duration_ns, 1.0F) * row.sums.count / sum_ns);
      samples.push_back(
          std::clamp(std::lrint(octaves * format::kSampleStepsPerOctave), -127L, 127L));
    };
    for (uint64_t back = 1; back <= std::min<uint64_t>(row.sums.count, cell.recent.size());
         ++back) {
      const auto [gap_ns, call_ns] = cell.recent[(cell.total.count - back) % cell.recent.size()];
      sample(row.gap_samples, gap_ns, row.sums.gap);
      sample(row.call_samples, call_ns, row.sums.call);
    }
    writer_.add(Stream::timeline, row);
  }
  if (rows > job_.rows) writer_.add(Stream::timeline, rest);
}

void Rank::write_witness(double start_s, double end_s) {
  if (!job_.witnesses || end_s <= start_s) return;
  const auto taken_ns = [&](Fault::Kind kind) {
    return nanoseconds(taken_s(kind, start_s, end_s));
  };
  const int64_t preempted_ns = taken_ns(Fault::hog) + taken_ns(Fault::throttle);
  const double slower = taken_s(Fault::slow_core, start_s, end_s) / (end_s - start_s);
  const bool hogged = taken_ns(Fault::hog) > 0;
  const double faults_s = work_s(start_s, end_s, Fault::page_faults);
  const int64_t blocked_ns = taken_ns(Fault::sleep) + taken_ns(Fault::paging);
  const auto major_faults =
      static_cast<uint32_t>(taken_s(Fault::paging, start_s, end_s) / kMajorFaultS);
  format::Witness witness{
      .thread = thread_,
      .begin = instant(start_s),
      .end = instant(end_s),
      .exact = job_.exact,
      .preempted_ns = preempted_ns,
      .preemptions = static_cast<uint32_t>(preempted_ns / 4'000'000),
      .probe_milli = std::llround(kProbeNs * 1000 * (1 + job_.probe_share * slower)),
      .probes = job_.pattern == Job::silent ? 0U : 50U,
      .minor_faults = static_cast<uint32_t>(faults_s / kFaultS),
      .blocked_ns = blocked_ns,
      .blocks = major_faults + (taken_ns(Fault::sleep) > 0 ? 10 : 0),
      .major_faults = major_faults,
      .steal_ns = taken_ns(Fault::steal),
      .throttled_ns = taken_ns(Fault::throttle),
      .competitor_pid = hogged ? 4242 : 0,
      .competitor = hogged ? "hog" : "",
      .cpu_ns = nanoseconds(end_s - start_s) - preempted_ns - blocked_ns - taken_ns(Fault::steal),
      .system_ns = nanoseconds(faults_s)};
  if (job_.pmu) add_counts(witness, start_s, end_s);
  writer_.add(Stream::timeline, witness);
  if (!job_.keeps_pages) return;
  rss_bytes_ += int64_t{4096} * witness.minor_faults;
  writer_.add(Stream::timeline, format::Memory{witness.end, rss_bytes_});
}

double Rank::work_s(double start_s, double end_s, std::optional<Fault::Kind> kind) const {
  double sum_s = 0;
  if (kind && faults_.empty()) return 0;
  for (const Stretch& stretch : stretches_) {
    const double shared_s = std::min(end_s, stretch.end_s) - std::max(start_s, stretch.start_s);
    if (shared_s > 0)
      sum_s += shared_s * stretch.rate * (kind ? strength(*kind, stretch.start_s) : 1);
  }
  return sum_s;
}

/// Waiting spins: it runs instructions, but does not stall or miss the cache.
void Rank::add_counts(format::Witness& witness, double start_s, double end_s) const {
  const auto of = [&](Fault::Kind kind) { return work_s(start_s, end_s, kind); };
  const double user_s = (witness.cpu_ns - witness.system_ns) * 1e-9;
  const double real_s = work_s(start_s, end_s) + of(Fault::work) + of(Fault::bytes);
  const double slower_s =
      of(Fault::memory) + of(Fault::clock) + of(Fault::sibling) + of(Fault::slow_core);
  witness.instructions = kInstructions * std::max(real_s, user_s - slower_s);
  witness.cycles = kCycles * std::max(0.0, user_s - of(Fault::clock));
  const double stalled = kStalledCycles * real_s + kCycles * of(Fault::memory);
  witness.stalled_cycles = job_.stalls ? stalled : 0;
  witness.cache_misses = stalled * kCacheMisses / kStalledCycles;
}

void Rank::write_samples(double start_s, double end_s) {
  format::Samples samples{thread_, instant(start_s), instant(end_s), nanoseconds(kSampleS)};
  for (auto tick = static_cast<uint64_t>(start_s / kSampleS) + 1; tick * kSampleS <= end_s;
       ++tick) {
    const double time_s = tick * kSampleS;
    const auto stretch = std::find_if(
        stretches_.begin(), stretches_.end(),
        [&](const Stretch& one) { return one.start_s <= time_s && time_s < one.end_s; });
    const double chance =
        (format::mix(format::mix(job_.seed, tick), rank_) >> 40) / double{1 << 24};
    if (stretch == stretches_.end()) {
      samples.hits.push_back({kWaiting, last_site_, true});
    } else {
      const bool intruding = chance < stretch->rate * strength(Fault::intruder, time_s);
      // A few addresses are hot, and most are rare.
      const uint32_t working =
          job_.spots > 0 ? further_spot(std::pow(chance, 4) * job_.spots).id : kWorking;
      samples.hits.push_back({intruding ? kIntruding : working, stretch->last_site, false});
    }
    samples.details.push_back({.callers = format::kFirstStackNode,
                               .after_ms = static_cast<int32_t>(1e3 * (time_s - start_s))});
  }
  writer_.add(Stream::timeline, samples);
}

void Rank::flush(double time_s) {
  write_snapshots();
  for (const CellState& cell : cells_) {
    writer_.add(Stream::catalog, format::Total{cell.id, cell.total});
  }
  writer_.flush(instant(time_s));
  writer_.append_to(file_);
}

void Rank::exit() {
  if (file_.empty()) return;
  look_until(now_s_);
  write_witness(last_look_s_, now_s_);
  if (job_.samples) write_samples(last_look_s_, now_s_);
  write_slice();
  if (job_.gpu && thread_ == 0) gpu_.finish(writer_);
  if (thread_ == 0) {
    writer_.add(Stream::catalog,
                format::End{instant(now_s_), format::Ending::exit, 0, 0, 50 << 20});
  }
  flush(now_s_);
}

void Rank::kill(double time_s, uint32_t open_site, const std::vector<int>& awaited) {
  if (file_.empty()) return;
  look_until(time_s);
  format::ThreadState state{.last_end = instant(last_end_s_),
                            .last_site = last_site_,
                            .open_site = open_site,
                            .open_since = instant(now_s_),
                            .object = kWorld};
  for (const int peer : awaited) state.awaited.push_back(peer);
  writer_.add(Stream::catalog, state);
  if (job_.pulses != 0) {
    const auto still_ms = static_cast<uint32_t>(std::lround(1000 * (time_s - now_s_)));
    format::ThreadStand stand{.tid = 1, .site = open_site, .object = kWorld};
    stand.doing = open_site != 0 ? format::Doing::running : format::Doing::pipe;
    for (const int peer : awaited) stand.awaited.push_back(peer);
    writer_.add(Stream::catalog, stand);
    writer_.add(Stream::catalog, format::Pulse{.time = instant(time_s),
                                               .still_ms = still_ms,
                                               .idle_ms = still_ms,
                                               .waiting_ms = open_site != 0 ? still_ms : 0});
  }
  writer_.add(Stream::catalog, format::End{instant(time_s), format::Ending::signal, 9});
  flush(time_s);
}

}  // namespace lagline::simulator
