// Why the run was slow. verdict.cpp words the same for the first screen.
#include <algorithm>

#include "analysis/derived/overview.h"
#include "views/report/report.h"

namespace lagline::views {
namespace {

constexpr std::string_view kAtMost = "The gain if the culprits spent no time at all in that code";

void describe_thread_name(const analysis::ThreadName& thread, Fields& row) {
  row.add("rank", kId, thread.rank, "Its rank");
  row.add("thread", kId, thread.thread, "Its number in `threads[]`");
  row.add("tid", kId, thread.tid, "The kernel's id");
  row.add("name", kName, thread.name, "The thread's name");
}

void describe_incident(const analysis::Incident& incident, Fields& row) {
  row.add("start_s", kSeconds, incident.start_s, "When it began");
  row.add("end_s", kSeconds, incident.end_s, "When it ended");
  row.add("ranks", kRanks, incident.ranks, "The culprits");
  row.add("victims", kRanks, incident.victims, "The ranks that only waited");
  row.add("cause", kWord, name_of(incident.cause), "One of the [causes](report.md#causes)");
  row.add("lost_s", kSeconds, incident.lost_s, "What the job gains without it");
  row.add("evidence", kName, joined(incident.evidence, "; "), "What shows it");
  row.show("clauses", kName, incident.evidence);
  add_where(incident.where, row);
  row.add("excess_s", kSeconds, incident.excess_s, "What the slowest culprit lost itself");
  row.add("step", kId, incident.step, "The launch, from 0");
  row.add("hosts", kName, incident.hosts, "The culprits' hosts");
  row.add("whole_hosts", kFlag, incident.whole_hosts, "Whether all ranks on them slowed together");
  row.add("lanes", kName, incident.lanes, "What was slow, such as `thread 2` or `GPU 0`");
  row.list("threads", "The [slow threads](threads.md#blame-and-cost)",
           {incident.threads, describe_thread_name});
  row.list("victim_threads", "Those of the same rank that waited",
           {incident.victim_threads, describe_thread_name});
  row.object("breakdown", "`lost_s` by cause. A cause with no part is absent.", [&](Fields& parts) {
    for (size_t cause = 0; cause < analysis::kCauses; ++cause) {
      const double lost_s = incident.breakdown[cause];
      parts.add(analysis::kCauseNames[cause], kSeconds, lost_s, "", {.absent = !(lost_s > 0)});
    }
  });
  row.add("advice", kName, incident.advice, "What to do");
  row.add("at_most_s", kSeconds, incident.at_most_s, kAtMost);
}

void describe_finding(const analysis::Finding& finding, Fields& row) {
  row.add("kind", kWord, finding.kind, "One of the [findings](report.md#findings)");
  row.add("ranks", kRanks, finding.ranks, "The ranks that it is about");
  row.add("lost_s", kSeconds, finding.lost_s, "What the job gains if the advice is followed");
  row.add("evidence", kName, finding.evidence, "What shows it");
  row.add("advice", kName, finding.advice, "What to do");
  add_where(finding.where, row);
  row.add("period_s", kSeconds, finding.period_s, "Only for `periodic-noise`",
          {.absent = !finding.period_s});
  row.add("at_most_s", kSeconds, finding.at_most_s, kAtMost);
  row.add("start_s", kSeconds, finding.start_s, "When it began; absent if it holds all along",
          {.absent = !finding.start_s});
  row.add("end_s", kSeconds, finding.end_s, "When it ended; absent likewise",
          {.absent = !finding.end_s});
  row.add("step", kId, finding.step, "The launch, from 0");
  row.add("threads", kRanks, finding.threads,
          "If it is about the threads of one rank: their numbers");
  row.add("in_turn", kFlag, finding.is_in_turn,
          "Whether it is not the same ranks or threads each time");
}

void describe_wait_state(const analysis::WaitState& state, Fields& row) {
  row.add("rank", kId, state.rank, "The rank that waited");
  row.add("transfer_s", kSeconds, state.transfer_s, "While both sides were ready");
  row.add("late_sender_s", kSeconds, state.late_sender_s, "For a send that had not begun");
  row.add("late_receiver_s", kSeconds, state.late_receiver_s, "For a receive that had not begun");
  row.add("collective_wait_s", kSeconds, state.collective_wait_s, "For members of a collective",
          {.heading = "wait at collective"});
}

void describe_wait_chain(const analysis::WaitChain& chain, Fields& row) {
  row.add("rank", kId, chain.rank, "The rank that began it", {.heading = "on rank"});
  row.add("direct_s", kSeconds, chain.direct_s, "Waiting for that rank, summed over `victims`");
  row.add("indirect_s", kSeconds, chain.indirect_s, "Waiting for a rank that it had delayed",
          {.heading = "passed on"});
  row.show("waiting", kSeconds, chain.direct_s + chain.indirect_s);
  row.add("length", kId, chain.length, "The most ranks that one delay passed through",
          {.heading = "longest chain"});
  row.add("victims", kRanks, chain.victims, "Who waited", {.heading = "ranks that waited"});
  row.add("site", kId, chain.site, "The call that it reached late, as an index into `sites`");
  add_where(chain.where, row);
}

}  // namespace

void describe_losses(const Result& result, Fields& report) {
  report.list("incidents",
              "Stretches of time in which some ranks held up the job, largest loss first",
              {result.incidents, describe_incident});
  report.list("findings", "What the program or its set-up wastes, largest loss first",
              {result.findings, describe_finding});
  report.object(
      "account",
      "`wall_s` in [parts that add up to it](report.md#the-account), in seconds by their names",
      [&](Fields& parts) {
        for (const auto& [name, time_s] : result.account.parts())
          parts.add(name, kSeconds, time_s, "");
      });
}

void describe_waits(const Result& result, Fields& report) {
  const analysis::WaitAnalysis none;
  const analysis::WaitAnalysis& waits = result.waits ? *result.waits : none;
  const Look traced{.absent = !result.waits};
  const Table chains(waits.chains, describe_wait_chain);
  report.list("wait_states", "With `--trace`: each rank's time in messages and collectives",
              {waits.states, describe_wait_state}, traced);
  report.list("wait_chains", "With `--trace`: the 100 places at which most waiting began", chains,
              traced);
  report.add("unmatched_transfers", kCount, waits.unmatched,
             "With `--trace`: transfers whose other side is in no trace", traced);
  if (waits.states.empty()) return;

  const std::string unmatched = count_text(waits.unmatched) +
                                " transfers have no other side in the trace, and count as transfer";
  report.exhibit(
      {std::vector{analysis::total_waits(waits)}, describe_wait_state},
      {.title = "Wait states, summed over ranks",
       .columns = {"transfer_s", "late_sender_s", "late_receiver_s", "collective_wait_s"},
       .notes = {waits.unmatched > 0 ? unmatched : ""}});
  report.exhibit(chains, {.title = "Where the waiting began",
                          .columns = {"waiting", "rank", "indirect_s", "length", "victims"},
                          .details = {"place"},
                          .most = 5});
}

}  // namespace lagline::views
