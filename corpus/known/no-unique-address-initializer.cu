// title = "SIGSEGV on initializing an empty [[no_unique_address]] member"
// stage = "cicc"
// kind = "signal"
// symptom = "SIGSEGV"
// input = "valid"
// options = "-cubin -std=c++20"
// fails_on = ["12.9"]
// works_on = ["12.8", "13.0", "13.1", "13.2", "13.3", "13.4", "13.5"]
//
// [workaround]
// advice = "Drop the attribute."
// replace = "[[no_unique_address]] A"
// with = "A"

struct A {};
struct B { [[no_unique_address]] A a; };
__global__ void k() {
  B b{};
  B c{A{}};
}
