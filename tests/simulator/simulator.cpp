#include "simulator/simulator.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "format/hash.h"
#include "format/manifest.h"
#include "format/run.h"
#include "simulator/rank.h"

namespace lagline::simulator {
namespace {

using format::CellKind;
using format::Envelope;
using format::TransferKind;

constexpr uint64_t kMessageBytes = 9000;
constexpr double kTransferS = 50e-6;
constexpr double kLocalCallS = 1e-6;
constexpr double kWriteS = 0.005;
constexpr double kSetUpS = 0.05;

class Simulation {
 public:
  Simulation(const Job& job, const std::filesystem::path& folder)
      : job_(job), steps_(job.seconds / job.step_s) {
    for (int rank = 0; rank < job.ranks; ++rank) {
      const Rank& first = ranks_.emplace_back(job, rank, folder);
      for (int thread = 1; thread < job.threads; ++thread) helpers_.emplace_back(first, thread);
    }
  }

  double run() {
    if (job_.pattern == Job::silent) return work_silently();
    for (int rank = 0; job_.before_init_s > 0 && rank < job_.ranks; ++rank) {
      ranks_[rank].call(kFirstPhase + job_.phases, ranks_[rank].now() + kLocalCallS);
      if (rank == 1) ranks_[rank].compute(job_.before_init_s);
    }
    const double begun_s = latest() + kSetUpS;
    for (Rank& rank : ranks_) rank.call(kInit, begun_s);
    if (job_.late_s > 0) {
      ranks_.at(1).compute(job_.late_s);
      reduce(UINT32_MAX);
    }
    for (int site = 0; site < job_.setup_sites; ++site) {
      for (Rank& rank : ranks_)
        rank.call(kFirstPhase + job_.phases + site, rank.now() + kLocalCallS);
    }
    if (job_.pattern == Job::workers) hand_out_tasks();
    for (uint32_t step = 0; job_.pattern != Job::workers && step < steps_; ++step) {
      if (job_.hung_rank >= 0 && step == steps_ / 2) return hang();
      if (job_.pattern == Job::pipeline || job_.pattern == Job::stages) {
        job_.pattern == Job::pipeline ? pass_along(step) : pass_batch(step);
        continue;
      }
      for (int rank = 0; rank < job_.ranks; ++rank) work(rank, step);
      if (job_.pattern == Job::halo) exchange_halos(step);
      if (job_.pattern == Job::collective) reduce(step);
      if (job_.serial_s > 0) work_serially();
      for (int rank = 0; job_.pattern == Job::apart && rank < job_.ranks; ++rank) {
        ranks_[rank].call(kIsend, ranks_[rank].now() + kLocalCallS, {.bytes = bytes_from(rank)});
      }
    }
    const double end_s = latest() + kSetUpS;
    for (Rank& helper : helpers_) helper.exit();
    for (Rank& rank : ranks_) {
      rank.call(kFinalize, end_s);
      rank.exit();
    }
    return end_s;
  }

 private:
  double latest() const {
    double latest_s = 0;
    for (const Rank& rank : ranks_) latest_s = std::max(latest_s, rank.now());
    return latest_s;
  }

  double work_silently() {
    for (Rank& rank : ranks_) {
      rank.compute(job_.seconds);
      rank.exit();
    }
    return latest();
  }

  void work(int number, uint32_t step) {
    if (job_.threads == 1) return work_on(ranks_[number], number, 0, step);
    std::vector<Rank*> team = {&ranks_[number]};
    for (int i = 1; i < job_.threads; ++i) {
      team.push_back(&helpers_[number * (job_.threads - 1) + i - 1]);
    }
    const auto meet = [&](uint32_t site) {
      const double end_s = std::ranges::max(team, {}, &Rank::now)->now() + kLocalCallS;
      for (Rank* thread : team) thread->call(site, end_s);
    };
    team[0]->compute(job_.lone_thread_s);
    meet(kFork);
    for (int thread = 0; thread < job_.threads; ++thread)
      work_on(*team[thread], number, thread, step);
    meet(kJoin);
  }

