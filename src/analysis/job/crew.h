// Other copies of this program, which read part of a run's files. The analysis does not know how
// they are reached.
#pragma once

#include <functional>

#include "analysis/base/parcel.h"
#include "analysis/reduce/places.h"
#include "format/run.h"

namespace lagline::analysis {

class WorkList;

class Crew {
 public:
  virtual ~Crew() = default;

  /// Sends everyone the terms, from which they make a `HiredReader`, and lends them a first share.
  virtual void begin(const Packed& terms, WorkList& files) = 0;
  /// Lends more until all files are finished. Each one's answers come in the order of their making.
  virtual void collect(WorkList& files, const std::function<void(const Packed&)>& accept) = 0;
};

/// The other end.
class HiredReader {
 public:
  HiredReader(const Packed& terms, unsigned threads);

  /// An answer, which names those of the files that it leaves to the hirer.
  Packed read(const std::vector<size_t>& files);

 private:
  format::Run run_;
  std::string hirers_host_;
  bool before_replay_ = false;
  size_t bin_bytes_ = 0;
  Places places_{run_.symbols};
  unsigned threads_;
};

}  // namespace lagline::analysis
