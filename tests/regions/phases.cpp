#include <lagline/regions.h>

#include <cstdio>
#include <stdexcept>
#include <string>

int main() {
  const lagline::ScopedRegion solve("solve");
  for (int step = 0; step < 6; ++step) {
    try {
      const lagline::ScopedRegion half("half " + std::to_string(step % 2));
      throw std::runtime_error("ends the region");
    } catch (const std::exception&) {
    }
  }
  std::puts("ok");
}
