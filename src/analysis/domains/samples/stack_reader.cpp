#include "analysis/domains/samples/stack_reader.h"

#include <algorithm>
#include <functional>

#include "analysis/domains/samples/waste/tell.h"

namespace lagline::analysis {
namespace {

/// Some 20 MB while a process is read. Paths that come after that end early, in "(other)".
constexpr size_t kMostNodesRead = 1 << 18;
constexpr size_t kMostShapes = 1 << 16;
constexpr size_t kDeepestPath = 512;
/// The standard library wraps a futex in about so many, most of them inlined.
constexpr size_t kFramesOfWait = 10;

/// Those of OpenMP, OpenBLAS, thread-MPI and TBB. A stripped runtime has no such names, and is
/// known by its `pause` instructions instead.
bool is_wait_loop(std::string_view function) {
  return contains_any(
      function.substr(0, function.find('<')),
      {"gomp_barrier_wait", "gomp_team_barrier_wait", "gomp_simple_barrier_wait", "__kmp_wait",
       "__kmp_hyper_barrier", "__kmp_fork_barrier", "__kmp_join_barrier", "kmp_flag",
       "blas_thread_server", "exec_blas_async_wait", "tMPI_Event_wait", "tMPI_Barrier_wait",
       "tMPI_Spinlock_barrier_wait", "tMPI_Wait_process_incoming", "receive_or_steal_task",
       "stealing_loop_backoff", "prolonged_pause"});
}

/// Its threads run functions of its own.
bool is_blas(std::string_view module) { return module.find("openblas") != module.npos; }

}  // namespace

void StackReader::read(const format::StackNodes& record) {
  if (record.first_id != first_id_ + table_.size() ||
      table_.size() + record.nodes.size() > format::kMaxStackNodes) {
    first_id_ = record.first_id;
    table_.clear();
  }
  table_.insert(table_.end(), record.nodes.begin(), record.nodes.end());
}

const std::vector<uint32_t>& StackReader::entries_of(uint32_t spot, const ProcessContext& process) {
  if (spot >= process.catalog().spots.size()) spot = 0;
  std::vector<uint32_t>& entries = spot_entries_[spot];
  if (!entries.empty()) return entries;
  const bool is_interpreted = !process.catalog().spots[spot].name.empty();
  for (const Frame& frame : frames_of_spot(process, spot)) {
    entries.push_back(tree_.add_entry(frame, is_interpreted    ? FrameKind::interpreted
                                             : entries.empty() ? FrameKind::code
                                                               : FrameKind::inlined));
  }
  return entries;
}

/// The C library's frames around `main` and around a thread's first function say nothing.
void StackReader::drop_start_up(std::vector<uint32_t>& path) const {
  const bool is_main = path.size() > 1 && name_of(path[1]).starts_with("__libc_start_");
  size_t count = is_main ? 1 : 0;
  // `exit` comes after those two.
  for (int frames = 0;
       frames < 2 && count + 1 < path.size() && is_c_library(module_of(path[count])); ++frames) {
    ++count;
  }
  path.erase(path.begin(), path.begin() + count);
}

/// The intercepted function that was called from there, or nothing.
std::string_view StackReader::call_made_at(uint32_t spot, const format::Catalog& catalog) {
  if (!calls_) {
    calls_.emplace();
    for (const format::Site& site : catalog.sites) {
      const format::Name& name = catalog.names[site.name];
      if (site.path.empty() || name.role >= Role::region || name.domain == Domain::openmp) continue;
      const auto known = calls_->try_emplace(
          {catalog.modules[site.path[0].module].key, site.path[0].offset}, name.text);
      if (known.first->second != name.text) known.first->second = {};
    }
  }
  const format::Frame& frame = catalog.spots[spot].frame;
  const auto known = calls_->find({catalog.modules[frame.module].key, frame.offset});
  return known != calls_->end() && frame.module != 0 ? known->second : "";
}

/// Lagline's frames stand as one, under the name by which the program called them.
std::vector<uint32_t> StackReader::path_through(std::span<const uint32_t> spots,
                                                const ProcessContext& process) {
  std::vector<uint32_t> path;
  bool is_own = false;
  for (size_t i = 0; i < spots.size(); ++i) {
    std::span<const uint32_t> entries = entries_of(spots[i], process);
    const std::string name(name_of(entries[0]));
    const bool was_own = std::exchange(is_own, module_of(entries[0]) == kOwnModule);
    if (!is_own) {
      // The function that ours stands in for.
      if (was_own && !path.empty() && name_of(path.back()) == name) entries = entries.subspan(1);
      path.insert(path.end(), entries.begin(), entries.end());
    } else if (!was_own) {
      std::string_view call = i > 0 ? call_made_at(spots[i - 1], process.catalog()) : "";
      const bool is_exported = has_name(name, kOwnModule) && !name.starts_with("lagline") &&
                               name.find("::") == name.npos && !name.starts_with("GOMP_");
      if (call.empty() && is_exported) call = name;
      if (!call.empty()) path.push_back(tree_.add_entry({std::string(call)}, FrameKind::call));
    }
  }
  if (is_own) {
    path.push_back(tree_.add_entry({.function = "(Lagline)", .module = std::string(kOwnModule)},
                                   FrameKind::code));
  }
  return path;
}

/// Entries, outermost first.
std::vector<uint32_t> StackReader::path_of(uint32_t spot, uint32_t callers,
                                           const ProcessContext& process) {
  std::vector<uint32_t> spots = {spot};
  for (size_t frames = 0; callers >= format::kFirstStackNode &&
                          callers - first_id_ < table_.size() && frames < kDeepestPath;) {
    const format::StackNode& node = table_[callers - first_id_];
    spots.push_back(node.spot);
    frames += entries_of(node.spot, process).size();
    callers = node.callers < callers ? node.callers : format::kUnknownCallers;
  }
  std::ranges::reverse(spots);
  std::vector<uint32_t> path = path_through(spots, process);
  if (callers == format::kNoCallers) {
    drop_start_up(path);
  } else {
    path.insert(path.begin(), tree_.add_remark(kUnknownCallers));
  }
  return path;
}

uint32_t StackReader::add_child(uint32_t parent, uint32_t entry) {
  if (tree_.nodes().size() < kMostNodesRead || tree_.has_child(parent, entry)) {
    return tree_.add_child(parent, entry);
  }
  const uint32_t other = tree_.add_remark(kOtherFrames);
  return tree_.nodes()[parent].entry == other ? parent : tree_.add_child(parent, other);
}

void StackReader::describe(std::span<const uint32_t> nodes, StackShape& shape) const {
  const auto entry_at = [&](size_t i) { return tree_.nodes()[nodes[i]].entry; };
  const std::string_view first = module_of(entry_at(0));
  shape.is_worker = is_thread_runtime(first) || is_blas(first);
  for (size_t i = 1; i < nodes.size(); ++i) {
    const std::string_view caller = module_of(entry_at(i - 1));
    const std::string_view callee = module_of(entry_at(i));
    const bool is_handed_work = is_thread_runtime(caller) && !is_thread_runtime(callee) &&
                                !is_c_library(callee) && callee != kOwnModule;
    if (is_handed_work || (is_blas(caller) && callee == caller)) shape.work.push_back(nodes[i]);
  }
  // A runtime waits through the C library and through us.
  size_t inner = nodes.size();
  for (; inner > 0; --inner) {
    const std::string_view name = name_of(entry_at(inner - 1));
    const std::string_view module = module_of(entry_at(inner - 1));
    if (!is_c_library(module) && module != kOwnModule &&
        tree_.entry(entry_at(inner - 1)).kind != FrameKind::call) {
      break;
    }
    shape.is_in_wait_loop = shape.is_in_wait_loop || name.ends_with("sched_yield");
    if (contains_any(name, {"_mutex_", "_rwlock_"})) shape.futex_state = SampleState::lock;
    if (contains_any(name, {"_cond_", "sem_", "_join", "_barrier_"})) {
      shape.futex_state = SampleState::condition;
    }
  }
  const bool is_in_thread_runtime = inner > 0 && is_thread_runtime(module_of(entry_at(inner - 1)));
  if (is_in_thread_runtime && shape.futex_state == SampleState::running) {
    shape.futex_state = SampleState::condition;
  }
  shape.is_in_runtime = is_in_thread_runtime || inner < nodes.size();
  shape.is_in_wait_loop = shape.is_in_wait_loop || (shape.is_worker && shape.work.empty());
  // The innermost function, and whatever is inlined into it.
  for (; inner > 0 && !shape.is_in_wait_loop; --inner) {
    const std::string_view name = name_of(entry_at(inner - 1));
    // OpenBLAS's matrix products do their sums in callees of this, and wait for each other in it.
    shape.is_in_wait_loop =
        is_wait_loop(name) || (name == "inner_thread" && is_blas(module_of(entry_at(inner - 1))));
    if (tree_.entry(entry_at(inner - 1)).kind != FrameKind::inlined) break;
  }
  if (is_in_thread_runtime || shape.is_in_wait_loop)
    shape.waiting_caller = caller_of_runtime(nodes.back());
}

/// The innermost frame, from this one outwards, that is not a runtime's, libc's or ours.
uint32_t StackReader::caller_of_runtime(uint32_t node) const {
  for (; node != 0; node = tree_.nodes()[node].parent) {
    const uint32_t entry = tree_.nodes()[node].entry;
    const std::string_view module = module_of(entry);
    if (!is_thread_runtime(module) && !is_blas(module) && !is_c_library(module) &&
        module != kOwnModule && tree_.entry(entry).kind != FrameKind::call) {
      break;
    }
  }
  return node;
}

const StackShape& StackReader::shape_of(uint32_t spot, uint32_t callers,
                                        const ProcessContext& process) {
  if (shapes_.size() >= kMostShapes) shapes_.clear();
  const auto [known, is_new] = shapes_.try_emplace(uint64_t{spot} << 32 | callers);
  StackShape& shape = known->second;
  if (!is_new) return shape;
  std::vector<uint32_t> nodes;
  for (const uint32_t entry : path_of(spot, callers, process)) {
    nodes.push_back(shape.node = add_child(shape.node, entry));
  }
  describe(nodes, shape);
  std::vector<SeenFrame> seen;
  seen.reserve(nodes.size());
  for (const uint32_t node : nodes) seen.push_back(frame_at(tree_, node));
  // The C library's `syscall` serves whoever asks, and most who do are not locks.
  const auto caller =
      std::find_if_not(seen.rbegin(), seen.rend(), std::mem_fn(&SeenFrame::is_libc));
  if (caller != seen.rbegin() && caller[-1].function == "syscall") {
    const auto near = std::span(seen).last(std::min<size_t>(seen.size(), kFramesOfWait));
    const auto has_any = [&](std::initializer_list<std::string_view> parts) {
      return std::ranges::any_of(
          near, [&](const SeenFrame& frame) { return contains_any(frame.function, parts); });
    };
    shape.futex_state = has_any({"mutex", "Mutex", "RwLock", "rwlock"}) ? SampleState::lock
                                                                        : SampleState::condition;
    shape.is_at_barrier = has_any({"barrier", "latch"});
  }
  shape.has_python = std::ranges::any_of(seen, &SeenFrame::is_python);
  shape.waste_marks = marks_of(seen);
  return shape;
}

const StackShape& StackReader::shape_of_unplaced_sleep() {
  const auto [known, is_new] = shapes_.try_emplace(UINT64_MAX);
  if (is_new) {
    known->second.node =
        add_child(add_child(0, tree_.add_remark(kUnknownCallers)),
                  tree_.add_entry({.function = "(sleep of unknown place)"}, FrameKind::code));
  }
  return known->second;
}

void StackReader::note_start(uint32_t work, double time_s) {
  // Half of them reach back further than a worker's samples wait to be counted.
  constexpr size_t kMostStartsKept = 8192;
  std::vector<Start>& starts = starts_[tree_.entry_at(work).function_key()];
  if (starts.size() == kMostStartsKept) {
    starts.erase(starts.begin(), starts.begin() + kMostStartsKept / 2);
  }
  starts.insert(std::ranges::upper_bound(starts, time_s, {}, &Start::time_s),
                {static_cast<float>(time_s), tree_.nodes()[work].parent});
}

void StackReader::note_starter(const StackShape& shape, double time_s) {
  for (const uint32_t work : shape.work) {
    note_start(work, time_s);
    started_work_[caller_of_runtime(tree_.nodes()[work].parent)].insert(work);
  }
  // A starter that is done with its own share waits for its workers where it started them.
  const auto known = started_work_.find(shape.waiting_caller);
  if (shape.waiting_caller != 0 && known != started_work_.end()) {
    for (const uint32_t work : known->second) note_start(work, time_s);
  }
}

uint32_t StackReader::copy_path(uint32_t first, uint32_t last, uint32_t parent) {
  std::vector<uint32_t> entries;
  for (; last != 0 && last >= first; last = tree_.nodes()[last].parent) {
    entries.push_back(tree_.nodes()[last].entry);
  }
  for (size_t i = entries.size(); i-- > 0;) parent = add_child(parent, entries[i]);
  return parent;
}

uint32_t StackReader::under_starter(uint32_t node, uint32_t work, double time_s) {
  const auto known = starts_.find(tree_.entry_at(work).function_key());
  if (known == starts_.end()) return node;
  const std::vector<Start>& starts = known->second;
  auto nearest = std::ranges::lower_bound(starts, time_s, {}, &Start::time_s);
  if (nearest == starts.end() ||
      (nearest != starts.begin() && time_s - nearest[-1].time_s < nearest->time_s - time_s)) {
    --nearest;
  }
  return copy_path(work, node, nearest->node);
}

}  // namespace lagline::analysis
