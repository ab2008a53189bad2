#include "simulator/rank.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "format/layout.h"

namespace lagline::simulator {
namespace {

using format::Domain;
using format::Role;
using format::Stream;

constexpr double kLookS = format::kSliceNs * 1e-9;
constexpr double kFaultS = 1e-6;
constexpr double kProbeNs = 600;
constexpr char kModuleKey[] = "5100a7ed";
constexpr uint64_t kMainOffset = 0x100;

constexpr format::Name kNames[] = {{kInit, Domain::mpi, Role::setup, "MPI_Init"},
                                   {kFinalize, Domain::mpi, Role::setup, "MPI_Finalize"},
                                   {kIsend, Domain::mpi, Role::local, "MPI_Isend"},
                                   {kWaitall, Domain::mpi, Role::exchange, "MPI_Waitall"},
                                   {kAllreduce, Domain::mpi, Role::collective, "MPI_Allreduce"},
                                   {kSend, Domain::mpi, Role::exchange, "MPI_Send"},
                                   {kRecv, Domain::mpi, Role::exchange, "MPI_Recv"},
                                   {kWrite, Domain::io, Role::io, "write"},
                                   {kMasterSend, Domain::mpi, Role::exchange, "MPI_Send"},
                                   {kMasterRecv, Domain::mpi, Role::exchange, "MPI_Recv"},
                                   {kFirstPhase, Domain::mpi, Role::local, "MPI_Wtime"}};

uint64_t offset_of(uint32_t site) { return 0x1000 + 16 * site; }
int64_t nanoseconds(double time_s) { return std::llround(time_s * 1e9); }

}  // namespace

format::SymbolTable program_symbols(const Job& job) {
  format::SymbolTable symbols;
  symbols.add(kModuleKey, kMainOffset, {{"main", "/src/main.c", 7}});
  for (uint32_t site = 1; site < kFirstPhase + job.phases; ++site) {
    symbols.add(kModuleKey, offset_of(site), {{"advance", "/src/solver.c", 10 * site}});
  }
  return symbols;
}

Rank::Rank(const Job& job, int rank, const std::filesystem::path& folder)
    : job_(job),
      rank_(rank),
      now_s_(job.start_s + 0.01),
      last_end_s_(now_s_),
      slice_start_s_(now_s_),
      last_look_s_(now_s_),
      next_look_s_(now_s_ + kLookS * (1 + rank * 37 % 100) / 100) {
  std::copy_if(
      job.faults.begin(), job.faults.end(), std::back_inserter(faults_),
      [&](const Fault& fault) { return fault.first_rank <= rank && rank <= fault.last_rank; });
  if (folder.empty() || rank == job.missing_rank) return;
  file_ =
      folder / fmt::format("{}-{}-{}{}", job.step_name, job.start_s, rank, format::kProcessSuffix);
  write_definitions();
}

/// Each host's monotonic clock has its own origin.
format::Time Rank::instant(double time_s) const {
  return nanoseconds(time_s) + (1 + rank_ / job_.ranks_per_host) * 1'000'000'000'000;
}

void Rank::write_definitions() {
  const int host = rank_ / job_.ranks_per_host;
  const std::string host_name = fmt::format("node{:02}", host);
  const std::string cpu = std::to_string(rank_ % job_.ranks_per_host);
  const auto add = [&](const auto& record) { writer_.add(Stream::catalog, record); };
  add(format::Process{.host = host_name,
                      .pid = 1000 + rank_,
                      .executable = "/bin/solver",
                      .start = instant(now_s_),
                      .unix_offset_ns = kStartUnixNs - instant(0) + nanoseconds(host * job_.skew_s),
                      .clock = "monotonic",
                      .launcher_rank = rank_,
                      .launcher_size = job_.ranks,
                      .step = job_.step_name,
                      .traced = job_.trace,
                      .boot_id = "simulated"});
  add(format::World{rank_, job_.ranks, "simulated"});
  add(format::Module{1, "/bin/solver", kModuleKey});
  add(format::GroupRange{kWorld, 0, job_.ranks, 1});
  add(format::Thread{0, 1000 + rank_, instant(now_s_), "solver", cpu});
  for (const format::Name& name : kNames) add(name);
  add(format::Name{kRegion, Domain::user, Role::region, job_.label});
  add(format::Region{1, 0, kRegion});
  for (uint32_t id = 1; id < kFirstPhase + job_.phases; ++id) {
    format::Site site{id, std::min<uint32_t>(id, kFirstPhase)};
    site.path.push_back({1, offset_of(id)});
    site.path.push_back({1, kMainOffset});
    add(site);
  }
  for (const char* source : {"switches", "speed-probe", "page-faults"}) {
    add(format::Source{source, job_.witnesses, job_.witnesses ? "" : "switched off"});
  }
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
    const double on_core = std::max(
        1e-6, 1 - at(Fault::hog) - at(Fault::steal) - at(Fault::throttle) - at(Fault::sleep));
    const double rate = on_core / (1 + at(Fault::slow_core) + at(Fault::page_faults) +
                                   at(Fault::work) + at(Fault::bytes));
    const double time_s = std::min(work_s / rate, change_s - now_s_);
    gap_blocked_s_ += time_s * at(Fault::sleep);
    page_faults_ += time_s * rate * at(Fault::page_faults) / kFaultS;
    work_s -= time_s * rate;
    now_s_ = std::min(now_s_ + time_s, change_s);
  }
}

