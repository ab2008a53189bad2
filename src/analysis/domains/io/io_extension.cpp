#include "analysis/domains/io/io_extension.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/base/parcel.h"
#include "analysis/base/wording.h"
#include "analysis/reduce/slices.h"

namespace lagline::analysis {
namespace {

// Beyond the first limit files are summed by pattern, and beyond the second as "other".
constexpr size_t kMostFilesOfRank = 1024;
constexpr size_t kMostFilesOfRun = 32768;
constexpr size_t kMorePatterns = 256;
constexpr size_t kMostSampledPaths = 256;
/// More than there are paths, so that thinning can always reach it.
constexpr size_t kMostFileSpans = 2 * (kMostSampledPaths + kMorePatterns);
constexpr size_t kMostStdioFunctions = 256;
constexpr std::string_view kOtherFiles = "(other files)";

struct RankFile {
  FileScope scope = FileScope::single;
  IoSums sums;
};
using RankFiles = std::map<std::string, RankFile>;

struct StdioSum {
  std::string name;
  IoKind kind = IoKind::read;
  bool rest = false;
  uint64_t count = 0;
  uint64_t bytes = 0;
};

/// Time in I/O on one file, somewhere between two seconds of the run.
struct FileSpan {
  uint32_t path = 0;
  double start_s = 0;
  double end_s = 0;
  double weight_s = 0;
};

double io_seconds(format::Time ns) {
  return std::clamp<int64_t>(ns, 0, kLongestNs) * kSecondsPerNs;
}

/// The entry for a file in a table of bounded size: its own, its pattern's or that of the rest.
template <class Use>
Use& entry_within(std::map<std::string, Use>& table, size_t room, std::string path,
                  FileScope scope) {
  const auto fits = [&](size_t most) { return table.size() < most || table.contains(path); };
  if (scope != FileScope::by_name && scope != FileScope::rest && !fits(room)) {
    if (std::string pattern = pattern_of(path); pattern != path) {
      path = std::move(pattern);
      scope = FileScope::pattern;
    }
    if (!fits(room + kMorePatterns)) {
      path = kOtherFiles;
      scope = FileScope::rest;
    }
  }
  Use& use = table[path];
  use.scope = scope;
  return use;
}

/// Adds one rank's files, of which several may fall into one entry.
void add_rank_files(std::map<std::string, FileUse>& table, const RankFiles& files, int rank,
                    bool by_pattern) {
  std::map<FileUse*, double> times_s;
  for (const auto& [path, file] : files) {
    FileUse& use =
        entry_within(table, kMostFilesOfRun, by_pattern ? pattern_of(path) : path, file.scope);
    use.sums.add(file.sums);
    times_s[&use] += file.sums.time_s();
  }
  for (const auto& [use, time_s] : times_s) {
    if (use->ranks++ > 0 && time_s <= use->slowest_s) continue;
    use->slowest_s = time_s;
    use->slowest_rank = rank;
  }
}

class IoExtension : public Extension {
 public:
  void read_catalog(const format::RawRecord& record) override {
    if (const auto file = record.as<format::File>()) {
      if (file->id >= format::kMaxFiles || file->scope > FileScope::by_name) return;
      defined_[file->id].first = file->scope == FileScope::by_name ? "(calls by name)"
                                 : file->scope == FileScope::rest  ? kOtherFiles
                                                                   : file->path;
      defined_[file->id].second.scope = file->scope;
    } else if (const auto total = record.as<format::FileTotal>()) {
      if (total->file < format::kMaxFiles) defined_[total->file].second.sums = sums_in(*total);
    } else if (const auto stdio = record.as<format::StdioTotal>()) {
      if (stdio->id > kMostStdioFunctions) return;
      stdio_[stdio->id] = {std::string(stdio->name), stdio->kind, stdio->rest, stdio->count,
                           stdio->bytes};
    }
  }

  void read_timeline(const format::RawRecord& record, ProcessContext& process) override {
    const auto sample = record.as<format::FileSample>();
    if (!sample) return;
    const auto file = defined_.find(sample->file);
    if (file == defined_.end()) return;
    const double end_s = process.seconds(sample->end);
    const double weight_s = io_seconds(sample->weight);
    const std::string own(sample->path);
    spans_.push_back({path_number(own.empty() ? file->second.first : own),
                      std::max(0.0, end_s - weight_s), end_s, weight_s});
    if (spans_.size() >= 2 * kMostFileSpans) thin_spans();
  }

