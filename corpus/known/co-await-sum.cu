// title = "the host code drops the parentheses around the operand of co_await"
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: invalid operands of types _ and _ to binary _"
// input = "valid"
// options = "-c -std=c++20"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Name the operand."
// replace = "co_await (i + 1);"
// with = "int n = i + 1; co_await n;"

#include <coroutine>
struct A {
  struct promise_type {
    A get_return_object();
    std::suspend_never initial_suspend();
    std::suspend_never final_suspend() noexcept;
    std::suspend_never await_transform(int);
    void return_void();
    void unhandled_exception();
  };
};
A f(int i) { co_await (i + 1); }
