// title = "internal error on an operand of asm whose index is out of range"
// stage = "cicc"
// kind = "internal-error"
// symptom = "asm operand index requested is larger than the number of asm operands provided!"
// input = "invalid"
// options = "-cubin"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []

__global__ void k(int *p) { asm volatile("mov.u32 %0, %3;" : "=r"(*p) : "r"(1)); }
