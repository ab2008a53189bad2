// Usage: find_kernel FILE SYMBOL
#include <fatbin/program.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  auto program = lagline::fatbin::Program::with_dependencies(argv[1]);
  const auto found = program.find_kernel(argv[2], 90);
  if (!found) return 1;
  std::cout << found->binary->path() << ' ' << to_string(found->image->arch) << '\n';
}
