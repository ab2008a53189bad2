#include "probes/cuda/nccl_launches.h"

#include "probes/cuda/api_calls.h"
#include "probes/cuda/timing.h"

namespace lagline::cuda {
namespace {

using recorder::Exchange;
using recorder::Posted;

constexpr uint32_t kMostQueued = 8192;
/// Far more than CUPTI's buffers can hold back.
constexpr uint32_t kTicketRing = 1 << 17;
constexpr uint32_t kMostCaptured = 1 << 18;
constexpr uint32_t kMostGraphs = 16384;

struct ExchangingThread {
  /// It has queued something, and has not left NCCL since.
  bool is_open;
  bool has_copied;
  /// What its last kernel carried. One group can need several.
  uint32_t last_kind;
};

struct Queued {
  Exchange exchange;
  const ExchangingThread* thread;
  Posted posted;
  bool is_counted;
};

struct Captured {
  /// It has no name in a kernel that only carries on the one before.
  Exchange exchange;
  /// It stands for a kernel.
  bool leads;
};

struct CapturedGraph {
  uint32_t first;
  uint32_t count;
};

Lock launches_lock;
std::atomic<bool> launches_are_heard;
std::atomic<bool> calls_are_heard;
Queued* queued_exchanges;
std::atomic<uint32_t> queued_count;
Posted* ticket_ring;
uint32_t tickets_given;
Captured* captured_exchanges;
uint32_t captured_count;
/// Where the open capture's begin.
uint32_t capture_begin;
BoundedTable<PackedKey, CapturedGraph, kMostGraphs> captured_graphs;
__thread ExchangingThread exchanging_thread;

void add_to_ticket(Posted posted, ExchangeTicket& ticket) {
  if (ticket.count == UINT16_MAX) return;
  if (ticket.count++ == 0) ticket.first = tickets_given;
  ticket_ring[tickets_given++ % kTicketRing] = posted;
}

ExchangeTicket ticket_for(Posted posted) {
  ExchangeTicket ticket;
  add_to_ticket(posted, ticket);
  return ticket;
}

void capture(const Captured& each) {
  if (captured_count < kMostCaptured) captured_exchanges[captured_count++] = each;
}

std::span<Queued> all_queued() { return {queued_exchanges, queued_count}; }

void remove_queued(auto&& test) {
  queued_count =
      std::remove_if(all_queued().begin(), all_queued().end(), test) - all_queued().begin();
}

bool is_own(const Queued& each) { return each.thread == &exchanging_thread; }

/// Of those that one kernel carries, it is a receive that waits longest.
const Queued& leader_among(const Queued& first, auto&& is_carried) {
  const auto receive = std::ranges::find_if(all_queued(), [&](const Queued& each) {
    return is_carried(each) && each.exchange.transfer == format::TransferKind::receive;
  });
  return receive != all_queued().end() ? *receive : first;
}

/// Returns what was posted for `leader`.
Posted carry_out_queued(auto&& is_carried, const Queued* leader, bool is_captured) {
  Posted led;
  for (Queued& each : all_queued()) {
    if (!is_carried(each)) continue;
    if (is_captured) {
      capture({each.exchange, &each == leader});
    } else if (!each.is_counted) {
      each.posted = recorder::post_exchange(each.exchange);
    }
    if (&each == leader) led = each.posted;
  }
  remove_queued(is_carried);
  return led;
}

CapturedGraph* find_graph(const void* graph, bool may_add) {
  return captured_graphs.touch({reinterpret_cast<uintptr_t>(graph)}, may_add ? kMostGraphs : 0);
}

/// A handle is used again once its graph is destroyed.
void define_graph(const void* graph, CapturedGraph content) {
  if (graph == nullptr) return;
  if (CapturedGraph* known = find_graph(graph, content.count > 0)) *known = content;
}

}  // namespace

Posted posted_of(ExchangeTicket ticket, uint32_t index) {
  if (ticket.count == 0) return {};
  const Posted posted =
      ticket_ring[(ticket.first + std::min<uint32_t>(index, ticket.count - 1)) % kTicketRing];
  return index < ticket.count ? posted : Posted{posted.kind};
}

bool is_nccl_kernel(std::string_view symbol) {
  const size_t at = symbol.find("nccl");
  if (at == symbol.npos) return false;
  symbol.remove_prefix(at);
  return symbol.starts_with("ncclDevKernel") || symbol.starts_with("ncclKernel") ||
         symbol.starts_with("ncclSymk") || symbol.starts_with("ncclSymDevKernel");
}

bool reserve_nccl_launches() {
  queued_exchanges = reserve_array<Queued>(kMostQueued);
  ticket_ring = reserve_array<Posted>(kTicketRing);
  captured_exchanges = reserve_array<Captured>(kMostCaptured);
  launches_are_heard = queued_exchanges != nullptr && ticket_ring != nullptr &&
                       captured_exchanges != nullptr && captured_graphs.reserve();
  return launches_are_heard;
}

void queue_exchange(const Exchange& exchange) {
  Queued queued{.exchange = exchange, .thread = &exchanging_thread};
  queued.is_counted = !capture_under_way();
  if (queued.is_counted) queued.posted = recorder::post_exchange(exchange);
  if (!launches_are_heard) return;
  // Waiting shows only among kernels that are all timed.
  if (!calls_are_heard.exchange(true)) {
    forbid_sampling();
    set_untimed(kForSampling, false);
  }
  const Guard guard{launches_lock};
  if (!guard) return;
  // Those launched nothing, as on a communicator of one.
  if (!std::exchange(exchanging_thread.is_open, true)) remove_queued(is_own);
  if (queued_count < kMostQueued) queued_exchanges[queued_count++] = queued;
}

void close_exchanges() {
  exchanging_thread.is_open = false;
  // Otherwise they stay: a communicator that does not block launches from a thread of its own.
  if (!std::exchange(exchanging_thread.has_copied, false)) return;
  if (const Guard guard{launches_lock}) carry_out_queued(is_own, nullptr, capture_under_way());
}

ExchangeTicket exchanges_of_launch(const char* symbol, bool is_captured) {
  const bool may_be_nccl =
      queued_count.load(std::memory_order_relaxed) > 0 || exchanging_thread.is_open;
  if (!may_be_nccl || symbol == nullptr || !is_nccl_kernel(symbol)) return {};
  const Guard guard{launches_lock};
  if (!guard) return {};
  const auto own = std::ranges::find_if(all_queued(), is_own);
  const bool has_own = own != all_queued().end();
  if (!has_own && (exchanging_thread.is_open || queued_count == 0)) {
    if (is_captured) capture({.leads = true});
    return ticket_for({exchanging_thread.last_kind});
  }
  const Queued& first = has_own ? *own : all_queued().front();
  const auto is_carried = [thread = first.thread,
                           id = first.exchange.communicator](const Queued& each) {
    return each.thread == thread && each.exchange.communicator == id;
  };
  const Posted posted = carry_out_queued(is_carried, &leader_among(first, is_carried), is_captured);
  exchanging_thread.last_kind = posted.kind;
  exchanging_thread.has_copied = false;
  return ticket_for(posted);
}

ExchangeTicket exchanges_of_copy() {
  if (!exchanging_thread.is_open || !recorder::inside_call()) return {};
  const Guard guard{launches_lock};
  const auto own = guard ? std::ranges::find_if(all_queued(), is_own) : all_queued().end();
  if (own == all_queued().end()) return {};
  exchanging_thread.has_copied = true;
  ExchangeTicket ticket = ticket_for({own->posted.kind});
  ticket.is_copy = true;
  return ticket;
}

ExchangeTicket exchanges_of_graph(const void* graph) {
  ExchangeTicket ticket;
  if (!calls_are_heard) return ticket;
  const Guard guard{launches_lock};
  const CapturedGraph* known = guard ? find_graph(graph, false) : nullptr;
  if (known == nullptr) return ticket;
  Posted posted;
  for (const Captured& each : std::span(captured_exchanges + known->first, known->count)) {
    posted = each.exchange.name != nullptr ? recorder::post_exchange(each.exchange)
                                           : Posted{posted.kind};
    if (each.leads) add_to_ticket(posted, ticket);
  }
  return ticket;
}

ExchangeTicket exchange_of_kernel(const char* symbol, bool is_in_unknown_graph) {
  if (calls_are_heard && !is_in_unknown_graph) return {};
  static constexpr recorder::Name kByKernel[] = {{Domain::nccl, Role::local, "ncclAllReduce"},
                                                 {Domain::nccl, Role::local, "ncclAllGather"},
                                                 {Domain::nccl, Role::local, "ncclReduceScatter"},
                                                 {Domain::nccl, Role::local, "ncclReduce"},
                                                 {Domain::nccl, Role::local, "ncclBroadcast"},
                                                 {Domain::nccl, Role::local, "ncclSendRecv"}};
  const recorder::Name* name = std::find_if(kByKernel, std::end(kByKernel) - 1, [&](auto& each) {
    return std::strstr(symbol, each.text.data() + sizeof "nccl" - 1) != nullptr;
  });
  forbid_sampling();
  const Posted posted = recorder::post_exchange({name, recorder::communicator_id(Domain::nccl, 0)});
  const Guard guard{launches_lock};
  return guard ? ticket_for(posted) : ExchangeTicket{};
}

void end_captured_graph(const void* graph) {
  const Guard guard{launches_lock};
  if (!guard) return;
  // A list that was cut short would count too few.
  const uint32_t count = captured_count < kMostCaptured ? captured_count - capture_begin : 0;
  define_graph(graph, {capture_begin, count});
  capture_begin = captured_count;
}

void copy_graph(const void* from, const void* to) {
  const Guard guard{launches_lock};
  if (!guard) return;
  const CapturedGraph* known = find_graph(from, false);
  define_graph(to, known != nullptr ? *known : CapturedGraph{});
}

}  // namespace lagline::cuda
