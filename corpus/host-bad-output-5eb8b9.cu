// flags: -std=c++20
constexpr auto a = decltype([] {}) {};
