#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "views/gpu_report.h"
#include "views/words.h"

namespace lagline::views {
namespace {

using analysis::GpuKernel;
using analysis::GpuProfile;
using analysis::GpuSums;
using analysis::GpuUse;
using analysis::kLeastHostSamples;

/// Less idle time than this is not worth explaining.
constexpr double kNotableStarvedShare = 0.05;

std::string gpu_time_text(const GpuSums& sums) {
  if (!sums.known_time_s()) return "-";
  return (sums.untimed > 0 ? "~" : "") + seconds_text(sums.time_s);
}

/// Where kernels were mostly not timed, the share is an estimate or is unknown.
std::string gpu_share_text(const GpuUse& use, double part_s) {
  if (use.seen_s() <= 0 || !use.kernels.known_time_s()) return "-";
  return (use.unseen_s > 0.01 * use.span_s ? "~" : "") + percent_text(part_s / use.seen_s());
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
    all.communication_s += use.communication_s;
    all.kernels.add(use.kernels);
  }
  return all;
}

bool is_notably_starved(const GpuUse& all) {
  return all.kernels.known_time_s() && all.starved_s > kNotableStarvedShare * all.seen_s();
}

void write_gpu_devices(const GpuProfile& gpu, TextWriter& out) {
  std::vector<Row> rows;
  for (const GpuUse& use : gpu.devices) {
    const std::string least = use.handed_over_s ? ">=" : "";
    Row row{{std::to_string(use.rank), fmt::format("{} {}", use.device, use.name),
             gpu_share_text(use, use.busy_s), gpu_share_text(use, use.starved_s),
             gpu_share_text(use, use.queued_s), least + count_text(use.kernels.count),
             least + bytes_text(use.copies.bytes), std::to_string(use.streams.size())}};
    if (use.counters_rank && *use.counters_rank != use.rank) {
      row.details.push_back(fmt::format("its counters were read by rank {}", *use.counters_rank));
    }
    rows.push_back(std::move(row));
  }
  out.heading("GPUs (starved: waiting for the host; queued: idle with work submitted)");
  out.table({{"rank"},
             {"GPU", Column::name},
             {"busy"},
             {"starved"},
             {"queued"},
             {"kernels"},
             {"copied"},
             {"streams"}},
            std::move(rows));
}

void write_gpu_host(const GpuProfile& gpu, TextWriter& out) {
  const GpuUse all = all_gpu_use(gpu);
  std::vector<Row> rows;
  for (const HostShare& share : host_shares(gpu, true)) {
    if (share.samples < kLeastHostSamples) continue;
    rows.push_back({{percent_text(share.time_s / all.starved_s), share.doing, share.function}});
  }
  if (rows.empty() || !is_notably_starved(all)) return;
  out.heading("What the host did while a GPU waited for it (sampled)");
  out.table({{"share"}, {"doing", Column::name}, {"called from", Column::name}}, std::move(rows),
            6);
}

std::string kernel_details_text(const GpuKernel& kernel) {
  std::vector<std::string> parts;
  if (kernel.code) {
    const std::string& path = kernel.code->library;
    parts.push_back(fmt::format("{} ({})", path.substr(path.rfind('/') + 1), kernel.code->arch));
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
  return fmt::format("{}", fmt::join(parts, ", "));
}

void write_gpu_kernels(const GpuProfile& gpu, TextWriter& out) {
  const std::string least = gpu.handovers.empty() ? "" : ">=";
  std::vector<Row> rows;
  for (const GpuKernel& kernel : gpu.kernels) {
    Row row{{(kernel.sums.known_time_s() ? least : "") + gpu_time_text(kernel.sums), kernel.name,
             least + count_text(kernel.sums.count),
             kernel.occupancy ? percent_text(*kernel.occupancy) : "-"}};
    if (std::string details = kernel_details_text(kernel); !details.empty()) {
      row.details.push_back(std::move(details));
    }
    rows.push_back(std::move(row));
  }
  if (rows.empty()) return;
  out.heading("GPU kernels (occupancy is theoretical)");
  out.table({{"time"}, {"kernel", Column::name}, {"launches"}, {"occupancy"}}, std::move(rows), 10);
}

void write_gpu_nccl(const GpuProfile& gpu, TextWriter& out) {
  std::vector<Row> rows;
  for (const analysis::NcclUse& use : gpu.nccl) {
    rows.push_back(
        {{use.operation, use.communicator != 0 ? fmt::format("{:08x}", use.communicator) : "-",
          ranges_text(use.ranks), count_text(use.sums.count), bytes_text(use.sums.bytes)}});
  }
  if (rows.empty()) return;
  out.heading("NCCL");
  out.table({{"operation", Column::word},
             {"communicator", Column::word},
             {"ranks", Column::name},
             {"calls"},
             {"bytes"}},
            std::move(rows));
}

}  // namespace

void write_gpu_summary(const GpuProfile& gpu, TextWriter& out) {
  if (gpu.devices.empty()) return;
  const GpuUse all = all_gpu_use(gpu);
  std::string line = fmt::format("GPU: {}{} kernel{}", gpu.handovers.empty() ? "" : "at least ",
                                 count_text(all.kernels.count), all.kernels.count == 1 ? "" : "s");
  if (all.seen_s() <= 0 || !all.kernels.known_time_s()) return out.paragraph(line + ", not timed");
  line += " within " + seconds_text(all.span_s / gpu.devices.size());
  line += ", busy " + gpu_share_text(all, all.busy_s);
  if (all.communication_s > 0) line += " (NCCL " + gpu_share_text(all, all.communication_s) + ")";
  line += ", waiting for the host " + gpu_share_text(all, all.starved_s);
  const std::vector<HostShare> shares = host_shares(gpu, false);
  if (is_notably_starved(all) && !shares.empty() && shares[0].samples >= kLeastHostSamples &&
      shares[0].time_s > all.starved_s / 2) {
    line += ", which was mostly " + shorten(printable(shares[0].doing), 60);
  }
  out.paragraph(line, 2, Style::plain, 2);
}

void write_gpu_sections(const GpuProfile& gpu, TextWriter& out) {
  if (!gpu.devices.empty()) write_gpu_devices(gpu, out);
  write_gpu_host(gpu, out);
  write_gpu_kernels(gpu, out);
  write_gpu_nccl(gpu, out);
}

}  // namespace lagline::views
