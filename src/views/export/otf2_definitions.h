// What the events of an OTF2 archive refer to. It is gathered while they are written.
#pragma once

#include <otf2/otf2.h>

#include "views/export/timeline.h"

namespace lagline::views {

/// Throws unless the code is a success.
void check_otf2(OTF2_ErrorCode code);

/// What a call's name says of its collective operation.
OTF2_CollectiveOp collective_operation(std::string_view call);

/// Every rank of every launch has a slot, recorded or not. That is its location group, its first
/// location, and its index among MPI's locations.
class Otf2Definitions {
 public:
  static constexpr OTF2_AttributeRef kCallsAttribute = 0;

  struct Peer {
    OTF2_CommRef communicator;
    /// Within the communicator; OTF2_UNDEFINED_UINT32 if there is none.
    uint32_t rank;
  };
  struct Location {
    std::string name;
    std::optional<uint32_t> gpu = {};
    uint64_t events = 0;
  };

  explicit Otf2Definitions(const analysis::Result& result);

  OTF2_LocationRef location_of(const analysis::Rank& rank, const TimelineLane& lane);
  OTF2_RegionRef region_of(const format::Name& name, const std::string& text);
  Peer peer_of(const RankTimeline& timeline, const format::Envelope& envelope);
  std::map<OTF2_LocationRef, Location>& locations() { return locations_; }

  void write(OTF2_GlobalDefWriter* writer, int64_t length_ns);

 private:
  struct Region {
    OTF2_RegionRef id;
    format::Role role;
  };
  struct Group {
    OTF2_GroupRef id = 0;
    int step = 0;
    /// World ranks, and the position of each.
    std::vector<int> members;
    std::map<int, uint32_t> positions;
  };

  uint64_t slot_of(int step, int rank) const { return step * ranks_per_step_ + rank; }
  /// Hash 0 stands for all ranks of the launch.
  const Group& group_of(const RankTimeline& timeline, uint32_t hash);
  OTF2_StringRef text(const std::string& content);
  void write_system();
  void write_communicators();

  const analysis::Result& result_;
  uint64_t ranks_per_step_ = 0;
  uint64_t slots_ = 0;
  OTF2_GlobalDefWriter* writer_ = nullptr;
  std::map<std::string, OTF2_StringRef> texts_;
  std::map<OTF2_LocationRef, Location> locations_;
  std::map<std::pair<format::Domain, std::string>, Region> regions_;
  std::map<std::pair<int, uint32_t>, Group> groups_;
  /// By group and context.
  std::map<std::pair<OTF2_GroupRef, uint32_t>, OTF2_CommRef> communicators_;
};

}  // namespace lagline::views
