// What rank 0 and the other ranks say to each other while they share an analysis. Rank 0 lends
// files, and depends on no answer.
#pragma once

#include <chrono>
#include <thread>

#include "analysis/job/crew.h"
#include "cli/mpi_mailbox.h"

namespace lagline::cli {

/// What a rank was started as.
struct Applicant {
  /// Hashes of the program's file, and of what it was asked.
  uint64_t build = 0;
  uint64_t command = 0;
  unsigned threads = 1;
};

/// Rank 0's end.
class MpiCrew : public analysis::Crew {
 public:
  /// Waits for every other rank. From then on they hear from it once every `pulse`.
  MpiCrew(MpiMailbox& mailbox, const Applicant& self, std::chrono::milliseconds pulse);

  void begin(const analysis::Packed& terms, analysis::WorkList& files) override;
  void collect(analysis::WorkList& files,
               const std::function<void(const analysis::Packed&)>& accept) override;
  /// Waits until all have left.
  void dismiss();

 private:
  struct Member {
    int rank = 0;
    unsigned threads = 0;
  };

  void tell_all(const analysis::Packed& letter);
  void lend(const Member& member, analysis::WorkList& files);

  MpiMailbox& mailbox_;
  /// By rank. Those that cannot help have no threads.
  std::vector<Member> members_;
  size_t threads_in_all_ = 0;
  /// Counts the runs, so that a late answer about an earlier one is known as such.
  uint32_t order_ = 0;
  std::jthread pulse_;
};

/// Another rank's end.
class MpiCrewMember {
 public:
  /// Waits for rank 0. Here and later, throws std::runtime_error if that stays silent for so long.
  MpiCrewMember(MpiMailbox& mailbox, const Applicant& self, std::chrono::milliseconds patience);

  /// Rank 0 was asked for something else.
  bool has_own_command() const { return own_command_; }
  /// Reads what it is lent, until it is dismissed.
  void serve();

 private:
  /// Also waits until its own letters have left, since they move only while it polls.
  analysis::Packed next_letter();

  MpiMailbox& mailbox_;
  unsigned threads_;
  std::chrono::milliseconds patience_;
  bool own_command_ = false;
  std::deque<analysis::Packed> unread_;
};

}  // namespace lagline::cli
