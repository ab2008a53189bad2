#include "probes/mpi/world.h"

#include <algorithm>
#include <cstring>

#include "format/system_files.h"
#include "probes/mpi/channels.h"
#include "probes/mpi/communicators.h"
#include "probes/mpi/requests.h"
#include "probes/mpi/source.h"

namespace lagline::mpi {
namespace {

std::atomic<int> inits_under_way;
std::atomic<bool> world_claimed;
std::atomic<bool> world_known;
std::atomic<Word> open_sessions[16];

bool has_world_communicator() {
  int initialized = 0;
  int finalized = 0;
  library.pmpi.initialized(&initialized);
  if (initialized != 0) library.pmpi.finalized(&finalized);
  return initialized != 0 && finalized == 0;
}

/// The first phrase of MPI's description of itself, such as "Open MPI v4.1.4".
format::Text<80> library_version() {
  constexpr size_t kLongestVersion = 8192;
  char text[kLongestVersion + 1] = {};
  int length = 0;
  library.pmpi.get_library_version(text, &length);
  char* end = text + std::strcspn(text, ",\n");
  std::replace(text, end, '\t', ' ');
  *std::unique(text, end, [](char left, char right) { return left == ' ' && right == ' '; }) = '\0';
  return format::Text<80>("%s", text);
}

void learn_world() {
  Word group = open_world_group();
  if (group == 0) return;
  int rank = 0;
  int size = 0;
  library.pmpi.group_rank(group, &rank);
  library.pmpi.group_size(group, &size);
  library.pmpi.group_free(&group);
  if (world_claimed.exchange(true)) return;
  recorder::emit(format::Stream::catalog, format::World{rank, size, library_version().view()});
  open_channels(size);
  open_request_table();
  add_predefined_communicators(rank, size);
  world_known.store(true, std::memory_order_release);
  // Else a rank whose host is lost in its first second would not be known as one.
  recorder::write_soon();
}

void learn_initialized_world() {
  int level = 0;
  library.pmpi.query_thread(&level);
  if (level == library.abi.thread_multiple) library.threaded = true;
  learn_world();
}

}  // namespace

void begin_init() { ++inits_under_way; }

void end_init() {
  if (library_kind() == LibraryKind::known && has_world_communicator()) learn_initialized_world();
  --inits_under_way;
}

void add_session(Word session) {
  for (auto& slot : open_sessions) {
    Word free = 0;
    if (slot.compare_exchange_strong(free, session)) break;
  }
  // Each session has a thread level of its own.
  library.threaded = true;
  if (!world_known.load()) learn_world();
}

void remove_session(Word session) {
  for (auto& slot : open_sessions) {
    if (slot.load() == session) slot.store(0);
  }
}

bool notice_world() {
  if (!world_known.load(std::memory_order_acquire) && inits_under_way.load() == 0 &&
      has_world_communicator()) {
    report_gap(Gap::start_unseen);
    learn_initialized_world();
  }
  return world_known.load(std::memory_order_acquire);
}

Word open_world_group() {
  Word group = 0;
  if (has_world_communicator()) {
    library.pmpi.comm_group(library.abi.comm_world, &group);
    return group;
  }
  for (const auto& slot : open_sessions) {
    const Word session = slot.load();
    if (session != 0 && library.pmpi.group_from_session_pset != nullptr &&
        library.pmpi.group_from_session_pset(session, "mpi://WORLD", &group) == kSuccess) {
      return group;
    }
  }
  return 0;
}

}  // namespace lagline::mpi
