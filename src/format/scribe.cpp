#include "format/scribe.h"

#include <mutex>

#include "format/hash.h"
#include "format/perf_events.h"
#include "format/run.h"
#include "format/trace_codec.h"

namespace lagline::format {
namespace {

/// A second's totals, before compression.
constexpr int64_t kTotalsBytesPerWrite = 2500;

/// An observer has a thread for each process, and few of them pack at the same moment.
template <class Tool>
class Borrowed {
 public:
  Borrowed() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) idle_.emplace_back(new Tool);
    tool_ = std::move(idle_.back());
    idle_.pop_back();
  }
  ~Borrowed() {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(tool_));
  }
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;
  Tool* operator->() const { return tool_.get(); }

 private:
  static inline std::mutex mutex_;
  static inline std::vector<std::unique_ptr<Tool>> idle_;
  std::unique_ptr<Tool> tool_;
};

struct Packer {
  std::unique_ptr<uint8_t[]> workspace{new uint8_t[BlockPacker::workspace_bytes()]};
  BlockPacker packer{workspace.get()};
  uint8_t out[2 * kMaxBlockBytes];
};

/// The size of the whole records at the start of `bytes` that fit into one block.
size_t block_of_records(std::span<const uint8_t> bytes) {
  if (bytes.size() <= kMaxBlockBytes) return bytes.size();
  size_t size = 0;
  while (size + kMaxRecordBytes + 4 <= kMaxBlockBytes) {
    const uint8_t low = bytes[size + 1];
    size += low < 0x80 ? 2 + low : 3 + (low & 0x7F) + ((bytes[size + 2] & 0x7F) << 7);
  }
  return size;
}

/// As in `CellCounter`.
int64_t scaled_count(const LiveCounts::Sum& sum) {
  const Count count{sum.value.get(), sum.enabled_ns.get(), sum.running_ns.get()};
  return count.counted_share() > 0 ? static_cast<int64_t>(count.scaled()) : -1;
}

}  // namespace

Scribe::Scribe(Live& live, const ProcessFile* file) : live_(live) {
  // The last writer may have been killed at any point of a write, or before it moved the tails.
  for (size_t stream = 0; stream < std::size(positions_); ++stream) {
    positions_[stream] = file != nullptr ? file->stream_end(stream) : 0;
    const auto written =
        static_cast<int64_t>(positions_[stream] - live.progress.own_bytes[stream].get());
    queues_taken_[stream] = std::max<int64_t>(live.queues[stream].tail.get(), written);
  }
  if (file != nullptr) release_taken();
  for (uint32_t thread = 0; file != nullptr && thread < thread_count(); ++thread) {
    traces_taken_.push_back(file->stream_end(static_cast<uint16_t>(Stream::first_trace) + thread));
  }
}

void Scribe::add_encoded(Stream stream, std::span<const uint8_t> records) {
  std::vector<uint8_t>& added = added_[static_cast<int>(stream)];
  added.insert(added.end(), records.begin(), records.end());
}

void Scribe::add_thread_state(uint32_t thread, Time now) {
  const LiveThread& from = live_.threads[thread];
  ThreadState state{.thread = thread,
                    .last_end = from.last_end.acquire(),
                    .last_site = from.last_site.get(),
                    .region = from.region.get(),
                    .ended = from.ended.get(),
                    .open_site = from.site_open_at(now, live_.process.poll_patience())};
  if (state.open_site != 0) {
    state.open_since = from.open_since.get();
    state.peer = from.peer.get();
    state.object = from.object.get();
    const uint32_t awaited = std::min<uint32_t>(from.awaited_count.acquire(), kMaxAwaited);
    for (uint32_t i = 0; i < awaited; ++i) state.awaited.push_back(from.awaited[i].get());
  }
  add(Stream::catalog, state);
}

void Scribe::add_cell_totals() {
  for (uint32_t id = 1; id < written_cells_.size(); ++id) {
    const Sums sums = live_.cells[id].sums();
    const uint64_t brief =
        mix(mix(sums.count, sums.call), sums.gap_preempted_ns + sums.call_preempted_ns +
                                            sums.gap_blocked_ns + sums.call_blocked_ns);
    if (std::exchange(written_cells_[id], brief) == brief) continue;
    add(Stream::catalog, Total{id, sums});
    if (live_.counts() == nullptr || !is_step(live_.cells[id].key.unpack(id).kind)) continue;
    const LiveCounts& counts = live_.counts()[id];
    for (uint32_t index = 0; index < live_.wishes.counters.size(); ++index) {
      if (!counts.counted[index].get()) continue;
      add(Stream::catalog, CellCounter{id, index, scaled_count(counts.gap[index]),
                                       scaled_count(counts.call[index])});
    }
  }
}

