#include "analysis/domains/hangs/parties.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace lagline::analysis {
namespace {

using format::ThreadStand;
using State = Party::State;

bool is_at_work(const StandingThread& thread) {
  return thread.has(ThreadStand::kComputes) || thread.has(ThreadStand::kMovesData);
}

const StandingThread* first_thread(const ProcessStand& stand, auto&& test) {
  const auto found = std::ranges::find_if(stand.threads, test);
  return found != stand.threads.end() ? &*found : nullptr;
}

const StandingThread* waiter_in(const ProcessStand& stand) {
  for (const Domain domain : {Domain::mpi, Domain::gloo, Domain::nccl, Domain::cuda}) {
    const auto is_in = [&](const StandingThread& each) {
      return !each.call.empty() && each.domain == domain;
    };
    if (const StandingThread* thread = first_thread(stand, is_in)) return thread;
  }
  return nullptr;
}

std::string doing_text(const StandingThread& thread) {
  if (thread.has(ThreadStand::kPolls)) return "polling with " + thread.call;
  if (!thread.call.empty() && (is_between_ranks(thread.domain) || thread.domain == Domain::cuda))
    return "in " + thread.call;
  if (thread.has(ThreadStand::kComputes)) return "computing";
  if (thread.has(ThreadStand::kMovesData)) return "reading or writing";
  if (thread.is_in_loader) return "waiting for its data loader";
  if (thread.has(ThreadStand::kReadsInput)) return "reading its standard input";
  switch (thread.state) {
    case SampleState::lock:
      return "waiting for a lock";
    case SampleState::condition:
      return "waiting for a thread, a queue or a lock";
    case SampleState::timer:
      return "sleeping on a timer";
    case SampleState::file:
      return "stuck on a file";
    case SampleState::pipe:
      return "stuck on a pipe";
    case SampleState::socket:
      return "waiting on a socket";
    case SampleState::child:
      return "waiting for a child process";
    case SampleState::events:
      return "waiting on pipes or sockets";
    default:
      return is_asleep(thread.state) ? "asleep in the kernel" : "awake now and then";
  }
}

std::string thread_text(std::string_view who, const StandingThread& thread) {
  const std::string place = place_text(thread.where);
  return fmt::format("{} is {}{}{}", who, doing_text(thread), place.empty() ? "" : " in ", place);
}

/// Nothing but another thread of the process can wake it.
bool depends_on_threads(const StandingThread& thread) {
  return waits_for_thread(thread.state) && !thread.has(ThreadStand::kIsTimed) &&
         !is_at_work(thread);
}

bool is_stuck(const StandingThread& thread) {
  return !is_at_work(thread) && !thread.has(ThreadStand::kReadsInput) &&
         (thread.is_in_loader || thread.state == SampleState::file ||
          thread.state == SampleState::pipe || depends_on_threads(thread));
}

/// Follows mutexes from their waiters to their holders.
void add_locks(const ProcessStand& stand, Party& party) {
  const auto holder_of = [&](const StandingThread* thread) {
    return first_thread(stand, [&](const auto& each) { return each.tid == thread->holder_tid; });
  };
  for (const StandingThread& start : stand.threads) {
    std::vector<const StandingThread*> chain{&start};
    const StandingThread* next = holder_of(&start);
    for (; next != nullptr && std::ranges::count(chain, next) == 0; next = holder_of(next))
      chain.push_back(next);
    const bool is_cycle = next != nullptr;
    if (!is_cycle && (chain.size() == 1 || !party.details.empty())) continue;
    party.details.clear();
    for (const StandingThread* each : chain) {
      const StandingThread* holder = holder_of(each);
      const std::string place = place_text(each->where);
      party.details.push_back(holder == nullptr
                                  ? thread_text(each->name, *each)
                                  : fmt::format("{} waits{}{} for a lock that {} holds", each->name,
                                                place.empty() ? "" : " in ", place,
                                                holder == each ? "it itself" : holder->name));
    }
    if (!is_cycle) continue;
    party.has_lock_cycle = true;
    party.doing = "in a deadlock of its threads";
    party.where = next->where;
    return;
  }
}

/// The first thread waits for others, so those tell what the rank does.
void add_other_threads(const ProcessStand& stand, Party& party) {
  constexpr size_t kMostTold = 4;
  std::set<std::string> told;
  for (const StandingThread& thread : std::span(stand.threads).subspan(1)) {
    if (!thread.runs_program && !is_at_work(thread)) continue;
    if (!is_stuck(thread) && party.state == State::stuck) party.state = State::sleeps;
    if (told.size() < kMostTold && told.insert(thread_text("", thread)).second)
      party.details.push_back(thread_text(thread.name, thread));
  }
}

void add_loader(std::span<const ProcessStand* const> helpers, Party& party) {
  for (const ProcessStand* helper : helpers) {
    if (!helper->is_loader_worker || helper->threads.empty()) continue;
    const StandingThread& thread = helper->threads[0];
    // One that waits for its next task still has the frames of the rank at its fork.
    if (thread.state == SampleState::events) continue;
    party.details.push_back(
        thread_text(fmt::format("its loader's worker with pid {}", helper->rank.pid), thread));
    return;
  }
}

}  // namespace

std::string place_text(const Where& where) {
  if (where.file.empty()) return where.function;
  return fmt::format("{} ({}:{})", where.function, where.file.substr(where.file.rfind('/') + 1),
                     where.line);
}

Party party_of(const ProcessStand& stand, std::span<const ProcessStand* const> helpers) {
  Party party{.stand = &stand, .state = State::works, .doing = "computing"};
  if (stand.threads.empty()) return party;
  const StandingThread& first = stand.threads[0];
  const StandingThread* waiter = waiter_in(stand);
  const StandingThread* worker = first_thread(stand, &StandingThread::surely_computes);
  // A rank can have operations under way on other threads while it is itself held up elsewhere.
  const bool waits = waiter != nullptr && (waiter == &first || waits_for_thread(first.state) ||
                                           first.state == SampleState::events);
  if (waits && worker == nullptr && !first.is_in_loader && !stand.pulse.has_brief_workers) {
    party.state = State::waits;
    party.waiter = waiter;
    party.doing = doing_text(*waiter);
    party.where = waiter->runs_program || first.where.stack.empty() ? waiter->where : first.where;
    party.where.call = waiter->call;
    return party;
  }
  const StandingThread& telling = worker != nullptr && !is_at_work(first) ? *worker : first;
  const bool has_busy_child = stand.pulse.children_idle_ms < format::kLeastStandMs;
  party.state = is_at_work(telling) || stand.pulse.has_brief_workers || has_busy_child
                    ? State::works
                : is_stuck(first) ? State::stuck
                                  : State::sleeps;
  party.doing = stand.pulse.has_brief_workers && !is_at_work(telling)
                    ? "computing on threads that come and go"
                    : doing_text(telling);
  party.where = telling.where;
  if (has_busy_child) party.details.emplace_back("a process that it started is at work");
  if (first.is_in_loader) add_loader(helpers, party);
  if (party.state == State::works || first.is_in_loader || !waits_for_thread(first.state))
    return party;
  add_locks(stand, party);
  if (party.has_lock_cycle) party.state = State::stuck;
  if (party.details.empty()) add_other_threads(stand, party);
  return party;
}

}  // namespace lagline::analysis
