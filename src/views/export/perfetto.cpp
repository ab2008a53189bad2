// Perfetto's protobuf trace: a sequence of TracePackets, each a track or an event on one.
#include <fmt/format.h>

#include <cmath>
#include <protozero/pbf_writer.hpp>

#include "format/hash.h"
#include "views/base/words.h"
#include "views/export/series.h"
#include "views/export/timeline.h"

namespace lagline::views {
namespace {

using Proto = protozero::pbf_writer;

// The field numbers of perfetto_trace.proto.
namespace packet {
enum : uint32_t { kInTrace = 1, kTime = 8, kSequence = 10, kEvent = 11, kInterned = 12 };
enum : uint32_t { kFlags = 13, kTrack = 60, kStateCleared = 1, kNeedsState = 2 };
}  // namespace packet
namespace track {
enum : uint32_t { kUuid = 1, kName = 2, kProcess = 3, kThread = 4, kParent = 5, kCounter = 8 };
enum : uint32_t { kPid = 1, kTid = 2, kThreadName = 5, kProcessName = 6, kUnitName = 6 };
}  // namespace track
namespace event {
enum : uint32_t { kCategoryId = 3, kAnnotation = 4, kType = 9, kNameId = 10, kTrack = 11 };
enum : uint32_t { kName = 23, kValue = 44, kFlow = 47, kFlowEnd = 48 };
enum Type : uint32_t { kBegin = 1, kEnd = 2, kCounter = 4 };
}  // namespace event
namespace annotation {
enum : uint32_t { kNameId = 1, kUnsigned = 3, kTextId = 17 };
}
namespace interned {
enum Table : uint32_t { kCategories = 1, kNames = 2, kAnnotationNames = 3, kTexts = 29 };
enum : uint32_t { kId = 1, kText = 2 };
}  // namespace interned

class PerfettoFile {
 public:
  explicit PerfettoFile(std::FILE* out) : out_(out) {
    add_packet([](Proto& proto) { proto.add_uint32(packet::kFlags, packet::kStateCleared); });
  }

  /// Returns the track's id. `describe` adds to its TrackDescriptor.
  uint64_t add_track(uint64_t parent, auto&& describe) {
    add_packet([&](Proto& proto) {
      Proto descriptor(proto, packet::kTrack);
      descriptor.add_uint64(track::kUuid, ++tracks_);
      if (parent != 0) descriptor.add_uint64(track::kParent, parent);
      describe(descriptor);
    });
    return tracks_;
  }

  uint64_t add_named_track(uint64_t parent, const std::string& name, const char* unit = nullptr) {
    return add_track(parent, [&](Proto& descriptor) {
      descriptor.add_string(track::kName, name);
      if (unit != nullptr) Proto(descriptor, track::kCounter).add_string(track::kUnitName, unit);
    });
  }

  /// `describe` adds to the TrackEvent, and may intern text.
  void add_event(uint64_t on, event::Type type, int64_t ns, auto&& describe) {
    add_packet([&](Proto& proto) {
      proto.add_uint64(packet::kTime, ns);
      proto.add_uint32(packet::kFlags, packet::kNeedsState);
      {
        Proto fields(proto, packet::kEvent);
        fields.add_uint32(event::kType, type);
        fields.add_uint64(event::kTrack, on);
        describe(fields);
      }
      if (!new_texts_.empty()) proto.add_message(packet::kInterned, new_texts_);
      new_texts_.clear();
    });
  }

  void add_value(uint64_t on, int64_t ns, double value) {
    add_event(on, event::kCounter, ns, [&](Proto& to) { to.add_double(event::kValue, value); });
  }

  uint64_t intern(interned::Table table, std::string_view text) {
    auto& ids = texts_[table];
    if (const auto known = ids.find(text); known != ids.end()) return known->second;
    const uint64_t id = ids.size() + 1;
    ids.emplace(text, id);
    Proto data(new_texts_);
    Proto entry(data, table);
    entry.add_uint64(interned::kId, id);
    entry.add_string(interned::kText, text.data(), text.size());
    return id;
  }

  void annotate(Proto& fields, std::string_view name, uint32_t field, uint64_t value) {
    Proto entry(fields, event::kAnnotation);
    entry.add_uint64(annotation::kNameId, intern(interned::kAnnotationNames, name));
    entry.add_uint64(field, value);
  }

  void annotate(Proto& fields, std::string_view name, std::string_view text) {
    if (!text.empty()) annotate(fields, name, annotation::kTextId, intern(interned::kTexts, text));
  }

