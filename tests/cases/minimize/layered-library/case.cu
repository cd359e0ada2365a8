#include <grid.h>

void prepare(grid::table<int, float> &counts, grid::table<char, double> &masses) {
  counts.group("first", 0);
  counts.reset();
  masses.reset();
}
