// Messages between the ranks of one launch, through an MPI that is opened at run time. So `lagline`
// builds and starts where there is none.
#pragma once

#include <deque>
#include <filesystem>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "analysis/base/parcel.h"

namespace lagline::cli {

struct Letter {
  int from = 0;
  analysis::Packed content;
};

/// No call but the first and the last waits for another rank. Safe from any thread. All throw
/// std::runtime_error if MPI fails.
class MpiMailbox {
 public:
  /// Opens the MPI that goes with the launcher, which may be installed beside the launcher's
  /// program, and begins it. MPI may also hang or end the process here.
  explicit MpiMailbox(const std::filesystem::path& launcher_program);
  MpiMailbox(const MpiMailbox&) = delete;
  MpiMailbox& operator=(const MpiMailbox&) = delete;
  ~MpiMailbox();

  int rank() const { return rank_; }
  int size() const { return size_; }

  void send(int to, std::shared_ptr<const analysis::Packed> content);
  /// Moves messages along. Returns the next whole letter, in the order of each rank's sending.
  std::optional<Letter> poll();
  /// Whether a letter has yet to leave, and whether one is leaving or arriving.
  bool sending() const;
  bool busy() const;

  /// Ends MPI, together with all other ranks.
  void finalize();

 private:
  struct Library;
  /// Room for a handle of either ABI.
  using Handle = uintptr_t;

  struct Outgoing {
    std::shared_ptr<const analysis::Packed> content;
    Handle request = 0;
  };
  struct Incoming {
    analysis::Packed content;
    Handle request = 0;
  };

  void begin_receiving();
  bool is_complete(Handle& request);

  std::unique_ptr<Library> mpi_;
  int rank_ = 0;
  int size_ = 0;
  mutable std::mutex mutex_;
  std::list<Outgoing> outgoing_;
  /// By sender.
  std::map<int, std::deque<Incoming>> incoming_;
};

}  // namespace lagline::cli
