#include "cli/process_tree.h"

#include <csignal>
#include <filesystem>
#include <map>
#include <thread>
#include <vector>

#include "format/system_files.h"

namespace lagline::cli {
namespace {

using namespace std::chrono_literals;

/// Its start tells it from a later process with the same pid.
struct TreeMember {
  pid_t pid;
  uint64_t start_jiffies;

  bool lives() const {
    char buffer[1024];
    const format::ProcStat stat = format::read_process_stat(pid, buffer);
    return stat.valid() && stat.state() != 'Z' && stat.start_jiffies() == start_jiffies;
  }
};

/// The root first.
std::vector<TreeMember> tree_below(pid_t root) {
  std::vector<TreeMember> tree;
  std::multimap<pid_t, TreeMember> by_parent;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", absent)) {
    char buffer[1024];
    const auto pid = static_cast<pid_t>(format::number_at(entry.path().filename().native()));
    if (pid <= 0) continue;
    const format::ProcStat stat = format::read_process_stat(pid, buffer);
    if (stat.valid()) by_parent.insert({stat.parent(), {pid, stat.start_jiffies()}});
    if (stat.valid() && pid == root) tree.push_back({pid, stat.start_jiffies()});
  }
  for (size_t i = 0; i < tree.size(); ++i) {
    for (auto [child, end] = by_parent.equal_range(tree[i].pid); child != end; ++child)
      tree.push_back(child->second);
  }
  return tree;
}

void signal_and_await(std::span<const TreeMember> members, int signal,
                      std::chrono::milliseconds patience) {
  for (const TreeMember& member : members) {
    if (member.lives()) kill(member.pid, signal);
  }
  for (; patience > 0ms && std::ranges::any_of(members, &TreeMember::lives); patience -= 20ms)
    std::this_thread::sleep_for(20ms);
}

}  // namespace

void end_process_tree(pid_t root) {
  const std::vector<TreeMember> tree = tree_below(root);
  // Without /proc, that is all that can be done.
  if (tree.empty()) kill(root, SIGTERM);
  if (tree.empty()) return;
  signal_and_await(std::span(tree).first(1), SIGTERM, 5s);
  signal_and_await(std::span(tree).subspan(1), SIGTERM, 5s);
  signal_and_await(tree, SIGKILL, 1s);
}

}  // namespace lagline::cli
