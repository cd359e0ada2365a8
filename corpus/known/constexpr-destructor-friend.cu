// title = "assertion on a constexpr destructor that calls a friend which a later template defines"
// stage = "cudafe++"
// kind = "internal-error"
// symptom = "assertion failed in add_to_deferred_friend_function_fixup_list (class_decl.c)"
// input = "valid"
// options = "-c -std=c++20"
// fails_on = ["13.3", "13.4", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Drop constexpr from the destructor."
// replace = "constexpr ~C"
// with = "~C"

struct A;
int f(A *);
template <int N> struct B {
  friend int f(A *) { return N; }
};
template <int N> struct C {
  A *p;
  explicit C(long n = 30);
  constexpr ~C() { f(p); }
};
C<0> a;
B<64> b;
C<1> c;
