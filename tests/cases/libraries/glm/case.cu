#include <glm/vec3.hpp>
using Point = glm::vec<3, __float128>;
__global__ void next_cell(Point *corner) { ++corner[threadIdx.x]; }
