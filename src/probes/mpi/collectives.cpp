// Collectives: blocking, non-blocking and persistent.
//
// A rule gives a collective's bytes at one rank, and reads only arguments that MPI does not ignore
// there. Where MPI_IN_PLACE may void one side, it reads the other, which must be the same size.

#include "probes/mpi/messages.h"
#include "probes/mpi/shapes.h"

namespace lagline::mpi {
namespace {

enum class Rule : uint8_t {
  barrier,
  bcast,
  reduce,
  allreduce,
  gather,
  gatherv,
  scatter,
  scatterv,
  allgather,
  allgatherv,
  alltoall,
  alltoallv,
  alltoallw,
  reduce_scatter,
  reduce_scatter_block,
  neighbor_allgather,
  neighbor_alltoall,
  neighbor_alltoallv,
  neighbor_alltoallw,
};

/// The root stands just before the communicator.
constexpr bool has_root(Rule rule) {
  return rule >= Rule::bcast && rule <= Rule::scatterv && rule != Rule::allreduce;
}

template <Language kLanguage>
class Volume {
 public:
  LAGLINE_INLINE Volume(Arguments<kLanguage> call, Communicator& communicator)
      : call_(call), communicator_(communicator) {}

  LAGLINE_INLINE uint64_t bytes(Rule rule) const {
    switch (rule) {
      case Rule::barrier:
        return 0;
      case Rule::allreduce:
        return call_.bytes(2);
      default:
        // Without the communicator's size and kind, it is not known which arguments count.
        return &communicator_ != &unknown_communicator ? Volume(*this).bytes_by_rank(rule) : 0;
    }
  }

 private:
  [[gnu::noinline]] uint64_t bytes_by_rank(Rule rule) const {
    if (has_root(rule)) return rooted_bytes(rule, call_.integer(call_.entry().at - 1));
    const bool inter = communicator_.inter;
    const int32_t peers = communicator_.peers->size;
    switch (rule) {
      case Rule::allgather:
        return call_.bytes(inter ? 1 : 4);
      case Rule::allgatherv:
        return inter ? call_.bytes(1) : own_block(4, 6);
      case Rule::alltoall:
        return call_.bytes(inter ? 1 : 4) * peers;
      case Rule::alltoallv:
        return all_blocks(call_.may_be_in_place(0) ? 5 : 1, peers);
      case Rule::alltoallw:
        return all_typed_blocks(call_.may_be_in_place(0) ? 5 : 1, peers);
      case Rule::reduce_scatter:
        return call_.bytes_of(sum(2, communicator_.local_size), 3);
      case Rule::reduce_scatter_block:
        return call_.bytes(2) * communicator_.local_size;
      default:
        return neighbourhood_bytes(rule);
    }
  }

  uint64_t rooted_bytes(Rule rule, int root) const {
    // On an inter-communicator, the root's side passes MPI_ROOT or MPI_PROC_NULL.
    if (root < 0) return rule == Rule::bcast && root == library.abi.root ? call_.bytes(1) : 0;
    const bool at_root = !communicator_.inter && root == communicator_.rank;
    switch (rule) {
      case Rule::bcast:
        return call_.bytes(1);
      case Rule::reduce:
        return call_.bytes(2);
      case Rule::gather:
        return call_.bytes(at_root ? 4 : 1);
      case Rule::gatherv:
        return at_root ? own_block(4, 6) : call_.bytes(1);
      case Rule::scatter:
        return call_.bytes(at_root ? 1 : 4);
      default:
        return at_root ? own_block(1, 3) : call_.bytes(5);
    }
  }

  uint64_t neighbourhood_bytes(Rule rule) const {
    if (communicator_.out_degree < 0) {
      const Word handle = call_.handle(call_.entry().at);
      count_neighbours(communicator_, call_.c_handle(library.pmpi.comm_f2c, handle));
    }
    const int32_t neighbours = communicator_.out_degree;
    if (neighbours == 0) return 0;
    switch (rule) {
      case Rule::neighbor_allgather:
        return call_.bytes(1);
      case Rule::neighbor_alltoall:
        return call_.bytes(1) * neighbours;
      case Rule::neighbor_alltoallv:
        return all_blocks(1, neighbours);
      default:
        return all_typed_blocks(1, neighbours);
    }
  }

  int64_t sum(size_t counts_at, int32_t blocks) const {
    int64_t total = 0;
    for (int32_t block = 0; block < blocks; ++block) total += call_.count_in(counts_at, block);
    return total;
  }

  uint64_t own_block(size_t counts_at, size_t type_at) const {
    return call_.bytes_of(call_.count_in(counts_at, communicator_.rank), type_at);
  }

  /// For (counts, displacements, datatype).
  uint64_t all_blocks(size_t counts_at, int32_t blocks) const {
    return call_.bytes_of(sum(counts_at, blocks), counts_at + 2);
  }

  /// For (counts, displacements, datatypes).
  uint64_t all_typed_blocks(size_t counts_at, int32_t blocks) const {
    uint64_t total = 0;
    for (int32_t block = 0; block < blocks; ++block) {
      const int64_t count = call_.count_in(counts_at, block);
      if (count > 0) total += count * type_bytes<kLanguage>(call_.handle_in(counts_at + 2, block));
    }
    return total;
  }

