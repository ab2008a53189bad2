// The records of a run: all that the recorder and the analysis share. docs/format.md describes
// the files that hold them.
//
// A record is its type, its length and its fields in the order of `fields`. Fields may be added at
// the end and types may be added; a reader takes an absent field as zero and skips an unknown type.
// Nothing else may change within a format version.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace lagline::format {

inline constexpr uint16_t kVersion = 1;

/// Ticks of the recording clock when written. Once read, nanoseconds: an instant is then on the
/// process's monotonic clock, and `Process::unix_offset_ns` turns it into Unix time.
using Time = int64_t;

struct Instant {
  Time& value;
};
struct Duration {
  Time& value;
};

/// A short array inside a record.
template <class T, size_t kCapacity>
struct List {
  T items[kCapacity] = {};
  uint32_t count = 0;

  bool full() const { return count == kCapacity; }
  bool empty() const { return count == 0; }
  size_t size() const { return count; }
  void push_back(const T& item) { items[count++] = item; }
  const T* begin() const { return items; }
  const T* end() const { return items + count; }
  const T& operator[](size_t index) const { return items[index]; }
};

/// Definitions, totals and states go to the catalog, so that it can be read without the timeline.
enum class Stream : uint16_t { catalog, timeline, first_trace };

/// Further types: 40 to 59 are the GPU's, 60 to 69 memory's, 70 to 79 for file I/O, 80 to 89 for
/// threads, 90 to 99 for samples and CPU counters, 100 for Lagline's own cost, and 101 to 105 for
/// exchanges and steps, and 106 to 109 for hangs.
enum class RecordType : uint8_t {
  process = 1,
  world,
  name,
  module,
  site,
  region,
  group_range,
  cell,
  thread,
  total,
  thread_state,
  source,
  note,
  counter,
  end,
  exit,
  symbol,
  slice = 20,
  slice_row,
  peer_wait,
  witness,
  memory,
  transfer,
  snapshots,
  denormals,
  host_cpus,
};

enum class Domain : uint8_t { mpi, kokkos, cuda, nvtx, nccl, io, thread, openmp, user, gloo };
inline constexpr std::string_view kDomainNames[] = {"mpi", "kokkos", "cuda",   "nvtx", "nccl",
                                                    "io",  "thread", "openmp", "user", "gloo"};

constexpr bool is_between_ranks(Domain domain) {
  return domain == Domain::mpi || domain == Domain::nccl || domain == Domain::gloo;
}

/// What time under a name means, so that the analysis needs no knowledge of any API.
enum class Role : uint8_t {
  local,       ///< Waits for nobody: MPI_Wtime, MPI_Isend, a kernel launch.
  exchange,    ///< May wait for its peers: MPI_Send, MPI_Recv, MPI_Wait, MPI_Test.
  collective,  ///< May wait for a whole group.
  setup,       ///< Starts or ends a library: MPI_Init, MPI_Finalize.
  io,          ///< Reads or writes a file.
  device,      ///< Waits for a GPU.
  region,      ///< A range that the program named. It holds computation and calls.
  kernel,      ///< A named piece of computation, such as a Kokkos parallel_for.
};

/// A peer is a world rank or one of these.
inline constexpr int32_t kNoPeer = -1;
inline constexpr int32_t kSeveralPeers = -2;  ///< Or any: a wildcard receive that is still open.
inline constexpr int32_t kOtherPeers = -3;    ///< The cell table was full.

inline constexpr size_t kMaxFrames = 10;
inline constexpr size_t kSamplesPerRow = 8;
inline constexpr size_t kMaxAwaited = 6;

// ---- The catalog. Ids count from 1 within a process and 0 means none; threads count from 0. ----

/// The first record of a process's file.
struct Process {
  static constexpr RecordType kType = RecordType::process;
  std::string_view host;
  int32_t pid = 0;
  int32_t parent_pid = 0;
  std::string_view executable;
  /// When recording began: as the program was loaded or, after a fork, at the first call.
  Time start = 0;
  /// Unix time minus monotonic time, at `start`.
  int64_t unix_offset_ns = 0;
  /// "tsc", "cntvct" or "monotonic".
  std::string_view clock;
  /// From the launcher's variables, which helper processes inherit too. -1 if there are none.
  int32_t launcher_rank = -1;
  int32_t launcher_size = 0;
  /// The launcher's name for this job step. Empty if it gives none.
  std::string_view step;
  bool traced = false;
  /// With `pid`, these tell on the same host whether the process still runs.
  std::string_view boot_id;
  uint64_t start_jiffies = 0;
  /// Names the process's live mapping; see live.h. 0 if it has none.
  uint64_t live_token = 0;
  /// How long the process had run before `start`, to within 10 ms.
  int64_t age_ns = 0;
  /// `lagline run` started it itself, perhaps through wrappers that became it.
  bool is_command = false;
  /// It was forked from a process, and did not become another program.
  bool forked = false;

  void fields(auto&& visit) {
    visit(host, pid, parent_pid, executable, Instant{start}, unix_offset_ns, clock, launcher_rank,
          launcher_size, step, traced, boot_id, start_jiffies, live_token, age_ns, is_command,
          forked);
  }
};

