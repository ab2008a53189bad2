// One process, reduced to what the later stages need. It is small enough to keep for every rank.
#pragma once

#include "analysis/reduce/extension.h"
#include "analysis/reduce/places.h"
#include "analysis/reduce/rounds.h"
#include "analysis/reduce/track.h"
#include "format/run.h"

namespace lagline::analysis {

struct SiteTotal {
  uint64_t site = 0;
  Fragments calls;
  uint64_t bytes = 0;
  /// Those of `calls` that found nothing.
  int64_t empty_polls = 0;
};

struct EdgeTotal {
  uint64_t place = 0;
  uint64_t from_site = 0;
  uint64_t site = 0;
  Fragments gaps;
};

/// One side of a sampled message or collective.
struct Side {
  uint32_t context = 0;
  uint32_t sequence = 0;
  int32_t tag = 0;
  /// For a collective, the number of its members.
  int32_t peer = 0;
  uint8_t size_bucket = 0;
  format::TransferKind kind = format::TransferKind::send;
  /// A poll completed it. Any interrupt starts a polling loop anew, so it may have been awaited
  /// ever since it was posted.
  bool polled = false;
  /// The call that posted it completed it too, and so waited for nobody.
  bool is_immediate = false;
  /// Of NCCL's or Gloo's. Its site is its kind, and its peer at first a rank of its communicator.
  bool is_exchange = false;
  /// The call that completed it began `delay_s` after it was posted.
  float delay_s = 0;
  float duration_s = 0;
  uint32_t site = 0;
  double posted_s = 0;

  double called_s() const { return posted_s + delay_s; }
  double awaited_s() const { return polled ? posted_s : called_s(); }
  double done_s() const { return called_s() + duration_s; }
};

struct Process {
  /// Its `rank` and `step` are set later. So are the ranks in the tables below.
  Rank rank;
  int parent_pid = 0;
  bool forked = false;
  bool got_sigterm = false;
  /// See `ProcessContext::note_helper`.
  bool is_helper = false;
  /// 0 if they are not known.
  format::HostCpus cpus;
  std::optional<int> world_rank;
  int world_size = 0;
  int launcher_rank = -1;
  int launcher_size = 0;
  std::string step_name;
  bool traced = false;
  double first_call_s = 0;
  /// A bit for each `Domain` in which it made a call.
  uint32_t domains = 0;
  double on_core_s = 0;
  /// It began MPI, and has not ended it.
  bool left_mpi_open = false;
  bool damaged = false;
  uint64_t dropped = 0;
  /// If it stands in a collective: that call's group.
  uint32_t open_group = 0;
  std::vector<format::GroupRange> open_group_members;

  std::vector<Call> calls;
  std::vector<Message> messages;
  std::vector<SiteTotal> sites;
  std::vector<EdgeTotal> edges;
  std::vector<Thread> threads;
  std::vector<Counter> counters;
  std::vector<Source> sources;
  std::vector<std::string> notes;
  /// Of its main thread: all time between calls and in them, and the part in trusted classes.
  uint32_t main_thread = 0;
  double stepped_s = 0;
  double trusted_s = 0;

  std::vector<Track> tracks;
  std::vector<Side> sides;
  ProcessExchanges exchanges;
  std::optional<Loop> loop;
  std::vector<std::unique_ptr<Extension>> extensions;
  MoveOnly move_only;

  bool uses(Domain domain) const { return (domains >> static_cast<int>(domain) & 1) != 0; }
  bool can_be_replayed() const { return traced && world_rank; }
  /// A running process may be in the middle of a write.
  void note_damage(uint64_t blocks) { damaged = damaged || blocks > (rank.running ? 1U : 0U); }
};

/// What reading any process needs.
struct Reading {
  const format::Run& run;
  Places& places;
  /// A process's share of the memory.
  size_t most_bins = 0;
  size_t most_sides = 0;
  ItineraryRoom itinerary_room;
  /// Whether a replay follows, which finds the damage in the traces that it unpacks.
  bool before_replay = false;
};

/// Absent if the file, which is `index` among the run's, has lost its first block.
std::optional<Process> read_process(const Reading& reading, const format::ProcessFile& file,
                                    size_t index);

/// The number of members of one of the catalog's groups, or 0.
int group_size(const format::Catalog& catalog, uint32_t group);

}  // namespace lagline::analysis
