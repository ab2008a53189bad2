// Usage: simulate RUN [KEY=VALUE]...   (job.h lists the keys)
// Prints, as JSON, when the job ends and how much its faults cost it.
#include <fmt/format.h>

#include "simulator/simulator.h"

int main(int argc, char** argv) {
  using namespace lagline::simulator;
  try {
    if (argc < 2) throw std::invalid_argument("give a folder, then words such as ranks=8");
    Job job = parse_job({argv + 2, argv + argc});
    const double wall_s = simulate(job, argv[1]);
    job.faults.clear();
    job.stall_share = job.rotating = job.serial_s = job.late_s = job.before_init_s = 0;
    job.uneven_threads = job.lone_thread_s = 0;
    fmt::print("{{\"wall_s\": {}, \"lost_s\": {}}}\n", wall_s, wall_s - simulate(job, {}));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "simulate: %s\n", error.what());
    return 1;
  }
}
