// What `lagline run` has to do with its host's observer.
#pragma once

#include <filesystem>

#include "cli/extensions.h"
#include "format/board.h"

namespace lagline::cli {

class Observation {
 public:
  /// Starts the observer of the run that `launch` announces, unless it runs. It then stays until
  /// release(). Throws if there is no shared memory to record in.
  explicit Observation(const Launch& launch);
  ~Observation() { release(); }
  Observation(const Observation&) = delete;
  Observation& operator=(const Observation&) = delete;

  /// Lets the observer end with the job's last process.
  void release();

  /// Makes the run's folder if nothing has, and returns that.
  std::filesystem::path folder() const;

  /// Returns when all that the processes which have ended on this host left is in the run. Returns
  /// its folder.
  std::filesystem::path settle() const;

 private:
  void await_observer(format::Board& board) const;

  std::filesystem::path program_;
  format::Destination destination_{};
  format::Board* board_ = nullptr;
};

}  // namespace lagline::cli
