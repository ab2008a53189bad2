// A job that stands still: plain values.
#pragma once

#include <memory>

#include "analysis/model/profile.h"

namespace lagline::analysis {

/// Ranks that do the same at the same place.
struct HangGroup {
  std::vector<int> ranks;
  /// Such as "in MPI_Recv" or "computing".
  std::string doing;
  /// As far as they are known.
  std::vector<int> awaited;
  Where where;
  bool has_culprit = false;
};

struct Hang {
  /// In order of how sure the report is of its culprits.
  enum class Kind : uint8_t { straggler, mismatch, deadlock, gpu, unknown };

  double still_s = 0;
  int step = 0;
  /// A rank of that launch still lives.
  bool goes_on = false;
  Kind kind = Kind::unknown;
  /// The ranks at which the waiting ends, or that wait for each other.
  std::vector<int> culprits;
  /// If it is no rank that hangs, but a later step of the job's script: its name and pid.
  std::string process;
  /// Sentences, the most telling first.
  std::vector<std::string> reasons;
  /// Those with a culprit first, and then the smaller ones.
  std::vector<HangGroup> groups;
  /// Why ending the job might lose work that is under way. Empty if nothing has happened in it for
  /// `idle_s`.
  std::string objection;
  double idle_s = 0;
};

struct ProcessStand;

struct Standstill {
  /// Its processes say for how long they have stood, which those of an old run do not.
  bool is_known = false;
  std::optional<Hang> hang;
  /// The files in the run that report hangs.
  std::vector<std::string> reports;
  /// Only while processes are published.
  std::vector<std::shared_ptr<const ProcessStand>> stands;
};

}  // namespace lagline::analysis
