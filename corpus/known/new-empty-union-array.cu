// title = "runs out of memory on new of an array of no unions with too many initializers"
// stage = "cicc"
// kind = "out-of-memory"
// symptom = "runs out of memory"
// input = "invalid"
// options = "-cubin"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []

union A {
  int a;
  int b = 1;
};
void f() { new A[0]{{}}; }
