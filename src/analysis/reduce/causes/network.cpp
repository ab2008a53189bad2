// Transfers took longer although both sides were ready. Only both sides together show that, so its
// witness is diagnose/network.cpp.
#include "analysis/reduce/causes/causes.h"

namespace lagline::analysis {
namespace {

double whole_stake_s(const Bin& bin, double excess_s, double bin_s) {
  return at_least_part_of_bin(std::max<double>(bin.span_s, excess_s), bin_s);
}

Explanation explain_network(const Seen& seen) {
  return {seen.sign, "Look for other traffic or errors on the links between these hosts."};
}

}  // namespace

extern const CauseRule kNetwork = {.least_s = 0.4,
                                   .stake_s = whole_stake_s,
                                   .marked = Marked::waiting,
                                   .is_timed = true,
                                   .interrupts = true,
                                   .explain = explain_network};

}  // namespace lagline::analysis
