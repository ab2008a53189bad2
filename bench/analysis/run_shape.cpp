// Usage: run_shape RUN
// Prints, as JSON, how much the largest process file of a run gives the analysis to do. This holds
// a simulated run against a real one.
#include <fmt/format.h>

#include <set>

#include "format/catalog.h"
#include "format/run.h"
#include "format/sample_records.h"

namespace {

using namespace lagline::format;

ProcessFile largest_file(const Run& run) {
  std::pair<uint64_t, size_t> largest;
  for (size_t file = 0; file < run.process_files.size(); ++file) {
    largest = std::max(largest, {run.open(file).size_bytes(), file});
  }
  return run.open(largest.second);
}

void print_shape(const ProcessFile& file) {
  const Catalog catalog = read_catalog(file);
  if (!catalog.process) throw std::runtime_error("the file has lost its start");
  std::set<uint32_t> sites;
  std::set<std::pair<uint32_t, uint32_t>> edges;
  for (const Cell& cell : catalog.cells) {
    if (cell.id == 0 || !is_step(cell.kind)) continue;
    sites.insert(cell.site);
    edges.insert({cell.from, cell.site});
  }
  std::map<RecordType, double> records;
  double samples = 0;
  const auto count = [&](const RawRecord& raw) {
    ++records[raw.type()];
    if (const auto taken = raw.as<Samples>()) samples += taken->hits.count;
  };
  file.read(Stream::catalog, count);
  file.read(Stream::timeline, count);
  const double seconds = (file.last_write_ns() - catalog.process->start) * 1e-9;
  fmt::print(R"({{"call_paths": {}, "edges": {}, "cells": {}, "rows_per_s": {:.0f}, )"
             R"("totals_per_s": {:.0f}, "transfers_per_s": {:.0f}, "samples_per_s": {:.0f}, )"
             R"("bytes_per_s": {:.0f}}})"
             "\n",
             sites.size(), edges.size(), catalog.cells.size(), records[SliceRow::kType] / seconds,
             records[Total::kType] / seconds, records[Transfer::kType] / seconds, samples / seconds,
             file.size_bytes() / seconds);
}

}  // namespace

int main(int count, char** words) try {
  if (count != 2) throw std::invalid_argument("give a run");
  const Run run = open_run(words[1]);
  if (run.process_files.empty()) throw std::runtime_error("the run holds no process");
  print_shape(largest_file(run));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "run_shape: %s\n", error.what());
  return 1;
}
