#include "analysis/domains/hangs/objections.h"

#include <fmt/format.h>

namespace lagline::analysis {
namespace {

using format::ThreadStand;

bool may_move_data(const StandingThread& thread) {
  return thread.state == SampleState::file || thread.has(ThreadStand::kMovesData) ||
         (thread.role == Role::io && thread.domain == Domain::mpi);
}

/// Since data last came often on a socket, whose bytes the kernel does not count. Libraries'
/// threads wake to look at theirs, and so do the calls that wait for other ranks.
double sockets_quiet_s(const Party& party) {
  double quiet_s = INFINITY;
  for (const StandingThread& thread : party.stand->threads) {
    // One that was found waiting for a core shows neither its stack nor what wakes it.
    const bool is_awake = !is_asleep(thread.state);
    const bool may_run_program = thread.runs_program || (is_awake && thread.where.stack.empty());
    const bool is_programs = &thread == party.stand->threads.data()
                                 ? party.state != Party::State::waits
                                 : may_run_program && thread.call.empty();
    if (is_programs &&
        (is_awake || thread.state == SampleState::socket || thread.state == SampleState::events))
      quiet_s = std::min(quiet_s, thread.quiet_s);
  }
  return quiet_s;
}

std::string objection_of(const Party& party, const Hang& hang) {
  if (party.state == Party::State::silent) return "may still be at work";
  if (party.state == Party::State::gone) return "";
  if (party.state == Party::State::works) return "is " + party.doing;
  if (sockets_quiet_s(party) == 0 || std::ranges::any_of(party.stand->threads, may_move_data))
    return "may be reading or writing";
  if (party.waiter != nullptr && party.waiter->has(ThreadStand::kWorksBetweenPolls))
    return "may be computing between its polls";
  const bool may_run_kernel =
      party.waits_for_gpu() && party.awaited->empty() &&
      (hang.kind != Hang::Kind::mismatch || party.stand->communicators.empty());
  return may_run_kernel ? "may be computing on its GPU" : "";
}

void weigh_party(const Party& party, std::string_view of_launch, Hang& hang) {
  const std::string objection = hang.objection.empty() ? objection_of(party, hang) : "";
  if (!objection.empty())
    hang.objection = party.rank() < 0
                         ? "it " + objection
                         : fmt::format("rank {}{} {}", party.rank(), of_launch, objection);
  const format::Pulse& pulse = party.stand->pulse;
  if (party.state == Party::State::gone) {
    hang.idle_s = std::min(hang.idle_s, party.gone_s);
    return;
  }
  hang.idle_s = std::min({hang.idle_s, pulse.children_idle_ms / 1000.0, sockets_quiet_s(party)});
  double threads_idle_s = INFINITY;
  bool spins = false;
  for (const StandingThread& thread : party.stand->threads) {
    threads_idle_s = std::min(threads_idle_s, thread.idle_s);
    spins = spins || thread.spins_for_library;
  }
  // The pulse knows of threads that have ended, but takes a library's spinning for work.
  hang.idle_s = std::min({hang.idle_s, threads_idle_s, spins ? INFINITY : pulse.idle_ms / 1000.0});
}

void weigh_process(int pid, uint32_t idle_ms, Hang& hang) {
  hang.idle_s = std::min(hang.idle_s, idle_ms / 1000.0);
  if (idle_ms == 0 && hang.objection.empty())
    hang.objection = fmt::format("its process {} is at work", pid);
}

}  // namespace

void weigh_ending(std::span<const Party> parties, const Stands& helpers,
                  std::span<const Party> others, Hang& hang) {
  hang.idle_s = hang.still_s;
  for (const Party& party : parties) weigh_party(party, "", hang);
  for (const Party& other : others) weigh_party(other, " of another launch", hang);
  for (const ProcessStand* helper : helpers) {
    // A launcher, such as torchrun's agent, keeps looking after its ranks. Real work of a process
    // outside the ranks is in their `side_idle_ms`.
    if (helper->rank.rank >= 0 || parties.size() == 1)
      weigh_process(helper->rank.pid, helper->pulse.idle_ms, hang);
  }
  for (const Party& party : parties) {
    const format::Pulse& pulse = party.stand->pulse;
    if (party.state != Party::State::gone) weigh_process(pulse.side_pid, pulse.side_idle_ms, hang);
  }
}

}  // namespace lagline::analysis
