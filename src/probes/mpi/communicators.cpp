#include "probes/mpi/communicators.h"

#include <algorithm>
#include <numeric>

#include "format/hash.h"
#include "probes/mpi/channels.h"
#include "probes/mpi/scratch.h"
#include "probes/mpi/source.h"
#include "probes/mpi/world.h"
#include "recorder/lock.h"

namespace lagline::mpi {
namespace {

constexpr size_t kMaxCommunicators = 16384;
constexpr int kCommunicatorBucketBits = 10;
constinit const Group kNobody{};

/// What the contexts of communicators without a parent are made from, with their members.
enum : uint32_t { kWorldContext = 1, kSelfContext, kFirstGroupContext };

/// Communicators are reused but never unmapped, so a stale pointer only finds another key.
struct CommunicatorTable {
  Communicator* buckets[1 << kCommunicatorBucketBits];
  Communicator* spare;
  size_t used;
  Communicator* all;
};

recorder::Lock communicator_lock;
CommunicatorTable communicator_table;
/// Once there has been no room, MPI is not asked again at each call on an unknown communicator.
std::atomic<bool> communicators_overflowed;

/// What MPI says of a communicator.
struct Members {
  const Group* peers = nullptr;
  Group* all = nullptr;
  int rank = 0;
  int local_size = 0;
  bool inter = false;
};

/// The link that points to this key's communicator, or the null one at the end of its chain.
Communicator*& link_to(Word key) {
  Communicator** link = &communicator_table.buckets[slot_of<kCommunicatorBucketBits>(key)];
  while (*link != nullptr && (*link)->keys[0].load() != key) link = &(*link)->next_in_bucket;
  return *link;
}

Communicator* allocate_communicator() {
  CommunicatorTable& table = communicator_table;
  if (Communicator* spare = table.spare) {
    table.spare = spare->next_in_bucket;
    spare->next_in_bucket = nullptr;
    return spare;
  }
  if (table.all == nullptr) {
    table.all =
        static_cast<Communicator*>(recorder::reserve(kMaxCommunicators * sizeof(Communicator)));
  }
  return table.all != nullptr && table.used < kMaxCommunicators ? &table.all[table.used++]
                                                                : nullptr;
}

Communicator& overflow() {
  communicators_overflowed.store(true);
  report_gap(Gap::too_many_communicators);
  return unknown_communicator;
}

Communicator& store_communicator(Word key, const Communicator& model) {
  const recorder::Guard guard{communicator_lock};
  if (!guard) return unknown_communicator;
  Communicator*& link = link_to(key);
  if (link == nullptr) link = allocate_communicator();
  if (link == nullptr) return overflow();
  link->peers = model.peers;
  link->group = model.group;
  link->context = model.context;
  link->rank = model.rank;
  link->local_size = model.local_size;
  link->inter = model.inter;
  link->out_degree = -1;
  link->collectives.store(0);
  link->keys[1].store(0);
  link->keys[0].store(key);
  return *link;
}

Communicator& store_members(Word handle, const Members& members, uint32_t context) {
  if (members.peers == nullptr || members.all == nullptr) {
    remove_communicator(Object::communicator, handle);
    return overflow();
  }
  // Siblings from one split differ only in their members.
  return store_communicator(
      handle, {.peers = members.peers,
               .group = members.all->id,
               .context = context != 0 ? short_hash(format::mix(members.all->hash, context)) : 0,
               .rank = members.rank,
               .local_size = members.local_size,
               .inter = members.inter});
}

/// `counting` holds 0, 1, 2 and so on.
void translate(Word group, const int32_t* counting, Word world, std::span<int32_t> ranks) {
  library.pmpi.group_translate_ranks(group, ranks.size(), counting, world, ranks.data());
  std::replace(ranks.begin(), ranks.end(), kUndefined, format::kNoPeer);
}

void intern_members(Word local, Word remote, Word world, Members& members) {
  int remote_size = 0;
  library.pmpi.group_rank(local, &members.rank);
  library.pmpi.group_size(local, &members.local_size);
  if (members.inter) library.pmpi.group_size(remote, &remote_size);
  const size_t size = members.local_size + remote_size;
  Scratch scratch(2 * size * sizeof(int32_t));
  auto* counting = scratch.as<int32_t>();
  if (counting == nullptr) return;
  std::iota(counting, counting + size, 0);

  const std::span all(counting + size, size);
  translate(local, counting, world, all.first(members.local_size));
  if (members.inter) {
    const std::span others = all.last(remote_size);
    translate(remote, counting, world, others);
    members.peers = intern_group(others);
    // Both sides must list the two groups in one order.
    if (others[0] < all[0]) std::rotate(all.data(), others.data(), all.data() + size);
  }
  members.all = intern_group(all);
  if (!members.inter) members.peers = members.all;
}

/// Returns false if MPI cannot be asked.
bool ask_members(Word handle, Members& members) {
  if (handle == 0 || handle == library.abi.comm_null) return false;
  Word world = open_world_group();
  if (world == 0) return false;
  const Pmpi& pmpi = library.pmpi;
  int inter = 0;
  Word local = 0;
  Word remote = 0;
  const bool answered = pmpi.comm_test_inter(handle, &inter) == kSuccess &&
                        pmpi.comm_group(handle, &local) == kSuccess &&
                        (inter == 0 || pmpi.comm_remote_group(handle, &remote) == kSuccess);
  members.inter = inter != 0;
  if (answered) intern_members(local, remote, world, members);
  for (Word* group : {&world, &local, &remote}) {
    if (*group != 0) pmpi.group_free(group);
  }
  return answered;
}

}  // namespace

constinit Communicator unknown_communicator{.peers = &kNobody};
std::atomic<Communicator*> recent_communicators[1 << kRecentCommunicatorBits];

Communicator& look_up_communicator(Language language, Object object, Word key) {
  Word handle = key;
  if (language == Language::fortran) {
    handle = to_c(object == Object::window ? library.pmpi.win_f2c : library.pmpi.comm_f2c, key);
  }
  const recorder::Guard guard{communicator_lock};
  Communicator* found = guard ? link_to(object_key(object, handle)) : nullptr;
  if (found == nullptr) return unknown_communicator;
  const Word tagged = object_key(object, key);
  found->keys[static_cast<int>(language)].store(tagged);
  recent_communicators[slot_of<kRecentCommunicatorBits>(tagged)].store(found);
  return *found;
}

void add_predefined_communicators(int world_rank, int world_size) {
  Group* world = intern_group(0, world_size);
  Group* self = intern_group(world_rank, 1);
  store_members(library.abi.comm_world, {world, world, world_rank, world_size}, kWorldContext);
  store_members(library.abi.comm_self, {self, self, 0, 1}, kSelfContext);
}

Communicator& add_communicator(Word handle, uint32_t context) {
  Members members;
  if ((context == 0 && communicators_overflowed.load()) || !ask_members(handle, members)) {
    remove_communicator(Object::communicator, handle);
    return unknown_communicator;
  }
  return store_members(handle, members, context);
}

void add_communicator_of_group(Word handle) {
  Members members;
  if (!ask_members(handle, members)) return;
  const uint32_t made = members.all != nullptr ? members.all->communicators_made++ : 0;
  store_members(handle, members, kFirstGroupContext + made);
}

void add_copy(Object object, Word handle, const Communicator& parent, uint32_t context) {
  if (handle == 0 || handle == library.abi.comm_null) return;
  if (&parent == &unknown_communicator) return remove_communicator(object, handle);
  store_communicator(object_key(object, handle), {.peers = parent.peers,
                                                  .group = parent.group,
                                                  .context = context,
                                                  .rank = parent.rank,
                                                  .local_size = parent.local_size,
                                                  .inter = parent.inter});
}

void remove_communicator(Object object, Word handle) {
  const recorder::Guard guard{communicator_lock};
  if (!guard) return;
  Communicator*& link = link_to(object_key(object, handle));
  Communicator* removed = link;
  if (removed == nullptr) return;
  link = removed->next_in_bucket;
  for (auto& key : removed->keys) key.store(~Word{0});
  removed->next_in_bucket = communicator_table.spare;
  communicator_table.spare = removed;
}

uint32_t derive_context(Communicator& parent) {
  if (parent.context == 0) return 0;
  return short_hash(format::mix(parent.context, uint64_t{advance(parent.collectives)} << 32));
}

void count_neighbours(Communicator& communicator, Word handle) {
  const Pmpi& pmpi = library.pmpi;
  int topology = kUndefined;
  int out = 0;
  pmpi.topo_test(handle, &topology);
  if (topology == library.abi.cartesian) {
    pmpi.cartdim_get(handle, &out);
    out *= 2;
  } else if (topology == library.abi.graph) {
    pmpi.graph_neighbors_count(handle, communicator.rank, &out);
  } else if (topology != kUndefined) {
    int in = 0;
    int weighted = 0;
    pmpi.dist_graph_neighbors_count(handle, &in, &out, &weighted);
  }
  communicator.out_degree = out;
}

}  // namespace lagline::mpi
