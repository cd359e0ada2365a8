struct s_11é {};
__global__ void k(s_11é) {}
