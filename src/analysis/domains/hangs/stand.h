// Where one process stood when it last said so.
#pragma once

#include "analysis/model/call_tree.h"
#include "format/exchange_records.h"
#include "format/hang_records.h"

namespace lagline::analysis {

struct StandingThread {
  int tid = 0;
  std::string name;
  SampleState state = SampleState::running;
  /// Of `format::ThreadStand::Flag`. A library's thread that spins does not count as computing.
  uint16_t flags = 0;
  /// Since it last computed, read or wrote.
  double idle_s = 0;
  /// Since it was last woken often.
  double quiet_s = 0;
  int holder_tid = 0;
  /// The call that has lasted, or empty.
  std::string call;
  Domain domain = Domain::user;
  Role role = Role::local;
  /// That call's peers, its group, and the collective or the messages that it has begun.
  std::vector<int> peers;
  uint32_t group = 0;
  std::vector<format::GroupRange> members;
  std::optional<std::pair<uint32_t, uint32_t>> context_and_sequence;
  format::Address sent;
  format::Address received;
  /// Its stack has only the frames that a user would act on.
  Where where;
  bool runs_program = false;
  bool spins_for_library = false;
  bool is_in_loader = false;

  bool has(format::ThreadStand::Flag flag) const { return (flags & flag) != 0; }
  bool surely_computes() const {
    return has(format::ThreadStand::kComputes) && !has(format::ThreadStand::kIsUnsampled);
  }
};

struct BegunCollective {
  uint32_t context = 0;
  uint32_t sequence = 0;
  Domain domain = Domain::mpi;
  std::string name;
  int root = format::kNoPeer;
  uint32_t size = 0;
  uint32_t order = 0;
};

struct ProcessStand {
  format::Pulse pulse;
  /// The first is the one that the process began with.
  std::vector<StandingThread> threads;
  /// By context, then sequence.
  std::vector<BegunCollective> collectives;
  std::vector<format::Channel> channels;
  std::vector<format::Communicator> communicators;
  bool is_loader_worker = false;

  /// Set as it is published.
  Rank rank;
  bool is_rank = false;
};

using Stands = std::vector<const ProcessStand*>;

}  // namespace lagline::analysis