  void work_on(Rank& rank, int number, int thread, uint32_t step) {
    const int lane = number + thread * job_.ranks;
    const uint64_t hash = format::mix(format::mix(format::mix(1, job_.seed), lane), step);
    const double chance = (format::mix(hash, 0) >> 40) / double{1 << 23} - 1;
    double work_s = job_.step_s * (1 + job_.jitter * chance) * (1 + job_.growth * step / steps_);
    // Mostly slow, so that it does not average out.
    if (job_.swing > 0)
      work_s *= std::exp2(job_.swing * (std::abs(std::fmod(3.0 * step / steps_, 2) - 1) * 2 - 1));
    if (step % job_.ranks == static_cast<uint32_t>(number)) work_s *= 1 + job_.rotating;
    const uint64_t lot = format::mix(format::mix(format::mix(2, job_.seed), step), 0) >> 24;
    if (lot % 4096 < 4096 * job_.stall_share &&
        lot / 4096 % (job_.ranks * job_.threads) == static_cast<uint64_t>(lane)) {
      job_.stalls_sleep ? rank.sleep(job_.stall_s) : rank.compute(job_.stall_s);
    }
    const auto is_due = [&](int every) { return every > 0 && (step + 1) % every == 0; };
    if (is_due(job_.heavy_every) && (job_.heavy_rank < 0 || job_.heavy_rank == number))
      work_s *= 10;

    if (thread == 1 && (job_.uneven_rank < 0 || job_.uneven_rank == number)) {
      work_s *= 1 + job_.uneven_threads;
    }
    if (job_.gpu) return rank.run_kernel(work_s);

    if (!job_.label.empty()) rank.call(kRegion, 0, {CellKind::region_begin});
    for (int phase = 0; phase < job_.phases; ++phase) {
      rank.compute(work_s / (job_.phases + 1));
      rank.call(kFirstPhase + phase, rank.now() + kLocalCallS / 20);
    }
    rank.compute(work_s / (job_.phases + 1));
    if (!job_.label.empty()) rank.call(kRegion, 0, {CellKind::region_end});
    if (is_due(job_.write_every)) {
      const double slower = rank.strength(Fault::disk, rank.now());
      rank.call(kWrite, rank.now() + kWriteS * (1 + slower), {.bytes = 1 << 20});
    }
  }

  uint64_t bytes_from(int rank) const {
    return kMessageBytes * (1 + ranks_[rank].strength(Fault::bytes, ranks_[rank].now()));
  }

  double transfer_s(int from, int to, double time_s) const {
    return kTransferS * (1 + std::max(ranks_[from].strength(Fault::link, time_s),
                                      ranks_[to].strength(Fault::link, time_s)));
  }

  Envelope envelope(TransferKind kind, int rank, int peer, uint32_t sequence, uint64_t bytes,
                    double posted_s) const {
    return {kind, peer, kWorld, kWorld, 0, sequence, bytes, ranks_[rank].instant(posted_s)};
  }

  std::vector<int> neighbours(int rank) const {
    std::vector<int> peers;
    if (rank > 0) peers.push_back(rank - 1);
    if (rank + 1 < job_.ranks) peers.push_back(rank + 1);
    return peers;
  }

  void exchange_halos(uint32_t step) {
    const bool eager = job_.eager && step > 0;
    std::vector<std::pair<double, uint64_t>> sent(job_.ranks);
    for (int number = 0; number < job_.ranks; ++number) {
      Rank& rank = ranks_[number];
      sent[number] = {rank.now(), bytes_from(number)};
      for (const int peer : neighbours(number)) {
        const uint64_t bytes = sent[number].second;
        const Envelope side = envelope(TransferKind::send, number, peer, step, bytes, rank.now());
        rank.call(kIsend, rank.now() + kLocalCallS,
                  {.kind = CellKind::send,
                   .peer = peer,
                   .bytes = bytes,
                   .transfers = {&side, eager ? 1U : 0U}});
      }
    }
    std::vector<Envelope> transfers;
    for (int number = 0; number < job_.ranks; ++number) {
      const auto [posted_s, bytes] = sent[number];
      double end_s = ranks_[number].now() + kLocalCallS;
      transfers.clear();
      for (const int peer : neighbours(number)) {
        const double ready_s = std::max(posted_s, sent[peer].first);
        end_s = std::max(end_s, ready_s + transfer_s(peer, number, ready_s));
        if (!eager)
          transfers.push_back(envelope(TransferKind::send, number, peer, step, bytes, posted_s));
        transfers.push_back(
            envelope(TransferKind::receive, number, peer, step, sent[peer].second, posted_s));
      }
      ranks_[number].call(kWaitall, end_s, {.peer = format::kSeveralPeers, .transfers = transfers});
    }
  }

