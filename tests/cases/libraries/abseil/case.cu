#include <absl/types/span.h>

float first(absl::Span<const float> samples) { return samples[0]; }
