// A training loop stands in PyTorch's DataLoader.
#include "analysis/base/cpu_list.h"
#include "analysis/domains/samples/waste/tell.h"

namespace lagline::analysis {
namespace {

enum InputPart : uint8_t { kFromWorkers = 1, kInProcess };

uint8_t mark_loader(SeenStack stack) {
  uint8_t part = 0;
  for (const SeenFrame& frame : stack) {
    if (!frame.is_python() || !is_loader_file(frame.file)) continue;
    // A forked worker still has its parent's frames.
    if (frame.function == kLoaderWorkerLoop) return 0;
    const bool fetches = frame.function.ends_with("fetch") || part == kInProcess;
    if (fetches || frame.file.ends_with("/dataloader.py"))
      part = fetches ? kInProcess : kFromWorkers;
  }
  return part;
}

/// Any loop waits for its first batch, once. That is all of it only if little of the run follows.
void settle_input(SampledProcess& process, uint8_t kind, const Result& /*result*/) {
  std::vector<KeptSample>& samples = process.samples;
  const auto first =
      std::ranges::find_if(samples, [&](const KeptSample& each) { return each.waste == kind; });
  const auto end = std::find_if(first, samples.end(), [&](const KeptSample& each) {
    return each.thread == first->thread && each.waste != kind;
  });
  if (end == samples.end() || end->time_s - first->time_s > samples.back().time_s - end->time_s)
    return;
  for (KeptSample& sample : std::span(first, end)) {
    if (sample.waste == kind) sample.waste = 0;
  }
}

struct LoaderWorkers {
  size_t at_once = 0;
  std::vector<Held> work;
  /// The CPUs that any of them may run on.
  Cpus cpus;
};

LoaderWorkers workers_in(const WasteCase& found) {
  LoaderWorkers workers;
  std::multimap<double, int> changes;
  for (const SampledProcess& process : found.family) {
    if (!process.source.is_loader_worker) continue;
    workers.cpus.merge(cpus_in(process.source.affinity));
    changes.insert({{process.source.start_s, 1}, {process.source.end_s, -1}});
  }
  size_t alive = 0;
  for (const auto& [time_s, change] : changes)
    workers.at_once = std::max(workers.at_once, alive += change);
  workers.work = samples_where(found, [](const Held& each) {
    return each.process->source.is_loader_worker &&
           (!waits_for_others(each.sample.state) || each.sample.state == SampleState::socket);
  });
  return workers;
}

/// What the loop waits, from the end of each epoch until it works on the next one's first batch.
struct Restarts {
  size_t epochs = 0;
  double waiting_s = 0;
};

/// An epoch's workers end with it. Most live too briefly to leave a record.
Restarts restarts_in(const WasteCase& found) {
  constexpr double kSameEndS = 0.15;
  const SampledProcess* loop = found.held.front().process;
  std::vector<float> ends_s = {0};
  for (const float time_s : loop->source.reaped_s) {
    if (time_s > ends_s.back() + kSameEndS) ends_s.push_back(time_s);
  }
  // Sleep is sampled too seldom to tell when a wait ends. The samples of the loop's own work do.
  const KeptSample& pattern = found.held.front().sample;
  std::vector<float> waits_s, works_s;
  for (const KeptSample& sample : loop->samples) {
    if (sample.thread != pattern.thread) continue;
    if (sample.waste == pattern.waste) {
      waits_s.push_back(sample.time_s);
    } else if (sample.state == SampleState::running && !waits_s.empty()) {
      works_s.push_back(sample.time_s);
    }
  }
  if (waits_s.empty()) return {};
  double leads_s = 0, leads = 0;
  for (size_t i = 1; i < ends_s.size(); ++i) {
    const auto wait = std::ranges::upper_bound(waits_s, ends_s[i]);
    if (wait == waits_s.end()) break;
    const auto work = std::ranges::upper_bound(works_s, ends_s[i]);
    float until_s = work != works_s.end() ? *work : waits_s.back();
    if (i + 1 < ends_s.size()) until_s = std::min(until_s, ends_s[i + 1]);
    leads_s += *wait <= until_s ? until_s - ends_s[i] : 0;
    ++leads;
  }
  // A loop that waits for every batch has gaps between those samples anyway.
  constexpr double kUsualGaps = 2;
  const double works = std::ranges::upper_bound(works_s, waits_s.back()) - works_s.begin();
  const double gap_s =
      std::max(0.0, waits_s.back() - waits_s.front() - leads_s) / std::max(works, 1.0);
  return {ends_s.size() - 1, works > 0 ? leads_s - leads * kUsualGaps * gap_s : 0};
}

/// Of the time in which they neither wait for work nor for a core.
double share_in_files(std::span<const Held> work) {
  double in_files_s = 0;
  for (const auto& [process, sample] : work) {
    const bool is_in_file_call = sample.in_call && process->source.calls[sample.call].is_io;
    in_files_s += is_in_file_call || is_asleep(sample.state) ? sample.weight_s : 0;
  }
  return ratio(in_files_s, weight_of(work));
}

/// So many would keep up with the loop.
double workers_needed(const WasteCase& found, const LoaderWorkers& workers) {
  const auto [first, last] =
      std::ranges::minmax(found.held, {}, [](const Held& each) { return each.sample.time_s; });
  const double span_s = last.sample.time_s - first.sample.time_s;
  return std::ceil(std::max<size_t>(workers.at_once, 1) *
                   ratio(span_s, span_s - found.unbounded_s, INFINITY));
}

void explain_input(const WasteCase& found, Finding& finding) {
  const LoaderWorkers workers = workers_in(found);
  finding.where = place_of(workers.work.empty() ? found.held : workers.work);
  const std::string waited = seconds_text(found.unbounded_s);
  if (const Restarts restarts = restarts_in(found); restarts.waiting_s >= found.unbounded_s / 3) {
    finding.lost_s = found.unbounded_s;
    finding.evidence = fmt::format(
        "the loop waits {} for data, mostly as an epoch begins: its loader workers were started {} "
        "times, and each sets itself up anew",
        waited, count_text(restarts.epochs));
    finding.advice =
        "Give the DataLoader persistent_workers=True. Workers then keep their state between "
        "epochs.";
    return;
  }
  finding.evidence =
      found.share_of(kInProcess) >= 0.5
          ? fmt::format("the loop spends {} loading its own data, with no worker", waited)
          : fmt::format("the loop waits {} for data from its loader workers", waited);
  if (const double share = share_in_files(workers.work.empty() ? found.held : workers.work);
      share >= 0.5) {
    finding.lost_s = found.unbounded_s;
    finding.evidence +=
        fmt::format("; {} of the loading is waiting for files or the like", percent_text(share));
    finding.advice =
        "Copy the data to a local disk, and pack small files into large ones. More workers help "
        "too, since they need no core while they wait.";
    return;
  }
  if (workers.at_once > 1 && workers.cpus.size() == 1) {
    finding.lost_s =
        std::min(found.unbounded_s, weight_of(workers.work) * (1 - 1.0 / workers.at_once));
    finding.evidence += fmt::format("; all {} of them are bound to core {}", workers.at_once,
                                    *workers.cpus.begin());
    finding.advice =
        "Let the workers run on several cores. They inherit the binding of the thread that starts "
        "them, as from OMP_PROC_BIND or the launcher.";
    return;
  }
  if (finding.lost_s >= found.unbounded_s / 2 && workers.at_once < found.cores) {
    const double needed = workers_needed(found, workers);
    finding.advice = fmt::format(
        "Give the DataLoader more workers: it has {:.0f} cores{}.", found.cores,
        needed <= found.cores ? fmt::format(", and about {:.0f} would keep up", needed) : "");
    return;
  }
  finding.lost_s = found.unbounded_s;
  finding.advice =
      "Make this code quicker, or prepare the data once beforehand. The cores are busy, so more "
      "workers would gain little.";
}

}  // namespace

extern const WasteKind kInputWaste = {{.name = "input",
                                       .least_share = 0.1,
                                       .needs_cores = true,
                                       .settle = settle_input,
                                       .explain = explain_input},
                                      mark_loader,
                                      [](const Sight& sight) { return sight.marks; }};

}  // namespace lagline::analysis
