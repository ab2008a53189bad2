#include "format/catalog.h"

#include <set>

#include "format/live.h"

namespace lagline::format {
namespace {

class CatalogBuilder {
 public:
  explicit CatalogBuilder(Catalog& catalog) : catalog_(catalog) {}

  /// Returns false for a type that the catalog does not keep.
  bool add(const RawRecord& raw) {
    return add_as<Total, ThreadState, Cell, Site, Spot, Name, Module, Region, GroupRange, Thread,
                  ExchangeKind, Communicator, Source, Note, Counter, Process, World, End, Exit>(
        raw);
  }

 private:
  static constexpr size_t kMaxEntries = 1 << 20;
  static constexpr size_t kMaxTextBytesInAll = 256 << 20;
  static constexpr int32_t kMaxRanks = 1 << 22;

  template <class... Records>
  bool add_as(const RawRecord& raw) {
    const auto attempt = [&](auto record) {
      if (!record) return false;
      record->fields([&](auto&&... field) { (own(field), ...); });
      if (!keep(*record)) ++catalog_.invalid_records;
      return true;
    };
    return (attempt(raw.as<Records>()) || ...);
  }

  template <class T>
  void own(T& /*field*/) {}
  void own(std::string_view& text) {
    auto known = texts_.find(text);
    if (known == texts_.end()) {
      text_bytes_ += text.size() + sizeof(std::string);
      if (text_bytes_ > kMaxTextBytesInAll) {
        ++catalog_.invalid_records;
        text = {};
        return;
      }
      known = texts_.insert(catalog_.text.emplace_back(text)).first;
    }
    text = *known;
  }

  static bool is_ending(Ending ending) { return ending <= Ending::stopped; }
  bool has_room() { return ++entries_ <= kMaxEntries; }

  bool keep(const Process& process) {
    if (catalog_.process) return false;
    catalog_.process = process;
    return true;
  }
  bool keep(const World& world) {
    if (world.rank < 0 || world.rank >= world.size || world.size > kMaxRanks) return false;
    catalog_.world = world;
    return true;
  }
  bool keep(const End& end) {
    if (is_ending(end.ending)) catalog_.end = end;
    return is_ending(end.ending);
  }
  bool keep(const Exit& exit) {
    if (is_ending(exit.ending)) catalog_.exit = exit;
    return is_ending(exit.ending);
  }
  bool keep(const Name& name) {
    return name.id != 0 && name.domain <= Domain::gloo && name.role <= Role::kernel &&
           catalog_.names.set(name.id, name);
  }
  bool keep(const Module& module) {
    return module.id != 0 && catalog_.modules.set(module.id, module);
  }
  bool keep(const Site& site) { return site.id != 0 && catalog_.sites.set(site.id, site); }
  bool keep(const Spot& spot) { return spot.id != 0 && catalog_.spots.set(spot.id, spot); }
  bool keep(const Region& region) {
    return region.parent < region.id && catalog_.regions.set(region.id, region);
  }
  bool keep(const Cell& cell) {
    return cell.id != 0 && cell.kind <= CellKind::estimated && cell.thread < kMaxThreads &&
           catalog_.cells.set(cell.id, cell);
  }
  bool keep(const Total& total) {
    return total.cell != 0 && catalog_.totals.set(total.cell, total.sums);
  }
  bool keep(const Thread& thread) {
    return thread.thread < kMaxThreads && catalog_.threads.set(thread.thread, thread);
  }
  bool keep(const ThreadState& state) {
    return state.thread < kMaxThreads && catalog_.states.set(state.thread, state);
  }
  bool keep(const GroupRange& range) {
    if (range.count <= 0 || range.count > kMaxRanks || !has_room()) return false;
    catalog_.groups[range.group].push_back(range);
    return true;
  }
  bool keep(const Communicator& each) {
    return each.id != 0 && each.domain <= Domain::gloo && each.size >= 0 &&
           each.size <= kMaxRanks && each.rank >= -1 && each.rank < each.size &&
           catalog_.communicators.set(each.id, each);
  }
  bool keep(const ExchangeKind& kind) {
    return kind.id != 0 && kind.transfer <= TransferKind::collective &&
           catalog_.exchanges.set(kind.id, kind);
  }
  bool keep(const Source& source) {
    if (!catalog_.sources.contains(source.name) && !has_room()) return false;
    catalog_.sources[source.name] = source;
    return true;
  }
  bool keep(const Note& note) {
    if (!has_room()) return false;
    catalog_.notes.push_back(note.text);
    return true;
  }
  bool keep(const Counter& counter) {
    const auto [slot, is_new] =
        counter_slots_.try_emplace({counter.name, counter.device}, catalog_.counters.size());
    if (is_new && !has_room()) {
      counter_slots_.erase(slot);
      return false;
    }
    if (is_new) catalog_.counters.emplace_back();
    catalog_.counters[slot->second] = counter;
    return true;
  }

  Catalog& catalog_;
  std::set<std::string_view> texts_;
  std::map<std::pair<std::string_view, int32_t>, size_t> counter_slots_;
  size_t text_bytes_ = 0;
  size_t entries_ = 0;
};

}  // namespace

Catalog read_catalog(const ProcessFile& file, const std::function<void(const RawRecord&)>& other) {
  Catalog catalog;
  CatalogBuilder builder(catalog);
  file.read(Stream::catalog, [&](const RawRecord& raw) {
    if (!builder.add(raw) && other) other(raw);
  });
  return catalog;
}

}  // namespace lagline::format