void Scribe::add_file_totals(uint32_t most_files) {
  written_files_.resize(std::min<uint32_t>(live_.file_count, kMaxFiles));
  for (size_t looked = 0; looked < written_files_.size() && most_files > 0; ++looked) {
    next_file_ = (next_file_ + 1) % written_files_.size();
    const LiveFile& file = live_.files[next_file_];
    FileTotal total{next_file_, file.mpi_io};
    uint64_t calls = 0;
    for (size_t kind = 0; kind < kIoKinds; ++kind) {
      const LiveAmount& own = file.own[kind];
      const LiveAmount& shared = file.shared[kind];
      total.amounts.push_back(
          {own.count + shared.count, own.time + shared.time, own.bytes + shared.bytes});
      calls += total.amounts[kind].count;
    }
    if (std::exchange(written_files_[next_file_], calls) == calls) continue;
    add(Stream::catalog, total);
    --most_files;
  }
}

void Scribe::add_stdio_totals() {
  for (uint32_t index = 0; index < LiveStdio::kMostFunctions; ++index) {
    const LiveStdioName& name = live_.stdio_names[index];
    if (name.text[0] == '\0') continue;
    StdioTotal total{index + 1, text_in(name.text),       name.kind,
                     name.rest, live_.stdio[index].count, live_.stdio[index].bytes};
    for (const LiveThread& thread : live_.threads_in_use()) {
      total.count += thread.stdio[index].count;
      total.bytes += thread.stdio[index].bytes;
    }
    const uint64_t brief = total.count + total.bytes;
    if (std::exchange(written_stdio_[index], brief) != brief) add(Stream::catalog, total);
  }
}

void Scribe::add_totals(Time now, bool all) {
  constexpr uint32_t kAlwaysStated = 8;
  constexpr uint32_t kMostFilesPerWrite = 64;
  const uint32_t cells = live_.cells_in_use();
  for (uint32_t id = std::max<size_t>(written_cells_.size(), 1); id < cells; ++id) {
    add(Stream::catalog, live_.cells[id].key.unpack(id));
  }
  written_cells_.resize(cells);

  totals_credit_bytes_ =
      std::min(totals_credit_bytes_ + kTotalsBytesPerWrite, 8 * kTotalsBytesPerWrite);
  const bool in_full = all || totals_credit_bytes_ > 0;
  const size_t bytes_before = added_[0].size();
  for (uint32_t i = 0; i < std::min(thread_count(), in_full ? kMaxThreads : kAlwaysStated); ++i) {
    add_thread_state(i, now);
  }
  if (in_full) add_cell_totals();
  totals_credit_bytes_ -= static_cast<int64_t>(added_[0].size() - bytes_before);

  add_file_totals(all ? kMaxFiles : kMostFilesPerWrite);
  add_stdio_totals();
  if (live_.lacked_memory.get() && !std::exchange(told_of_memory_, true)) {
    set_source("shared-memory", true,
               "the job's tenth of /dev/shm was used up, so less detail was kept");
  }
}

void Scribe::pack(BlockHeader header, BlockPacker::Parts parts) {
  const Borrowed<Packer> tool;
  const size_t size = tool->packer.pack(header, parts, tool->out);
  if (size == 0) throw std::system_error(ENOMEM, std::generic_category(), "cannot pack a block");
  blocks_.insert(blocks_.end(), tool->out, tool->out + size);
}

void Scribe::pack_records(Stream stream, std::span<const uint8_t> records, ClockReading now) {
  uint64_t& position = positions_[static_cast<int>(stream)];
  while (!records.empty()) {
    const std::span<const uint8_t> parts[] = {records.first(block_of_records(records))};
    pack({.stream = static_cast<uint16_t>(stream),
          .position = position,
          .length = static_cast<uint32_t>(parts[0].size()),
          .written = now},
         parts);
    position += parts[0].size();
    records = records.subspan(parts[0].size());
  }
}

/// A block of its own, which carries the clocks' first reading and is quick to read.
void Scribe::pack_process() {
  const LiveProcess& process = live_.process;
  uint8_t buffer[kMaxRecordBytes + 4];
  Encoder encoder(buffer, sizeof buffer);
  encoder.add(Process{.host = text_in(process.host),
                      .pid = process.pid,
                      .parent_pid = process.parent_pid,
                      .executable = text_in(process.executable),
                      .start = process.start.ticks,
                      .unix_offset_ns = process.unix_offset_ns,
                      .clock = text_in(process.clock),
                      .launcher_rank = process.launcher.rank,
                      .launcher_size = process.launcher.size,
                      .step = text_in(process.launcher.step),
                      .traced = live_.wishes.traced,
                      .boot_id = text_in(process.boot_id),
                      .start_jiffies = process.start_jiffies,
                      .live_token = live_.token,
                      .age_ns = process.age_ns,
                      .is_command = process.is_command,
                      .forked = process.forked});
  pack_records(Stream::catalog, {encoder.data(), encoder.size()}, process.start);
}

