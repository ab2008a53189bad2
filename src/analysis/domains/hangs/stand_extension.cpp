#include "analysis/domains/hangs/stand_extension.h"

#include "analysis/domains/hangs/stand.h"
#include "analysis/domains/samples/frames.h"

namespace lagline::analysis {
namespace {

using format::ThreadStand;

constexpr size_t kMostStandFrames = 12;

SampleState state_of_doing(format::Doing doing) {
  const int number = std::min<int>(static_cast<int>(doing), kSampleStates - 2);
  // Spinning has no place among those.
  return static_cast<SampleState>(doing >= format::Doing::lock ? number + 1 : number);
}

/// A thread of a communication library's own. It may keep a core busy for as long as it waits.
bool serves_library(const std::vector<Frame>& stack) {
  const auto is_loop = [](const Frame& frame) {
    return frame.function.starts_with("ncclProxy") ||
           frame.function.starts_with("gloo::transport::tcp::Loop");
  };
  const auto is_librarys = [](const Frame& frame) {
    return contains_any(frame.module, {"libnccl", "libmpi", "libopen-", "libuc", "mca_",
                                       "libfabric", "libevent", "libstdc++"});
  };
  const auto is_others = [&](const Frame& frame) {
    return !is_librarys(frame) && !is_c_library(frame.module);
  };
  return std::ranges::any_of(stack, is_loop) ||
         (std::ranges::any_of(stack, is_librarys) && std::ranges::none_of(stack, is_others));
}

bool is_in_thread_runtime(const std::vector<Frame>& stack) {
  const auto own = std::ranges::find_if(stack, [](const Frame& frame) {
    return !is_c_library(frame.module) && frame.module != kOwnModule;
  });
  return own != stack.end() && is_thread_runtime(own->module);
}

/// Innermost first.
std::vector<Frame> acting_part(const std::vector<Frame>& stack) {
  CallTree tree;
  uint32_t node = 0;
  for (size_t i = stack.size(); i-- > 0;) {
    const Frame& frame = stack[i];
    const FrameKind kind = frame.module == kPythonModule ? FrameKind::interpreted : FrameKind::code;
    if (frame.function != "_start") node = tree.add_child(node, tree.add_entry(frame, kind));
  }
  std::vector<Frame> acting;
  for (const uint32_t each : ActingFrames(tree).of(node)) {
    if (acting.size() < kMostStandFrames) acting.push_back(tree.frame_of(tree.entry_at(each)));
  }
  return acting;
}

std::vector<Frame> frames_of_site(const ProcessContext& process, uint32_t site) {
  const format::Catalog& catalog = process.catalog();
  std::vector<Frame> stack;
  for (const format::Frame& frame : catalog.sites[site].path) {
    const std::string_view path = catalog.modules[frame.module].path;
    const Frame bare{.module = std::string(path.substr(path.rfind('/') + 1)),
                     .offset = frame.offset};
    const std::span<const format::Location> locations = process.locate(frame);
    for (const format::Location& at : locations) {
      stack.push_back({at.function.empty() ? bare.name() : at.function, at.file, at.line,
                       bare.module, bare.offset});
    }
    if (locations.empty()) stack.push_back({bare.name(), "", 0, bare.module, bare.offset});
  }
  return stack;
}

class StandExtension : public Extension {
 public:
  void read_catalog(const format::RawRecord& record) override {
    constexpr uint32_t kMostOfLedger = 4096;
    if (const auto pulse = record.as<format::Pulse>()) {
      stand_.emplace().pulse = *pulse;
    } else if (const auto thread = record.as<ThreadStand>()) {
      if (thread->id < ThreadStand::kMostThreads) threads_[thread->id] = *thread;
    } else if (const auto posting = record.as<format::Posting>()) {
      if (posting->id < kMostOfLedger) postings_[posting->id] = *posting;
    } else if (const auto channel = record.as<format::Channel>()) {
      if (channel->id < kMostOfLedger) channels_[channel->id] = *channel;
    }
  }

  std::vector<Lane> finish(ProcessContext& process) override {
    if (stand_ && stand_->pulse.still_ms >= format::kLeastStandMs) {
      add_ledger(process.catalog());
      for (const auto& [id, thread] : threads_) {
        if (thread.tid != 0) stand_->threads.push_back(thread_of(thread, process));
      }
      if (stand_->is_loader_worker) process.note_helper();
    }
    threads_ = {};
    postings_ = {};
    channels_ = {};
    return {};
  }

  void carry(Parcel& parcel) override { parcel(stand_); }
  void publish(const Rank& rank, Result& result) override { publish_stand(rank, true, result); }
  void publish_helper(const Rank& helper, Result& result) override {
    publish_stand(helper, false, result);
  }

 private:
  void add_ledger(const format::Catalog& catalog) {
    for (const auto& [id, posting] : postings_) {
      const format::Name& name = posting.site != 0
                                     ? catalog.name_of_site(posting.site)
                                     : catalog.names[catalog.exchanges[posting.exchange].name];
      if (name.id == 0) continue;
      stand_->collectives.push_back({posting.context, posting.sequence, name.domain,
                                     std::string(name.text), posting.root, posting.size,
                                     posting.order});
    }
    std::ranges::sort(stand_->collectives, {}, [](const BegunCollective& each) {
      return std::pair(each.context, each.sequence);
    });
    for (const auto& [id, channel] : channels_) stand_->channels.push_back(channel);
    std::ranges::copy_if(catalog.communicators, std::back_inserter(stand_->communicators),
                         &format::Communicator::context);
  }

