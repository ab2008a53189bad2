// Holds what the ranks have begun with each other against one another.
#pragma once

#include <map>

#include "analysis/domains/hangs/parties.h"

namespace lagline::analysis {

class Ledgers {
 public:
  /// In the order of their ranks. They must outlive this.
  explicit Ledgers(std::span<const Party> parties);

  /// The first few ranks that have not begun what this one waits in.
  std::shared_ptr<const std::vector<int>> awaited_by(const Party& party);

  struct Mismatch {
    std::vector<int> odd_ranks;
    std::string text;
  };
  std::vector<Mismatch> mismatches() const;
  /// How far it is behind on the communicator where it is most so; or empty.
  std::string lag_text(const Party& party) const;

 private:
  struct Member {
    const Party* party = nullptr;
    /// The latest few, in order.
    std::span<const BegunCollective> begun;

    uint32_t count() const { return begun.empty() ? 0 : begun.back().sequence; }
  };
  struct Group {
    Domain domain = Domain::mpi;
    /// By world rank; and the world ranks by its own.
    std::map<int, Member> members;
    std::map<int, int> world_ranks;
    /// All members have begun so many.
    uint32_t least_count = 0;

    std::vector<int> ranks() const;
  };
  using Awaited = std::shared_ptr<const std::vector<int>>;

  const Party* party_with(int rank) const;
  /// Names it by its ranks, and by its id too if another has the same ranks.
  std::string group_text(uint32_t context) const;
  Awaited absent_from_call(const Party& party);
  Awaited behind(uint32_t context, uint32_t count);
  Awaited held_back(uint32_t context, uint32_t count);
  std::vector<int> missing_messages(const Party& party) const;
  std::optional<Mismatch> mismatch_in(uint32_t context, const Group& group) const;
  std::optional<Mismatch> mismatch_between(const Party& receiver, const Party& sender) const;

  std::span<const Party> parties_;
  /// By context.
  std::map<uint32_t, Group> groups_;
  /// So that thousands of ranks in one collective cost one pass.
  std::map<std::tuple<uint32_t, uint32_t, uint32_t, std::string>, Awaited> known_;
};

}  // namespace lagline::analysis