  std::vector<Lane> finish(ProcessContext& /*process*/) override {
    std::vector<const std::pair<std::string, RankFile>*> used;
    for (const auto& [id, file] : defined_) {
      if (file.second.sums.calls() > 0) used.push_back(&file);
    }
    std::ranges::stable_sort(used, std::greater(),
                             [](const auto* file) { return file->second.sums.time_s(); });
    for (const auto* file : used) {
      // The definition may be in a block that was lost.
      const bool named = !file->first.empty();
      entry_within(files_, kMostFilesOfRank, named ? file->first : std::string(kOtherFiles),
                   named ? file->second.scope : FileScope::rest)
          .sums.add(file->second.sums);
    }
    defined_.clear();
    path_numbers_.clear();
    return {};
  }

  void carry(Parcel& parcel) override { parcel(files_, stdio_, spans_, paths_); }

  void absorb(const Extension& helper) override {
    for (const auto& [path, file] : static_cast<const IoExtension&>(helper).files_) {
      entry_within(files_, kMostFilesOfRank, path, file.scope).sums.add(file.sums);
    }
  }

  void publish(const Rank& rank, Result& result) override {
    add_rank_files(result.io.by_path, files_, rank.rank, false);
    add_rank_files(result.io.by_pattern, files_, rank.rank, true);
    count_stdio_calls(rank, result.calls);
    for (const Incident& incident : result.incidents) {
      if (incident.cause != Cause::io || incident.step != rank.step ||
          !std::ranges::binary_search(incident.ranks, rank.rank)) {
        continue;
      }
      for (const FileSpan& span : spans_) {
        const double shared_s =
            std::min(span.end_s, incident.end_s) - std::max(span.start_s, incident.start_s);
        if (shared_s <= 0) continue;
        result.io
            .suspects[{incident.step, incident.ranks.front(), incident.end_s}][paths_[span.path]] +=
            span.weight_s * shared_s / (span.end_s - span.start_s);
      }
    }
  }

 private:
  static IoSums sums_in(const format::FileTotal& total) {
    IoSums sums{.mpi_io = total.mpi_io};
    for (size_t kind = 0; kind < total.amounts.size(); ++kind) {
      const format::IoAmount& amount = total.amounts[kind];
      sums.kinds[kind] = {amount.count, amount.bytes, io_seconds(amount.time)};
    }
    return sums;
  }

  uint32_t path_number(std::string path) {
    const auto fits = [&](size_t most) {
      return paths_.size() < most || path_numbers_.contains(path);
    };
    if (!fits(kMostSampledPaths)) path = pattern_of(path);
    if (!fits(kMostSampledPaths + kMorePatterns)) path = kOtherFiles;
    const auto [slot, is_new] = path_numbers_.try_emplace(path, paths_.size());
    if (is_new) paths_.push_back(std::move(path));
    return slot->second;
  }

  /// Joins each file's spans within ever longer stretches of time.
  void thin_spans() {
    for (;; stretch_s_ *= 2) {
      std::map<std::pair<int64_t, uint32_t>, FileSpan> joined;
      for (const FileSpan& span : spans_) {
        const auto [slot, is_new] = joined.try_emplace({span.end_s / stretch_s_, span.path}, span);
        if (is_new) continue;
        FileSpan& kept = slot->second;
        kept = {span.path, std::min(kept.start_s, span.start_s), std::max(kept.end_s, span.end_s),
                kept.weight_s + span.weight_s};
      }
      spans_.clear();
      for (const auto& [key, span] : joined) spans_.push_back(span);
      if (spans_.size() <= kMostFileSpans) return;
    }
  }

  /// A stdio function's steps are its system calls. Its row gets the program's own calls and bytes,
  /// and what the system calls moved beyond those goes to the row of the uncounted functions.
  void count_stdio_calls(const Rank& rank, std::vector<Call>& calls) const {
    std::map<std::string, Call> rows;
    std::map<IoKind, uint64_t> counted_bytes;
    for (const auto& [id, sum] : stdio_) counted_bytes[sum.kind] += sum.rest ? 0 : sum.bytes;
    for (const auto& [id, sum] : stdio_) {
      rows[sum.name].count += sum.count;
      rows[sum.name].bytes +=
          sum.bytes - (sum.rest ? std::min(sum.bytes, counted_bytes[sum.kind]) : 0);
    }
    for (auto own = calls.rbegin(); own != calls.rend() && own->rank == rank.rank; ++own) {
      const auto row = own->domain == Domain::io ? rows.find(own->name) : rows.end();
      if (row == rows.end()) continue;
      own->count = row->second.count;
      own->bytes = row->second.bytes;
      rows.erase(row);
    }
    for (const auto& [name, row] : rows) {
      if (row.count + row.bytes == 0) continue;
      calls.push_back({rank.rank, Domain::io, Role::io, name, row.count, 0, row.bytes});
    }
  }

