struct Größe {};
__global__ void k(Größe) {}