/// The process's place in its MPI job. Only a real rank writes one.
struct World {
  static constexpr RecordType kType = RecordType::world;
  int32_t rank = 0;
  int32_t size = 0;
  /// Such as "Open MPI v4.1.4".
  std::string_view library;

  void fields(auto&& visit) { visit(rank, size, library); }
};

/// A function's name or a label. The text is the program's: any bytes.
struct Name {
  static constexpr RecordType kType = RecordType::name;
  uint32_t id = 0;
  Domain domain = Domain::mpi;
  Role role = Role::local;
  std::string_view text;

  void fields(auto&& visit) { visit(id, domain, role, text); }
};

/// An executable or shared library.
struct Module {
  static constexpr RecordType kType = RecordType::module;
  uint32_t id = 0;
  std::string_view path;
  /// The same for the same code in every process: the GNU build id in hex, or for a file without
  /// one "file-SIZE-MTIME".
  std::string_view key;

  void fields(auto&& visit) { visit(id, path, key); }
};

/// A return address, as an address in the module's ELF file. Module 0: in no module.
struct Frame {
  uint32_t module = 0;
  uint64_t offset = 0;

  void fields(auto&& visit) { visit(module, offset); }
};

/// A name at one call path, innermost frame first. The path is empty for a region's end, for
/// what is only counted, and once the site table is full.
struct Site {
  static constexpr RecordType kType = RecordType::site;
  uint32_t id = 0;
  uint32_t name = 0;
  List<Frame, kMaxFrames> path;

  void fields(auto&& visit) { visit(id, name, path); }
};

/// A node of the tree of regions and kernels. A parent has a lower id than its children.
struct Region {
  static constexpr RecordType kType = RecordType::region;
  uint32_t id = 0;
  uint32_t parent = 0;
  uint32_t name = 0;

  void fields(auto&& visit) { visit(id, parent, name); }
};

/// Part of a communicator's members, as world ranks and in their order. `group` is a hash of all
/// members, and so the same in every process.
struct GroupRange {
  static constexpr RecordType kType = RecordType::group_range;
  uint32_t group = 0;
  int32_t first = 0;
  int32_t count = 0;
  int32_t stride = 0;

  void fields(auto&& visit) { visit(group, first, count, stride); }
};

enum class CellKind : uint8_t {
  // Steps. A thread's steps follow each other with no hole: their gap and call times add up to
  // the time from its first call to the end of its last.
  call,          ///< A finished call. `peer` is whom it may have waited for.
  send,          ///< The same, and it sent one message of its `bytes` to `peer`.
  empty_poll,    ///< Polls that found nothing. Their count says nothing about progress.
  region_begin,  ///< No call time. `region` is the one around it; `bytes` is the region's.
  region_end,    ///< No call time. `region` is the one that ends; the count is its count.
  paused,        ///< Recording was paused for the call time. No site.
  // Asides, which lie within steps and have no gap.
  sent,       ///< Messages to `peer` that no `send` step covers. Only count and bytes; no site.
  waited,     ///< A share of some call's time that went on waiting for `peer`. No site.
  counted,    ///< Calls made inside another call, and ranges that do not nest. Time may be 0.
  estimated,  ///< Calls or regions too frequent to time. Their estimated time lies in a gap too.
};

constexpr bool is_step(CellKind kind) { return kind <= CellKind::paused; }

/// The unit that the recorder sums in. A step is the computation (the gap) from the end of a call
/// at site `from` to the start of one at `site`, and then that call: one fragment of an edge and
/// one of a vertex. The analysis forms its classes by merging cells.
struct Cell {
  static constexpr RecordType kType = RecordType::cell;
  uint32_t id = 0;
  CellKind kind = CellKind::call;
  uint32_t thread = 0;
  uint32_t site = 0;
  /// 0 for a thread's first call, which has no gap, and once the cell table is nearly full.
  uint32_t from = 0;
  /// The innermost region that was open during the step.
  uint32_t region = 0;
  /// size_bucket() of the call's bytes.
  uint32_t size = 0;
  int32_t peer = kNoPeer;
  /// What the call worked on. For MPI, a communicator's `GroupRange::group`.
  uint32_t object = 0;
  /// work_bucket() of the instructions in the gap; 0 where they are not counted.
  uint32_t work = 0;

  void fields(auto&& visit) {
    visit(id, kind, thread, site, from, region, size, peer, object, work);
  }
};

/// Two buckets for each doubling.
constexpr uint32_t size_bucket(uint64_t bytes) {
  const uint64_t value = 2 * bytes + 2;
  const int top = 63 - __builtin_clzll(value | 2);
  return 2 * (top - 1) + ((value >> (top - 1)) & 1);
}

struct Thread {
  static constexpr RecordType kType = RecordType::thread;
  uint32_t thread = 0;
  int32_t tid = 0;
  Time start = 0;
  std::string_view name;
  /// The CPUs that it may run on, as a list such as "0-3,8".
  std::string_view affinity;

