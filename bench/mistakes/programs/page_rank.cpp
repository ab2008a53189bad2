// PageRank on a graph whose pages are numbered by popularity. Each thread gets half of the pages,
// so the first gets nearly all the links. The fix gives each half of the links.
#include <sched.h>

#include <algorithm>
#include <barrier>
#include <cmath>
#include <thread>
#include <vector>

#include "common.h"

namespace {

constexpr int kPages = 4000;
constexpr int kRounds = 150;

struct Graph {
  // Where each page's incoming links begin in `sources`, and where the last page's end.
  std::vector<int> starts{0};
  std::vector<int> sources;
  std::vector<double> shares;
};

Graph make_graph() {
  Graph graph;
  std::vector<int> outgoing(kPages);
  uint64_t state = 1;
  for (int page = 0; page < kPages; ++page) {
    const double popularity = 1 - static_cast<double>(page) / kPages;
    const int links = 16'000 * std::pow(popularity, 7);
    for (int link = 0; link <= links; ++link) {
      graph.sources.push_back(next_uniform(&state) * kPages);
      ++outgoing[graph.sources.back()];
    }
    graph.starts.push_back(graph.sources.size());
  }
  for (const int source : graph.sources) graph.shares.push_back(0.85 / outgoing[source]);
  return graph;
}

PLACE void gather_ranks(const Graph& graph, int first, int end, const std::vector<double>& ranks,
                        std::vector<double>& next) {
  for (int page = first; page < end; ++page) {
    // Kahan's summation, as a popular page has thousands of small terms.
    double sum = 0.15 / kPages;
    double error = 0;
    for (int link = graph.starts[page]; link < graph.starts[page + 1]; ++link) {
      const double term = graph.shares[link] * ranks[graph.sources[link]] - error;
      const double new_sum = sum + term;
      error = (new_sum - sum) - term;
      sum = new_sum;
    }
    next[page] = sum;
  }
}

int page_at_half_of_links(const Graph& graph) {
  return std::lower_bound(graph.starts.begin(), graph.starts.end(), graph.starts.back() / 2) -
         graph.starts.begin();
}

// Threads that wake each other may otherwise be left on one core, which would be a second mistake.
void bind_to_core(int index) {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &cores) && index-- != 0) CPU_CLR(core, &cores);
  }
  sched_setaffinity(0, sizeof cores, &cores);
}

}  // namespace

int main(int argc, char** argv) {
  const bool is_fixed = asks_for_fix(argc, argv);
  const Graph graph = make_graph();
  const int split = is_fixed ? page_at_half_of_links(graph) : kPages / 2;
  std::vector<double> ranks(kPages, 1.0 / kPages);
  std::vector<double> next(kPages);
  std::barrier round_end(2, [&]() noexcept { ranks.swap(next); });
  const auto work = [&](int thread, int first, int end) {
    bind_to_core(thread);
    for (int round = 0; round < kRounds; ++round) {
      gather_ranks(graph, first, end, ranks, next);
      round_end.arrive_and_wait();
    }
  };
  std::thread helper(work, 0, 0, split);
  work(1, split, kPages);
  helper.join();
  printf("%g\n", ranks[0]);
}
