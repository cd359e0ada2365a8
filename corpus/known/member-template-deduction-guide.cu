// title = "rejects deduction from the constructor of a member class template that has a deduction guide"
// stage = "cudafe++"
// kind = "rejects-valid"
// symptom = "rejects valid code: no instance of constructor _ matches the argument list"
// input = "valid"
// options = "-c -std=c++20"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Give the template argument."
// replace = "::B x"
// with = "::B<double> x"

template <class T> struct A {
  template <class U> struct B { B(T, U); };
  template <class U> B(int, U *) -> B<long>;
};
A<int>::B x(1, 2.0);
