// A process's catalog in memory: what its ids mean, its exact totals and how it ended.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "format/exchange_records.h"
#include "format/process_file.h"
#include "format/records.h"
#include "format/sample_records.h"

namespace lagline::format {

/// Records by id. An id that is 0, or whose definition was lost, gives a default record.
template <class Record>
class Table {
 public:
  const Record& operator[](uint32_t id) const {
    static const Record kNone;
    return id < records_.size() ? records_[id] : kNone;
  }
  /// One more than the highest id.
  uint32_t size() const { return records_.size(); }
  auto begin() const { return records_.begin(); }
  auto end() const { return records_.end(); }

  /// Returns false for an id beyond any that a recorder gives out.
  bool set(uint32_t id, const Record& record) {
    if (id > kMaxId) return false;
    if (id >= records_.size()) records_.resize(id + 1);
    records_[id] = record;
    return true;
  }

 private:
  static constexpr uint32_t kMaxId = 65535;
  std::vector<Record> records_;
};

/// Owns the text of its records, and so can be moved but not copied.
struct Catalog {
  /// Absent if the file's first block is lost.
  std::optional<Process> process;
  std::optional<World> world;
  /// Absent while the process runs, and if its last writes were lost.
  std::optional<End> end;
  /// Present if `lagline run` was the process's parent and outlived it.
  std::optional<Exit> exit;

  Table<Name> names;
  Table<Module> modules;
  Table<Site> sites;
  Table<Spot> spots;
  Table<Region> regions;
  Table<Cell> cells;
  /// By cell id.
  Table<Sums> totals;
  /// By thread number. A number that was used again describes its latest thread.
  Table<Thread> threads;
  Table<ThreadState> states;
  std::map<uint32_t, std::vector<GroupRange>> groups;
  Table<Communicator> communicators;
  Table<ExchangeKind> exchanges;
  std::map<std::string_view, Source> sources;
  std::vector<std::string_view> notes;
  std::vector<Counter> counters;
  /// Records that no recorder can have written. They make a run incomplete, as damage does.
  uint64_t invalid_records = 0;

  std::deque<std::string> text;

  Catalog() = default;
  Catalog(Catalog&&) = default;
  Catalog& operator=(Catalog&&) = default;

  const Name& name_of_site(uint32_t site) const { return names[sites[site].name]; }
};

/// Enums in the result are in range, and a region's parent has a lower id than the region.
/// Records of other types go to `other`.
Catalog read_catalog(const ProcessFile& file,
                     const std::function<void(const RawRecord&)>& other = {});

}  // namespace lagline::format