uint32_t Rank::cell_for(uint32_t site, const CallFacts& facts) {
  const uint32_t size = format::size_bucket(facts.bytes);
  const auto [slot, is_new] =
      cell_ids_.try_emplace({site, last_site_, size, static_cast<uint32_t>(facts.peer),
                             static_cast<uint32_t>(facts.kind)},
                            cells_.size());
  if (is_new) {
    cells_.emplace_back();
    writer_.add(Stream::catalog,
                format::Cell{slot->second, facts.kind, 0, site, last_site_, region_, size,
                             facts.peer, site == kAllreduce ? kWorld : 0});
  }
  return slot->second;
}

void Rank::call(uint32_t site, double end_s, const CallFacts& facts) {
  const double begin_s = now_s_;
  now_s_ = std::max(now_s_, end_s);
  if (file_.empty()) return;
  look_until(now_s_);
  const uint32_t id = cell_for(site, facts);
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
  CellState& cell = cells_[id];
  cell.recent[cell.total.count % cell.recent.size()] = {step.gap, step.call};
  cell.total.add(step);

  // About a hundred steps a second have their transfers sampled.
  const double threshold = 100 * job_.step_s * UINT32_MAX;
  for (const format::Envelope& envelope : facts.transfers) {
    if (format::sample_hash(envelope.context, envelope.sequence) > threshold) continue;
    writer_.add(Stream::timeline,
                format::Transfer{0, site, envelope, instant(begin_s) - envelope.posted, step.call});
  }
  if (job_.trace) {
    writer_.add_event(0, {id, instant(begin_s), instant(now_s_), facts.bytes, 1, facts.transfers});
  }
  if (facts.kind == format::CellKind::region_begin) region_ = 1;
  if (facts.kind == format::CellKind::region_end) region_ = 0;
  last_site_ = site;
  last_end_s_ = now_s_;
  gap_blocked_s_ = 0;
}

void Rank::look_until(double time_s) {
  while (next_look_s_ < time_s) {
    write_slice();
    write_witness(last_look_s_, next_look_s_);
    if (++looks_ % 10 == 0) flush(next_look_s_);
    last_look_s_ = next_look_s_;
    next_look_s_ += kLookS;
  }
}

void Rank::write_slice() {
  if (last_end_s_ <= slice_start_s_) return;
  writer_.add(Stream::timeline, format::Slice{0, instant(slice_start_s_), instant(last_end_s_)});
  const double negligible_ns = (last_end_s_ - slice_start_s_) * 1e6;
  slice_start_s_ = last_end_s_;
  for (uint32_t id = 1; id < cells_.size(); ++id) {
    CellState& cell = cells_[id];
    format::SliceRow row{id, cell.total};
    row.sums.add(cell.sliced, -1);
    cell.sliced = cell.total;
    if (row.sums.count == 0) continue;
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
}

void Rank::write_witness(double start_s, double end_s) {
  if (!job_.witnesses || end_s <= start_s) return;
  const auto taken_ns = [&](Fault::Kind kind) {
    return nanoseconds(taken_s(kind, start_s, end_s));
  };
  const int64_t preempted_ns = taken_ns(Fault::hog) + taken_ns(Fault::throttle);
  const double slower = taken_s(Fault::slow_core, start_s, end_s) / (end_s - start_s);
  const bool hogged = taken_ns(Fault::hog) > 0;
  writer_.add(Stream::timeline,
              format::Witness{.begin = instant(start_s),
                              .end = instant(end_s),
                              .exact = job_.exact,
                              .preempted_ns = preempted_ns,
                              .preemptions = static_cast<uint32_t>(preempted_ns / 4'000'000),
                              .probe_milli = std::llround(kProbeNs * 1000 * (1 + slower)),
                              .probes = 50,
                              .minor_faults = static_cast<uint32_t>(page_faults_),
                              .blocked_ns = taken_ns(Fault::sleep),
                              .steal_ns = taken_ns(Fault::steal),
                              .throttled_ns = taken_ns(Fault::throttle),
                              .competitor_pid = hogged ? 4242 : 0,
                              .competitor = hogged ? "hog" : ""});
  page_faults_ = 0;
}

void Rank::flush(double time_s) {
  for (uint32_t id = 1; id < cells_.size(); ++id) {
    writer_.add(Stream::catalog, format::Total{id, cells_[id].total});
  }
  writer_.flush(instant(time_s));
  writer_.append_to(file_);
}

void Rank::exit() {
  if (file_.empty()) return;
  write_slice();
  write_witness(last_look_s_, now_s_);
  writer_.add(Stream::catalog, format::End{instant(now_s_), format::Ending::exit, 0, 0, 50 << 20});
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
  writer_.add(Stream::catalog, format::End{instant(time_s), format::Ending::signal, 9});
  flush(time_s);
}

}  // namespace lagline::simulator
