#include "observer/stand_taker.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "format/hash.h"

namespace lagline::observer {
namespace {

using format::ThreadStand;

/// Reading every thread's stack takes milliseconds. Threads with numbers tell of a change sooner.
constexpr int64_t kLookPeriodNs = 5'000'000'000;

void add_activity(const ThreadActivity& activity, ThreadStand& stand) {
  stand.flags |= activity.flags;
  stand.worked = activity.works() ? 0 : activity.worked;
  stand.woken = (activity.flags & ThreadStand::kIsOftenWoken) != 0 ? 0 : activity.woken;
}

void add_call(const format::LiveThread& state, const ThreadActivity& activity, ThreadStand& stand) {
  add_activity(activity, stand);
  stand.site = activity.site;
  if (stand.site == 0) return;
  stand.object = state.object.get();
  if (state.peer.get() != format::kNoPeer) stand.awaited.push_back(state.peer.get());
  const uint32_t awaited = std::min<uint32_t>(state.awaited_count.acquire(), format::kMaxAwaited);
  for (uint32_t i = 0; i < awaited; ++i) stand.awaited.push_back(state.awaited[i].get());
  stand.sent = state.sent.of_site(stand.site);
  stand.received = state.received.of_site(stand.site);
}

void add_stack(const std::optional<TakenSample>& sample, ThreadStand& stand) {
  if (!sample) return;
  // Of a very deep stack, the outer frames are the program's.
  const std::span<const uint32_t> spots = sample->stack.spots;
  for (const uint32_t spot : spots.last(std::min(spots.size(), std::size(stand.spots.items))))
    stand.spots.push_back(spot);
}

/// Samples go by CPU time, so a thread that yields a crowded core may have had none `since` it
/// came to stand where it does. An interpreter's frames can be read at any time.
void add_running_stack(const WatchedThread& watched, Time since, Sampler& sampler,
                       ThreadStand& stand) {
  const std::optional<TakenSample>& latest = watched.sampler().telling_sample();
  if (latest && latest->is_in_runtime && (stand.flags & ThreadStand::kComputes) != 0)
    stand.worked = watched.sampler().last_outside_runtime();
  if (latest && latest->time >= since) return add_stack(latest, stand);
  if (sampler.has_interpreter()) {
    const std::optional<TakenSample> now = sampler.take_interpreted(stand.tid, Doing::running);
    if (now && now->stack.spots[0] != 0) return add_stack(now, stand);
  }
  add_stack(latest, stand);
  stand.flags |= ThreadStand::kHasOldStack;
}

/// `watched` may be null.
void add_whereabouts(int32_t pid, const WatchedThread* watched, Time since, Sampler& sampler,
                     ThreadStand& stand) {
  const std::optional<SleepState> sleep = read_sleep_state(pid, stand.tid);
  // One that only wakes briefly may have no sample, and is known by where it sleeps.
  const bool was_sampled = watched != nullptr && watched->sampler().telling_sample();
  if (!sleep || ((stand.flags & ThreadStand::kComputes) != 0 && was_sampled)) {
    if (watched != nullptr) add_running_stack(*watched, since, sampler, stand);
    return;
  }
  stand.doing = kind_of_sleep(pid, *sleep);
  stand.holder_tid = holder_of_mutex(pid, *sleep);
  if (sleep->call == SYS_futex && sleep->arguments[3] != 0) stand.flags |= ThreadStand::kIsTimed;
  if (reads_input(*sleep)) stand.flags |= ThreadStand::kReadsInput;
  if (sampler.pace().sleep_period_ns() > 0)
    add_stack(sampler.take_asleep(stand.tid, *sleep, perf_clock_ns()), stand);
}

}  // namespace

template <class Record>
void StandTaker::add_if_changed(format::Scribe& scribe, const Record& record) {
  uint8_t buffer[1024];
  format::Encoder encoder(buffer, sizeof buffer);
  encoder.add(record);
  const uint64_t hash =
      format::hash_text({reinterpret_cast<const char*>(encoder.data()), encoder.size()});
  if (std::exchange(written_[{Record::kType, record.id}], hash) != hash)
    scribe.add(format::Stream::catalog, record);
}

void StandTaker::follow_listeners(int32_t pid, Time now) {
  for (auto& [tid, listener] : listeners_) {
    const int64_t before = std::exchange(listener.wakings, wakings_of(pid, tid));
    const bool is_often = listener.wakings - before >= ThreadActivity::kManyWakings;
    listener.activity.flags = is_often ? ThreadStand::kIsOftenWoken : 0;
    if (is_often) listener.activity.woken = now;
  }
  std::erase_if(listeners_, [](const auto& each) { return each.second.wakings == 0; });
}

void StandTaker::add_listening(int32_t pid, ThreadStand& stand) {
  // One that is found awake may be on its way back to a socket.
  if (stand.doing != Doing::socket && stand.doing != Doing::events && stand.doing != Doing::running)
    return;
  const auto [known, is_new] = listeners_.try_emplace(stand.tid);
  if (is_new) known->second.wakings = wakings_of(pid, stand.tid);
  add_activity(known->second.activity, stand);
}

void StandTaker::add_threads(const format::Live& live, format::Scribe& scribe,
                             const ThreadWatch* threads, Sampler& sampler,
                             std::span<const ThreadActivity> activities) {
  const int32_t pid = live.process.pid;
  std::map<int32_t, uint32_t> numbers;
  std::vector<int32_t> tids;
  for (uint32_t number = 0; number < activities.size(); ++number) {
    const format::LiveThread& state = live.threads[number];
    if (!state.ended.get() && numbers.try_emplace(state.tid, number).second)
      tids.push_back(state.tid);
  }
  if (threads != nullptr) {
    for_each_number_in(process_file(pid, "task").c_str(), [&](int32_t tid) {
      if (!numbers.contains(tid)) tids.push_back(tid);
      return true;
    });
  }
  tids.resize(std::min(tids.size(), ThreadStand::kMostThreads));
  std::vector<ThreadStand> stands;
  for (uint32_t id = 0; id < std::max<uint32_t>(thread_count_, tids.size()); ++id) {
    ThreadStand& stand =
        stands.emplace_back(ThreadStand{.id = id, .tid = id < tids.size() ? tids[id] : 0});
    const auto number = numbers.find(stand.tid);
    const bool has_number = number != numbers.end();
    const ThreadActivity activity = has_number ? activities[number->second] : ThreadActivity{};
    if (has_number) add_call(live.threads[number->second], activity, stand);
    if (threads != nullptr && stand.tid != 0) {
      add_whereabouts(pid, has_number ? threads->thread(number->second) : nullptr, activity.since,
                      sampler, stand);
    }
    if (!has_number && stand.tid != 0) add_listening(pid, stand);
  }
  // Its threads vanish one by one. The run must keep where they stood before that.
  char buffer[1024];
  if (threads != nullptr && read_task(pid, pid, buffer).is_being_killed()) return;
  thread_count_ = tids.size();
  for (const ThreadStand& stand : stands) add_if_changed(scribe, stand);
}

void StandTaker::add_ledger(const format::Live& live, format::Scribe& scribe) {
  using format::LiveLedger;
  if (live.ledger_bytes < offsetof(LiveLedger, of_exchanges)) return;
  for (uint32_t id = 0; id < LiveLedger::kChannels; ++id) {
    if (live.ledger.channels[id].key != 0)
      add_if_changed(scribe, live.ledger.channels[id].read(id));
  }
  uint32_t id = 0;
  const auto add_postings = [&](const auto& all) {
    for (const auto& series : all) {
      for (format::Posting posting : series) {
        posting.id = id++;
        if (posting.sequence != 0 || written_.contains({posting.kType, posting.id}))
          add_if_changed(scribe, posting);
      }
    }
  };
  add_postings(live.ledger.of_mpi);
  if (live.ledger_bytes >= sizeof(LiveLedger)) add_postings(live.ledger.of_exchanges);
}

void StandTaker::take(const format::Live& live, format::Scribe& scribe, const ThreadWatch* threads,
                      Sampler& sampler, std::span<const ThreadActivity> activities, Time now) {
  follow_listeners(live.process.pid, now);
  uint64_t hash = 0;
  for (const auto& [tid, listener] : listeners_) hash = format::mix(hash, listener.activity.flags);
  for (const ThreadActivity& each : activities)
    hash = format::mix(hash, uint64_t{each.site} << 16 | each.flags);
  const int64_t now_ns = format::monotonic_ns();
  if (std::exchange(activities_hash_, hash) == hash && looked_ns_ != 0 &&
      now_ns - looked_ns_ < kLookPeriodNs) {
    return;
  }
  looked_ns_ = now_ns;
  add_threads(live, scribe, threads, sampler, activities);
  add_ledger(live, scribe);
}

}  // namespace lagline::observer
