// The reader of Python's frames by itself.
//
//   read_python stacks PID [TIMES]   prints each thread's stack, a line each time
//   read_python layout PID           prints the offsets that it would use
//   read_python image PID            writes all memory that it reads, as a seed for the fuzzer
//   read_python damage TIMES         reads such an image again and again, with random damage
//   read_python lines MINOR          takes "FIRST_LINE BYTES HEX_TABLE"; prints each offset's line
#include <iostream>
#include <iterator>
#include <random>

#include "observer/python_process.h"
#include "python/line_table.h"
#include "python/memory_image.h"

namespace {

using namespace lagline;

class RecordingMemory : public observer::PythonMemory {
 public:
  using PythonMemory::PythonMemory;

  bool gather(std::span<const python::Extent> extents, void* out) override {
    if (!PythonMemory::gather(extents, out)) return false;
    const auto* next = static_cast<const char*>(out);
    for (const python::Extent& extent : extents) {
      for (size_t i = 0; i < extent.bytes; ++i) seen_[extent.begin + i] = *next++;
    }
    return true;
  }

  void write(python::Address header) const {
    const auto put = [](auto value) {
      std::cout.write(reinterpret_cast<const char*>(&value), sizeof value);
    };
    put(header);
    for (auto byte = seen_.begin(); byte != seen_.end();) {
      const python::Address begin = byte->first;
      std::string piece;
      while (byte != seen_.end() && byte->first == begin + piece.size() && piece.size() < 60000) {
        piece += byte++->second;
      }
      put(begin);
      put(static_cast<uint16_t>(piece.size()));
      std::cout << piece;
    }
  }

 private:
  std::map<python::Address, char> seen_;
};

void print_stack(int32_t tid, const std::optional<python::Stack>& stack) {
  std::cout << tid << '\t';
  if (!stack) std::cout << "torn";
  if (stack) {
    std::cout << (stack->holds_gil ? "gil " : "") << (stack->is_collecting ? "gc " : "")
              << (stack->is_importing ? "import " : "") << (stack->is_cut ? "cut " : "");
    for (const python::Frame& frame : stack->frames) {
      std::cout << '\t' << frame.function->name << '|' << frame.function->file << '|' << frame.line;
    }
  }
  std::cout << '\n';
}

void print_layout(const python::Layout& layout) {
#define SHOW(field) std::cout << #field " " << layout.field << '\n'
  SHOW(runtime.interpreters), SHOW(runtime.gil);
  SHOW(interpreter.next), SHOW(interpreter.threads), SHOW(interpreter.collecting);
  SHOW(interpreter.gil), SHOW(text.ascii), SHOW(text.compact);
  SHOW(thread.next), SHOW(thread.interpreter), SHOW(thread.id), SHOW(thread.frame);
  SHOW(thread.inner_frame);
  SHOW(frame.previous), SHOW(frame.code), SHOW(frame.instruction), SHOW(frame.owner);
  SHOW(code.name), SHOW(code.file), SHOW(code.first_line), SHOW(code.lines);
  SHOW(code.instructions);
  std::cout << "gil.holder " << python::kGilHolder << "\ngil.locked " << python::kGilLocked << '\n';
}

void print_lines(int minor) {
  int32_t first_line = 0;
  int64_t bytes = 0;
  for (std::string hex; std::cin >> first_line >> bytes >> hex; std::cout << '\n') {
    std::vector<uint8_t> table;
    for (size_t at = 0; at + 1 < hex.size(); at += 2) {
      table.push_back(std::stoi(hex.substr(at, 2), nullptr, 16));
    }
    for (int64_t offset = 0; offset < bytes; offset += 2) {
      std::cout << python::line_at(minor, table, first_line, offset) << ' ';
    }
  }
}

/// Prints the frames of the whole image, and how often the damage changed their number.
void damage(int times) {
  const std::vector<uint8_t> whole(std::istreambuf_iterator<char>(std::cin), {});
  const size_t frames = testing::read_all_threads(whole);
  std::mt19937 random(1);
  int changed = 0;
  for (int time = 0; time < times; ++time) {
    std::vector<uint8_t> bytes = whole;
    const auto anywhere = [&] { return &bytes[random() % (bytes.size() - 8)]; };
    for (uint32_t left = 1 + random() % 8; left > 0; --left) {
      if (random() % 2 == 0) *anywhere() = random();
      if (random() % 2 == 0) std::memmove(anywhere(), anywhere(), 8);
    }
    changed += testing::read_all_threads(bytes) != frames ? 1 : 0;
  }
  std::cout << frames << ' ' << changed << '\n';
}

int read_process(std::string_view what, int32_t pid, int times) {
  observer::PythonMemory plain(pid);
  RecordingMemory recording(pid);
  python::Memory& memory = what == "image" ? recording : plain;
  const python::Search search = python::find_runtime(memory, observer::list_python_images(pid));
  if (!search.runtime) {
    std::cerr << search.problem << '\n';
    return 1;
  }
  python::Interpreter interpreter(memory, *search.runtime);
  const std::vector<int32_t> tids = interpreter.threads();
  for (int time = 0; time < times; ++time) {
    for (const int32_t tid : tids) {
      const std::optional<python::Stack> stack = interpreter.read(tid);
      if (what == "stacks") print_stack(tid, stack);
    }
  }
  if (what == "layout") print_layout(search.runtime->layout);
  if (what == "image") recording.write(search.runtime->image.begin);
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const std::string_view what = argv[1];
  const int number = atoi(argv[2]);
  if (what == "lines") {
    print_lines(number);
  } else if (what == "damage") {
    damage(number);
  } else {
    return read_process(what, number, argc > 3 ? atoi(argv[3]) : 1);
  }
  return 0;
}
