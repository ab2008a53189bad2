#include "cli/watch_run.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>

#include "analysis/analyse.h"
#include "analysis/job/clocks.h"
#include "cli/progress.h"
#include "format/catalog.h"
#include "format/layout.h"
#include "symbols/resolver.h"

namespace lagline::cli {
namespace {

/// A block tells of the second or so before it was written.
constexpr double kBlockReachS = 2;

double unix_now_s() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

double seconds_between(int64_t from_ns, int64_t to_ns) { return 1e-9 * to_ns - 1e-9 * from_ns; }

bool stands_since_start(const analysis::Rank& rank) {
  if (rank.ended_normally) return false;
  return rank.stopped_in ? rank.stopped_in->since_s <= 0
                         : !rank.last_call.empty() && rank.last_call_s <= 0;
}

}  // namespace

views::WatchState WatchedRun::look() {
  catch_up();
  analysis::Result result = analyse_window();
  // Names are slow to find, so that waits until one is wanted.
  if (shows_new_address(result)) {
    resolve_names();
    result = analyse_window();
  }
  if (origin_s_ > 0) put_on_run_clock(result);
  keep_incidents(result);
  has_looked_ = true;
  views::WatchState state{.result = std::move(result), .map_start_s = origin_s_};
  note_silence(state);
  return state;
}

/// Without the command's exit, a short pause may only be that between two launches.
bool WatchedRun::has_ended(const analysis::Result& result) const {
  // Ranks on other hosts show their life only by writing, and a shared file system may lag.
  const double pause_s = views::unended_ranks(result) > 0 ? 90 : 3;
  if (result.running) return false;
  if (run_.exit) return true;
  const std::optional<bool> supervised = format::is_supervised(run_.manifest);
  const bool concluded = std::ranges::binary_search(run_.file_names, format::kJobSymbolFile);
  // With no rank yet, the job may be waiting in a queue.
  if (supervised.value_or(result.ranks.empty() && !concluded)) return false;
  return unix_now_s() > result.start_unix_s + result.wall_s + pause_s;
}

void WatchedRun::catch_up() {
  format::RunClocks clocks = run_.clocks;
  run_ = format::open_run(folder_);
  run_.clocks = std::move(clocks);
  run_.symbols.merge(format::SymbolTable(names_));
  tails_.clear();
  Progress progress("finding the run's end", !has_looked_);
  for (const std::filesystem::path& path : run_.process_files) {
    format::FileTail& tail = tails_by_path_.try_emplace(path, path).first->second;
    tails_.push_back(&tail);
    try {
      tail.catch_up();
    } catch (const std::system_error&) {
      // The analysis meets the same file, and reports it.
    }
    progress.show(1.0 * tails_.size() / run_.process_files.size());
  }
  align_clocks();
  origin_s_ = std::max(origin_s_, std::floor(length_s() - window_s() - kBlockReachS));
}

/// That reads some files whole, so it is done again only for a new host or twice the length.
void WatchedRun::align_clocks() {
  std::set<std::string_view> hosts;
  for (const format::FileTail* tail : tails_) hosts.insert(tail->host());
  if (hosts.size() == aligned_hosts_ && length_s() <= 2 * aligned_s_) return;
  analysis::align_clocks(run_);
  aligned_hosts_ = hosts.size();
  aligned_s_ = length_s();
}

double WatchedRun::length_s() const {
  double latest_s = 0;
  for (const format::FileTail* tail : tails_) latest_s = std::max(latest_s, last_write_s(*tail));
  return latest_s;
}

double WatchedRun::last_write_s(const format::FileTail& tail) const {
  return seconds_between(run_.manifest.start_unix_ns, tail.last_write_unix_ns()) +
         clock_correction_s(tail);
}

/// As of its last write. A clock drifts too little within a window to matter here.
double WatchedRun::clock_correction_s(const format::FileTail& tail) const {
  const std::vector<format::HostClock>& hosts = run_.clocks.hosts;
  const auto clock = std::partition_point(
      hosts.begin(), hosts.end(), [&](const auto& each) { return each.host < tail.host(); });
  if (clock == hosts.end() || clock->host != tail.host()) return 0;
  const double own_s = seconds_between(run_.manifest.start_unix_ns, tail.last_write_unix_ns());
  return clock->to_run(own_s) - own_s;
}

/// As long as can be analysed in about a fifth of a second, but long enough for baselines.
double WatchedRun::window_s() const {
  constexpr double kProcessSecondsPerCore = 500;
  const double cores = std::max(1U, std::thread::hardware_concurrency());
  const double processes = std::max<double>(cores, tails_.size());
  return window_s_.value_or(std::max(60.0, kProcessSecondsPerCore * cores / processes));
}

/// Any thread may call this, each for another file.
format::ProcessFile WatchedRun::open(size_t file, bool with_timeline) const {
  if (origin_s_ == 0) return run_.open(file);
  format::FileTail& tail = *tails_[file];
  const int64_t correction_ns = std::llround(1e9 * clock_correction_s(tail));
  const int64_t first_ns = std::llround(1e9 * (origin_s_ + kBlockReachS));
  tail.forget_before(run_.manifest.start_unix_ns + first_ns - correction_ns);
  format::ProcessFile recent = tail.open(with_timeline);
  recent.correct_clock([&](int64_t ns) { return ns + correction_ns; });
  return recent;
}

void WatchedRun::resolve_names() {
  symbols::Resolver resolver(run_.symbols);
  for (size_t file = 0; file < tails_.size(); ++file) {
    try {
      resolver.add(format::read_catalog(open(file, false)));
    } catch (const std::system_error&) {
      // The analysis meets the same file, and reports it.
    }
  }
  run_.symbols.merge(resolver.resolve());
  names_ = run_.symbols;
}

bool WatchedRun::shows_new_address(const analysis::Result& result) {
  const size_t known = nameless_.size();
  const auto note = [&](const analysis::Where& where) {
    if (where.function.find("+0x") != std::string::npos) nameless_.insert(where.function);
  };
  for (const analysis::Incident& incident : result.incidents) note(incident.where);
  for (const analysis::Rank& rank : result.ranks) {
    if (rank.stopped_in && views::has_stalled(rank, result)) note(rank.stopped_in->where);
  }
  if (const auto& hang = result.standstill.hang) {
    for (const analysis::HangGroup& group : hang->groups) note(group.where);
  }
  return nameless_.size() > known;
}

/// The window is analysed as a run that began with it.
analysis::Result WatchedRun::analyse_window() {
  format::Run window = run_;
  window.manifest.start_unix_ns += std::llround(1e9 * origin_s_);
  Progress progress("reading the run", !has_looked_);
  analysis::Options options{.read_traces = false};
  options.open_process = [this](size_t file) { return open(file); };
  options.progress = [&](size_t done, size_t total) { progress.show(1.0 * done / total); };
  return analysis::analyse(window, options);
}

void WatchedRun::put_on_run_clock(analysis::Result& result) {
  result.start_unix_s -= origin_s_;
  result.wall_s += origin_s_;
  // These would set parts of the window against sums over the whole run.
  result.coverage.reset();
  static_cast<analysis::ExtensionResults&>(result) = {.standstill = std::move(result.standstill),
                                                      .setup = std::move(result.setup)};

  std::erase_if(result.incidents, [&](const analysis::Incident& incident) {
    return incident.lost_s < std::min(1.0, 0.01 * result.wall_s);
  });
  for (analysis::Incident& incident : result.incidents) {
    incident.start_s += origin_s_;
    incident.end_s += origin_s_;
  }

  // Of these, only the window's part is known.
  for (analysis::Finding& finding : result.findings) {
    finding.start_s = origin_s_ + finding.start_s.value_or(0);
    finding.end_s = finding.end_s ? origin_s_ + *finding.end_s : result.wall_s;
  }

  const bool hung_long = std::ranges::any_of(result.ranks, stands_since_start);
  for (analysis::Rank& rank : result.ranks) {
    rank.last_call_s += origin_s_;
    if (rank.stopped_in) rank.stopped_in->since_s += origin_s_;
  }
  if (!hung_long) return;
  analysis::Options options{.read_traces = false};
  options.open_process = [this](size_t file) { return open(file, false); };
  std::vector<analysis::Rank> ranks = analysis::analyse(run_, options).ranks;
  if (ranks.size() == result.ranks.size()) result.ranks = std::move(ranks);
}

/// An incident that began in the older half of the window is settled, since its start will soon be
/// out of sight. From then on it can only go on.
void WatchedRun::keep_incidents(analysis::Result& result) {
  const double settled_s = origin_s_ > 0 ? (origin_s_ + result.wall_s) / 2 : 0;
  std::erase_if(incidents_, [&](const auto& incident) { return incident.start_s >= settled_s; });
  const auto settled = static_cast<ptrdiff_t>(incidents_.size());
  for (const analysis::Incident& fresh : result.incidents) {
    const auto end = incidents_.begin() + settled;
    const auto old = std::find_if(incidents_.begin(), end, [&](const analysis::Incident& each) {
      return views::is_same_incident(each, fresh);
    });
    if (old == end) {
      incidents_.push_back(fresh);
    } else if (fresh.end_s > old->end_s) {
      old->lost_s += fresh.lost_s * (fresh.end_s - old->end_s) / (fresh.end_s - fresh.start_s);
      old->end_s = fresh.end_s;
    }
  }
  result.incidents = incidents_;
  // What happened before the window and was never seen cannot be taken off.
  if (origin_s_ > 0) result.undisturbed_s = result.wall_s;
}

void WatchedRun::note_silence(views::WatchState& state) const {
  const double now_s = unix_now_s() - 1e-9 * run_.manifest.start_unix_ns;
  for (const analysis::Rank& rank : state.result.ranks) {
    const double silent_s = now_s - last_write_s(*tails_[rank.file]);
    if (!rank.is_unended() || silent_s <= state.silent_s) continue;
    state.silent_s = silent_s;
    state.silent_rank = rank.rank;
  }
}

}  // namespace lagline::cli