  std::map<uint32_t, std::pair<std::string, RankFile>> defined_;
  std::map<std::string, uint32_t> path_numbers_;
  double stretch_s_ = 0.1;

  RankFiles files_;
  std::map<uint32_t, StdioSum> stdio_;
  std::vector<FileSpan> spans_;
  std::vector<std::string> paths_;
};

/// The sampled files of one pattern.
struct Suspects {
  double time_s = 0;
  double worst_s = 0;
  std::string_view worst;
  std::vector<std::string_view> paths;
};

/// Names the files that took a good part of the incident's I/O, those of one pattern together.
void name_files(RefinedPlace& place, const std::map<std::string, double>& sampled_s) {
  constexpr double kLeastShare = 0.25;
  std::map<std::string, Suspects> by_pattern;
  double total_s = 0;
  for (const auto& [path, time_s] : sampled_s) {
    Suspects& family = by_pattern[pattern_of(path)];
    if (time_s > family.worst_s) std::tie(family.worst_s, family.worst) = std::tie(time_s, path);
    family.time_s += time_s;
    family.paths.emplace_back(path);
    total_s += time_s;
  }
  std::multimap<double, const Suspects*, std::greater<>> by_time;
  for (const auto& [pattern, family] : by_pattern) by_time.emplace(family.time_s, &family);

  std::string text;
  for (const auto& [time_s, family] : by_time) {
    if (!text.empty() && time_s < kLeastShare * total_s) break;
    text += fmt::format("{}{} of it on {}", text.empty() ? "" : ", ",
                        percent_text(time_s / total_s), family->worst);
    if (const size_t more = family->paths.size() - 1) {
      text += fmt::format(" and {} more like it", count_text(more));
    }
  }
  place.detail = std::move(text);
  const auto& [most_s, top] = *by_time.begin();
  if (place.where.label.empty() && most_s >= total_s / 2) {
    const std::string path = common_pattern(top->paths);
    place.where.label = path.substr(path.rfind('/') + 1);
  }
}

std::vector<FileFamily> families_of(IoProfile& io) {
  std::map<std::string, std::vector<const FileUse*>> members;
  for (const FileUse& file : io.files) members[pattern_of(file.path)].push_back(&file);
  std::vector<FileFamily> families;
  for (auto& [pattern, use] : io.by_pattern) {
    std::vector<std::string_view> paths;
    bool counted = true;
    for (const FileUse* file : members[pattern]) {
      paths.emplace_back(file->path);
      counted = counted && file->scope == FileScope::single;
    }
    use.path = paths.empty() ? pattern : common_pattern(paths);
    families.push_back({std::move(use), counted ? paths.size() : 0});
  }
  std::ranges::stable_sort(families, std::greater(),
                           [](const FileFamily& family) { return family.use.sums.time_s(); });
  return families;
}

}  // namespace

std::unique_ptr<Extension> make_io_extension() { return std::make_unique<IoExtension>(); }

void conclude_io(Result& result) {
  IoProfile& io = result.io;
  for (auto& [path, use] : io.by_path) {
    use.path = path;
    io.files.push_back(std::move(use));
  }
  std::ranges::stable_sort(io.files, std::greater(),
                           [](const FileUse& file) { return file.sums.time_s(); });
  io.families = families_of(io);
  io.by_path.clear();
  io.by_pattern.clear();
}

RefinedPlace with_files(RefinedPlace place, const IoProfile& io, const PlaceQuery& query) {
  if (query.cause != Cause::io || query.ranks.empty()) return place;
  const auto found = io.suspects.find({query.step.value_or(0), query.ranks.front(), query.end_s});
  if (found != io.suspects.end()) name_files(place, found->second);
  return place;
}

}  // namespace lagline::analysis
