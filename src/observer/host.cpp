#include "observer/host.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>

namespace lagline::observer {
namespace {

using format::Board;
using format::Hold;

/// A script's next program is likely to come by then, and starting again would cost it 2 ms.
constexpr int64_t kLingerNs = 1'000'000'000;
/// A command such as `git clone SOURCE .` has looked at its folder by then.
constexpr int64_t kFolderDelayNs = 1'000'000'000;

bool is_supervised() { return format::is_held(format::kBoardDescriptor, Hold::user); }

bool start_thread(Subject& subject) {
  // The usual size follows `ulimit -s`, which may be gigabytes.
  constexpr size_t kStackBytes = 1 << 20;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  const auto body = [](void* argument) -> void* {
    static_cast<Subject*>(argument)->run();
    return nullptr;
  };
  pthread_t thread{};
  const bool started = pthread_create(&thread, &attributes, body, &subject) == 0;
  pthread_attr_destroy(&attributes);
  return started;
}

}  // namespace

Host::Host(Board& board)
    : board_(board),
      commons_{.board = board},
      outsiders_(board),
      busy_at_ns_(format::monotonic_ns()) {
  board.observer_boot_id = format::boot_identity();
  board.observer_pid.publish(getpid());
  board.stage = Board::kOpen;
  if (is_supervised() && access(board.destination.folder, F_OK) != 0) {
    commons_.folder_due_ns = format::monotonic_ns() + kFolderDelayNs;
  }
  commons_.find_processes = [this] {
    const std::lock_guard lock(mutex_);
    find_processes();
  };
  commons_.on_finished = [this](bool was_substantial) {
    const std::lock_guard lock(mutex_);
    busy_at_ns_ = format::monotonic_ns();
    // A scheduler kills the observer as soon as the last rank has gone, so this cannot wait.
    if (was_substantial) close_if_idle(true);
  };
}

Subject* Host::unfinished_subject(int32_t pid) const {
  for (const Entry& entry : subjects_) {
    if (entry.subject->pid() == pid && !entry.subject->is_finished()) return entry.subject.get();
  }
  return nullptr;
}

void Host::start(std::unique_ptr<Subject> subject, uint64_t token) {
  // With no thread to be had, the mapping stays for a later try or a salvage.
  if (start_thread(*subject)) {
    subjects_.push_back({std::move(subject), token});
  } else {
    subject->leave_mapping();
    has_leftovers_ = true;
  }
}

void Host::admit(std::unique_ptr<format::LiveMapping> mapping) {
  const format::Live& live = mapping->live();
  const uint64_t token = live.token;
  const bool is_in_use = mapping->is_in_use();
  busy_at_ns_ = format::monotonic_ns();
  const bool is_ours = format::text_in(live.process.boot_id) == board_.observer_boot_id.view();
  if (is_in_use && is_ours) outsiders_.forget(live.process.pid);
  for (Entry& entry : subjects_) {
    if (is_ours && entry.subject->may_continue_in(live.process)) {
      entry.token = token;
      return entry.subject->hand_over(std::move(mapping));
    }
  }
  if (!is_in_use && !live.is_watched.get() && !format::deserves_file_unwatched(live)) {
    const int64_t booked_bytes = live.booked_bytes;
    mapping->remove();
    mapping.reset();
    board_.used_bytes -= booked_bytes;
    return;
  }
  start(std::make_unique<Subject>(commons_, std::move(mapping)), token);
}

void Host::find_mappings() {
  has_leftovers_ = false;
  std::set<uint64_t> known;
  for (const Entry& entry : subjects_) known.insert(entry.token);
  for (const format::SharedFile& file :
       format::list_shared_files(format::kSharedFolders[board_.place])) {
    if (format::job_of_token(file.token) != board_.token || file.is_board() ||
        known.contains(file.token))
      continue;
    auto mapping = format::LiveMapping::open(file.path);
    if (!mapping) format::remove_if_never_set_up(file.path);
    if (mapping && mapping->claim() && access(file.path.c_str(), F_OK) == 0) {
      admit(std::move(mapping));
    } else {
      has_leftovers_ = has_leftovers_ || access(file.path.c_str(), F_OK) == 0;
    }
  }
}

void Host::admit_outsider(Outsiders::Found found) {
  format::LiveProcess& process = found.stand_in->live().process;
  const Subject* known = unfinished_subject(process.pid);
  if (known != nullptr && known->is_running()) return;
  // It has its parent's variables, and so its place in the job.
  const Subject* parent = unfinished_subject(process.parent_pid);
  if (parent != nullptr &&
      (process.launcher.rank < 0 || process.launcher.rank == parent->launcher().rank)) {
    process.launcher = parent->launcher();
  } else if (process.launcher.rank >= 0) {
    process.launcher.step = launch_of_job();
  }
  start(std::make_unique<Subject>(commons_, std::move(found.stand_in), std::move(found.limitation)),
        0);
}

format::JobKey Host::launch_of_job() const {
  for (const Entry& entry : subjects_) {
    if (entry.subject->launcher().rank >= 0) return entry.subject->launcher().step;
  }
  return {};
}

void Host::find_processes() {
  outsiders_.read_arrivals([&](int32_t pid, int32_t code) {
    Subject* subject = unfinished_subject(pid);
    if (subject != nullptr && subject->is_stand_in()) subject->expect_exit(code);
  });
  const uint32_t made = board_.mappings_made;
  if (std::exchange(mappings_seen_, made) != made || has_leftovers_) find_mappings();
  for (Outsiders::Found& found : outsiders_.take_busy()) admit_outsider(std::move(found));
}

void Host::settle(uint32_t asked) {
  commons_.folder_due_ns = 0;
  bool is_settled = true;
  for (const Entry& entry : subjects_) {
    if (entry.subject->is_running()) continue;
    is_settled = false;
    entry.subject->wake();
  }
  if (!is_settled) return;
  close_if_idle(true);
  board_.settles_done = asked;
  format::ring(board_.settle_bell);
}

bool Host::is_idle() const {
  return std::ranges::all_of(subjects_,
                             [](const Entry& entry) { return entry.subject->is_finished(); }) &&
         !is_supervised();
}

void Host::close_if_idle(bool is_hurried) {
  if (board_.stage == Board::kClosed || !is_idle()) return;
  if (!is_hurried && format::monotonic_ns() - busy_at_ns_ < kLingerNs) return;
  // A process that comes from now on sees this, and one that came before is seen by this search.
  board_.stage = Board::kClosing;
  has_leftovers_ = true;
  find_processes();
  const bool is_settling = board_.settles_asked != board_.settles_done;
  if (!is_idle() || (outsiders_.has_newcomers() && !is_settling)) {
    board_.stage = Board::kOpen;
    return;
  }
  unlink(board_.path_of(board_.token).c_str());
  board_.stage = Board::kClosed;
}

void Host::expect_end() {
  commons_.is_told_to_end = true;
  commons_.folder_due_ns = 0;
  format::ring(board_.bell);
}

void Host::run() {
  bool has_told_of_end = false;
  for (int64_t next_round_ns = 0;;) {
    const uint32_t bell = board_.bell;
    board_.heartbeat_ns.set(format::kernel_clock_ns(CLOCK_MONOTONIC));
    if (format::monotonic_ns() >= next_round_ns - format::kSliceNs / 50) {
      next_round_ns = format::monotonic_ns() + time_to_next_look_ns();
      board_.allowed_bytes =
          format::share_of_folder(format::kSharedFolders[board_.place], board_.used_bytes);
      commons_.seating.take_seat({});
    }
    {
      const std::lock_guard lock(mutex_);
      const uint32_t asked = board_.settles_asked;
      subjects_.remove_if([](const Entry& entry) { return entry.subject->is_over(); });
      if (board_.stage != Board::kClosed) find_processes();
      if (asked != board_.settles_done) settle(asked);
      if (commons_.is_told_to_end && !std::exchange(has_told_of_end, true)) {
        for (const Entry& entry : subjects_) entry.subject->wake();
      }
      close_if_idle(false);
      if (board_.stage == Board::kClosed && subjects_.empty()) break;
    }
    format::await_change(
        board_.bell, bell,
        std::clamp<int64_t>(next_round_ns - format::monotonic_ns(), 0, 2 * format::kSliceNs));
  }
  board_.settles_done = board_.settles_asked.load();
  format::ring(board_.settle_bell);
}

}  // namespace lagline::observer