 private:
  void add_packet(auto&& describe) {
    bytes_.clear();
    {
      Proto trace(bytes_);
      Proto proto(trace, packet::kInTrace);
      proto.add_uint32(packet::kSequence, 1);
      describe(proto);
    }
    std::fwrite(bytes_.data(), 1, bytes_.size(), out_);
  }

  std::FILE* out_;
  std::string bytes_;
  std::string new_texts_;
  uint64_t tracks_ = 0;
  std::map<uint32_t, std::map<std::string, uint64_t, std::less<>>> texts_;
};

/// The same on both sides of a message.
uint64_t flow_id(const analysis::Rank& rank, const format::Envelope& message) {
  const bool sends = message.kind == format::TransferKind::send;
  uint64_t id = 1;
  for (const int64_t part : {int64_t{rank.step}, int64_t{sends ? rank.rank : message.peer},
                             int64_t{sends ? message.peer : rank.rank}, int64_t{message.context},
                             int64_t{message.tag}, int64_t{message.sequence}}) {
    id = format::mix(id, part);
  }
  return id;
}

/// Ranks on different hosts may share a pid, so processes and threads get new numbers.
class PerfettoRank {
 public:
  PerfettoRank(PerfettoFile& file, const Export& job, RankTimeline& timeline, size_t row)
      : file_(file), job_(job), timeline_(timeline), row_(row) {
    const analysis::Rank& rank = timeline.rank();
    process_ = file.add_track(0, [&](Proto& descriptor) {
      Proto process(descriptor, track::kProcess);
      process.add_int32(track::kPid, static_cast<int32_t>(row + 1));
      process.add_string(track::kProcessName,
                         fmt::format("rank {} ({})", rank.rank, printable(rank.host)));
    });
  }

  void add_lanes(int32_t& last_tid) {
    std::map<uint32_t, uint64_t> tracks;
    timeline_.walk([&](const TimelineLane& lane, const Moment& moment) {
      uint64_t& on = tracks[lane.number];
      if (on == 0) on = add_lane(lane, ++last_tid);
      if (moment.kind != Moment::leave) {
        file_.add_event(on, event::kBegin, moment.begin_ns,
                        [&](Proto& fields) { describe_begin(moment, fields); });
      }
      if (moment.kind == Moment::enter) return;
      // An arrow must end after it starts, so it ends with the call that receives.
      file_.add_event(on, event::kEnd, moment.end_ns, [&](Proto& fields) {
        add_flows(moment.completed, format::TransferKind::receive, event::kFlowEnd, fields);
      });
    });
  }

  /// Each thread's sampled stacks as slices. A frame lasts while the samples in a row have it.
  void add_samples() {
    const analysis::SampleProfile& profile = job_.result.samples;
    if (!profile.has_stacks || row_ >= profile.ranks.size()) return;
    std::map<uint16_t, SampleTrack> tracks;
    for (const analysis::KeptSample& sample : profile.ranks[row_].kept) {
      // It stands for the time before it, which is longer than its weight if it lost its core.
      const int64_t end_ns = std::llround(1e9 * sample.time_s);
      const int64_t earliest_ns = end_ns - std::llround(1.5e9 * sample.weight_s);
      if (!job_.selection.overlaps(earliest_ns, end_ns)) continue;
      SampleTrack& track = tracks[sample.thread];
      if (track.id == 0) {
        track.id =
            file_.add_named_track(process_, fmt::format("samples of thread {}", sample.thread));
      }
      if (earliest_ns > track.end_ns) change_stack(track, 0);
      track.end_ns = std::max(track.end_ns, job_.selection.clip(earliest_ns));
      change_stack(track, sample.node);
      track.end_ns = std::max(track.end_ns, job_.selection.clip(end_ns));
    }
    for (auto& [thread, track] : tracks) change_stack(track, 0);
  }

  void add_counters() {
    std::map<std::string, uint64_t> tracks;
    walk_series(job_, row_, timeline_.file(), [&](const SeriesValue& point) {
      uint64_t& on = tracks[point.name];
      if (on == 0) on = file_.add_named_track(process_, point.name, point.unit);
      file_.add_value(on, point.ns, point.value);
    });
  }

 private:
  struct SampleTrack {
    uint64_t id = 0;
    int64_t end_ns = 0;
    /// The functions of the open slices, outermost first.
    std::vector<uint64_t> open;
  };

