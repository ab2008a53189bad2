// The board: the small shared file through which a job's processes on one host find their
// observer, share a budget of memory, and say that they have come.
//
// Whoever comes first makes it: `lagline run`, or else a recorded process. The observer takes it
// away when the job has no process left there. Like a live mapping, its layout is private to one
// build.
#pragma once

#include "format/manifest.h"
#include "format/shared_memory.h"
#include "format/wishes.h"

namespace lagline::format {

inline constexpr uint64_t kBoardMagic = 0x3144524F4247414C;  // "LAGBORD1"
inline constexpr char kObserverFile[] = "lagline-observer";
/// Where the observer finds its board when it starts.
inline constexpr int kBoardDescriptor = 3;

/// The run that a job records into. Its folder may be yet to be made.
struct Destination {
  char folder[4096];
  char manifest[sizeof(ManifestText)];

  /// As Wishes::read().
  void read(auto value_of) {
    copy_text(value_of(kRunVariable), folder);
    copy_text(value_of(kManifestVariable), manifest);
    std::replace(manifest, manifest + std::strlen(manifest), '\t', '\n');
  }
};

/// A process that has no live mapping says so in 16 bytes. The observer watches it from outside if
/// it goes on to use the CPU.
struct Arrival {
  enum class Kind : uint8_t {
    none,
    forked,        ///< It has made no call yet.
    deferred,      ///< It is one of many that start at once, and may well end at once.
    no_memory,     ///< The job's share of shared memory is used up.
    under_limits,  ///< Counting would take too much of what `ulimit` leaves it.
    exited,        ///< It is ending, with the status `rank`.
  };

  /// Stored last.
  Shared<int32_t> pid;
  Kind kind;
  /// It gets a file however little it does.
  bool kept;
  int32_t rank;
  int32_t size;
};

struct Board {
  enum Stage : uint32_t { kOpen, kClosing, kClosed };
  static constexpr size_t kArrivals = 1024;

  Shared<uint64_t> magic;
  uint64_t token;
  /// Its index in kSharedFolders.
  uint32_t place;
  std::atomic<Stage> stage;

  /// What the job's shared files hold, and may hold.
  std::atomic<int64_t> used_bytes;
  std::atomic<int64_t> allowed_bytes;
  /// A process went without, and may be too short to get a file that could say so.
  Shared<bool> lacked_memory;
  /// The time from which the next short process may count its calls from its start.
  std::atomic<int64_t> next_start_ns;
  /// One had to wait with that.
  Shared<bool> put_off_a_start;
  /// The user's own programs that got a file without having to earn it.
  std::atomic<uint32_t> programs_kept;

  /// Grows to wake the observer.
  std::atomic<uint32_t> bell;
  /// On the kernel's monotonic clock. It stands still while the observer is stopped or gone.
  Shared<int64_t> heartbeat_ns;
  /// Why the last one could not be started.
  std::atomic<int32_t> start_error;
  /// `lagline run` counts up the first. The second follows once all who had ended are written.
  std::atomic<uint32_t> settles_asked;
  std::atomic<uint32_t> settles_done;
  std::atomic<uint32_t> settle_bell;

  /// Grows once a new mapping is set up.
  std::atomic<uint32_t> mappings_made;
  std::atomic<uint64_t> arrival_count;
  /// The observer's, and boot_identity() where that holds.
  Shared<int32_t> observer_pid;
  Text<80> observer_boot_id;

  Destination destination;
  /// For the processes that have no mapping to say theirs.
  Wishes wishes;
  Arrival arrivals[kArrivals];

  /// Whether an observer has shown a sign of life just now.
  bool beats() const;
  /// Books `bytes` to the job. Returns false, and books nothing, if it may not have them.
  bool take(int64_t bytes);
  void announce(int32_t pid, Arrival::Kind kind, bool kept = false, int32_t rank = -1,
                int32_t size = 0);
  SharedPath path_of(uint64_t file) const { return {kSharedFolders[place], file}; }
};

/// The token of the board of this job, host and user.
uint64_t board_token(const Destination& destination);

/// Null unless the open file is a board that has been set up.
Board* map_board(int file);
/// Maps the board, and makes it if need be. With `stays`, the observer does not end while this
/// mapping lasts. Returns null and sets errno on failure.
Board* open_board(const Destination& destination, const Wishes& wishes, bool stays = false);
/// Null if the job has none on this host.
Board* find_board(uint64_t token);
void close_board(Board* board);

/// Whether an observer holds the board, if only a stopped one.
bool has_observer(const Board& board);

/// Starts `program` as the board's observer, unless it has one. The caller gets no child, signal or
/// descriptor from that. Returns whether it then has one.
bool start_observer(Board& board, const char* program);

}  // namespace lagline::format
