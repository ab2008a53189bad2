// Text and binary files through iostream, in the working directory.
#include <fstream>
#include <iostream>
#include <string>

int main() {
  {
    std::ofstream text("text");
    for (int i = 0; i < 5000; ++i) text << "value " << i * 0.5 << '\n';
    std::ofstream binary("binary", std::ios::binary);
    const std::string block(100'000, 'x');
    binary << "head" << block << block;
  }
  std::ifstream text("text");
  int lines = 0;
  for (std::string line; lines < 3000 && std::getline(text, line);) ++lines;
  std::cout << lines << " lines\n";
}