  void change_stack(SampleTrack& track, uint32_t node) {
    const analysis::CallTree& tree = job_.result.samples.tree;
    std::vector<uint32_t> path;
    for (; node != 0; node = tree.nodes()[node].parent) path.push_back(node);
    size_t same = 0;
    for (; same < track.open.size() && !path.empty(); ++same, path.pop_back()) {
      if (track.open[same] != tree.entry_at(path.back()).function_key()) break;
    }
    for (; track.open.size() > same; track.open.pop_back()) {
      file_.add_event(track.id, event::kEnd, track.end_ns, [](Proto&) {});
    }
    for (; !path.empty(); path.pop_back()) {
      track.open.push_back(tree.entry_at(path.back()).function_key());
      file_.add_event(track.id, event::kBegin, track.end_ns, [&](Proto& fields) {
        const std::string name = printable(tree.name_at(path.back()));
        fields.add_uint64(event::kNameId, file_.intern(interned::kNames, name));
        fields.add_uint64(event::kCategoryId, file_.intern(interned::kCategories, "sample"));
      });
    }
  }

  uint64_t add_lane(const TimelineLane& lane, int32_t tid) {
    if (lane.gpu) return file_.add_named_track(process_, lane.name);
    return file_.add_track(process_, [&](Proto& descriptor) {
      Proto thread(descriptor, track::kThread);
      thread.add_int32(track::kPid, static_cast<int32_t>(row_ + 1));
      thread.add_int32(track::kTid, tid);
      thread.add_string(track::kThreadName, lane.name);
    });
  }

  void describe_begin(const Moment& moment, Proto& fields) {
    const auto domain = static_cast<int>(timeline_.catalog().names[moment.name].domain);
    fields.add_uint64(event::kNameId, file_.intern(interned::kNames, timeline_.name(moment.name)));
    fields.add_uint64(event::kCategoryId,
                      file_.intern(interned::kCategories, format::kDomainNames[domain]));
    if (moment.bytes > 0) file_.annotate(fields, "bytes", annotation::kUnsigned, moment.bytes);
    if (moment.count > 1) file_.annotate(fields, "calls", annotation::kUnsigned, moment.count);
    const auto [caller, is_new] = callers_.try_emplace(moment.site);
    if (is_new) caller->second = timeline_.caller(moment.site);
    file_.annotate(fields, "called from", caller->second);
    add_flows(moment.started, format::TransferKind::send, event::kFlow, fields);
  }

  void add_flows(const std::vector<Operation>& operations, format::TransferKind kind,
                 uint32_t field, Proto& fields) const {
    for (const Operation& operation : operations) {
      if (operation.envelope.kind != kind || !job_.selection.has(operation.envelope.peer)) continue;
      fields.add_fixed64(field, flow_id(timeline_.rank(), operation.envelope));
    }
  }

  PerfettoFile& file_;
  const Export& job_;
  RankTimeline& timeline_;
  size_t row_;
  uint64_t process_;
  std::map<uint32_t, std::string> callers_;
};

/// Losses may overlap, so each has a track. The viewer merges tracks of one name.
void add_incident_tracks(PerfettoFile& file, const Export& job) {
  const auto add = [&](const auto& loss, double start_s, double end_s, std::string_view why,
                       const std::string& evidence) {
    const int64_t begin_ns = std::llround(1e9 * start_s);
    const int64_t end_ns = std::llround(1e9 * end_s);
    if (!job.selection.overlaps(begin_ns, end_ns)) return;
    const uint64_t on = file.add_named_track(0, "incidents");
    file.add_event(on, event::kBegin, job.selection.clip(begin_ns), [&](Proto& fields) {
      fields.add_string(event::kName, fmt::format("{}: {}", why, ranks_text(loss.ranks)));
      file.annotate(fields, "lost", seconds_text(loss.lost_s));
      file.annotate(fields, "where", printable(full_text(loss.where)));
      file.annotate(fields, "evidence", printable(evidence));
    });
    file.add_event(on, event::kEnd, job.selection.clip(end_ns), [](Proto&) {});
  };
  for (const analysis::Incident& each : job.result.incidents) {
    add(each, each.start_s, each.end_s, name_of(each.cause), joined(each.evidence, "; "));
  }
  for (const analysis::Finding& each : job.result.findings) {
    if (each.start_s && each.end_s) add(each, *each.start_s, *each.end_s, each.kind, each.evidence);
  }
}

}  // namespace

void write_perfetto(const Export& job, std::FILE* out) {
  PerfettoFile file(out);
  add_incident_tracks(file, job);
  auto last_tid = static_cast<int32_t>(job.result.ranks.size());
  for_each_timeline(job, [&](RankTimeline& timeline, size_t row) {
    PerfettoRank rank(file, job, timeline, row);
    rank.add_lanes(last_tid);
    rank.add_samples();
    rank.add_counters();
  });
}

}  // namespace lagline::views
