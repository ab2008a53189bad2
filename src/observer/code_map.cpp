#include "observer/code_map.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "format/clocks.h"
#include "format/module_key.h"

namespace lagline::observer {
namespace {

constexpr std::string_view kVdso = "[vdso]";

/// Takes the first word off a line.
std::string_view take_word(std::string_view& line) {
  const std::string_view word = format::before(line, ' ');
  line.remove_prefix(word.size());
  while (line.starts_with(' ')) line.remove_prefix(1);
  return word;
}

/// After pthread_exit in the main thread, only the other threads show the process's memory.
ProcPath file_of_any_thread(int32_t pid, const char* name) {
  ProcPath path = process_file(pid, name);
  char buffer[1024];
  if (format::read_process_stat(pid, buffer).state() != 'Z') return path;
  for_each_number_in(process_file(pid, "task").c_str(), [&](int32_t tid) {
    path = task_file(pid, tid, name);
    return tid == pid;
  });
  return path;
}

}  // namespace

Descriptor CodeMap::open_file_of(const Range& range) const {
  const std::string within = process_file(live_.process.pid, "root").c_str() + range.path;
  // A program that was rebuilt as it runs can still be had by the last.
  const ProcPath program = process_file(live_.process.pid, "exe");
  for (const char* path : {within.c_str(), range.path.c_str(), program.c_str()}) {
    Descriptor file(format::open_file(path, O_RDONLY | O_NONBLOCK));
    struct stat status {};
    if (file && fstat(file.get(), &status) == 0 && status.st_ino == range.inode) return file;
  }
  return {};
}

bool CodeMap::copy(const Range& range, Part part, void* out, size_t bytes) {
  const auto read_from = [&](const Descriptor& file, uint64_t offset) {
    return std::cmp_equal(pread(file.get(), out, bytes, static_cast<off_t>(offset)), bytes);
  };
  if (may_read_ && read_from(memory_, part.address)) return true;
  if (range.path != kVdso) return read_from(open_file_of(range), part.offset);
  // Ours is the same.
  const uintptr_t own = getauxval(AT_SYSINFO_EHDR);
  if (own == 0 || part.offset + bytes > range.end - range.begin) return false;
  std::memcpy(out, reinterpret_cast<const char*>(own) + part.offset, bytes);
  return true;
}

void CodeMap::read_ranges(bool after_unload) {
  // A program that compiles as it runs would have the list read at every look.
  constexpr int64_t kPauseFactor = 200;
  // Pauses that were not needed are saved up, for a program that loads many libraries in a row.
  constexpr int64_t kMostSavedNs = 2'000'000'000;
  const int64_t cpu_before_ns = format::clock_ns(CLOCK_THREAD_CPUTIME_ID);
  if (!memory_) {
    memory_ = Descriptor(
        format::open_file(file_of_any_thread(live_.process.pid, "mem").c_str(), O_RDONLY));
  }
  std::vector<Range> ranges;
  size_t unchanged = 0;
  // The last file whose start was seen in the list.
  uintptr_t header = 0;
  uint64_t header_inode = 0;
  std::ifstream maps(file_of_any_thread(live_.process.pid, "maps").c_str());
  for (std::string text; std::getline(maps, text);) {
    std::string_view line = text;
    const std::string_view addresses = take_word(line);
    const bool is_code = take_word(line).find('x') != std::string_view::npos;
    const uint64_t file_offset = format::hexadecimal_at(take_word(line));
    take_word(line);
    Range range{.begin = format::hexadecimal_at(addresses),
                .end = format::hexadecimal_at(format::after(addresses, "-")),
                .file_offset = file_offset,
                .inode = static_cast<uint64_t>(format::number_at(take_word(line))),
                .doubtful_round = after_unload ? round_ : 0};
    const bool is_file = range.inode != 0 || line == kVdso;
    if (is_file && file_offset == 0) {
      header = range.begin;
      header_inode = range.inode;
    }
    if (!is_code) continue;
    const Range* known = find(range.begin);
    if (known != nullptr && known->begin == range.begin && known->end == range.end &&
        known->inode == range.inode) {
      range = *known;
      ++unchanged;
    }
    constexpr std::string_view kDeleted = " (deleted)";
    if (line.ends_with(kDeleted)) line.remove_suffix(kDeleted.size());
    range.header = is_file && header_inode == range.inode ? header : 0;
    range.path = line;
    ranges.push_back(std::move(range));
  }
  // A process that is ending has none, and one that has just made an exec has another's.
  if (!ranges.empty() && live_.ending.get() != format::Ending::exec) {
    if (unchanged < ranges_.size()) {
      functions_.clear();
      ++version_;
    }
    ranges_ = std::move(ranges);
  }
  read_in_round_ = round_;
  next_read_ns_ = std::max(next_read_ns_, format::monotonic_ns() - kMostSavedNs) +
                  (format::clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns) * kPauseFactor;
}

/// The process numbers the modules of its call paths itself, and ours come after all of those.
uint32_t CodeMap::module_id(const Range& range, std::span<const uint8_t> build_id) {
  struct stat status {};
  if (build_id.empty()) fstat(open_file_of(range).get(), &status);
  const std::string key = format::module_key(build_id, status.st_size, status.st_mtime).c_str();
  uint32_t& id = modules_[{range.path, key}];
  format::Shared<uint32_t>& count = live_.progress.module_count;
  if (id == 0 && count.get() < format::kMaxModules) {
    count.add(1);
    id = format::kMaxModules + count.get();
    scribe_.add(format::Stream::catalog, format::Module{id, range.path, key});
    modules_by_id_[id] = {key, range.path.substr(range.path.rfind('/') + 1)};
  }
  return id;
}

std::string_view CodeMap::name_of(uint32_t module) const {
  const auto known = modules_by_id_.find(module);
  return known != modules_by_id_.end() ? known->second.name : std::string_view();
}

void CodeMap::examine(Range& range) {
  range.examined = true;
  const Part start{range.header, 0};
  ElfW(Ehdr) header;
  ElfW(Phdr) all[64];
  if (!copy(range, start, &header, sizeof header) ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > std::size(all) ||
      !copy(range, start + header.e_phoff, all, header.e_phnum * sizeof all[0])) {
    return;
  }
  const std::span<const ElfW(Phdr)> segments(all, header.e_phnum);
  const auto first = std::ranges::find(segments, uint32_t{PT_LOAD}, &ElfW(Phdr)::p_type);
  if (first == segments.end()) return;
  range.bias = range.header - (first->p_vaddr - first->p_offset);

  alignas(8) uint8_t notes[1024];
  std::span<const uint8_t> build_id;
  for (const ElfW(Phdr) & segment : segments) {
    const Part part{range.bias + segment.p_vaddr, segment.p_offset};
    const size_t bytes = std::min<size_t>(segment.p_memsz, sizeof notes);
    if (segment.p_type == PT_NOTE && build_id.empty() && copy(range, part, notes, bytes)) {
      build_id = format::build_id_in({notes, bytes}, segment.p_align);
    }
    // The version, and the three encodings that every linker uses.
    constexpr uint8_t kUsualStart[] = {1, 0x1B, 0x03, 0x3B};
    uint32_t words[3];
    if (segment.p_type == PT_GNU_EH_FRAME && copy(range, part, words, sizeof words) &&
        std::memcmp(words, kUsualStart, sizeof kUsualStart) == 0) {
      range.unwind_index = part;
      range.unwind_entries = words[2];
    }
  }
  range.module = module_id(range, build_id);
}

CodeMap::Range* CodeMap::find(uintptr_t address) {
  const auto range = std::ranges::upper_bound(ranges_, address, {}, &Range::end);
  return range != ranges_.end() && range->begin <= address ? &*range : nullptr;
}

void CodeMap::begin_round(bool may_read, bool is_last) {
  may_read_ = may_read;
  is_last_ = is_last;
  ++round_;
  const uint32_t generation = live_.code_generation;
  if (may_read && (round_ == 1 || generation != code_generation_)) read_ranges(round_ > 1);
  if (!may_read && generation != code_generation_) {
    ranges_.clear();
    ++version_;
  }
  code_generation_ = generation;
}

FrameTable& CodeMap::table_of(const Range& range) {
  KnownModule& module = modules_by_id_[range.module];
  if (!module.table) module.table = tables_.find(module.key);
  if (module.table) return *module.table;
  if (range.path == kVdso) {
    std::vector<char> image(range.end - range.begin);
    copy(range, {range.begin, 0}, image.data(), image.size());
    module.table = std::make_shared<FrameTable>(std::move(image));
  } else {
    module.table = std::make_shared<FrameTable>(open_file_of(range).get());
  }
  if (module.table->is_readable()) module.table = tables_.add(module.key, module.table);
  return *module.table;
}

CodePlace CodeMap::place_of(uintptr_t address, bool may_search) {
  if (may_search && find(address) == nullptr && may_read_ && read_in_round_ != round_ &&
      (is_last_ || format::monotonic_ns() >= next_read_ns_)) {
    read_ranges(false);
  }
  Range* range = find(address);
  if (range == nullptr || range->header == 0 || range->doubtful_round == round_) return {};
  if (!range->examined) examine(*range);
  if (range->module == 0) return {};
  FrameTable& table = table_of(*range);
  CodePlace place{.frame = {range->module, address - range->bias + 1},
                  .rule = table.rule_at(address - range->bias)};
  // The index alone would give code that has no entry to the function before it.
  if (place.rule != nullptr || !table.is_readable()) place.function = function_at(*range, address);
  if (place.function.begin != 0) place.function_offset = place.function.begin - range->bias;
  return place;
}

bool CodeMap::read(uintptr_t address, void* out, size_t bytes) {
  const Range* range = find(address);
  return range != nullptr && range->header != 0 && bytes <= range->end - address &&
         copy(*range, {address, range->file_offset + (address - range->begin)}, out, bytes);
}

Extent CodeMap::function_at(const Range& range, uintptr_t address) {
  constexpr size_t kHeaderBytes = 12;
  constexpr size_t kEntryBytes = 8;
  const auto known = functions_.upper_bound(address);
  if (known != functions_.end() && known->second <= address) return {known->second, known->first};
  uintptr_t begin = 0;
  uintptr_t end = range.end;
  for (uint32_t low = 0, high = range.unwind_entries; low < high;) {
    const uint32_t middle = low + (high - low) / 2;
    int32_t distance = 0;
    if (!copy(range, range.unwind_index + (kHeaderBytes + kEntryBytes * middle), &distance,
              sizeof distance)) {
      return {};
    }
    const uintptr_t start = range.unwind_index.address + distance;
    if (start <= address) {
      begin = start;
      low = middle + 1;
    } else {
      end = std::min(start, range.end);
      high = middle;
    }
  }
  if (begin == 0) return {};
  functions_[end] = begin;
  return {begin, end};
}

}  // namespace lagline::observer
