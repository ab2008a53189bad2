#include "probes/kokkos/tool_ids.h"

namespace lagline::kokkos {
namespace {

constexpr uint64_t kIdRows = 1024;

struct IdRow {
  /// 0 while the row is free.
  std::atomic<uint64_t> ticket;
  uint64_t ids[kMaxTools];
};

constinit IdRow id_rows[kIdRows] = {};
constinit std::atomic<uint64_t> last_ticket = 0;

uint64_t claim_row() {
  for (uint64_t tries = 0;; ++tries) {
    const uint64_t ticket = ++last_ticket;
    std::atomic<uint64_t>& owner = id_rows[ticket % kIdRows].ticket;
    // A kernel that throws never ends. Once such rows fill the table, they are taken over.
    uint64_t expected = tries < kIdRows ? 0 : owner.load();
    if (owner.compare_exchange_strong(expected, ticket)) return ticket;
  }
}

}  // namespace

uint64_t begin_in_tools(BeginHook hook, const char* label, uint32_t device, bool is_tool_fence) {
  const uint64_t ticket = claim_row();
  for (const Tool& tool : tools()) {
    uint64_t& id = id_rows[ticket % kIdRows].ids[tool.index] = 0;
    if (tool.hooks.*hook == nullptr || (is_tool_fence && !tool.wants_fences)) continue;
    const InTool in_tool(tool);
    (tool.hooks.*hook)(label, device, &id);
  }
  return is_tool_fence ? ticket | kToolFenceBit : ticket;
}

void end_in_tools(EndHook hook, uint64_t ticket) {
  const bool is_tool_fence = (ticket & kToolFenceBit) != 0;
  ticket &= ~kToolFenceBit;
  IdRow& row = id_rows[ticket % kIdRows];
  if (ticket == 0 || row.ticket != ticket) return;
  for (const Tool& tool : tools()) {
    if (tool.hooks.*hook == nullptr || (is_tool_fence && !tool.wants_fences)) continue;
    const InTool in_tool(tool);
    (tool.hooks.*hook)(row.ids[tool.index]);
  }
  row.ticket.compare_exchange_strong(ticket, 0);
}

}  // namespace lagline::kokkos
