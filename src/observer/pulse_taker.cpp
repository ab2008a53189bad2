#include "observer/pulse_taker.h"

namespace lagline::observer {
namespace {

using format::CellKind;
using format::Domain;
using format::Pulse;
using format::Role;
using format::ThreadStand;

/// A thread that wants a core for less of the time only looks after things.
constexpr double kLeastWorkingShare = 0.05;
/// Beyond that, its waiting for a crowded core says nothing of how much it had to do.
constexpr int64_t kMostSharers = 20;
/// So little between two empty polls is the loop itself: one that spins, and one that sleeps.
constexpr double kSpinningGapNs = 5e3;
constexpr double kSleepingGapNs = 200e3;
/// From so much on, it may be a program that looks for messages between small pieces of work.
constexpr double kWorkingGapNs = 1.5e3;
/// If the observer was away for longer, the job may have been frozen with it.
constexpr int64_t kLongestBeatMs = 2000;

void grow(uint32_t& duration_ms, uint32_t elapsed_ms) {
  if (duration_ms < Pulse::kNever - 2 * kLongestBeatMs) duration_ms += elapsed_ms;
}

/// As after popen: a rank above it has another standard input.
bool is_fed_by_rank(int32_t pid, const SideWork& side_work) {
  char buffer[1024];
  for (int32_t above = pid; above > 1;) {
    above = format::read_process_stat(above, buffer).parent();
    if (side_work.is_with_ranks(above)) return input_of(above) != input_of(pid);
  }
  return false;
}

/// As by Ctrl-Z or a debugger, or waiting for a person at a terminal. A launcher passes what is
/// typed there on to rank 0, through a pipe.
bool is_held(const format::LiveProcess& process, const SideWork& side_work) {
  const int32_t pid = process.pid;
  char buffer[1024];
  const char letter = read_task(pid, pid, buffer).state();
  if (letter != 'S') return letter == 'T' || letter == 't';
  const std::optional<SleepState> sleep = read_sleep_state(pid, pid);
  return sleep &&
         (waits_at_terminal(pid, *sleep) ||
          (process.launcher.rank == 0 && reads_input(*sleep) && !is_fed_by_rank(pid, side_work)));
}

}  // namespace

uint64_t PulseTaker::count_steps(const format::Live& live, std::vector<Counts>& by_thread) {
  uint64_t moves = 0;
  for (uint32_t id = 1; id < live.cells_in_use(); ++id) {
    const format::LiveCell& cell = live.cells[id];
    const format::Cell key = cell.key.unpack(id);
    if (key.thread >= by_thread.size() || key.site == 0) continue;
    Counts& counts = by_thread[key.thread];
    const uint64_t count = cell.count.get();
    if (key.kind == CellKind::empty_poll) {
      // PyTorch's watchdog asks the GPU all the time.
      if (cell.domain != Domain::mpi && (cell.domain != Domain::cuda || key.thread != 0)) continue;
      counts.polls += count;
      counts.polling += cell.call.get();
    } else if (cell.domain == Domain::io) {
      counts.file_calls += count;
    } else if (cell.domain == Domain::openmp) {
      counts.team_steps += count;
    } else if (cell.domain == Domain::cuda) {
      counts.launches += cell.role == Role::local ? count : 0;
    } else if (cell.domain == Domain::mpi) {
      // A test of a request that is over always succeeds.
      const bool is_with_nobody =
          cell.role == Role::exchange && key.peer == format::kNoPeer && key.object == 0;
      moves += cell.role != Role::local && !is_with_nobody ? count : 0;
    } else if (is_between_ranks(cell.domain)) {
      moves += count;
    }
  }
  return moves;
}

void PulseTaker::follow(const format::LiveThread& state, const Counts& counts,
                        const WatchedThread* watched, const ProcessClock& clock,
                        uint32_t elapsed_ms, Follower& follower, ThreadActivity& activity) const {
  const Follower before = follower;
  const uint32_t site = state.open_site.acquire();
  const bool is_in_call = site != 0 && !state.is_in_polling_loop();
  follower = {.counts = counts,
              .tid = state.tid,
              .cpu_ns = watched != nullptr ? watched->cpu_ns() : -1,
              .wanted_ns = watched != nullptr ? watched->wanted_ns() : 0,
              .dispatches = watched != nullptr ? watched->dispatches() : 0,
              .open_since = is_in_call ? state.open_since.get() : 0};
  if (state.ended.get() || follower.tid != before.tid) activity = {};
  if (state.ended.get()) return;

  const bool stays = is_in_call && follower.open_since == before.open_since;
  const bool launches = counts.launches != before.counts.launches;
  const auto polls = static_cast<double>(counts.polls - before.counts.polls);
  const bool was_seen = follower.tid == before.tid && std::min(follower.cpu_ns, before.cpu_ns) >= 0;
  follower.used_ns = was_seen ? follower.cpu_ns - before.cpu_ns : 0;
  const double wanted_ns =
      !was_seen ? 0
                : std::min(follower.wanted_ns - before.wanted_ns, kMostSharers * follower.used_ns);
  const double share = wanted_ns / (1e6 * std::max(elapsed_ms, 1U));
  const double gaps_ns = 1.0 * follower.cpu_ns - before.cpu_ns -
                         clock.ns_for_ticks(counts.polling - before.counts.polling);
  const bool is_busy = share >= kLeastWorkingShare;
  const bool only_polls =
      polls > 0 && !launches &&
      (!is_busy || gaps_ns < polls * (share < 0.5 ? kSleepingGapNs : kSpinningGapNs));
  // A loop may sleep for seconds between its polls.
  follower.polls = only_polls || (before.polls && !is_busy && !launches && !stays &&
                                  state.last_site.get() == activity.site);

  const bool waits_for_others =
      state.open_domain.get() == Domain::cuda || is_between_ranks(state.open_domain.get());
  if ((stays && waits_for_others) || follower.polls) {
    follower.waiting_ms = before.waiting_ms;
    grow(follower.waiting_ms, elapsed_ms);
    follower.waiting_ms = std::min(follower.waiting_ms, pulse_.still_ms);
  }
  activity.site = stays            ? site
                  : only_polls     ? state.last_site.get()
                  : follower.polls ? activity.site
                                   : 0;
  activity.since = std::max<Time>(pulse_.time - clock.ticks_for_ns(pulse_.still_ms * 1'000'000LL),
                                  stays ? follower.open_since : 0);
  activity.flags = follower.polls ? ThreadStand::kPolls : 0;
  if (only_polls && share >= 0.5 && 2 * gaps_ns > follower.used_ns &&
      gaps_ns > polls * kWorkingGapNs)
    activity.flags |= ThreadStand::kWorksBetweenPolls;
  if (was_seen && !is_busy && activity.site == 0 &&
      follower.dispatches - before.dispatches >= ThreadActivity::kManyWakings) {
    activity.flags |= ThreadStand::kIsOftenWoken;
    activity.woken = pulse_.time;
  }
  // One that has just got its number may be receiving, until a second look tells.
  if (!was_seen && (follower.tid != before.tid || follower.cpu_ns >= 0))
    activity.flags |= ThreadStand::kIsOftenWoken;
  const bool is_in_file_call = stays && state.open_domain.get() == Domain::io;
  if ((is_busy && !follower.polls && (!stays || is_in_file_call)) || launches)
    activity.flags |= is_in_file_call ? ThreadStand::kMovesData : ThreadStand::kComputes;
  if (is_busy && !launches && watched->sampler().awaits_first_sample())
    activity.flags |= ThreadStand::kIsUnsampled;
  if (counts.file_calls != before.counts.file_calls) activity.flags |= ThreadStand::kMovesData;
  if (counts.team_steps != before.counts.team_steps) activity.flags |= ThreadStand::kAdvancesInTeam;
}

void PulseTaker::follow_children(int32_t pid, uint32_t elapsed_ms) {
  grow(pulse_.children_idle_ms, elapsed_ms);
  if (pulse_.idle_ms == 0 || pulse_.still_ms == 0) return signs_.forget_children();
  if (signs_.has_busy_child(pid)) pulse_.children_idle_ms = 0;
}

void PulseTaker::follow_side_work(int32_t pid, uint32_t elapsed_ms) {
  grow(pulse_.side_idle_ms, elapsed_ms);
  const int32_t busy = side_work_.find_busy(
      pid, {.is_with_ranks = moves_ > 0 || pulse_.waiting_ms > 0,
            .is_held_up = pulse_.still_ms > 0 && (pulse_.waiting_ms > 0 || pulse_.idle_ms > 0)});
  if (busy != 0) std::tie(pulse_.side_idle_ms, pulse_.side_pid) = std::pair(0, busy);
}

void PulseTaker::take(format::Live& live, format::Scribe& scribe, const ProcessClock& clock,
                      ThreadWatch* threads, Sampler& sampler) {
  const int64_t now_ns = format::monotonic_ns();
  const int64_t before_ns = std::exchange(taken_ns_, now_ns);
  const auto elapsed_ms = static_cast<uint32_t>(
      before_ns != 0 ? std::min((now_ns - before_ns + 500'000) / 1'000'000, kLongestBeatMs) : 0);
  const int32_t pid = live.process.pid;
  const std::span<const format::LiveThread> states = live.threads_in_use();
  std::vector<Counts> counts(states.size());
  const uint64_t moves = count_steps(live, counts);
  pulse_.time = clock.ticks();
  grow(pulse_.still_ms, elapsed_ms);
  grow(pulse_.idle_ms, elapsed_ms);
  if (std::exchange(moves_, moves) != moves ||
      (threads != nullptr && is_held(live.process, side_work_)))
    pulse_.still_ms = 0;

  followers_.resize(states.size());
  activities_.resize(states.size());
  pulse_.waiting_ms = 0;
  int64_t followed_ns = 0;
  for (uint32_t number = 0; number < states.size(); ++number) {
    ThreadActivity& activity = activities_[number];
    follow(states[number], counts[number], threads != nullptr ? threads->thread(number) : nullptr,
           clock, elapsed_ms, followers_[number], activity);
    const uint32_t waiting_ms = followers_[number].waiting_ms;
    if (number == 0 && side_work_.tends_ranks(pid)) activity.flags &= ~ThreadStand::kComputes;
    if (threads == nullptr && activity.site == 0) activity.flags |= ThreadStand::kComputes;
    if (number == 0 && threads != nullptr && pulse_.still_ms > 0 && signs_.reads_or_writes(pid) &&
        waiting_ms == 0) {
      activity.flags |= ThreadStand::kMovesData;
    }
    if (activity.works()) {
      activity.worked = pulse_.time;
      pulse_.idle_ms = 0;
    }
    pulse_.waiting_ms = std::max(pulse_.waiting_ms, waiting_ms);
    followed_ns += followers_[number].used_ns;
  }
  if (threads != nullptr) {
    pulse_.has_brief_workers = signs_.has_brief_workers(
        pid, followed_ns, static_cast<int64_t>(kLeastWorkingShare * (now_ns - before_ns)));
    if (pulse_.has_brief_workers) pulse_.idle_ms = 0;
    follow_children(pid, elapsed_ms);
    follow_side_work(pid, elapsed_ms);
  }
  // A process that works all by itself is no part of any hang.
  const bool may_be_awaited = moves > 0 || live.process.launcher.rank >= 0 || pulse_.waiting_ms > 0;
  if (pulse_.still_ms >= format::kLeastStandMs - 100 &&
      (may_be_awaited || pulse_.idle_ms >= format::kLeastStandMs - 100)) {
    stands_.take(live, scribe, threads, sampler, activities_, pulse_.time);
    for (uint32_t number = 0; threads != nullptr && number < states.size(); ++number) {
      if ((activities_[number].flags & ThreadStand::kIsUnsampled) != 0)
        threads->hurry_first_sample(number, followers_[number].used_ns);
    }
  } else {
    stands_.let_go();
  }
  scribe.add(format::Stream::catalog, pulse_);
}

}  // namespace lagline::observer
