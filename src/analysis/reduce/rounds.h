// One process's exchanges over NCCL and Gloo: their sums, and an itinerary of its rounds.
#pragma once

#include "analysis/model/exchange_profile.h"
#include "analysis/reduce/itinerary.h"
#include "analysis/reduce/places.h"

namespace lagline::analysis {

/// Until the communicators' members are known, these peers are ranks of the communicator.
struct SentOver {
  uint32_t context = 0;
  Message message;
};

struct ProcessExchanges {
  std::vector<format::Communicator> communicators;
  /// Their `ranks` are empty.
  std::vector<ExchangeUse> uses;
  std::vector<SentOver> sent;
  /// Of the track that has most. A message's kind has its communicator as its group.
  std::optional<Itinerary> rounds;
  /// All its waiting in rounds, and the part that no call of NCCL's or Gloo's shows.
  double waited_s = 0;
  double waited_elsewhere_s = 0;
};

class RoundReader {
 public:
  /// The process lives from `start_s` to `end_s`.
  RoundReader(const format::Catalog& catalog, Places& places, RunClock clock, double tick_origin_s,
              ItineraryRoom room, double start_s, double end_s);

  /// Returns false for a record of another type.
  bool read(const format::RawRecord& record);
  ProcessExchanges finish();

 private:
  struct Draft {
    Itinerary itinerary;
    /// By the kinds of the two exchanges: an index into the itinerary's kinds.
    std::map<std::pair<uint32_t, uint32_t>, uint16_t> kinds;
    std::vector<double> counts;
    std::map<uint64_t, size_t> rows;
    uint8_t sparseness = 0;
    double rounds = 0;
  };

  Draft* draft_of(uint32_t track);
  uint16_t kind_of(Draft& draft, const format::Round& round);
  void read_rounds(const format::Rounds& record, Draft& draft);
  void read_sums(const format::RoundSums& record, Draft& draft);

  const format::Catalog& catalog_;
  Places& places_;
  RunClock clock_;
  double tick_origin_s_;
  ItineraryRoom room_;
  Axis windows_;
  std::map<uint32_t, Draft> drafts_;
};

}  // namespace lagline::analysis