  Arguments<kLanguage> call_;
  Communicator& communicator_;
};

template <Language kLanguage>
LAGLINE_INLINE int32_t root_of(const Call<kLanguage>& call, const Communicator& communicator) {
  return communicator.peers->world_rank(call.integer(call.entry().at - 1));
}

/// Its size is a count, since MPI must not be asked about the datatype before the call.
template <Language kLanguage>
LAGLINE_INLINE void announce_collective(const Call<kLanguage>& call,
                                        const Communicator& communicator, Rule rule) {
  if (call.thread() == nullptr || communicator.context == 0) return;
  const int64_t count = rule == Rule::bcast                               ? call.count(1)
                        : rule == Rule::reduce || rule == Rule::allreduce ? call.count(2)
                                                                          : 0;
  const bool is_plain = !communicator.inter;
  recorder::note_mpi_collective(
      {.context = communicator.context,
       .sequence = communicator.collectives.load(std::memory_order_relaxed) + 1,
       .site = call.thread()->path->site,
       .root = is_plain && has_root(rule) ? root_of(call, communicator) : kNoPeer,
       .size = is_plain ? static_cast<uint32_t>(count) : 0});
}

/// (..., communicator), then a request if it does not block, with an info before it if persistent.
template <Language kLanguage>
LAGLINE_INLINE Word run_collective(const EntryPoint& entry, Frame& frame, Rule rule) {
  Call<kLanguage> call(entry, frame);
  Communicator& found = call.communicator(entry.at);
  if (!call.begin(kNoPeer, found.group)) return call.pass();
  announce_collective(call, found, rule);
  const int error = call.forward(entry.arity);
  Work work;
  if (error == kSuccess) [[likely]] {
    Communicator& communicator = call.confirmed(found, entry.at);
    work = {.bytes = Volume<kLanguage>(call, communicator).bytes(rule),
            .object = communicator.group};
    Envelope envelope{.kind = TransferKind::collective,
                      .peer = has_root(rule) ? root_of(call, communicator) : kNoPeer,
                      .group = communicator.group,
                      .bytes = work.bytes,
                      .posted = call.began()};
    // Neighbours wait only for each other, so theirs is no transfer of the whole group.
    const bool whole_group = rule < Rule::neighbor_allgather;
    const int trailing = entry.arity - entry.at - 1;
    if (trailing == 2) [[unlikely]] {
      // Ranks may start these in any order, so each counts its own starts.
      if (whole_group) envelope.context = derive_context(communicator);
      follow_persistent(call, entry.arity - 1, {envelope});
      work.bytes = 0;
    } else {
      if (whole_group) envelope.context = communicator.context;
      envelope.sequence = advance(communicator.collectives);
      if (trailing == 0) complete_transfer(call.thread(), envelope);
      if (trailing == 1) follow(call, entry.arity - 1, {envelope});
    }
  }
  return call.end(error, work);
}

template <Language kLanguage>
[[gnu::noinline]] Word run_any_collective(const EntryPoint& entry, Frame& frame, Rule rule) {
  return run_collective<kLanguage>(entry, frame, rule);
}

template <Language kLanguage, Rule kRule>
Word collective(const EntryPoint& entry, Frame& frame) {
  // The one that solvers call in their inner loops gets a wrapper of its own.
  if constexpr (kRule == Rule::allreduce) return run_collective<kLanguage>(entry, frame, kRule);
  return run_any_collective<kLanguage>(entry, frame, kRule);
}

template <Rule kRule>
constexpr Shape kCollective{LAGLINE_HANDLERS(collective, kRule)};

}  // namespace

constinit const Shape kBarrier = kCollective<Rule::barrier>;
constinit const Shape kBcast = kCollective<Rule::bcast>;
constinit const Shape kReduce = kCollective<Rule::reduce>;
constinit const Shape kAllreduce = kCollective<Rule::allreduce>;
constinit const Shape kGather = kCollective<Rule::gather>;
constinit const Shape kGatherv = kCollective<Rule::gatherv>;
constinit const Shape kScatter = kCollective<Rule::scatter>;
constinit const Shape kScatterv = kCollective<Rule::scatterv>;
constinit const Shape kAllgather = kCollective<Rule::allgather>;
constinit const Shape kAllgatherv = kCollective<Rule::allgatherv>;
constinit const Shape kAlltoall = kCollective<Rule::alltoall>;
constinit const Shape kAlltoallv = kCollective<Rule::alltoallv>;
constinit const Shape kAlltoallw = kCollective<Rule::alltoallw>;
constinit const Shape kReduceScatter = kCollective<Rule::reduce_scatter>;
constinit const Shape kReduceScatterBlock = kCollective<Rule::reduce_scatter_block>;
constinit const Shape kNeighborAllgather = kCollective<Rule::neighbor_allgather>;
constinit const Shape kNeighborAlltoall = kCollective<Rule::neighbor_alltoall>;
constinit const Shape kNeighborAlltoallv = kCollective<Rule::neighbor_alltoallv>;
constinit const Shape kNeighborAlltoallw = kCollective<Rule::neighbor_alltoallw>;

}  // namespace lagline::mpi
