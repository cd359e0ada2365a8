auto a{decltype([] {}) {}};
