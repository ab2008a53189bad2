#include "recorder/code_map.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "recorder/modules.h"

namespace lagline::recorder {
namespace {

/// Takes the first word off a line.
std::string_view take_word(std::string_view& line) {
  const std::string_view word = format::before(line, ' ');
  line.remove_prefix(word.size());
  while (line.starts_with(' ')) line.remove_prefix(1);
  return word;
}

template <class Visit>
void for_each_line_of(const char* path, Visit visit) {
  const int file = format::open_file(path, O_RDONLY);
  char buffer[16384];
  size_t kept = 0;
  for (long got = 0; (got = syscall(SYS_read, file, buffer + kept, sizeof buffer - kept)) > 0;) {
    std::string_view text(buffer, kept + got);
    for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos;) {
      visit(std::string_view(text.data(), end));
      text.remove_prefix(end + 1);
    }
    std::memmove(buffer, text.data(), kept = text.size());
  }
  format::close_file(file);
}

}  // namespace

bool CodeMap::copy(uintptr_t address, void* out, size_t bytes) {
  const long got = syscall(SYS_pread64, memory_.open("/proc/thread-self/mem"), out, bytes, address);
  memory_.done();
  return got == static_cast<long>(bytes);
}

void CodeMap::add_line(std::string_view line, std::span<const Range> old, bool after_unload) {
  const std::string_view addresses = take_word(line);
  const bool is_code = take_word(line).find('x') != std::string_view::npos;
  const uint64_t file_offset = format::hexadecimal_at(take_word(line));
  take_word(line);
  Range range{.begin = format::hexadecimal_at(addresses),
              .end = format::hexadecimal_at(format::after(addresses, "-")),
              .inode = static_cast<uint64_t>(format::number_at(take_word(line))),
              .doubtful_round = after_unload ? round_ : 0};
  const bool is_file = range.inode != 0 || line == "[vdso]";
  if (is_file && file_offset == 0) {
    header_ = range.begin;
    header_inode_ = range.inode;
  }
  if (!is_code || count_ == kMaxRanges) return;

  const auto known = std::ranges::lower_bound(old, range.begin, {}, &Range::begin);
  if (known != old.end() && known->begin == range.begin && known->end == range.end &&
      known->inode == range.inode) {
    range = *known;
  }
  constexpr std::string_view kDeleted = " (deleted)";
  if (line.ends_with(kDeleted)) line.remove_suffix(kDeleted.size());
  const bool has_room = path_bytes_ + line.size() < sizeof paths_;
  range.header = is_file && has_room && header_inode_ == range.inode ? header_ : 0;
  if (range.header != 0) {
    range.path = path_bytes_;
    format::copy_text(line, std::span(paths_).subspan(path_bytes_));
    path_bytes_ += line.size() + 1;
  }
  ranges_[count_++] = range;
}

void CodeMap::read_ranges(bool after_unload) {
  // A program that compiles as it runs would have the list read at every look.
  constexpr int64_t kPauseFactor = 200;
  const int64_t cpu_before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  const std::span<const Range> old(old_ranges_, std::copy_n(ranges_, count_, old_ranges_));
  count_ = path_bytes_ = 0;
  std::ranges::fill(recent_functions_, Function{});
  for_each_line_of("/proc/thread-self/maps",
                   [&](std::string_view line) { add_line(line, old, after_unload); });
  read_in_round_ = round_;
  next_read_ns_ =
      monotonic_ns() + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns) * kPauseFactor;
}

void CodeMap::examine(Range& range) {
  range.examined = true;
  ElfW(Ehdr) header;
  ElfW(Phdr) all[64];
  if (!copy(range.header, &header, sizeof header) ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > std::size(all) ||
      !copy(range.header + header.e_phoff, all, header.e_phnum * sizeof all[0])) {
    return;
  }
  const std::span<const ElfW(Phdr)> segments(all, header.e_phnum);
  const auto first = std::ranges::find(segments, uint32_t{PT_LOAD}, &ElfW(Phdr)::p_type);
  if (first == segments.end()) return;
  range.bias = range.header - (first->p_vaddr - first->p_offset);

  alignas(8) uint8_t notes[1024];
  std::span<const uint8_t> build_id;
  for (const ElfW(Phdr) & segment : segments) {
    const uintptr_t address = range.bias + segment.p_vaddr;
    const size_t bytes = std::min<size_t>(segment.p_memsz, sizeof notes);
    if (segment.p_type == PT_NOTE && build_id.empty() && copy(address, notes, bytes)) {
      build_id = build_id_in({notes, bytes}, segment.p_align);
    }
    // The version, and the three encodings that every linker uses.
    constexpr uint8_t kUsualStart[] = {1, 0x1B, 0x03, 0x3B};
    uint32_t words[3];
    if (segment.p_type == PT_GNU_EH_FRAME && copy(address, words, sizeof words) &&
        std::memcmp(words, kUsualStart, sizeof kUsualStart) == 0) {
      range.unwind_index = address;
      range.unwind_entries = words[2];
    }
  }
  range.module = module_id(*recording_, paths_ + range.path, range.bias, build_id);
}

CodeMap::Range* CodeMap::find(uintptr_t address) {
  Range* range = std::ranges::upper_bound(ranges_, ranges_ + count_, address, {}, &Range::end);
  return range != ranges_ + count_ && range->begin <= address ? range : nullptr;
}

void CodeMap::begin_round(Recording& recording) {
  recording_ = &recording;
  ++round_;
  const uint32_t generation = recording.code_generation;
  if (round_ == 1 || generation != code_generation_) read_ranges(round_ > 1);
  code_generation_ = generation;
}

format::Frame CodeMap::frame_at(uintptr_t address) {
  const bool may_read = recording_->finishing || monotonic_ns() >= next_read_ns_;
  if (find(address) == nullptr && read_in_round_ != round_ && may_read) read_ranges(false);
  Range* range = find(address);
  if (range == nullptr || range->header == 0 || range->doubtful_round == round_) return {};
  if (!range->examined) examine(*range);
  if (range->module == 0) return {};
  return {range->module, address - range->bias + 1};
}

uint64_t CodeMap::function_at(uintptr_t address) {
  constexpr size_t kHeaderBytes = 12;
  constexpr size_t kEntryBytes = 8;
  const Range& range = *find(address);
  for (const Function& known : recent_functions_) {
    if (known.begin <= address && address < known.end) return known.begin - range.bias;
  }
  Function found{.end = range.end};
  for (uint32_t low = 0, high = range.unwind_entries; low < high;) {
    const uint32_t middle = low + (high - low) / 2;
    int32_t distance = 0;
    if (!copy(range.unwind_index + kHeaderBytes + kEntryBytes * middle, &distance,
              sizeof distance)) {
      return 0;
    }
    const uintptr_t start = range.unwind_index + distance;
    if (start <= address) {
      found.begin = start;
      low = middle + 1;
    } else {
      found.end = std::min(start, range.end);
      high = middle;
    }
  }
  if (found.begin == 0) return 0;
  recent_functions_[functions_found_++ % std::size(recent_functions_)] = found;
  return found.begin - range.bias;
}

}  // namespace lagline::recorder
