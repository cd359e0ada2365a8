#include <boost/outcome.hpp>

boost::outcome_v2::result<int> half(int n) { return n / 2; }
