// File calls that are too many or too small, and turning numbers into the text of a file.
#include <set>

#include "analysis/domains/samples/waste/tell.h"

namespace lagline::analysis {
namespace {

/// Text is made for a stream, or in memory, where it may be meant for anything.
enum IoPart : uint8_t { kFileCalls = 1, kPrinting, kFormatting, kOtherWrites, kCheckpoint };
enum IoMark : uint8_t { kPrints = 1, kFormats = 2, kUsesFile = 4, kWrites = 8, kSaves = 16 };

uint8_t io_marks_of(const SeenFrame& frame) {
  const std::string_view name = frame.function;
  if (frame.is_python()) {
    if (name == "savetxt" || contains_any(frame.file, {"/logging/", "/pandas/io/formats/"}))
      return kPrints;
    if (contains_any(name, {"save", "Save"}) &&
        contains_any(frame.file, {"/torch/serialization", "/torch/distributed/checkpoint/",
                                  "/safetensors/", "/orbax/"}))
      return kSaves;
    return contains_any(frame.file, {"/json/encoder", "/gzip.py", "/yaml/emitter"}) ? kFormats : 0;
  }
  if (frame.is_libc()) {
    if (contains_any(name, {"sprintf", "snprintf", "strfrom"})) return kFormats;
    if (name.find("printf") != name.npos) return kPrints;
    if (name.ends_with("write") || name.ends_with("write64") || name.ends_with("writev"))
      return kWrites | kUsesFile;
    return contains_any(name, {"fopen", "fclose", "fflush", "fput", "_IO_putc", "fsync"})
               ? kUsesFile
               : 0;
  }
  if (frame.module.starts_with("libgfortran"))
    return name.find("write") != name.npos ? kFormats : 0;
  if (frame.module.starts_with("libz.")) return name.starts_with("deflate") ? kFormats : 0;
  const bool formats =
      name.starts_with("fmt::") || (frame.module.starts_with("libstdc++") &&
                                    contains_any(name, {"ostream", "num_put", "to_chars"}));
  return formats ? kFormats : 0;
}

uint8_t mark_io(SeenStack stack) {
  uint8_t marks = 0;
  for (const SeenFrame& frame : stack) marks |= io_marks_of(frame);
  return marks;
}

uint8_t io_part(const Sight& sight) {
  if (sight.is_marked(kSaves)) return kCheckpoint;
  if (sight.call != nullptr) {
    return sight.call->role == Role::io || sight.call->domain == Domain::io ? kFileCalls : 0;
  }
  if (sight.state == SampleState::file) return kFileCalls;
  if (!sight.is_on_core()) return 0;
  if (sight.is_marked(kWrites) && sight.has(SampleFlag::kAtSystemCall)) return kOtherWrites;
  if (sight.is_marked(kFormats)) return kFormatting;
  if (sight.is_marked(kPrints)) return kPrinting;
  return sight.is_marked(kUsesFile) ? kFileCalls : 0;
}

/// One way in which a job's file calls take time.
struct IoHabit {
  IoKind kind = IoKind::write;
  IoSum sum;
  std::string_view path;
  bool is_tiny = false;
};

/// The largest first. Reading what is needed once, in large pieces, is none.
std::vector<IoHabit> habits_of(const Result& result) {
  constexpr uint64_t kManySyncs = 8, kManyCalls = 200, kTinyBytes = 1024;
  constexpr double kLargeOutputShare = 0.1;
  const auto is_output = [](const FileUse& file) { return file.sums.of(IoKind::write).bytes > 0; };
  double output_s = 0;
  for (const FileFamily& each : result.io.families)
    output_s += is_output(each.use) ? each.use.slowest_s : 0;
  std::vector<IoHabit> habits;
  for (const FileFamily& family : result.io.families) {
    const FileUse& file = family.use;
    const IoSum& opens = file.sums.of(IoKind::open);
    for (size_t kind = 0; kind < format::kIoKinds; ++kind) {
      IoHabit habit{IoKind(kind), file.sums.kinds[kind], file.path};
      const IoSum& sum = habit.sum;
      habit.is_tiny = sum.count >= kManyCalls && sum.bytes < kTinyBytes * sum.count;
      const bool is_large_output = is_output(file) && output_s >= kLargeOutputShare * result.wall_s;
      const bool is_reopened = opens.count >= kManyCalls && opens.count >= 4 * family.files;
      const bool counts = habit.kind == IoKind::read ? habit.is_tiny || is_reopened
                          : habit.kind == IoKind::sync
                              ? sum.count >= kManySyncs || is_large_output
                              : habit.is_tiny || is_large_output || is_reopened;
      if (counts && sum.time_s > 0) habits.push_back(habit);
    }
  }
  std::ranges::stable_sort(habits, std::greater(),
                           [](const IoHabit& each) { return each.sum.time_s; });
  return habits;
}

/// The calls' times are known exactly. Samples miss the briefest sleeps and, without privilege,
/// have no stack for time in the kernel.
void fit_to_exact_times(SampledProcess& process, uint8_t kind) {
  struct Sampled {
    double in_calls_s = 0;
    double stackless_s = 0;
  };
  const auto is_in_call = [&](const KeptSample& sample) {
    return sample.in_call && process.source.calls[sample.call].is_io;
  };
  // Where calls are very short, it is only a guess whether a sample was in one.
  const auto is_write = [&](const KeptSample& sample) {
    return sample.waste == kind && sample.part == kOtherWrites;
  };
  std::map<uint16_t, Sampled> threads;
  for (const KeptSample& sample : process.samples) {
    threads[sample.thread].in_calls_s +=
        is_in_call(sample) || is_write(sample) ? sample.weight_s : 0;
    threads[sample.thread].stackless_s += sample.is_stackless() ? sample.weight_s : 0;
  }
  for (KeptSample& sample : process.samples) {
    const auto [in_calls_s, stackless_s] = threads[sample.thread];
    const SampledThread exact = process.source.thread(sample.thread);
    const double missing_s = exact.io_s / exact.wall_per_cpu - in_calls_s;
    if (missing_s <= 0) continue;
    if (sample.is_stackless()) {
      sample.weight_s *= std::min(1.0, missing_s / stackless_s);
      sample.waste = kind;
      sample.part = kFileCalls;
    } else if (is_in_call(sample) && sample.waste == kind) {
      sample.weight_s *= 1 + std::max(0.0, missing_s - stackless_s) / in_calls_s;
    }
  }
}

/// The interpreter's own frames are not kept, so a line of Python that is much in file calls is
/// taken to be all about them.
void add_python_lines(SampledProcess& process, uint8_t kind) {
  const CallTree& tree = process.tree;
  const ActingFrames acting(tree);
  std::map<uint32_t, uint32_t> lines;
  std::map<uint32_t, std::pair<double, double>> all_and_io_s;
  for (const KeptSample& sample : process.samples) {
    const auto [line, is_new] = lines.try_emplace(sample.node);
    if (is_new) {
      const std::vector<uint32_t> nodes = acting.of(sample.node);
      if (!nodes.empty() && frame_at(tree, nodes[0]).is_python()) line->second = nodes[0];
    }
    all_and_io_s[line->second].first += sample.weight_s;
    const bool is_call = sample.part == kFileCalls || sample.part == kOtherWrites;
    all_and_io_s[line->second].second += sample.waste == kind && is_call ? sample.weight_s : 0;
  }
  for (KeptSample& sample : process.samples) {
    const auto [all_s, io_s] = all_and_io_s[lines[sample.node]];
    if (lines[sample.node] == 0 || sample.waste != 0 || io_s < all_s / 3) continue;
    sample.waste = kind;
    sample.part = kFileCalls;
  }
}

void settle_io(SampledProcess& process, uint8_t kind, const Result& result) {
  constexpr double kMostFormattingPerByteS = 1e-6;
  const auto is_io = [&](const KeptSample& each) {
    return each.waste == kind || each.is_stackless();
  };
  if (std::ranges::none_of(process.samples, is_io)) return;
  fit_to_exact_times(process, kind);
  add_python_lines(process, kind);
  double all_s = 0, habits_s = 0, written = 0, formatting_s = 0, other_writes_s = 0, calls_s = 0;
  for (const FileFamily& family : result.io.families) {
    all_s += family.use.sums.time_s();
    written += family.use.sums.of(IoKind::write).bytes;
  }
  for (const IoHabit& habit : habits_of(result)) habits_s += habit.sum.time_s;
  for (const KeptSample& sample : process.samples) {
    formatting_s += sample.waste == kind && sample.part == kFormatting ? sample.weight_s : 0;
    calls_s += sample.waste == kind && sample.part == kFileCalls ? sample.weight_s : 0;
    other_writes_s += sample.waste == kind && sample.part == kOtherWrites ? sample.weight_s : 0;
  }
  const bool feeds_file =
      formatting_s <= written * kMostFormattingPerByteS || other_writes_s > formatting_s / 4;
  for (KeptSample& sample : process.samples) {
    if (sample.waste != kind) continue;
    if (sample.part == kFormatting && !feeds_file) sample.waste = 0;
    if (sample.part != kFileCalls) continue;
    const double share = other_writes_s > calls_s ? 1 : ratio(habits_s, all_s);
    if (share > 0) sample.weight_s *= share;
    if (share <= 0) sample.waste = 0;
  }
}

void tell_habit(const IoHabit& habit, const Result& result, Finding& finding) {
  const std::string count = count_text(habit.sum.count);
  const std::string each = bytes_text(ratio(habit.sum.bytes, habit.sum.count));
  const auto file =
      std::ranges::find(result.io.families, habit.path,
                        [](const FileFamily& of) -> std::string_view { return of.use.path; });
  const IoSums& sums = file->use.sums;
  const uint64_t opens = sums.of(IoKind::open).count;
  if (habit.kind == IoKind::sync) {
    finding.evidence = fmt::format("{} syncs of {}", count, habit.path);
    finding.advice =
        "Sync once for many records, or at the end. A crash then loses what came since.";
  } else if (habit.kind >= IoKind::open || 4 * opens >= habit.sum.count) {
    const bool opens_often = 4 * opens >= sums.of(IoKind::metadata).count / 4 && opens > 0;
    finding.evidence = opens_often
                           ? fmt::format("{} is opened {} times", habit.path, count_text(opens))
                           : fmt::format("{} calls such as stat or seek on {}", count, habit.path);
    finding.advice = opens_often ? "Open it once and keep it open, or use fewer and larger files."
                                 : "Ask once, and keep the answer.";
  } else if (habit.is_tiny) {
    const bool writes = habit.kind == IoKind::write;
    finding.evidence = fmt::format("{} {} of {} each {} {}", count, writes ? "writes" : "reads",
                                   each, writes ? "to" : "from", habit.path);
    finding.advice = writes ? "Buffer the output, and flush it seldom. A crash then loses what is "
                              "in the buffer."
                            : "Read through a buffer.";
  }
  if (!finding.advice.empty() && (habit.is_tiny || habit.kind >= IoKind::sync)) return;
  finding.evidence = fmt::format("{} go to or from {}", bytes_text(sums.bytes()), habit.path);
  finding.advice =
      "Write less often, or less. What is not written cannot be looked at or restarted from.";
}

/// The recorded path of the file call that took most time.
Where busiest_file_call(const Result& result) {
  const auto site = std::ranges::find(result.sites, Role::io, &Site::role);
  return site != result.sites.end() ? place_of_call(*site) : Where{};
}

/// A job that saves once, at its end, keeps what it was run for.
void tell_checkpoints(const WasteCase& found, Finding& finding) {
  std::vector<Held> saving = found.held;
  const std::optional<Loop>& loop = found.result.loop;
  std::erase_if(saving, [&](const Held& each) {
    return each.sample.part != kCheckpoint || (loop && each.sample.time_s > loop->end_s);
  });
  finding.lost_s = weight_of(saving);
  finding.where = place_of(saving);
  finding.evidence = "saving checkpoints takes " + amount_text(found);
  finding.advice =
      "Save less often, or copy the state and write it in the background. A crash then loses more "
      "work.";
}

/// The C library's own threads write for `aio_write`, and their calls are not intercepted.
bool is_queued_writing(std::vector<Held> held) {
  const double all_s = weight_of(held);
  std::erase_if(held, [](const Held& each) {
    const auto is_pwrite = [](const SeenFrame& frame) {
      return frame.is_libc() && contains_any(frame.function, {"pwrite"});
    };
    return each.sample.in_call || each.sample.thread == 0 ||
           std::ranges::none_of(stack_of(each), is_pwrite);
  });
  return weight_of(held) > all_s / 2;
}

void explain_io(const WasteCase& found, Finding& finding) {
  if (found.share_of(kCheckpoint) > 0.5) return tell_checkpoints(found, finding);
  const Result& result = found.result;
  const double text_share = found.share_of(kPrinting) + found.share_of(kFormatting);
  const std::vector<IoHabit> habits = habits_of(result);
  std::vector<Held> held = found.held;
  if (text_share > 0.5) {
    finding.evidence = "making text for output takes " + amount_text(found);
    const auto most = std::ranges::max_element(result.io.families, {}, [](const FileFamily& each) {
      return each.use.sums.of(IoKind::write).bytes;
    });
    if (most != result.io.families.end() && most->use.sums.of(IoKind::write).bytes > 0) {
      finding.evidence += fmt::format(
          "; {} went to {}", bytes_text(most->use.sums.of(IoKind::write).bytes), most->use.path);
    }
    finding.advice =
        "Write less often, or in a binary format. What is not written cannot be looked at later.";
  } else {
    // Fewer calls leave the text to be made.
    std::erase_if(held, [](const Held& each) {
      return each.sample.part == kPrinting || each.sample.part == kFormatting;
    });
    finding.lost_s = weight_of(held);
    if (is_queued_writing(held)) {
      finding.evidence = "the program waits for writes that it has queued with aio_write";
      finding.advice = "Go on working while they are under way, or queue fewer and larger ones.";
    } else if (habits.empty() || (found.share_of(kOtherWrites) > found.share_of(kFileCalls) &&
                                  habits.front().sum.time_s < finding.lost_s / 3)) {
      finding.evidence = "writes to a pipe or a terminal";
      finding.advice = "Buffer the output, and flush it seldom. It then shows later.";
    } else {
      tell_habit(habits.front(), result, finding);
    }
    finding.evidence += fmt::format(": {} in all", seconds_text(finding.lost_s));
  }
  finding.where = place_of(held);
  if (finding.where.function.empty()) finding.where = busiest_file_call(result);
  if (result.has_launcher && result.ranks.size() > 1 && finding.ranks.size() == 1) {
    finding.evidence += fmt::format("; rank {} does it for all, while they wait", finding.ranks[0]);
    finding.advice += " Or let each rank write its own part.";
  }
}

}  // namespace

extern const WasteKind kIoWaste = {
    {.name = "io", .cause = Cause::io, .settle = settle_io, .explain = explain_io},
    mark_io,
    io_part};

}  // namespace lagline::analysis
