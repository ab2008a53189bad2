#include "analysis/domains/kokkos/kokkos_extension.h"

#include <algorithm>

#include "analysis/domains/regions/region_device_times.h"

namespace lagline::analysis {
namespace {

/// What one process knows of a label.
struct KokkosFacts {
  std::set<KokkosKind> kinds;
  bool asynchronous = false;
  std::string from;
  std::string to;
  RegionDeviceTimes::Work device;
};

class KokkosExtension : public Extension {
 public:
  void read_catalog(const format::RawRecord& record) override {
    device_times_.read(record);
    if (const auto label = record.as<format::KokkosLabel>()) {
      if (label->kind > KokkosKind::event) return;
      KokkosFacts& facts = by_id_[label->name];
      facts.kinds.insert(label->kind);
      facts.asynchronous |= label->asynchronous;
      if (!label->to.empty()) std::tie(facts.from, facts.to) = std::tie(label->from, label->to);
    } else if (const auto entry = record.as<format::KokkosMetadata>()) {
      metadata_[std::string(entry->key)] = entry->value;
    }
  }

  std::vector<Lane> finish(ProcessContext& process) override {
    const format::Catalog& catalog = process.catalog();
    const std::vector<RegionDeviceTimes::Work> device = device_times_.take(catalog);
    traced_device_ = !device.empty() && device[0].time_s > 0;
    for (uint32_t id = 1; id < device.size(); ++id) {
      const auto facts = by_id_.find(catalog.regions[id].name);
      if (facts == by_id_.end()) continue;
      facts->second.device.time_s += device[id].time_s;
      facts->second.device.untimed += device[id].untimed;
    }
    // A kernel and a region of one label have a name each, but share a row of `calls`.
    for (auto& [id, facts] : by_id_) {
      const auto [known, is_new] = by_text_.try_emplace(std::string(catalog.names[id].text), facts);
      known->second.kinds.merge(facts.kinds);
      known->second.asynchronous |= facts.asynchronous;
    }
    by_id_.clear();
    return {};
  }

  void carry(Parcel& parcel) override { parcel(traced_device_, by_text_, metadata_); }

  void publish(const Rank& rank, Result& result) override {
    for (auto call = result.calls.rbegin(); call != result.calls.rend(); ++call) {
      if (call->rank != rank.rank) break;
      if (call->domain != Domain::kokkos) continue;
      // Taken out, so that the row of the same rank in an earlier launch is not added again.
      const auto facts = by_text_.extract(call->name);
      if (!facts.empty()) add_call(*call, facts.mapped(), result);
    }
    for (const auto& [key, value] : metadata_) {
      std::vector<int>& ranks = result.kokkos.metadata[{key, value}];
      const auto place = std::ranges::lower_bound(ranks, rank.rank);
      if (place == ranks.end() || *place != rank.rank) ranks.insert(place, rank.rank);
    }
    by_text_.clear();
    metadata_.clear();
  }

 private:
  void add_call(Call& call, const KokkosFacts& facts, Result& result) const {
    KokkosUse& use = result.kokkos.labels[call.name];
    use.kinds.insert(facts.kinds.begin(), facts.kinds.end());
    if (!facts.to.empty()) {
      add_copies(call, facts, result.kokkos.copies[{facts.from, facts.to}]);
    } else if (call.role == Role::kernel && facts.asynchronous && !traced_device_) {
      withdraw_time(call, result.notes);
    }
    use.count += call.count;
    use.time_s += call.time_s;
    use.partly_timed |= call.untimed > 0;
  }

  /// The time of a launch is not the kernel's.
  static void withdraw_time(Call& call, std::vector<std::string>& notes) {
    call.time_s = 0;
    call.untimed = call.count;
    const std::string note =
        "Kokkos kernels ran on a device that was not traced, so they have no time; "
        "the region tree shows how long their launches took";
    if (std::ranges::find(notes, note) == notes.end()) notes.push_back(note);
  }

  /// On the host, a copy also waits for earlier kernels, or does not even wait for itself.
  static void add_copies(const Call& call, const KokkosFacts& facts, DeepCopies& copies) {
    copies.count += call.count;
    copies.bytes += call.bytes;
    const bool by_device = facts.device.time_s > 0 && facts.device.untimed == 0;
    if (!by_device && facts.asynchronous) copies.time_s.reset();
    if (copies.time_s) *copies.time_s += by_device ? facts.device.time_s : call.time_s;
  }

  RegionDeviceTimes device_times_;
  bool traced_device_ = false;
  std::map<uint32_t, KokkosFacts> by_id_;
  std::map<std::string, KokkosFacts> by_text_;
  std::map<std::string, std::string> metadata_;
};

}  // namespace

std::unique_ptr<Extension> make_kokkos_extension() { return std::make_unique<KokkosExtension>(); }

KokkosKernels kernels_of(const KokkosProfile& profile) {
  KokkosKernels kernels;
  for (const auto& [label, use] : profile.labels) {
    if (!use.is_kernel()) continue;
    kernels.launches += use.count;
    kernels.time_s += use.time_s;
    kernels.by_time.emplace_back(label, &use);
  }
  std::ranges::stable_sort(kernels.by_time, std::greater(),
                           [](const auto& kernel) { return kernel.second->time_s; });
  return kernels;
}

}  // namespace lagline::analysis
