// GPUs and their kernels.
#include <fmt/format.h>

#include <algorithm>

#include "views/report/report.h"

namespace lagline::views {
namespace {

using analysis::GpuKernel;
using analysis::GpuProfile;
using analysis::GpuSums;
using analysis::GpuUse;
using analysis::kLeastHostSamples;

/// Less idle time than this is not worth explaining.
constexpr double kNotableStarvedShare = 0.05;

/// Where kernels were mostly not timed, the share is an estimate or is unknown.
std::string gpu_share_text(const GpuUse& use, double part_s) {
  if (use.known_s() <= 0 || !use.kernels.known_time_s()) return "-";
  return (use.unseen_s > 0.01 * use.span_s ? "~" : "") + percent_text(part_s / use.known_s());
}

std::string host_doing_text(const analysis::Where& where) {
  std::string text = !where.call.empty()    ? "in " + where.call
                     : !where.after.empty() ? "computing after " + where.after
                                            : "elsewhere";
  return where.label.empty() || where.label == where.after ? text : text + ", in " + where.label;
}

struct HostShare {
  std::string doing;
  std::string function;
  double time_s = 0;
  uint64_t samples = 0;
};

/// Summed over ranks; with `by_function`, call sites are kept apart.
std::vector<HostShare> host_shares(const GpuProfile& gpu, bool by_function) {
  std::map<std::pair<std::string, std::string>, HostShare> merged;
  for (const GpuUse& use : gpu.devices) {
    for (const analysis::GpuHostActivity& host : use.host_while_starved) {
      const std::pair key(host_doing_text(host.where), by_function ? host.where.function : "");
      HostShare& share = merged[key];
      share = {key.first, key.second, share.time_s + host.time_s, share.samples + host.samples};
    }
  }
  std::vector<HostShare> shares;
  shares.reserve(merged.size());
  for (auto& [key, share] : merged) shares.push_back(std::move(share));
  std::ranges::stable_sort(shares, std::greater(), &HostShare::time_s);
  return shares;
}

GpuUse all_gpu_use(const GpuProfile& gpu) {
  GpuUse all;
  for (const GpuUse& use : gpu.devices) {
    all.span_s += use.span_s;
    all.busy_s += use.busy_s;
    all.queued_s += use.queued_s;
    all.starved_s += use.starved_s;
    all.unseen_s += use.unseen_s;
    all.stalled_s += use.stalled_s;
    all.skipped_s += use.skipped_s;
    all.communication_s += use.communication_s;
    all.kernels.add(use.kernels);
  }
  return all;
}

bool is_notably_starved(const GpuUse& all) {
  return all.kernels.known_time_s() && all.all_starved_s() > kNotableStarvedShare * all.known_s();
}

void add_gpu_time(const GpuSums& sums, Fields& row, const std::string& least = "") {
  row.add("count", kCount, sums.count, "How many", {.heading = "launches", .mark = least});
  row.add("time_s", kSeconds, sums.known_time_s(),
          "On the GPU, with an estimate for any that were not timed",
          {.mark = least + (sums.untimed > 0 ? "~" : "")});
}

void describe_stream(const analysis::GpuStreamUse& stream, Fields& row) {
  row.add("stream", kId, stream.stream, "CUPTI's number for it");
  row.add("count", kCount, stream.sums.count, "Its timed operations");
  row.add("time_s", kSeconds, stream.sums.time_s, "Their time");
  row.add("bytes", kAnyBytes, stream.sums.bytes, "What they moved");
}

void describe_host_activity(const analysis::GpuHostActivity& host, Fields& row) {
  const analysis::Where& where = host.where;
  row.add("call", kName, unless_empty(where.call), "The call that it was in");
  row.add("after", kName, unless_empty(where.after), "Or the one after which it computed");
  row.add("label", kName, unless_empty(where.label), "The innermost region");
  add_source({where.function, where.file, where.line}, row);
  row.add("time_s", kSeconds, known_if(host.samples >= kLeastHostSamples, host.time_s),
          "Null with under five samples");
  row.add("samples", kCount, host.samples, "Taken about 100 times a second");
}

void describe_device(const GpuUse& use, Fields& row) {
  row.add("rank", kId, use.rank, "The rank that used it");
  row.add("device", kId, use.device, "Its number in that rank");
  row.add("name", kName, unless_empty(use.name), "Its model",
          {.heading = "GPU", .text = fmt::format("{} {}", use.device, use.name)});
  row.add("uuid", kName, unless_empty(use.uuid), "Its UUID");
  row.add("arch", kWord, known_if(use.sm != 0, fmt::format("sm_{}", use.sm)), "Such as `sm_90`");
  row.add("span_s", kSeconds, use.span_s,
          "From its first timed operation to its last: `busy_s`, `idle_s` and `unseen_s`");
  row.add("busy_s", kSeconds, use.busy_s, "With work under way");
  row.add("idle_s", kSeconds, use.queued_s + use.starved_s, "The sum of the next two");
  row.add("queued_s", kSeconds, use.queued_s, "Idle with work submitted");
  row.add("starved_s", kSeconds, use.starved_s, "Waiting for the host, outside `unseen_s`");
  row.add("unseen_s", kSeconds, use.unseen_s, "Kernels were not timed, or CUPTI was handed over");
  row.add("communication_s", kSeconds, use.communication_s, "Busy with only NCCL");
  row.add("handed_over_s", kSeconds, use.handed_over_s.value_or(0), "Another tool had CUPTI");
  for (const auto& [key, member] :
       {std::pair("kernels", &GpuUse::kernels), std::pair("copies", &GpuUse::copies),
        std::pair("memsets", &GpuUse::memsets)}) {
    row.object(key, "Its operations of this kind", [&sums = use.*member](Fields& part) {
      add_gpu_time(sums, part);
      part.add("bytes", kBytes, sums.bytes, "What they moved");
      part.add("untimed", kCount, sums.untimed, "Those that were only counted");
    });
  }
  row.add("peak_memory_bytes", kBytes, use.peak_memory_bytes, "The most memory in use");
  row.add("counters_rank", kId, use.counters_rank, "The rank that read this GPU's counters");
  row.add("counted_s", kSeconds, known_if(use.counters_rank == use.rank, use.counted_s),
          "How long they ran, if this rank read them");
  row.list("streams", "Most time first", {use.streams, describe_stream});
  row.list("host_while_starved", "Where the launching threads stood while it waited for them",
           {use.host_while_starved, describe_host_activity});

  for (const auto& [key, part_s] :
       {std::pair("busy", use.with_skipped_s(use.busy_s)),
        std::pair("in NCCL", use.communication_s), std::pair("awaits host", use.all_starved_s()),
        std::pair("gaps", use.with_skipped_s(use.queued_s))}) {
    row.show(key, kShare, part_s / use.known_s(), {.text = gpu_share_text(use, part_s)});
  }
  const Look least{.mark = use.handed_over_s ? ">=" : ""};
  row.show("kernels", kCount, use.kernels.count, least);
  row.show("copied", kBytes, use.copies.bytes, least);
  row.show("streams", kCount, use.streams.size());
  const int reader = use.counters_rank.value_or(use.rank);
  row.show("note", kName,
           reader == use.rank ? "" : fmt::format("its counters were read by rank {}", reader));
}

void describe_devices(const GpuProfile& gpu, Fields& report) {
  const Table devices(gpu.devices, describe_device);
  report.list("devices", "Each rank's [GPUs](cuda.md)", devices);
  const bool communicates =
      std::ranges::any_of(gpu.devices, [](const GpuUse& use) { return use.communication_s > 0; });
  report.exhibit(
      devices,
      {.title = "GPUs",
       .columns = {"rank", "name", "busy", communicates ? "in NCCL" : "", "awaits host", "gaps",
                   "kernels", "copied", communicates ? "" : "streams"},
       .details = {"note"},
       .notes = {
           std::string("gaps: idle between operations that the host had already submitted") +
           (communicates ? "; in NCCL: the part of busy with nothing but communication" : "")}});

  const GpuUse all = all_gpu_use(gpu);
  if (!is_notably_starved(all) || !gpu.idle.empty()) return;
  const Table shares(host_shares(gpu, true), [&](const HostShare& share, Fields& row) {
    row.show("share", kShare, share.time_s / all.all_starved_s());
    row.show("doing", kName, share.doing);
    row.show("called from", kName, share.function);
    row.hidden = share.samples < kLeastHostSamples;
  });
  report.exhibit(shares, {.title = "What the host did while a GPU waited for it (sampled)",
                          .columns = {"share", "doing", "called from"},
                          .most = 6});
}

std::string kernel_details_text(const GpuKernel& kernel) {
  std::vector<std::string> parts;
  if (!kernel.lines.empty()) parts.push_back("from " + frame_text(kernel.lines.front().frame));
  if (kernel.code) {
    parts.push_back(fmt::format("{} ({})", file_name(kernel.code->library), kernel.code->arch));
  }
  if (kernel.registers) parts.push_back(fmt::format("{} registers", *kernel.registers));
  const uint64_t shared = kernel.static_shared_bytes.value_or(0) + kernel.dynamic_shared_bytes;
  if (shared > 0) parts.push_back(bytes_text(shared) + " shared");
  if (kernel.local_bytes.value_or(0) > 0)
    parts.push_back(bytes_text(*kernel.local_bytes) + " local");
  if (!kernel.labels.empty()) {
    const auto most = std::ranges::max_element(kernel.labels, {}, [](const auto& entry) {
      return std::pair(entry.second.time_s, entry.second.count);
    });
    const size_t others = kernel.labels.size() - 1;
    parts.push_back("in " + most->first + (others > 0 ? fmt::format(" and {} more", others) : ""));
  }
  return joined(parts, ", ");
}

/// With `partial`, another tool had CUPTI for a while.
void describe_kernel(const GpuKernel& kernel, bool partial, Fields& row) {
  const analysis::GpuCode code = kernel.code.value_or(analysis::GpuCode{});
  const analysis::Frame launch{kernel.launched_at.function, kernel.launched_at.file,
                               kernel.launched_at.line};
  const auto describe_range = [](const auto& entry, Fields& each) {
    each.add("label", kName, entry.first, "The innermost range, region or Kokkos kernel");
    add_gpu_time(entry.second, each);
  };
  const auto describe_line = [](const analysis::KernelLine& line, Fields& each) {
    add_source(line.frame, each);
    each.add("time_s", kSeconds, line.time_s, "Its share, from a sample of the launches");
  };
  row.add("name", kName, kernel.name, "Demangled");
  row.add("short_name", kName, kernel.short_name, "Without scopes and most arguments",
          {.heading = "kernel"});
  row.add("symbol", kName, kernel.symbol, "As in its file");
  row.add("ranks", kRanks, kernel.ranks, "The ranks that launched it");
  row.add("communication", kFlag, kernel.communication, "Whether it is NCCL's");
  add_gpu_time(kernel.sums, row, partial ? ">=" : "");
  row.add("untimed", kCount, kernel.sums.untimed, "Launches that were only counted");
  row.list("labels", "By what lay around the launch", {entries_of(kernel.labels), describe_range});
  row.list("lines", "The lines of Python that launched it, most time first",
           {kernel.lines, describe_line});
  row.object("launched_at",
             "The first of those, if there are any. Otherwise this, as the next eight, is of the "
             "geometry that took most time.",
             [&](Fields& place) { add_source(launch, place); });
  row.add("grid", kId, kernel.grid, "Blocks in x, y and z");
  row.add("block", kId, kernel.block, "Threads in x, y and z");
  row.add("registers", kCount, kernel.registers, "For each thread");
  row.add("static_shared_bytes", kBytes, kernel.static_shared_bytes, "For each block");
  row.add("dynamic_shared_bytes", kBytes, kernel.dynamic_shared_bytes, "For each block");
  row.add("local_bytes", kBytes, kernel.local_bytes, "For each thread: arrays, spills and stack");
  row.add("occupancy", kShare, kernel.occupancy, "Theoretical");
  row.add("occupancy_limit", kName, unless_empty(kernel.occupancy_limit),
          "`warps`, `registers`, `shared memory`, `blocks` or `barriers`");
  row.add("library", kName, unless_empty(code.library), "The file that holds its code");
  row.add("arch", kName, unless_empty(code.arch), "Such as `sm_90a`, or `compute_75` for PTX");
  row.add("jit", kFlag, known_if(kernel.code.has_value(), code.jit), "Compiled by the driver");
  row.add("library_unknown", kName, unless_empty(kernel.code_unknown), "Why those three are null");
  row.add("partial", kFlag, true, "Only after a handover: figures are lower bounds",
          {.absent = !partial});
  row.show("details", kName, kernel_details_text(kernel));
}

void describe_idle_charge(const analysis::GpuIdleCharge& charge, Fields& row) {
  row.add("cause", kWord, charge.cause, "One of the [kinds of waste](waste.md#the-kinds)");
  add_source(charge.frame, row);
  row.add("time_s", kSeconds, charge.time_s, "Sampled, and summed over ranks");
  row.show("where", kName,
           full_text({charge.frame.function, charge.frame.file, charge.frame.line}));
}

}  // namespace

std::optional<double> starved_share_of_steps(const Result& result) {
  if (!result.loop || !result.loop->is_training) return std::nullopt;
  double starved_s = 0, span_s = 0;
  for (const GpuUse& use : result.gpu.devices) {
    starved_s += use.starved_in_steps_s.value_or(0);
    span_s += use.starved_in_steps_s ? result.loop->end_s - result.loop->start_s : 0;
  }
  return span_s > 0 ? std::optional(std::min(starved_s / span_s, 1.0)) : std::nullopt;
}

void describe_gpus(const Result& result, Fields& report) {
  const GpuProfile& gpu = result.gpu;
  describe_devices(gpu, report);
  const Table idle(gpu.idle, describe_idle_charge);
  report.list(
      "gpu_idle",
      "What the first thread did while its GPU [waited for it](training.md#why-the-gpu-waits)",
      idle);
  if (is_notably_starved(all_gpu_use(gpu))) {
    report.exhibit(idle, {.title = "Why the GPU waited for its host",
                          .columns = {"time_s", "cause", "where"},
                          .most = 8});
  }
  const Table kernels(gpu.kernels, [&](const GpuKernel& kernel, Fields& row) {
    describe_kernel(kernel, !gpu.handovers.empty(), row);
  });
  report.list("kernels", "GPU kernels, summed over ranks, most time first", kernels);
  report.exhibit(kernels, {.title = "GPU kernels (occupancy is theoretical)",
                           .columns = {"time_s", "short_name", "count", "occupancy"},
                           .details = {"details"},
                           .most = 10});
}

bool write_gpu_phases(const Result& result, TextWriter& out) {
  constexpr size_t kMostPhases = 4;
  std::map<std::string, double> functions_s;
  double all_s = 0;
  for (const GpuKernel& kernel : result.gpu.kernels) {
    if (kernel.communication) continue;
    all_s += kernel.sums.time_s;
    for (const analysis::KernelLine& line : kernel.lines)
      functions_s[line.is_backward ? "backward" : line.frame.function] += line.time_s;
  }
  std::multimap<double, std::string, std::greater<>> by_time;
  for (const auto& [function, time_s] : functions_s) by_time.emplace(time_s, function);
  std::vector<std::string> parts;
  for (const auto& [time_s, function] : by_time) {
    if (parts.size() < kMostPhases && time_s >= all_s / 50)
      parts.push_back(
          fmt::format("{} {}", shorten(printable(function), 40), percent_text(time_s / all_s)));
  }
  if (parts.empty() || starved_share_of_steps(result).value_or(1) > 0.5) return false;
  out.paragraph("time on the GPU: " + joined(parts, ", "), 2, Style::plain, 2);
  return true;
}

void write_gpu_summary(const Result& result, TextWriter& out) {
  const GpuProfile& gpu = result.gpu;
  if (gpu.devices.empty()) return;
  const GpuUse all = all_gpu_use(gpu);
  std::string line = gpu.handovers.empty() ? "GPU: " : "GPU: at least ";
  line += counted(all.kernels.count, "kernel");
  if (all.known_s() <= 0 || !all.kernels.known_time_s()) return out.paragraph(line + ", not timed");
  if (const auto share = starved_share_of_steps(result)) {
    line +=
        fmt::format("; in the steps it waits for its host {} of the time", percent_text(*share));
    const double steps_s = (result.loop->end_s - result.loop->start_s) * gpu.devices.size();
    if (all.communication_s > 0)
      line += ", and for NCCL " + percent_text(std::min(1.0, all.communication_s / steps_s));
    return out.paragraph(line, 2, Style::plain, 2);
  }
  line += " within " + seconds_text(all.span_s / gpu.devices.size());
  line += ", busy " + gpu_share_text(all, all.with_skipped_s(all.busy_s));
  if (all.communication_s > 0) line += " (NCCL " + gpu_share_text(all, all.communication_s) + ")";
  line += ", waiting for the host " + gpu_share_text(all, all.all_starved_s());
  const std::vector<HostShare> shares = host_shares(gpu, false);
  // A script's calls say nothing of what it does between them.
  if (is_notably_starved(all) && result.python.threads.empty() && !shares.empty() &&
      shares[0].samples >= kLeastHostSamples && shares[0].time_s > all.all_starved_s() / 2) {
    line += ", which was mostly " + shorten(printable(shares[0].doing), 60);
  }
  out.paragraph(line, 2, Style::plain, 2);
}

}  // namespace lagline::views
