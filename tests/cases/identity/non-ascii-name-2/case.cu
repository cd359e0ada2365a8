enum Qualité {};
__global__ void k(Qualité) {}
