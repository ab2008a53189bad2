/* Valid as C89 and as C++. */
#include <lagline/regions.h>
#include <stdio.h>

int main(int argc, char** argv) {
  char label[16];
  int step;
  (void)argv;
  lagline_region_begin("solve");
  for (step = 0; step < 6; ++step) {
    /* One buffer holds two labels in turn. */
    sprintf(label, "half %d", step % 2);
    lagline_region_begin(label);
    lagline_region_end();
  }
  lagline_region_end();
  if (argc > 1) lagline_region_end();
  puts(dlerror() ? "an error was left" : "ok");
  return 0;
}
