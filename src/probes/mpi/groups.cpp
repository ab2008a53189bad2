#include "probes/mpi/groups.h"

#include <algorithm>

#include "format/hash.h"
#include "recorder/lock.h"
#include "recorder/recorder.h"

namespace lagline::mpi {
namespace {

constexpr size_t kMaxGroups = 16384;
constexpr size_t kMaxListedMembers = 1 << 20;

struct GroupTable {
  Group* buckets[1024];
  size_t group_count;
  size_t member_count;
  Group groups[kMaxGroups];
  int32_t members[kMaxListedMembers];
};

recorder::Lock group_lock;
GroupTable* group_table;

/// The longest evenly spaced run of members from `start` on.
format::GroupRange run_from(const Group& group, int32_t start) {
  const int32_t first = group.world_rank(start);
  const int32_t stride = start + 1 < group.size ? group.world_rank(start + 1) - first : 1;
  int32_t count = 1;
  while (start + count < group.size &&
         group.world_rank(start + count) - group.world_rank(start + count - 1) == stride) {
    ++count;
  }
  return {group.id, first, count, stride};
}

Group* store_group(GroupTable& table, const Group& wanted, uint64_t hash) {
  const format::GroupRange run = run_from(wanted, 0);
  const size_t listed = run.count < wanted.size ? wanted.size : 0;
  if (table.group_count == kMaxGroups || table.member_count + listed > kMaxListedMembers) {
    return nullptr;
  }
  Group& group = table.groups[table.group_count++];
  group.id = short_hash(hash);
  group.hash = hash;
  group.size = wanted.size;
  group.first = run.first;
  group.stride = run.stride;
  if (listed != 0) {
    group.members = table.members + table.member_count;
    std::copy_n(wanted.members, listed, table.members + table.member_count);
    table.member_count += listed;
  }
  for (int32_t start = 0; start < group.size;) {
    const format::GroupRange range = run_from(group, start);
    recorder::emit(format::Stream::catalog, range);
    start += range.count;
  }
  return &group;
}

Group* find_or_store_group(const Group& wanted) {
  uint64_t hash = format::mix(0, wanted.size);
  for (int32_t rank = 0; rank < wanted.size; ++rank)
    hash = format::mix(hash, wanted.world_rank(rank));

  const recorder::Guard guard{group_lock};
  if (!guard) return nullptr;
  if (group_table == nullptr) {
    group_table = static_cast<GroupTable*>(recorder::reserve(sizeof(GroupTable)));
    if (group_table == nullptr) return nullptr;
  }
  Group*& bucket = group_table->buckets[short_hash(hash) % std::size(group_table->buckets)];
  for (Group* group = bucket; group != nullptr; group = group->next_in_bucket) {
    if (group->hash == hash) return group;
  }
  Group* group = store_group(*group_table, wanted, hash);
  if (group == nullptr) return nullptr;
  group->next_in_bucket = bucket;
  return bucket = group;
}

}  // namespace

Group* intern_group(std::span<const int32_t> world_ranks) {
  return find_or_store_group(
      {.size = static_cast<int32_t>(world_ranks.size()), .members = world_ranks.data()});
}

Group* intern_group(int32_t first, int32_t size) {
  return find_or_store_group({.size = size, .first = first, .stride = 1});
}

}  // namespace lagline::mpi
