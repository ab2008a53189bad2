// The JSON report. docs/json.md describes its keys.
#include <fmt/format.h>

#include <cmath>

#include "views/hosts.h"
#include "views/json_fields.h"
#include "views/report.h"
#include "views/sections.h"
#include "views/thread_report.h"

namespace lagline::views {
namespace {

using analysis::Result;

constexpr int kSchema = 1;

void put_time(const analysis::TimeSplit& time, JsonWriter& json) {
  json.field("compute_s", time.compute_s).field("communication_s", time.communication_s);
  json.field("sync_s", time.sync_s).field("io_s", time.io_s).field("setup_s", time.setup_s);
  json.field("gpu_calls_s", time.gpu_calls_s);
}

void put_spread(const analysis::RankSpread& spread, JsonWriter& json) {
  json.field("ranks", spread.ranks).field("max_rank", spread.max_rank).field("max_s", spread.max_s);
}

void put_ranks(const Result& result, JsonWriter& json) {
  json.rows("ranks", result.ranks, [&](const analysis::Rank& rank) {
    json.field("rank", rank.rank).field("host", rank.host).field("pid", rank.pid);
    json.field("step", rank.step).field("executable", rank.executable);
    json.field("start_s", rank.start_s).field("wall_s", rank.wall_s).field("ended", rank.ended);
    json.text_or_null("stopped_in", rank.stopped_in ? rank.stopped_in->name : "");
    if (const auto& call = rank.stopped_in) {
      json.field("stopped_since_s", call->since_s).field("waits_for", call->awaited);
      write_where(call->where, json);
    }
    json.field("peak_rss_bytes", rank.peak_rss_bytes);
    put_time(rank.time, json);
    json.field("preempted_s", rank.preempted_s).field("speed_probe_ns", rank.mean_probe_ns);
  });
  json.field("missing_ranks", result.missing_ranks).field("awaited_ranks", result.awaited_ranks);
  json.field("deadlocked_ranks", result.deadlocked_ranks);
  json.field("other_processes", result.other_processes);
}

void put_variance(const Result& result, JsonWriter& json) {
  json.rows("incidents", result.incidents, [&](const analysis::Incident& incident) {
    json.field("start_s", incident.start_s).field("end_s", incident.end_s);
    json.field("ranks", incident.ranks).field("victims", incident.victims);
    json.field("cause", name_of(incident.cause)).field("lost_s", incident.lost_s);
    json.field("excess_s", incident.excess_s).field("step", incident.step);
    json.field("hosts", incident.hosts).field("whole_hosts", incident.whole_hosts);
    json.field("lanes", incident.lanes);
    write_thread_names("threads", incident.threads, json);
    write_thread_names("victim_threads", incident.victim_threads, json);
    write_where(incident.where, json);
    json.key("breakdown").object([&] {
      for (size_t cause = 0; cause < analysis::kCauses; ++cause) {
        const double lost_s = incident.breakdown[cause];
        if (lost_s > 0) json.field(analysis::kCauseNames[cause], lost_s);
      }
    });
    json.field("evidence", fmt::format("{}", fmt::join(incident.evidence, "; ")));
    json.field("advice", incident.advice);
  });
  json.rows("findings", result.findings, [&](const analysis::Finding& finding) {
    json.field("kind", finding.kind).field("ranks", finding.ranks).field("lost_s", finding.lost_s);
    if (finding.period_s) json.field("period_s", *finding.period_s);
    write_where(finding.where, json);
    json.field("evidence", finding.evidence).field("advice", finding.advice);
  });
}

void put_profile(const Result& result, JsonWriter& json) {
  json.rows("calls", result.calls, [&](const analysis::Call& call) {
    write_domain(call.domain, json.field("rank", call.rank));
    json.field("name", call.name).field("count", call.count);
    json.field("time_s", call.has_time() ? call.time_s : NAN);
    if (call.untimed > 0) json.field("estimated", true);
    json.field("bytes", call.bytes);
  });
  json.rows("messages", result.messages, [&](const analysis::Message& message) {
    json.field("from", message.from).field("to", message.to);
    json.field("count", message.count).field("bytes", message.bytes);
  });
  json.rows("sites", result.sites, [&](const analysis::Site& site) {
    write_domain(site.domain, json);
    write_fragments(site.calls, json.field("name", site.name));
    put_spread(site.spread, json.field("bytes", site.bytes));
    write_path(site.path, json);
  });
  json.rows("edges", result.edges, [&](const analysis::Edge& edge) {
    write_fragments(edge.gaps, json.field("from", edge.from).field("to", edge.to));
    put_spread(edge.spread, json);
    write_where(edge.where, json);
  });
  json.rows("threads", result.threads, [&](const analysis::Thread& thread) {
    json.field("rank", thread.rank).field("thread", thread.thread).field("tid", thread.tid);
    json.field("name", thread.name).field("affinity", thread.affinity).field("calls", thread.calls);
    put_time(thread.time, json);
    json.field("preempted_s", thread.preempted_s).field("blocked_s", thread.blocked_s);
  });
  json.rows("counters", result.counters, [&](const analysis::Counter& counter) {
    json.field("rank", counter.rank).field("device", counter.device);
    json.field("name", counter.name).field("value", counter.value);
  });
}

void put_waits(const analysis::WaitAnalysis& waits, JsonWriter& json) {
  json.rows("wait_states", waits.states, [&](const analysis::WaitState& state) {
    json.field("rank", state.rank).field("transfer_s", state.transfer_s);
    json.field("late_sender_s", state.late_sender_s)
        .field("late_receiver_s", state.late_receiver_s);
    json.field("collective_wait_s", state.collective_wait_s);
  });
  json.rows("wait_chains", waits.chains, [&](const analysis::WaitChain& chain) {
    json.field("rank", chain.rank).field("direct_s", chain.direct_s);
    json.field("indirect_s", chain.indirect_s).field("length", chain.length);
    write_where(chain.where, json.field("victims", chain.victims).field("site", chain.site));
  });
  json.field("unmatched_transfers", waits.unmatched);
}

void put_efficiency(const std::optional<analysis::Efficiency>& efficiency, JsonWriter& json) {
  json.key("efficiency").object([&] {
    const analysis::Efficiency pop = efficiency.value_or(analysis::Efficiency{NAN, NAN, NAN});
    json.field("parallel", pop.parallel).field("load_balance", pop.load_balance);
    json.field("communication", pop.communication);
  });
}

}  // namespace

void write_document(const Result& result, JsonWriter& json) {
  json.object([&] {
    json.field("schema", kSchema).field("complete", result.complete());
    json.field("problems", result.problems).field("running", result.running);
    json.field("program", result.program).field("traced", result.traced);
    json.field("start_unix_s", result.start_unix_s).field("wall_s", result.wall_s);
    json.field("undisturbed_s", result.undisturbed_s).field("coverage", result.coverage);
    put_efficiency(result.efficiency, json);
    json.key("time").object([&] { put_time(result.time, json); });
    put_variance(result, json);
    put_ranks(result, json);
    write_hosts(result, json);
    put_profile(result, json);
    if (result.waits) put_waits(*result.waits, json);
    write_extension_keys(result, json);
    json.rows("sources", result.sources, [&](const analysis::Source& source) {
      json.field("name", source.name).field("active", source.active);
      json.text_or_null("reason", source.reason);
    });
    json.field("notes", result.notes);
  });
}

void write_json(const Result& result, std::FILE* out) {
  JsonWriter json(out);
  write_document(result, json);
}

}  // namespace lagline::views
