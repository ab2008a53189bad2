// NCCL and Gloo.
#include "analysis/base/wording.h"
#include "views/report/report.h"

namespace lagline::views {
namespace {

using analysis::Domain;
using analysis::ExchangeUse;

void add_context(uint32_t context, Fields& row) {
  row.add("communicator", kWord, known_if(context != 0, analysis::context_text(context)),
          "The same on all its ranks; null before NCCL 2.25.1");
}

void describe_communicator(const analysis::Communicator& communicator, Fields& row) {
  add_context(communicator.context, row);
  add_domain(communicator.domain, row);
  row.add("size", kCount, known_if(communicator.size > 0, communicator.size),
          "Null before NCCL 2.27");
  row.add("ranks", kId, communicator.ranks, "Its members that were recorded, in its own order");
  row.add("step", kId, communicator.step, "The launch, from 0");
}

void describe_exchange(const ExchangeUse& use, Fields& row) {
  row.add("operation", kWord, use.operation, "Such as `ncclAllReduce` or `gloo::allreduce`");
  add_context(use.context, row);
  row.add("ranks", kRanks, use.ranks, "The ranks that made it");
  row.add("count", kCount, use.count, "How often it ran, with each replay of a graph",
          {.heading = "calls"});
  row.add("bytes", kBytes, use.bytes, "What it moved");
  row.add("under_way_s", kSeconds, use.under_way_s,
          "From its start to its end; null if it was not timed");
  row.add("waited_s", kSeconds, known_if(use.under_way_s.has_value(), use.waited_s),
          "The part of that in which its rank had nothing else to do");
}

void describe_library(const Result& result, Domain domain, std::string_view title, Fields& report) {
  std::vector<ExchangeUse> own;
  std::ranges::copy_if(result.exchanges, std::back_inserter(own),
                       [&](const ExchangeUse& use) { return use.domain == domain; });
  const Table uses(std::move(own), describe_exchange);
  report.list(format::kDomainNames[static_cast<size_t>(domain)],
              "Each operation on each communicator, summed over ranks", uses);
  report.exhibit(uses, {.title = std::string(title),
                        .columns = {"operation", "communicator", "ranks", "count", "bytes",
                                    "under_way_s", "waited_s"}});
}

}  // namespace

void describe_exchanges(const Result& result, Fields& report) {
  report.list("communicators", "Those of [NCCL and Gloo](training.md#nccl-and-gloo)",
              {result.communicators, describe_communicator});
  describe_library(result, Domain::nccl, "NCCL", report);
  describe_library(result, Domain::gloo, "Gloo", report);
}

}  // namespace lagline::views