  /// The collective that this site began last, if nothing has followed it on its communicator.
  std::optional<std::pair<uint32_t, uint32_t>> open_collective(uint32_t site) const {
    std::map<uint32_t, const format::Posting*> latest;
    for (const auto& [id, posting] : postings_) {
      const format::Posting*& known = latest[posting.context];
      if (known == nullptr || posting.sequence > known->sequence) known = &posting;
    }
    std::erase_if(latest, [&](const auto& each) { return each.second->site != site; });
    // One site may serve several communicators.
    if (latest.size() != 1) return std::nullopt;
    return std::pair(latest.begin()->first, latest.begin()->second->sequence);
  }

  void add_call(const ThreadStand& from, const format::Catalog& catalog,
                StandingThread& thread) const {
    const format::Name& name = catalog.name_of_site(from.site);
    if (name.id == 0) return;
    std::tie(thread.call, thread.domain, thread.role) = std::tie(name.text, name.domain, name.role);
    thread.where.call = thread.call;
    thread.peers.assign(from.awaited.begin(), from.awaited.end());
    std::tie(thread.group, thread.sent, thread.received) =
        std::tie(from.object, from.sent, from.received);
    if (name.domain != Domain::mpi) return;
    if (const auto group = catalog.groups.find(from.object); group != catalog.groups.end())
      thread.members = group->second;
    if (name.role == Role::collective) thread.context_and_sequence = open_collective(from.site);
  }

  double age_s(format::Time time) const {
    return time == 0 ? INFINITY : (1.0 * stand_->pulse.time - 1.0 * time) * 1e-9;
  }

  StandingThread thread_of(const ThreadStand& from, const ProcessContext& process) {
    const format::Catalog& catalog = process.catalog();
    StandingThread thread{.tid = from.tid,
                          .state = state_of_doing(from.doing),
                          .flags = from.flags,
                          .holder_tid = from.holder_tid};
    const auto number = std::ranges::find(catalog.threads, from.tid, &format::Thread::tid);
    thread.name = number != catalog.threads.end() ? "thread " + std::to_string(number->thread)
                                                  : "tid " + std::to_string(from.tid);
    add_call(from, catalog, thread);

    std::vector<Frame> stack;
    for (const uint32_t spot : from.spots) {
      const std::vector<Frame> frames = frames_of_spot(process, spot);
      stack.insert(stack.end(), frames.rbegin(), frames.rend());
    }
    const bool is_interpreted = std::ranges::count(stack, kPythonModule, &Frame::module) > 0;
    const bool is_worker = std::ranges::count(stack, kLoaderWorkerLoop, &Frame::function) > 0;
    stand_->is_loader_worker = stand_->is_loader_worker || is_worker;
    thread.is_in_loader = !is_worker && std::ranges::any_of(stack, [](const Frame& frame) {
      return is_loader_file(frame.file) && frame.function.ends_with("_get_data");
    });
    if (!stack.empty()) thread.flags &= ~ThreadStand::kIsUnsampled;
    const bool serves = serves_library(stack);
    thread.spins_for_library =
        serves || (is_in_thread_runtime(stack) && !thread.has(ThreadStand::kAdvancesInTeam));
    if (thread.spins_for_library) thread.flags &= ~ThreadStand::kComputes;
    const bool works = thread.has(ThreadStand::kComputes) || thread.has(ThreadStand::kMovesData);
    thread.idle_s = works ? 0 : serves ? INFINITY : age_s(from.worked);
    thread.quiet_s = thread.has(ThreadStand::kIsOftenWoken) ? 0 : age_s(from.woken);

    // A sample of a polling loop may lie anywhere in it.
    const bool is_old = thread.has(ThreadStand::kHasOldStack);
    if (!thread.call.empty() && (!is_interpreted || is_old)) {
      stack = frames_of_site(process, from.site);
    } else if (is_old) {
      stack.clear();
    }
    thread.where.stack = acting_part(stack);
    if (thread.where.stack.empty()) return thread;
    const Frame& top = thread.where.stack[0];
    std::tie(thread.where.function, thread.where.file, thread.where.line) =
        std::tie(top.function, top.file, top.line);
    thread.runs_program = is_interpreted || top.module.find(".so") == std::string::npos;
    return thread;
  }

  void publish_stand(const Rank& rank, bool is_rank, Result& result) {
    // A rank that ended within its first second has no pulse.
    if (!stand_ && !is_rank) return;
    result.standstill.is_known = result.standstill.is_known || stand_;
    ProcessStand stand = std::move(stand_).value_or(ProcessStand{});
    std::tie(stand.rank, stand.is_rank) = std::tie(rank, is_rank);
    result.standstill.stands.push_back(std::make_shared<ProcessStand>(std::move(stand)));
  }

  std::optional<ProcessStand> stand_;
  std::map<uint32_t, ThreadStand> threads_;
  std::map<uint32_t, format::Posting> postings_;
  std::map<uint32_t, format::Channel> channels_;
};

}  // namespace

std::unique_ptr<Extension> make_stand_extension() { return std::make_unique<StandExtension>(); }

}  // namespace lagline::analysis
