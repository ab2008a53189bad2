#include "views/export/otf2_definitions.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "views/base/words.h"

namespace lagline::views {
namespace {

constexpr int kLaneShift = 32;

OTF2_Paradigm paradigm_of(format::Domain domain) {
  using format::Domain;
  if (domain == Domain::mpi) return OTF2_PARADIGM_MPI;
  if (domain == Domain::kokkos) return OTF2_PARADIGM_KOKKOS;
  if (domain == Domain::cuda || domain == Domain::nccl) return OTF2_PARADIGM_CUDA;
  if (domain == Domain::thread) return OTF2_PARADIGM_PTHREAD;
  if (domain == Domain::openmp) return OTF2_PARADIGM_OPENMP;
  return domain == Domain::io ? OTF2_PARADIGM_NONE : OTF2_PARADIGM_USER;
}

struct CollectiveKind {
  std::string_view stem;
  OTF2_CollectiveOp operation;
  OTF2_RegionRole role;
};

/// A stem comes before any that it contains.
constexpr CollectiveKind kCollectiveKinds[] = {
    {"allgatherv", OTF2_COLLECTIVE_OP_ALLGATHERV, OTF2_REGION_ROLE_COLL_ALL2ALL},
    {"allgather", OTF2_COLLECTIVE_OP_ALLGATHER, OTF2_REGION_ROLE_COLL_ALL2ALL},
    {"allreduce", OTF2_COLLECTIVE_OP_ALLREDUCE, OTF2_REGION_ROLE_COLL_ALL2ALL},
    {"alltoallv", OTF2_COLLECTIVE_OP_ALLTOALLV, OTF2_REGION_ROLE_COLL_ALL2ALL},
    {"alltoallw", OTF2_COLLECTIVE_OP_ALLTOALLW, OTF2_REGION_ROLE_COLL_ALL2ALL},
    {"alltoall", OTF2_COLLECTIVE_OP_ALLTOALL, OTF2_REGION_ROLE_COLL_ALL2ALL},
    {"reduce_scatter_block", OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK,
     OTF2_REGION_ROLE_COLL_ALL2ALL},
    {"reduce_scatter", OTF2_COLLECTIVE_OP_REDUCE_SCATTER, OTF2_REGION_ROLE_COLL_ALL2ALL},
    {"reduce", OTF2_COLLECTIVE_OP_REDUCE, OTF2_REGION_ROLE_COLL_ALL2ONE},
    {"gatherv", OTF2_COLLECTIVE_OP_GATHERV, OTF2_REGION_ROLE_COLL_ALL2ONE},
    {"gather", OTF2_COLLECTIVE_OP_GATHER, OTF2_REGION_ROLE_COLL_ALL2ONE},
    {"scatterv", OTF2_COLLECTIVE_OP_SCATTERV, OTF2_REGION_ROLE_COLL_ONE2ALL},
    {"scatter", OTF2_COLLECTIVE_OP_SCATTER, OTF2_REGION_ROLE_COLL_ONE2ALL},
    {"bcast", OTF2_COLLECTIVE_OP_BCAST, OTF2_REGION_ROLE_COLL_ONE2ALL},
    {"exscan", OTF2_COLLECTIVE_OP_EXSCAN, OTF2_REGION_ROLE_COLL_OTHER},
    {"scan", OTF2_COLLECTIVE_OP_SCAN, OTF2_REGION_ROLE_COLL_OTHER},
    {"barrier", OTF2_COLLECTIVE_OP_BARRIER, OTF2_REGION_ROLE_BARRIER},
    // Such as MPI_Comm_split.
    {"", OTF2_COLLECTIVE_OP_CREATE_HANDLE, OTF2_REGION_ROLE_COLL_OTHER},
};

const CollectiveKind& collective_kind(std::string_view call) {
  std::string lower(call);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return *std::find_if(
      std::begin(kCollectiveKinds), std::end(kCollectiveKinds),
      [&](const auto& kind) { return lower.find(kind.stem) != std::string::npos; });
}

OTF2_RegionRole region_role(format::Role role, std::string_view name) {
  using format::Role;
  if (role == Role::collective) return collective_kind(name).role;
  if (role == Role::exchange) return OTF2_REGION_ROLE_POINT2POINT;
  if (role == Role::io) return OTF2_REGION_ROLE_FILE_IO;
  return role == Role::region ? OTF2_REGION_ROLE_CODE : OTF2_REGION_ROLE_FUNCTION;
}

/// Readers want definitions in the order of their ids.
template <class Map>
std::vector<const typename Map::value_type*> in_id_order(const Map& map, auto id_of) {
  std::vector<const typename Map::value_type*> entries(map.size());
  for (const auto& entry : map) entries[id_of(entry.second)] = &entry;
  return entries;
}

}  // namespace

void check_otf2(OTF2_ErrorCode code) {
  if (code == OTF2_SUCCESS) return;
  throw std::runtime_error(fmt::format("cannot write the OTF2 archive: {}; choose another place",
                                       OTF2_Error_GetDescription(code)));
}

OTF2_CollectiveOp collective_operation(std::string_view call) {
  return collective_kind(call).operation;
}

Otf2Definitions::Otf2Definitions(const analysis::Result& result) : result_(result) {
  int highest = result.missing_ranks.empty() ? 0 : result.missing_ranks.back();
  for (const analysis::Rank& rank : result.ranks) highest = std::max(highest, rank.rank);
  ranks_per_step_ = highest + 1;
  slots_ = ranks_per_step_ * (result.ranks.back().step + 1);
  for (uint64_t slot = 0; slot < slots_; ++slot) locations_[slot] = {"thread 0"};
}

OTF2_LocationRef Otf2Definitions::location_of(const analysis::Rank& rank,
                                              const TimelineLane& lane) {
  const OTF2_LocationRef id = uint64_t{lane.number} << kLaneShift | slot_of(rank.step, rank.rank);
  locations_[id] = {lane.name, lane.gpu};
  return id;
}

OTF2_RegionRef Otf2Definitions::region_of(const format::Name& name, const std::string& text) {
  const Region fresh{static_cast<OTF2_RegionRef>(regions_.size()), name.role};
  return regions_.try_emplace({name.domain, text}, fresh).first->second.id;
}

const Otf2Definitions::Group& Otf2Definitions::group_of(const RankTimeline& timeline,
                                                        uint32_t hash) {
  const auto [slot, is_new] = groups_.try_emplace({timeline.rank().step, hash});
  Group& group = slot->second;
  if (!is_new) return group;
  // Group 0 is that of MPI's locations.
  group.id = groups_.size();
  group.step = timeline.rank().step;
  const auto size = static_cast<int32_t>(ranks_per_step_);
  const auto known = timeline.catalog().groups.find(hash);
  const std::vector<format::GroupRange> world = {{0, 0, size, 1}};
  for (const auto& range : known != timeline.catalog().groups.end() ? known->second : world) {
    for (int64_t i = 0; i < std::min(range.count, size); ++i) {
      const int64_t rank = range.first + i * range.stride;
      if (rank >= 0 && rank < size && group.positions.emplace(rank, group.members.size()).second) {
        group.members.push_back(static_cast<int>(rank));
      }
    }
  }
  return group;
}

Otf2Definitions::Peer Otf2Definitions::peer_of(const RankTimeline& timeline,
                                               const format::Envelope& envelope) {
  const Group* group = &group_of(timeline, envelope.group);
  if (!group->positions.contains(timeline.rank().rank) ||
      (envelope.peer >= 0 && !group->positions.contains(envelope.peer))) {
    group = &group_of(timeline, 0);
  }
  const auto position = group->positions.find(envelope.peer);
  return {communicators_.try_emplace({group->id, envelope.context}, communicators_.size())
              .first->second,
          position != group->positions.end() ? position->second : OTF2_UNDEFINED_UINT32};
}

OTF2_StringRef Otf2Definitions::text(const std::string& content) {
  const auto [slot, is_new] = texts_.try_emplace(content, texts_.size());
  if (is_new) check_otf2(OTF2_GlobalDefWriter_WriteString(writer_, slot->second, content.c_str()));
  return slot->second;
}

void Otf2Definitions::write(OTF2_GlobalDefWriter* writer, int64_t length_ns) {
  writer_ = writer;
  check_otf2(OTF2_GlobalDefWriter_WriteClockProperties(writer, 1'000'000'000, 0, length_ns,
                                                       std::llround(1e9 * result_.start_unix_s)));
  const OTF2_StringRef empty = text("");
  check_otf2(OTF2_GlobalDefWriter_WriteAttribute(writer, kCallsAttribute, text("calls"),
                                                 text("The calls that a polling loop made"),
                                                 OTF2_TYPE_UINT32));
  write_system();
  for (const auto* entry : in_id_order(regions_, [](const Region& each) { return each.id; })) {
    const auto& [domain, name] = entry->first;
    const OTF2_StringRef label = text(name);
    check_otf2(OTF2_GlobalDefWriter_WriteRegion(
        writer, entry->second.id, label, label, empty, region_role(entry->second.role, name),
        paradigm_of(domain), OTF2_REGION_FLAG_NONE, empty, 0, 0));
  }
  if (!communicators_.empty()) write_communicators();
}

void Otf2Definitions::write_system() {
  check_otf2(OTF2_GlobalDefWriter_WriteSystemTreeNode(writer_, 0, text("job"), text("machine"),
                                                      OTF2_UNDEFINED_SYSTEM_TREE_NODE));
  std::map<std::string, OTF2_SystemTreeNodeRef> hosts;
  std::vector<OTF2_SystemTreeNodeRef> nodes(slots_, 0);
  for (const analysis::Rank& rank : result_.ranks) {
    const auto [host, is_new] = hosts.try_emplace(rank.host, hosts.size() + 1);
    nodes[slot_of(rank.step, rank.rank)] = host->second;
    if (!is_new) continue;
    check_otf2(OTF2_GlobalDefWriter_WriteSystemTreeNode(
        writer_, host->second, text(printable(rank.host)), text("node"), 0));
  }
  for (uint64_t slot = 0; slot < slots_; ++slot) {
    check_otf2(OTF2_GlobalDefWriter_WriteLocationGroup(
        writer_, slot, text(fmt::format("rank {}", slot % ranks_per_step_)),
        OTF2_LOCATION_GROUP_TYPE_PROCESS, nodes[slot], OTF2_UNDEFINED_LOCATION_GROUP));
  }
  // Each GPU of a rank is a group of its own.
  std::map<std::pair<OTF2_LocationGroupRef, uint32_t>, OTF2_LocationGroupRef> gpus;
  for (const auto& [id, location] : locations_) {
    const auto slot = static_cast<OTF2_LocationGroupRef>(id);
    if (!location.gpu) continue;
    const auto [group, is_new] = gpus.try_emplace({slot, *location.gpu}, slots_ + gpus.size());
    if (!is_new) continue;
    check_otf2(OTF2_GlobalDefWriter_WriteLocationGroup(
        writer_, group->second,
        text(fmt::format("rank {} GPU {}", slot % ranks_per_step_, *location.gpu)),
        OTF2_LOCATION_GROUP_TYPE_ACCELERATOR, nodes[slot], slot));
  }
  for (const auto& [id, location] : locations_) {
    const auto slot = static_cast<OTF2_LocationGroupRef>(id);
    check_otf2(OTF2_GlobalDefWriter_WriteLocation(
        writer_, id, text(location.name),
        location.gpu ? OTF2_LOCATION_TYPE_ACCELERATOR_STREAM : OTF2_LOCATION_TYPE_CPU_THREAD,
        location.events, location.gpu ? gpus.at({slot, *location.gpu}) : slot));
  }
}

void Otf2Definitions::write_communicators() {
  const auto write_group = [&](OTF2_GroupRef id, OTF2_GroupType type, const auto& members) {
    check_otf2(OTF2_GlobalDefWriter_WriteGroup(writer_, id, text(""), type, OTF2_PARADIGM_MPI,
                                               OTF2_GROUP_FLAG_NONE, members.size(),
                                               members.data()));
  };
  std::vector<uint64_t> slots(slots_);
  std::iota(slots.begin(), slots.end(), 0);
  write_group(0, OTF2_GROUP_TYPE_COMM_LOCATIONS, slots);
  for (const auto* entry : in_id_order(groups_, [](const Group& each) { return each.id - 1; })) {
    slots.clear();
    for (const int rank : entry->second.members) slots.push_back(slot_of(entry->second.step, rank));
    write_group(entry->second.id, OTF2_GROUP_TYPE_COMM_GROUP, slots);
  }
  for (const auto* entry : in_id_order(communicators_, [](OTF2_CommRef id) { return id; })) {
    check_otf2(OTF2_GlobalDefWriter_WriteComm(
        writer_, entry->second, text(fmt::format("communicator {}", entry->second)),
        entry->first.first, OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE));
  }
}

}  // namespace lagline::views