  void reduce(uint32_t step) {
    const double ready_s = latest();
    double longest_s = 0;
    for (int rank = 0; rank < job_.ranks; ++rank)
      longest_s = std::max(longest_s, transfer_s(rank, rank, ready_s));
    for (int rank = 0; rank < job_.ranks; ++rank) {
      const uint64_t bytes = bytes_from(rank);
      const Envelope side[] = {envelope(TransferKind::collective, rank, format::kNoPeer, step,
                                        bytes, ranks_[rank].now())};
      ranks_[rank].call(kAllreduce, ready_s + longest_s, {.bytes = bytes, .transfers = side});
    }
  }

  /// A send that waits for its receive.
  void transfer(int from, int to) {
    const uint32_t sequence = sequences_[{from, to}]++;
    const uint64_t bytes = bytes_from(from);
    const double ready_s = std::max(ranks_[from].now(), ranks_[to].now());
    const double end_s = ready_s + transfer_s(from, to, ready_s);
    const Envelope send[] = {
        envelope(TransferKind::send, from, to, sequence, bytes, ranks_[from].now())};
    const Envelope receive[] = {
        envelope(TransferKind::receive, to, from, sequence, bytes, ranks_[to].now())};
    const auto is_master = [&](int rank) { return job_.pattern == Job::workers && rank == 0; };
    ranks_[from].call(is_master(from) ? kMasterSend : kSend, end_s,
                      {CellKind::send, to, bytes, send});
    ranks_[to].call(is_master(to) ? kMasterRecv : kRecv, end_s,
                    {CellKind::call, from, bytes, receive});
  }

  void pass_along(uint32_t step) {
    for (int rank = 0; rank < job_.ranks; ++rank) {
      if (rank > 0) transfer(rank - 1, rank);
      work(rank, step);
    }
  }

  /// Sends do not wait here, and all ranks meet after every eighth batch.
  void pass_batch(uint32_t batch) {
    double sent_s = 0;
    for (int number = 0; number < job_.ranks; ++number) {
      Rank& rank = ranks_[number];
      if (number > 0)
        rank.call(kRecv, std::max(rank.now(), sent_s) + kTransferS, {.peer = number - 1});
      work(number, batch);
      sent_s = rank.now();
      const bool is_last = number + 1 == job_.ranks;
      rank.call(kIsend, sent_s + kLocalCallS, {.peer = is_last ? format::kNoPeer : number + 1});
    }
    if (batch % 8 == 7) reduce(batch);
  }

  void work_serially() {
    ranks_[0].compute(job_.serial_s);
    const double end_s = latest() + kTransferS;
    for (Rank& rank : ranks_) rank.call(kBcast, end_s);
  }

  void hand_out_tasks() {
    const auto earlier = [](const Rank& a, const Rank& b) { return a.now() < b.now(); };
    for (uint32_t task = 0; task < steps_ * (job_.ranks - 1); ++task) {
      const int worker =
          std::min_element(ranks_.begin() + 1, ranks_.end(), earlier) - ranks_.begin();
      transfer(worker, 0);
      transfer(0, worker);
      work(worker, task);
    }
  }

  /// Every other rank stops in the call that waits towards the hung one.
  double hang() {
    const double end_s = latest() + 3;
    for (int rank = 0; rank < job_.ranks; ++rank) {
      const uint32_t site = job_.pattern == Job::collective ? kAllreduce : kWaitall;
      ranks_[rank].kill(end_s, rank == job_.hung_rank ? 0 : site,
                        {rank < job_.hung_rank ? rank + 1 : rank - 1});
    }
    return end_s;
  }

  const Job& job_;
  uint32_t steps_;
  /// The first thread of each rank, and their further threads by rank.
  std::deque<Rank> ranks_;
  std::deque<Rank> helpers_;
  std::map<std::pair<int, int>, uint32_t> sequences_;
};

}  // namespace

double simulate(const Job& job, const std::filesystem::path& folder) {
  if (!folder.empty()) {
    const std::string key = "simulated:" + std::to_string(format::random_token());
    format::create_run(folder, {.job = key, .program = "solver", .start_unix_ns = kStartUnixNs});
    format::SymbolTable symbols = program_symbols(job);
    symbols.set_covered_files(job.ranks);
    symbols.save(format::new_symbol_file(folder));
  }
  return Simulation(job, folder).run();
}

}  // namespace lagline::simulator
