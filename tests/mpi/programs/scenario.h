/* What the test programs share. A program runs the scenario that its argument names, checks every
 * value that MPI gives it, and prints "ok" on rank 0. */
#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define WORLD MPI_COMM_WORLD

static int rank, size, other;

static void check(int holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "rank %d, line %d: %s\n", rank, line, text);
  exit(9);
}

struct Scenario {
  const char* name;
  void (*run)(void);
  int thread_level;
};

/* The list ends with a null name. Its own calls are PMPI's, so that counts are the scenario's. */
static int run_scenario(int argc, char** argv, const struct Scenario* scenario) {
  while (scenario->name && strcmp(scenario->name, argv[1]) != 0) ++scenario;
  CHECK(scenario->name != NULL);
  int level;
  MPI_Init_thread(&argc, &argv, scenario->thread_level, &level);
  PMPI_Comm_rank(WORLD, &rank);
  PMPI_Comm_size(WORLD, &size);
  other = size - 1 - rank;
  scenario->run();
  MPI_Finalize();
  if (rank == 0) puts("ok");
  return 0;
}