  void fields(auto&& visit) { visit(thread, tid, Instant{start}, name, affinity); }
};

/// What a cell has summed.
struct Sums {
  uint64_t count = 0;
  Time gap = 0;
  Time call = 0;
  uint64_t bytes = 0;
  /// The parts of `gap` and `call` for which the thread was off its core: runnable (preempted) or
  /// asleep (blocked). Zero unless `Witness::exact` holds.
  int64_t gap_preempted_ns = 0;
  int64_t call_preempted_ns = 0;
  int64_t gap_blocked_ns = 0;
  int64_t call_blocked_ns = 0;

  /// Takes the record's own fields in the middle, so that those that are mostly zero come last.
  void fields(auto&& visit, auto&... own) {
    visit(count, Duration{gap}, Duration{call}, bytes, own..., gap_preempted_ns, call_preempted_ns,
          gap_blocked_ns, call_blocked_ns);
  }

  Sums& add(const Sums& other, int64_t sign = 1) {
    count += sign * other.count;
    gap += sign * other.gap;
    call += sign * other.call;
    bytes += sign * other.bytes;
    gap_preempted_ns += sign * other.gap_preempted_ns;
    call_preempted_ns += sign * other.call_preempted_ns;
    gap_blocked_ns += sign * other.gap_blocked_ns;
    call_blocked_ns += sign * other.call_blocked_ns;
    return *this;
  }
};

/// A cell's exact sums since the start. A later one replaces an earlier.
struct Total {
  static constexpr RecordType kType = RecordType::total;
  uint32_t cell = 0;
  Sums sums;

  void fields(auto&& visit) {
    visit(cell);
    sums.fields(visit);
  }
};

/// Where a thread stands. Written about once a second; a later one replaces an earlier.
struct ThreadState {
  static constexpr RecordType kType = RecordType::thread_state;
  uint32_t thread = 0;
  /// The end and the site of its last step.
  Time last_end = 0;
  uint32_t last_site = 0;
  uint32_t region = 0;
  bool ended = false;
  /// The call or polling loop that it is in, or 0. The fields below describe that call.
  uint32_t open_site = 0;
  Time open_since = 0;
  int32_t peer = kNoPeer;
  uint32_t object = 0;
  /// The first few peers of a call that waits for several.
  List<int32_t, kMaxAwaited> awaited;

  void fields(auto&& visit) {
    visit(thread, Instant{last_end}, last_site, region, ended, open_site, Instant{open_since}, peer,
          object, awaited);
  }
};

/// Whether a domain or a witness is at work. A later one of the same name replaces an earlier.
struct Source {
  static constexpr RecordType kType = RecordType::source;
  std::string_view name;
  bool active = false;
  /// Why it is off, or what it may have missed.
  std::string_view reason;

  void fields(auto&& visit) { visit(name, active, reason); }
};

/// Something odd that the user should hear of, such as a pop without a push.
struct Note {
  static constexpr RecordType kType = RecordType::note;
  std::string_view text;

  void fields(auto&& visit) { visit(text); }
};

/// A hardware counter's value so far. A later one of the same name and device replaces an earlier.
struct Counter {
  static constexpr RecordType kType = RecordType::counter;
  std::string_view name;
  /// -1 for the CPU.
  int32_t device = -1;
  double value = 0;

  void fields(auto&& visit) { visit(name, device, value); }
};

enum class Ending : uint8_t {
  unknown,         ///< It vanished, as after SIGKILL, and its live mapping was salvaged.
  exit,            ///< `code` is the exit status.
  immediate_exit,  ///< By _exit, with status `code`.
  signal,          ///< `code` is the signal.
  abort_call,      ///< By a call such as MPI_Abort, with `code`.
  exec,            ///< It became another program.
  stopped,         ///< Recording stopped and the program went on; the source "recorder" says why.
};

/// The last record that the recorder, or a salvage, writes.
struct End {
  static constexpr RecordType kType = RecordType::end;
  /// After a salvage: the last moment at which the process is known to have lived.
  Time time = 0;
  Ending ending = Ending::unknown;
  int32_t code = 0;
  /// Records and events that found no room.
  uint64_t dropped = 0;
  int64_t peak_rss_bytes = 0;

  void fields(auto&& visit) { visit(Instant{time}, ending, code, dropped, peak_rss_bytes); }
};

/// How a child of `lagline run` ended, as its parent saw it.
struct Exit {
  static constexpr RecordType kType = RecordType::exit;
  int64_t unix_ns = 0;
  /// `exit` or `signal`.
  Ending ending = Ending::exit;
  int32_t code = 0;

  void fields(auto&& visit) { visit(unix_ns, ending, code); }
};

/// In a run's file of names: one source location of a frame. Inlining gives a frame several,
/// innermost first.
struct Symbol {
  static constexpr RecordType kType = RecordType::symbol;
  std::string_view module_key;
  uint64_t offset = 0;
  uint32_t depth = 0;
  std::string_view function;
  std::string_view file;
  uint32_t line = 0;

  void fields(auto&& visit) { visit(module_key, offset, depth, function, file, line); }
};

}  // namespace lagline::format
