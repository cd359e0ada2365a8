#pragma once
#define SOLVER_VECTOR(type, lanes) type __attribute__((vector_size(sizeof(type) * (lanes))))
#define SOLVER_INLINE constexpr inline
