#include <fmt/format.h>

#include "views/gpu_report.h"

namespace lagline::views {
namespace {

using analysis::GpuSums;

void write_gpu_sums(const GpuSums& sums, JsonWriter& json) {
  json.field("count", sums.count).field("time_s", sums.known_time_s()).field("bytes", sums.bytes);
  json.field("untimed", sums.untimed);
}

void write_gpu_place(const analysis::Where& where, JsonWriter& json) {
  json.text_or_null("function", where.function).text_or_null("file", where.file);
  json.field("line", where.line != 0 ? std::optional(where.line) : std::nullopt);
}

void write_gpu_use(const analysis::GpuUse& use, JsonWriter& json) {
  json.field("rank", use.rank).field("device", use.device);
  json.text_or_null("name", use.name).text_or_null("uuid", use.uuid);
  json.text_or_null("arch", use.sm != 0 ? fmt::format("sm_{}", use.sm) : "");
  json.field("span_s", use.span_s).field("busy_s", use.busy_s);
  json.field("idle_s", use.queued_s + use.starved_s);
  json.field("queued_s", use.queued_s).field("starved_s", use.starved_s);
  json.field("unseen_s", use.unseen_s).field("communication_s", use.communication_s);
  json.field("handed_over_s", use.handed_over_s.value_or(0));
  json.key("kernels").object([&] { write_gpu_sums(use.kernels, json); });
  json.key("copies").object([&] { write_gpu_sums(use.copies, json); });
  json.key("memsets").object([&] { write_gpu_sums(use.memsets, json); });
  json.field("peak_memory_bytes", use.peak_memory_bytes);
  json.field("counters_rank", use.counters_rank);
  json.field("counted_s",
             use.counters_rank == use.rank ? std::optional(use.counted_s) : std::nullopt);
  json.rows("streams", use.streams, [&](const analysis::GpuStreamUse& stream) {
    json.field("stream", stream.stream).field("count", stream.sums.count);
    json.field("time_s", stream.sums.time_s).field("bytes", stream.sums.bytes);
  });
  json.rows("host_while_starved", use.host_while_starved,
            [&](const analysis::GpuHostActivity& host) {
              json.text_or_null("call", host.where.call).text_or_null("after", host.where.after);
              json.text_or_null("label", host.where.label);
              write_gpu_place(host.where, json);
              const bool known = host.samples >= analysis::kLeastHostSamples;
              json.field("time_s", known ? std::optional(host.time_s) : std::nullopt);
              json.field("samples", host.samples);
            });
}

void write_gpu_kernel(const analysis::GpuKernel& kernel, JsonWriter& json) {
  json.field("name", kernel.name).field("symbol", kernel.symbol).field("ranks", kernel.ranks);
  json.field("communication", kernel.communication).field("count", kernel.sums.count);
  json.field("time_s", kernel.sums.known_time_s()).field("untimed", kernel.sums.untimed);
  json.rows("labels", kernel.labels, [&](const auto& entry) {
    json.field("label", entry.first).field("count", entry.second.count);
    json.field("time_s", entry.second.known_time_s());
  });
  json.key("launched_at").object([&] { write_gpu_place(kernel.launched_at, json); });
  json.field("grid", std::vector(kernel.grid.begin(), kernel.grid.end()));
  json.field("block", std::vector(kernel.block.begin(), kernel.block.end()));
  json.field("registers", kernel.registers)
      .field("static_shared_bytes", kernel.static_shared_bytes);
  json.field("dynamic_shared_bytes", kernel.dynamic_shared_bytes);
  json.field("local_bytes", kernel.local_bytes).field("occupancy", kernel.occupancy);
  json.text_or_null("occupancy_limit", kernel.occupancy_limit);
  const analysis::GpuCode code = kernel.code.value_or(analysis::GpuCode{});
  json.text_or_null("library", code.library).text_or_null("arch", code.arch);
  json.field("jit", kernel.code ? std::optional(code.jit) : std::nullopt);
  json.text_or_null("library_unknown", kernel.code_unknown);
}

}  // namespace

void write_gpu_keys(const analysis::GpuProfile& gpu, JsonWriter& json) {
  json.rows("devices", gpu.devices, [&](const auto& use) { write_gpu_use(use, json); });
  json.rows("kernels", gpu.kernels, [&](const auto& kernel) {
    write_gpu_kernel(kernel, json);
    if (!gpu.handovers.empty()) json.field("partial", true);
  });
  json.rows("nccl", gpu.nccl, [&](const analysis::NcclUse& use) {
    json.field("operation", use.operation);
    json.text_or_null("communicator",
                      use.communicator != 0 ? fmt::format("{:08x}", use.communicator) : "");
    json.field("ranks", use.ranks).field("count", use.sums.count).field("bytes", use.sums.bytes);
  });
}

}  // namespace lagline::views