/// Ours come first, so that all of the stream after them is the queue's: see the constructor.
void Scribe::pack_stream(Stream stream, ClockReading now) {
  const int index = static_cast<int>(stream);
  std::vector<uint8_t> records = std::exchange(added_[index], {});
  uint64_t& taken = queues_taken_[index];
  live_.progress.own_bytes[index].set(positions_[index] + records.size() - taken);

  const LiveQueue& queue = live_.queues[index];
  const uint64_t head = queue.head.acquire();
  const uint64_t origin = queue.origin.get();
  if (origin <= taken && taken < head && head - origin <= queue.backed_bytes) {
    const uint8_t* bytes = live_.queue_bytes[index];
    records.insert(records.end(), bytes + (taken - origin), bytes + (head - origin));
    taken = head;
  }
  pack_records(stream, records, now);
}

void Scribe::pack_trace(uint32_t thread, ClockReading now) {
  const LiveThread& state = live_.threads[thread];
  uint64_t& from = traces_taken_[thread] = std::max(traces_taken_[thread], state.trace_tail.get());
  const uint64_t to = state.trace_head.acquire();
  if (to <= from || to - from > kTraceRingEntries) return;
  // Times are kept to 10 ns or better.
  const uint64_t unit = std::max<Time>(live_.process.ticks_for_ns(9900) / 1000, 1);
  const Borrowed<TraceEncoder> encoder;
  while (from < to) {
    const size_t start = from % kTraceRingEntries;
    const auto count = static_cast<uint32_t>(
        std::min<size_t>({to - from, kTraceRingEntries - start, kMaxTraceBlockEntries}));
    pack({.stream = static_cast<uint16_t>(static_cast<uint16_t>(Stream::first_trace) + thread),
          .position = from,
          .length = count,
          .written = now},
         encoder->encode({live_.trace_of(thread) + start, count}, unit));
    from += count;
  }
}

std::vector<uint8_t> Scribe::take_blocks(ClockReading now, const std::optional<End>& end) {
  if (positions_[0] == 0) pack_process();
  pack_stream(Stream::catalog, now);
  pack_stream(Stream::timeline, now);
  traces_taken_.resize(std::min(thread_count(), live_.trace_rings));
  for (uint32_t thread = 0; thread < traces_taken_.size(); ++thread) pack_trace(thread, now);
  // Last and outside the stream's order, so that a file that has it is whole.
  if (end) {
    uint8_t buffer[512];
    Encoder encoder(buffer, sizeof buffer);
    encoder.add(*end);
    const std::span<const uint8_t> parts[] = {{encoder.data(), encoder.size()}};
    pack({.stream = static_cast<uint16_t>(Stream::catalog), .written = now}, parts);
  }
  return std::exchange(blocks_, {});
}

void Scribe::release_taken() {
  for (size_t i = 0; i < std::size(queues_taken_); ++i)
    live_.queues[i].tail.publish(queues_taken_[i]);
  for (size_t i = 0; i < traces_taken_.size(); ++i)
    live_.threads[i].trace_tail.publish(traces_taken_[i]);
}

End Scribe::end() const {
  Time time = std::max(live_.last_reading().ticks, live_.ending_ticks.get());
  for (const LiveThread& thread : live_.threads_in_use()) {
    time = std::max({time, thread.last_end.get(), thread.open_since.get()});
  }
  return {time, live_.ending.get(), live_.ending_code.get(), live_.dropped,
          live_.progress.peak_rss_bytes.get()};
}

bool has_worked_hard(const Live& live, int64_t cpu_ns) {
  constexpr int64_t kMuchTimeNs = 200'000'000;
  constexpr uint64_t kMuchDataBytes = 1 << 20;
  Sums io;
  for (uint32_t id = 1; id < live.cells_in_use(); ++id) {
    if (live.cells[id].domain == Domain::io) io.add(live.cells[id].sums());
  }
  return io.bytes >= kMuchDataBytes ||
         io.call >= live.process.ticks_for_ns(kMuchTimeNs - std::min(cpu_ns, kMuchTimeNs));
}

bool deserves_file_unwatched(const Live& live) {
  // A process that lasted is taken to have worked.
  return live.kept.get() ||
         has_worked_hard(live, live.own_monotonic_ns.get() - live.process.start.monotonic_ns);
}

std::filesystem::path prepare_file(Live& live) {
  const std::filesystem::path wanted = text_in(live.file);
  std::filesystem::path file =
      make_run(wanted.parent_path(), text_in(live.manifest)) / wanted.filename();
  if (file != wanted) copy_text(file.native(), live.file);
  return file;
}

}  // namespace lagline::format
