#include <simdjson.h>

size_t bytes(const simdjson::padded_string &text) { return text.size(); }
