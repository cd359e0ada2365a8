constexpr auto a = decltype([] {}) {};
