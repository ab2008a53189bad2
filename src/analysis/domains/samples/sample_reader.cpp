#include "analysis/domains/samples/sample_reader.h"

#include <algorithm>
#include <utility>

#include "analysis/base/statistics.h"
#include "analysis/reduce/places.h"
#include "format/live.h"

namespace lagline::analysis {
namespace {

using format::Doing;
using Flag = format::HitDetail;

// What all processes together may keep.
constexpr size_t kKeptInAll = 1'500'000;
constexpr size_t kTreeNodesInAll = 600'000;
constexpr size_t kFunctionsInAll = 200'000;

constexpr size_t kMostMemoryChanges = 1 << 16;
constexpr size_t kSamplesScaledTogether = 256;
/// A thread that works for less of its time is idle.
constexpr double kLeastWorkingShare = 0.02;

double witnessed_s(int64_t ns) { return std::clamp<int64_t>(ns, 0, 3'600'000'000'000) * 1e-9; }

/// When the resident memory stopped growing: at its peak, or where it comes and goes, when it first
/// had its usual size.
double grown_s(std::span<const std::pair<float, float>> resident) {
  if (resident.empty()) return INFINITY;
  std::vector<float> later_bytes;
  size_t drops = 0;
  for (size_t i = resident.size() / 2; i < resident.size(); ++i) {
    later_bytes.push_back(resident[i].second);
    drops += i > 0 && resident[i].second < resident[i - 1].second ? 1 : 0;
  }
  const bool swings = drops >= 3 && 5 * drops >= later_bytes.size();
  const double level = quantile(std::move(later_bytes), swings ? 0.5 : 1);
  const auto grown =
      std::ranges::find_if(resident, [&](auto each) { return each.second >= 0.99 * level; });
  // It may have gone on for most of the time until the next look.
  return grown->first + (swings ? 0 : format::kSliceNs * 1e-9);
}

SampleState state_of(Doing doing) {
  if (doing <= Doing::kernel) return static_cast<SampleState>(doing);
  constexpr int kOffset = static_cast<int>(SampleState::lock) - static_cast<int>(Doing::lock);
  static_assert(static_cast<int>(Doing::other_sleep) + kOffset + 1 == kSampleStates);
  return static_cast<SampleState>(static_cast<int>(std::min(doing, Doing::other_sleep)) + kOffset);
}

}  // namespace

SampleReader::SampleReader(ProcessContext& process)
    : process_(process),
      result_{.rank = {.calls = {{}}}},
      stacks_(result_.tree),
      python_(process, result_.tree),
      scaler_(process, result_.tree),
      most_kept_(std::clamp<size_t>(kKeptInAll / process.process_count(), 256, 1 << 17)) {}

void SampleReader::read(const format::RawRecord& record) {
  if (const auto witness = record.as<format::Witness>()) read_witness(*witness);
  if (const auto running = record.as<format::Samples>()) read_running(*running);
  if (const auto system = record.as<format::SystemSamples>()) read_system(*system);
  if (const auto nodes = record.as<format::StackNodes>()) stacks_.read(*nodes);
  if (const auto work = record.as<format::UnwatchedWork>()) read_unwatched(*work);
  const auto memory = record.as<format::Memory>();
  if (!memory) return;
  result_.rank.peak_bytes = std::max<double>(result_.rank.peak_bytes, memory->rss_bytes);
  if (resident_.size() < kMostMemoryChanges)
    resident_.emplace_back(process_.seconds(memory->time), memory->rss_bytes);
}

void SampleReader::read_running(const format::Samples& record) {
  if (record.period_ns <= 0) return;
  const double start_s = process_.seconds(record.begin);
  const double apart_s = ratio(process_.seconds(record.end) - start_s, record.hits.size());
  const bool has_stacks = record.details.size() == record.hits.size();
  result_.has_stacks = result_.has_stacks || (has_stacks && !record.hits.empty());
  for (size_t i = 0; i < record.hits.size(); ++i) {
    const format::HitDetail detail = has_stacks ? record.details[i] : format::HitDetail{};
    const double after_s = has_stacks ? detail.after_ms * 1e-3 : (i + 0.5) * apart_s;
    see(record.thread, start_s + after_s, witnessed_s(record.period_ns), Doing::running,
        record.hits[i], detail);
  }
}

void SampleReader::read_system(const format::SystemSamples& record) {
  result_.has_stacks = true;
  result_.dropped += record.dropped;
  for (const format::SystemHit& each : record.hits) {
    see(record.thread, process_.seconds(record.begin) + each.detail.after_ms * 1e-3,
        each.weight_us * 1e-6, std::max(each.doing, Doing::kernel), each.hit, each.detail);
  }
}

void SampleReader::read_witness(const format::Witness& witness) {
  if (witness.thread >= format::kMaxThreads) return;
  SampleBatch& batch = threads_[witness.thread].unscaled;
  batch.cpu_s += witnessed_s(witness.cpu_ns);
  batch.system_s += witnessed_s(witness.system_ns);
  batch.blocked_s += witnessed_s(witness.blocked_ns);
  batch.preempted_s += witnessed_s(witness.preempted_ns);
  batch.witnessed_until_s = process_.seconds(witness.end);
  batch.faults += witness.minor_faults;
  RankSamples& rank = result_.rank;
  rank.cpu_s += witnessed_s(witness.cpu_ns);
  rank.children_cpu_s += witnessed_s(witness.children_cpu_ns);
  if (witness.children_cpu_ns > 0 && rank.reaped_s.size() < most_kept_ / 8)
    rank.reaped_s.push_back(batch.witnessed_until_s);
  if (witness.system_ns > 0) {
    const double middle_s = (process_.seconds(witness.begin) + batch.witnessed_until_s) / 2;
    batch.system.push_back({.time_s = static_cast<float>(middle_s),
                            .weight_s = static_cast<float>(witnessed_s(witness.system_ns)),
                            .thread = static_cast<uint16_t>(witness.thread)});
  }
  if (batch.sightings.size() + batch.system.size() >= kSamplesScaledTogether)
    scale(witness.thread, threads_[witness.thread]);
}

/// On crowded cores, threads that ran for a tenth of the time are taken to have wanted all of it.
void SampleReader::read_unwatched(const format::UnwatchedWork& work) {
  constexpr double kMostlyBusy = 0.1;
  const double from_s = process_.seconds(work.begin), to_s = process_.seconds(work.end);
  const double cpu_s = witnessed_s(work.cpu_ns), span_s = std::max(0.0, to_s - from_s);
  const bool has_queued = !work.had_idle_core && cpu_s >= kMostlyBusy * span_s;
  add_unwatched(from_s, to_s, has_queued ? span_s : std::min(cpu_s, span_s));
}

void SampleReader::add_unwatched(double from_s, double to_s, double busy_s) {
  std::vector<UnwatchedSpan>& all = result_.rank.unwatched;
  all.insert(std::ranges::upper_bound(all, to_s, {}, &UnwatchedSpan::to_s),
             {static_cast<float>(from_s), static_cast<float>(to_s), static_cast<float>(busy_s)});
  if (all.size() < most_kept_) return;
  for (size_t i = 0; i + 1 < all.size(); i += 2)
    all[i / 2] = {all[i].from_s, all[i + 1].to_s, all[i].busy_s + all[i + 1].busy_s};
  all.resize(all.size() / 2);
}

uint16_t SampleReader::call_of(uint32_t site) {
  if (site == 0 || site >= process_.catalog().sites.size()) return 0;
  const auto [known, is_new] = site_calls_.try_emplace(site);
  if (is_new) {
    known->second = result_.rank.calls.size();
    result_.rank.calls.push_back({process_.where_of_site(site).call,
                                  site_key(process_.catalog(), site, false),
                                  process_.catalog().name_of_site(site).role == Role::io});
  }
  return known->second;
}

void SampleReader::see(uint32_t number, double time_s, double weight_s, Doing doing,
                       const format::Hit& hit, const format::HitDetail& detail) {
  if (number >= format::kMaxThreads) return;
  const format::Catalog& catalog = process_.catalog();
  const uint32_t spot = hit.spot < catalog.spots.size() ? hit.spot : 0;
  const StackShape& shape = spot == 0 && doing > Doing::kernel
                                ? stacks_.shape_of_unplaced_sleep()
                                : stacks_.shape_of(spot, detail.callers, process_);
  if (!shape.is_worker) stacks_.note_starter(shape, time_s);
  const format::Name& call = catalog.name_of_site(hit.site);
  const bool waits_by_call = hit.in_call && call.role != Role::local &&
                             (call.domain == Domain::openmp || call.domain == Domain::thread);
  Sighting sighting{
      .sample = {static_cast<float>(time_s), static_cast<float>(weight_s), shape.node,
                 static_cast<uint16_t>(number), call_of(hit.site), hit.in_call, detail.flags},
      .spot = spot,
      .site = hit.site,
      .work = shape.is_worker && !shape.work.empty() ? shape.work[0] : 0,
      .state = state_of(doing),
      .in_kernel = doing == Doing::kernel,
      .may_spin = doing <= Doing::kernel && (!hit.in_call || waits_by_call),
      .is_at_barrier = shape.is_at_barrier && !hit.in_call,
      .waste_marks = shape.waste_marks};
  if (sighting.may_spin && (shape.is_in_wait_loop || (waits_by_call && shape.is_in_runtime))) {
    sighting.state = SampleState::spinning;
  }
  if ((doing == Doing::lock || doing == Doing::condition) && is_asleep(shape.futex_state)) {
    sighting.state = shape.futex_state;
  }
  if (doing == Doing::running) scaler_.note_running(sighting);
  if (!sighting.has(Flag::kImporting) && shape.has_python)
    used_modules_.insert(catalog.spots[spot].frame.module);
  ++result_.samples;
  ThreadTally& thread = threads_[number];
  thread.unscaled.sightings.push_back(sighting);
  // No witness has come.
  if (thread.unscaled.sightings.size() >= 8 * kSamplesScaledTogether) scale(number, thread);
}

void SampleReader::scale(uint32_t number, ThreadTally& thread) {
  const SampleBatch batch =
      std::exchange(thread.unscaled, {.witnessed_until_s = thread.unscaled.witnessed_until_s});
  const ScaledSamples scaled = scaler_.scale(number, batch, result_.has_stacks);
  for (const Sighting& each : scaled.sightings) count(each, thread);
  // A thread that was found just before its end is out of the samples' sight all the same.
  const bool was_sampled = thread.working_s > 0 || !thread.waiting_s.empty();
  if (number != 0 && result_.has_stacks && !was_sampled && batch.cpu_s > 0) {
    const double busy_s = batch.cpu_s + batch.preempted_s, to_s = batch.witnessed_until_s;
    add_unwatched(to_s - busy_s - batch.blocked_s, to_s, busy_s);
  }
  if (scaled.yielding_s > 0) {
    thread.waiting_s[result_.tree.add_state(scaler_.unknown_callers(), SampleState::kernel)] +=
        scaled.yielding_s;
  }
  thread.spinning_s += scaled.spinning_s;
  thread.at_barriers_s += scaled.at_barriers_s;
  thread.unmet_sleep_s += scaled.unmet_sleep_s;
  thread.all_cpu_s += batch.cpu_s;
  thread.all_preempted_s += batch.preempted_s;
  result_.rank.minor_faults += batch.faults;
}

void SampleReader::count(Sighting sighting, ThreadTally& thread) {
  KeptSample& sample = sighting.sample;
  if (sighting.work != 0) {
    sample.node = stacks_.under_starter(sample.node, sighting.work, sample.time_s);
  }
  sample.node = result_.tree.add_state(sample.node, sighting.state);
  sample.state = sighting.state;
  mark_waste(sample, sample.in_call ? &process_.catalog().name_of_site(sighting.site) : nullptr,
             sighting.waste_marks);
  const bool works = is_working(sighting.state) || sighting.state == SampleState::file;
  if (works || sample.thread == 0) {
    thread.working_s += sample.weight_s;
    result_.tree.add_time(sample.node, sample.weight_s, sample.thread == 0 ? sample.weight_s : 0);
  } else {
    thread.waiting_s[sample.node] += sample.weight_s;
  }
  if (sighting.state == SampleState::running && !sample.in_call) {
    SpotTally& spot = spots_[sighting.spot];
    ++spot.samples;
    spot.time_s += sample.weight_s;
  }
  python_.count(sample, sighting.site);
  keep(sample, thread);
}

/// Keeps each sample with a chance in proportion to its weight.
void SampleReader::keep(KeptSample sample, ThreadTally& thread) {
  const auto is_kept = [this](KeptSample& each, double& unkept_s) {
    if (each.weight_s >= least_kept_s_) return true;
    unkept_s += each.weight_s;
    if (unkept_s < least_kept_s_) return false;
    unkept_s -= least_kept_s_;
    each.weight_s = least_kept_s_;
    return true;
  };
  std::vector<KeptSample>& kept = result_.rank.kept;
  if (is_kept(sample, thread.unkept_s)) kept.push_back(sample);
  if (kept.size() < most_kept_) return;
  double all_s = 0;
  for (const KeptSample& each : kept) all_s += each.weight_s;
  least_kept_s_ = std::max(2 * all_s / kept.size(), 1e-6);
  size_t count = 0;
  for (KeptSample& each : kept) {
    if (is_kept(each, threads_[each.thread].unkept_s)) kept[count++] = each;
  }
  kept.resize(count);
}

void SampleReader::settle_waiting(uint32_t number, const ThreadTally& thread) {
  CallTree& tree = result_.tree;
  // In an order that is the same everywhere.
  const std::map<uint32_t, double> waiting_s(thread.waiting_s.begin(), thread.waiting_s.end());
  double all_s = thread.working_s;
  for (const auto& [node, time_s] : waiting_s) all_s += time_s;
  const bool is_idle = thread.working_s < kLeastWorkingShare * all_s;
  for (const auto& [node, time_s] : waiting_s) {
    const uint32_t place =
        is_idle ? stacks_.copy_path(1, node, tree.add_child(0, tree.add_remark(kIdleThreads)))
                : node;
    tree.add_time(place, time_s, 0);
  }
  if (!is_idle) {
    result_.rank.threads[number] = {process_.time_of(number).io_s,
                                    1 + ratio(thread.all_preempted_s, thread.all_cpu_s),
                                    thread.unmet_sleep_s};
  } else {
    std::erase_if(result_.rank.kept, [&](const KeptSample& each) {
      return each.thread == number && waiting_s.contains(each.node) &&
             (each.state != SampleState::lock || each.waste == 0);
    });
  }
}

void SampleReader::name_functions() {
  struct Sum {
    HotFunction function;
    uint64_t most_samples = 0;
  };
  std::map<std::tuple<std::string, std::string, std::string>, Sum> sums;
  for (const auto& [spot, tally] : spots_) {
    Frame frame = owner_of_spot(process_, spot);
    Sum& sum = sums[function_identity(frame)];
    sum.function.samples += tally.samples;
    sum.function.time_s += tally.time_s;
    result_.between_calls_s += tally.time_s;
    if (tally.samples > sum.most_samples) sum.function.frame = std::move(frame);
    sum.most_samples = std::max(sum.most_samples, tally.samples);
  }
  std::vector<HotFunction>& functions = result_.functions;
  for (auto& [identity, sum] : sums) functions.push_back(std::move(sum.function));
  std::ranges::stable_sort(functions, std::greater(), &HotFunction::time_s);
  const size_t most = std::clamp<size_t>(kFunctionsInAll / process_.process_count(), 48, 500);
  functions.resize(std::min(functions.size(), most));
}

void SampleReader::describe_process() {
  const format::Catalog& catalog = process_.catalog();
  RankSamples& rank = result_.rank;
  rank.parent_pid = catalog.process->parent_pid;
  if (catalog.end) rank.peak_bytes = std::max<double>(rank.peak_bytes, catalog.end->peak_rss_bytes);
  rank.grown_s = grown_s(resident_);
  for (const uint32_t module : used_modules_) {
    const std::string_view package = package_of(catalog.modules[module].path);
    if (!package.empty()) rank.native_packages.emplace_back(package);
  }
  rank.is_loader_worker = std::ranges::any_of(catalog.spots, [](const format::Spot& spot) {
    return spot.name == kLoaderWorkerLoop && is_loader_file(spot.file);
  });
  rank.affinity = catalog.threads[0].affinity;
  const bool compiles_for_another =
      std::ranges::any_of(catalog.spots, [](const format::Spot& spot) {
        return spot.file.ends_with("torch/_inductor/compile_worker/__main__.py");
      });
  if (rank.is_loader_worker || compiles_for_another) process_.note_helper();
}

void SampleReader::note_gpu_idleness() {
  const GpuIdleness& idleness = process_.gpu_idleness();
  if (idleness.empty()) return;
  RankSamples& rank = result_.rank;
  constexpr size_t kIdleWindows = 64;
  const Loop steps =
      process_.loop().value_or(Loop{.start_s = idleness.begin_s(), .end_s = idleness.end_s()});
  rank.gpu_idle = {steps.start_s, steps.end_s,
                   idleness.by_window_s(steps.start_s, steps.end_s, kIdleWindows),
                   idleness.pageable_s()};
  for (KeptSample& sample : rank.kept) {
    sample.feeds_gpu = idleness.covers(sample.time_s);
    // A sample's time is cut to the millisecond.
    if (sample.feeds_gpu) sample.gpu_idle = idleness.share_at(sample.time_s + 0.0005);
    sample.is_wholly_idle = sample.feeds_gpu && sample.gpu_idle == 1;
  }
}

ProcessSamples SampleReader::finish() {
  for (auto& [number, thread] : threads_) scale(number, thread);
  for (const auto& [number, thread] : threads_) {
    settle_waiting(number, thread);
    process_.note_spinning(number, thread.spinning_s, thread.at_barriers_s);
  }
  name_functions();
  describe_process();
  note_gpu_idleness();
  result_.python = python_.finish();
  const std::vector<uint32_t> places = result_.tree.prune(
      std::clamp<size_t>(kTreeNodesInAll / process_.process_count(), 150, 30'000));
  for (KeptSample& sample : result_.rank.kept) sample.node = places[sample.node];
  std::ranges::stable_sort(result_.rank.kept, {}, &KeptSample::time_s);
  return std::move(result_);
}

}  // namespace lagline::analysis
